"""Policies: encoder, head and their file."""
