"""The Waymo Open Dataset: Motion, Perception and End-to-End. Importing this registers their sources."""

from drive_il.datasets.waymo import sources

__all__ = ["sources"]
