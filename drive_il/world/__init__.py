"""The simulated state, its physics and its rules."""
