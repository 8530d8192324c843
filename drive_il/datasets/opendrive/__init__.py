"""OpenDRIVE files as road maps."""

from drive_il.datasets.opendrive.reader import parse_opendrive, read_opendrive

__all__ = ["parse_opendrive", "read_opendrive"]
