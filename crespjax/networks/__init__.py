"""Flax modules and the array functions that make them fast."""
