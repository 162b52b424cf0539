"""A run's arrays on disk: checkpoints, and the policies that outlast them."""
