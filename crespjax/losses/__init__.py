"""The losses, as functions from arrays to scalars."""
