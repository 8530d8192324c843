"""A driver as the background traffic, in towns and in logs."""
