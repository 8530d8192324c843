"""What the driver saw, rendered again from a stored scene and packed without loss."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import matplotlib
import numpy as np
import torch

from drive_il.compute.device import CPU
from drive_il.files import read_versioned
from drive_il.models.policy import FORMAT_VERSION, SPEC_FILE
from drive_il.report.pictures import webp_uri
from drive_il.runs.folder import Run
from drive_il.scene.scene import Scene
from drive_il.sensors.rig import Rig
from drive_il.sim.replay import VIEW, Replay

ONLOOKER = {"front": {"name": "camera", "width": 240, "height": 96}}
PICTURE_SENSORS = ("camera", "birdseye", "route_plan")
MAX_VIEWS = 3
CLIP_PIXELS = 3_500_000  # over all of a clip's frames and views; it bounds the time to pack them
CLIP_BYTES = 800_000
BATCH = 32
FAR_M = 100.0  # white in a depth picture


@dataclass(frozen=True)
class Views:
    """The sensors whose pictures a replay shows."""

    specs: Mapping[str, Mapping[str, Any]]
    are_inputs: bool  # of the driver
    share: float = 1.0  # that a clip may take of CLIP_PIXELS and CLIP_BYTES

    @classmethod
    def of(cls, run: Run) -> "Views":
        file = run.policy / SPEC_FILE
        sensors = read_versioned(file, FORMAT_VERSION)["sensors"] if file.is_file() else {}
        own = [(name, spec) for name, spec in dict(sensors).items() if spec["name"] in PICTURE_SENSORS]
        in_carla = run.has("summary") and run.summary.get("pixels") == "carla"  # those pictures are not kept
        return cls(dict(own[:MAX_VIEWS]) or ONLOOKER, bool(own) and not in_carla)

    def film(self, scene: Scene, seat: int, steps: range) -> tuple[range, list[dict[str, Any]]]:
        """The steps that fit the budget, and a sheet of their frames for each view.

        A clip that is too large loses frames, never pixels.
        """
        rig = Rig(self.specs)
        frame_pixels = sum(shape[0] * shape[1] for shape in rig.shapes.values())
        steps = steps[:: math.ceil(len(steps) * frame_pixels / (self.share * CLIP_PIXELS))]
        frames = _render(rig, replace(scene, drives=(scene.drives[seat],)), steps)
        sheets = [sheet(name, pictures) for name, pictures in frames.items()]
        stride = math.ceil(sum(len(one["image"]) for one in sheets) / (self.share * CLIP_BYTES))
        if stride > 1:
            sheets = [sheet(name, pictures[::stride]) for name, pictures in frames.items()]
        return steps[::stride], sheets


def _render(rig: Rig, scene: Scene, steps: range) -> dict[str, np.ndarray]:
    """(steps, height, width, 3) uint8 for each sensor."""
    replay, batches = Replay([scene], BATCH, CPU), []
    for first in range(0, len(steps), BATCH):
        moments = steps[first : first + BATCH]
        views = np.zeros(len(moments), VIEW)
        views["moment"] = moments
        replay.show(views)
        batches.append(rig.observe(replay.world, torch.arange(len(moments))))
    return {name: as_rgb(torch.cat([batch[name] for batch in batches]).numpy()) for name in rig.sensors}


def as_rgb(frames: np.ndarray) -> np.ndarray:
    """Colours for a batch of RGB, depth, semantic or layered pictures: (frames, height, width, 3) uint8."""
    if frames.shape[3:] == (3,):
        return frames
    if frames.dtype.kind == "f":
        grey = 255 * np.log1p(frames.clip(0, FAR_M)) / np.log1p(FAR_M)
        return grey.astype(np.uint8)[..., None].repeat(3, axis=3)
    if frames.ndim == 4:  # the topmost layer that is set
        frames = ((frames > 0) * np.arange(1, frames.shape[3] + 1, dtype=np.uint8)).max(axis=3)
    colours = [matplotlib.colormaps[name](np.arange(20), bytes=True)[:, :3] for name in ("tab20", "tab20b")]
    return np.concatenate([np.zeros((1, 3), np.uint8), *colours]).take(frames, axis=0, mode="wrap")


def sheet(name: str, frames: np.ndarray, lossless: bool = True) -> dict[str, Any]:
    """Frames in rows, on a sheet that is about square."""
    count, height, width, _ = frames.shape
    columns = min(math.ceil(math.sqrt(count * height / width)), count)
    padded = np.pad(frames, [(0, -count % columns), (0, 0), (0, 0), (0, 0)])
    pixels = padded.reshape(-1, columns, height, width, 3).swapaxes(1, 2).reshape(-1, columns * width, 3)
    image = webp_uri(pixels, lossless)
    return {"name": name, "width": width, "height": height, "columns": columns, "image": image}
