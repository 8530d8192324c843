"""Many logs' tracks and lights, joined once, so that a simulator that plays some of them copies nothing."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch

from drive_il.compute.table import Table
from drive_il.scene.scene import Control
from drive_il.sim.logs.log import Log
from drive_il.sim.logs.step import ACTOR
from drive_il.world.roads import FAR
from drive_il.world.state import BODY


def starts_of(sizes: Iterable[int]) -> list[int]:
    return np.cumsum([0, *sizes])[:-1].tolist()


def as_bytes(records: np.ndarray) -> np.ndarray:
    """(records, bytes), a view. NumPy moves these many times faster than it moves records."""
    return records.view(np.uint8).reshape(-1, records.dtype.itemsize)


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    return np.frombuffer(bytearray().join([part.tobytes() for part in parts]), parts[0].dtype)


class Reel:
    """`bodies` and `actors` have a record for each span of each log, as in an episode that begins at 0."""

    def __init__(self, logs: Iterable[Log]) -> None:
        self.logs = logs = list(dict.fromkeys(logs))
        self.rows = joined([log.motion.rows for log in logs])
        lights = [np.zeros(0) if log.scene.lights is None else log.scene.lights.ravel() for log in logs]
        self.lights = np.concatenate([*lights, [0]], dtype=np.int8, casting="unsafe")
        sizes = [len(log.motion.spans) for log in logs], [len(log.motion.rows) for log in logs]
        # Each log's first span, row and light.
        self.firsts = dict(
            zip(logs, zip(*map(starts_of, (*sizes, map(len, lights))), strict=True), strict=True)
        )
        _, entry, steps = np.concatenate([log.motion.spans for log in logs]).T
        size, look, kind = (
            np.concatenate([getattr(log.tracks, name)[log.motion.spans[:, 0]] for log in logs])
            for name in ("size", "look", "kind")
        )
        self.bodies, self.actors = bodies, actors = np.zeros(len(steps), BODY), np.zeros(len(steps), ACTOR)
        bodies["length"], bodies["width"], bodies["height"] = size.T
        bodies["look"], bodies["control"] = look, Control.LOG
        actors["rows"] = np.stack([np.cumsum(steps) - steps, np.cumsum(steps)], axis=1)
        actors["entry"], actors["kind"], actors["next_speed"], actors["seat"] = entry, kind, FAR, -1
        self._tables: dict[torch.device, tuple[Table, torch.Tensor]] = {}

    def on(self, device: torch.device) -> tuple[Table, torch.Tensor]:
        """The rows and the lights, for kernels."""
        if device not in self._tables:
            self._tables[device] = Table(self.rows, device), torch.from_numpy(self.lights).to(device)
            if device.type == "cpu":
                self.rows = self._tables[device][0].view  # one copy is enough
        return self._tables[device]
