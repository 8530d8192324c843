"""Batches of state, with a share of each turned over from left to right. It doubles a small log."""

import torch

from drive_il.sensors.dashboard import OwnSize, RouteCommand, Speedometer
from drive_il.sensors.rig import Rig
from drive_il.sensors.route import RouteLine
from drive_il.sensors.vectors import COLUMNS, Vectors
from drive_il.sim.driver import Observation
from drive_il.training.augmentation import MIRRORED_COMMAND


def is_state(rig: Rig) -> bool:
    return all(
        type(one) in (Vectors, RouteLine, RouteCommand, Speedometer, OwnSize) for one in rig.sensors.values()
    )


def mirror_state(rig: Rig, observation: Observation, labels: dict[str, torch.Tensor], rows: int) -> None:
    """Of the first `rows`, in place."""
    for name, sensor in rig.sensors.items():
        values = observation[name][:rows]
        if isinstance(sensor, Vectors):
            for kind, part in sensor.split(values).items():
                # An edge is also turned about, to keep the road on its left.
                for column in ("y", "cos" if kind == "road_edges" else "sin"):
                    part[..., COLUMNS[kind].index(column)].neg_()
        elif isinstance(sensor, RouteLine):
            values[..., 1].neg_()
        elif isinstance(sensor, RouteCommand):
            values[:] = values.new_tensor(MIRRORED_COMMAND)[values]
    for name in ("action", "path"):
        labels[name][:rows, ..., 1].neg_()
