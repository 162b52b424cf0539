"""Timing the package and the machine."""
