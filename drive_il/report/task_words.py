"""The table of a task's own measures, for the report and the terminal."""

from collections.abc import Mapping
from typing import Any

from drive_il.report.words import driver_name

MEASURES = {
    "mean_speed": "mean speed of all cars, m/s",
    "speed_spread": "spread of their speeds, m/s",
    "gap_error_m": "error of the gap, m",
    "jerk": "jerk, m/s³",
    "lane_offset_m": "from the lane's centre, m",
    "lateral_jerk": "lateral jerk, m/s³",
}


def task_table(summary: Mapping[str, Any]) -> list[list[str]]:
    """Its first row is the titles."""
    drivers = {driver_name(summary): summary["task"]}
    if "expert" in summary:
        drivers["no automated car" if "ring" in summary else "expert"] = summary["expert"]["task"]
    return [["", *drivers]] + [
        [
            title + f", {group}" * (len(summary["task"]) > 1),
            *(f"{own[group][key]:.2f}" for own in drivers.values()),
        ]
        for key, title in MEASURES.items()
        for group, scores in summary["task"].items()
        if all(key in own.get(group, {}) for own in drivers.values())
    ]
