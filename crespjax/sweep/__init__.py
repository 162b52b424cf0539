"""Launching a grid of runs, on this machine or on Slurm."""

from crespjax.sweep.launch import sweep

__all__ = ["sweep"]
