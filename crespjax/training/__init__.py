"""The training loop and what surrounds it. Nothing here knows which method it runs."""
