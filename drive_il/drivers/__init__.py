"""Whatever drives without a network."""
