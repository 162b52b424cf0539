"""Faster ways to compute the same values. Each is tested against its plain form, gradients included."""
