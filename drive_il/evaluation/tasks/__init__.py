"""Small problems of control, each a suite with episodes to practise on too."""

from drive_il.evaluation.tasks import emergency, highway, ring, roundabout  # noqa: F401  (they register)

TASKS = ("cruise", "lane_keeping", "overtaking", "roundabout", "emergency", "ring")
