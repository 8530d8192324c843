"""How well a monitor called the expert, in episodes where the expert took over at each alarm."""

from collections.abc import Iterable

import numpy as np

from drive_il.models.heads import deviations
from drive_il.scene.scene import Control, Scene


def alarm_scores(scenes: Iterable[Scene], tolerance: float) -> dict[str, float | None]:
    """An alarm is called for where the policy's action is further than `tolerance` from the expert's."""
    counts = np.zeros(4, int)
    for drive in (drive for scene in scenes for drive in scene.drives):
        alarm = drive.control == Control.RULE
        unsafe = deviations(drive) > tolerance
        counts += drive.steps, alarm.sum(), unsafe.sum(), (alarm & unsafe).sum()
    steps, alarms, called_for, hits = counts.tolist()
    return {
        "queries": alarms,
        "takeover_share": alarms / steps,
        "unsafe_share": called_for / steps,
        "precision": hits / alarms if alarms else None,
        "recall": hits / called_for if called_for else None,
    }
