"""What each setting means and accepts, and how a config is loaded and changed."""
