"""Tools that read run directories. Training never imports them."""
