"""What a passenger feels of a ride, and how often the envelope stepped in."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from drive_il.evaluation.conduct import conduct_in
from drive_il.evaluation.scores import trips_of
from drive_il.scene.scene import Scene
from drive_il.sim.envelope import REASONS

FOLLOWING_S = 3.0  # a longer headway is no choice of the driver's
SPEEDING_UP = 0.2  # m/s²


def ride_scores(scenes: Iterable[Scene]) -> dict[str, Any]:
    """The median headway when following, the mean acceleration when speeding up, and the time a km takes."""
    headways, accelerations, trips = [], [], []
    steps, interventions = dict.fromkeys(REASONS, 0), dict.fromkeys(REASONS, 0)
    total, enveloped = 0, False
    for scene in scenes:
        trips += trips_of([scene.info])
        for seat, conduct in enumerate(conduct_in(scene) if scene.drives else ()):
            headways.append(conduct.series["headway"])
            accelerations.append(conduct.series["acceleration"])
            total += scene.drives[seat].steps
            enveloped = f"envelope_{REASONS[0]}" in scene.info.get("gauges", ())
            for reason in REASONS if enveloped else ():
                acting = scene.gauge(f"envelope_{reason}", seat)
                steps[reason] += int(acting.sum())
                interventions[reason] += int((np.diff(acting, prepend=0) > 0).sum())
    headway, acceleration = np.concatenate(headways), np.concatenate(accelerations)
    close, faster = headway[headway < FOLLOWING_S], acceleration[acceleration > SPEEDING_UP]
    driven_km = sum(trip.driven_m for trip in trips) / 1000
    envelope = {"interventions": interventions, "share": sum(steps.values()) / total}
    return {
        "headway_s": float(np.median(close)) if len(close) else None,
        "acceleration": float(faster.mean()) if len(faster) else None,
        "seconds_per_km": sum(trip.duration_s for trip in trips) / driven_km if driven_km else None,
        **({"envelope": envelope} if enveloped else {}),
    }
