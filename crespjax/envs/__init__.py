"""Tasks, distractions and the processes that run them. Nothing here imports JAX."""
