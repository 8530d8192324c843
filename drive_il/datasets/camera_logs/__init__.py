"""Logs of camera pictures and steering. Importing this registers their sources."""

from drive_il.datasets.camera_logs.plain import PlainCameraLogs
from drive_il.datasets.camera_logs.udacity import UdacityLogs

__all__ = ["PlainCameraLogs", "UdacityLogs"]
