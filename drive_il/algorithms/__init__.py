"""One Lightning module per learning method."""
