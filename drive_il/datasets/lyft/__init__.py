"""Lyft Level 5's prediction and perception data sets. Importing this registers them as sources."""

from drive_il.datasets.lyft.perception import LyftPerception
from drive_il.datasets.lyft.prediction import LyftPrediction

__all__ = ["LyftPerception", "LyftPrediction"]
