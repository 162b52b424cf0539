"""The run directory: its files, its identity and its checkpoints."""
