"""Flax modules, written for one seed."""
