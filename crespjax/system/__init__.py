"""Devices, memory, processes and the terminal."""
