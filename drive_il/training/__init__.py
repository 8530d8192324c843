"""Training data and callbacks."""
