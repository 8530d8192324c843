"""Scripted events: their vocabulary, their staging on a map, and the director that plays them."""
