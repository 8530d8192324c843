"""NGSIM's vehicle trajectories. Importing this registers their source."""

from drive_il.datasets.ngsim.source import Ngsim

__all__ = ["Ngsim"]
