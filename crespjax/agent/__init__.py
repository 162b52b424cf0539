"""One seed's agent and its update, as pure functions."""
