"""Fit models of drivers to logs: car-following laws, and the intent to change lanes."""
