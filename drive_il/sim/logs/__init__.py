"""Learning from logs, and driving in them."""
