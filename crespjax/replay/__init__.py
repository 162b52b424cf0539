"""What each seed has experienced, and the batches drawn from it."""
