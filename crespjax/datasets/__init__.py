"""Data that users supply. Nothing here imports JAX."""
