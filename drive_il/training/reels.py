"""Recorded footage as a policy's sensors see it: unbroken runs of frames, with their labels."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from PIL import Image

from drive_il.datasets.stretches import Stretch
from drive_il.errors import UserError
from drive_il.scene.footage import Film, Footage
from drive_il.scene.scene import Command, Scene
from drive_il.scene.store import SceneStore
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Observation, SensorSpecs
from drive_il.sim.logs.demonstrations import labelled_footage

GAP_STEPS = 1.9  # a step in time this many times the usual one means that a frame was lost


class RecordedSensors:
    """A policy's sensors, served from footage. A camera is served by the film of its own name."""

    def __init__(self, specs: SensorSpecs) -> None:
        self.shapes: dict[str, tuple[int, ...]] = {}  # of the cameras: height, width, 3
        self._others: dict[str, str] = {}
        for name, shape in Rig(specs).shapes.items():
            kind = specs[name]["name"]
            if kind == "camera" and len(shape) == 3:
                self.shapes[name] = shape
            elif kind in ("speed", "command"):
                self._others[name] = kind
            else:
                kind = f"a {specs[name]['mode']} camera" if kind == "camera" else kind
                raise UserError(
                    f"Recorded frames cannot serve the policy's sensor '{name}' ({kind}): they hold only "
                    "RGB cameras, the speed and the command."
                )
        if not self.shapes:
            raise UserError("The policy has no camera, so it has no use for recorded frames.")

    def observation(
        self, pictures: Mapping[str, np.ndarray], speed: np.ndarray, command: np.ndarray, device: torch.device
    ) -> Observation:
        """From each camera's (rows, height, width, 3) uint8, and (rows,) speeds and commands."""
        readings = {"speed": speed[:, None].astype(np.float32), "command": command.astype(np.int64)}
        arrays = {**pictures, **{name: readings[kind] for name, kind in self._others.items()}}
        return {name: torch.from_numpy(values).to(device) for name, values in arrays.items()}


@dataclass(frozen=True, eq=False)
class Reel:
    """Consecutive frames of one stretch, each with a picture from every camera, and at least one labelled."""

    scene: Scene
    stretch: Stretch
    frames: np.ndarray  # (frames,) in the footage
    footage: Footage  # the whole scene's
    speed: np.ndarray  # (frames,) m/s
    command: np.ndarray  # (frames,) Command
    action: np.ndarray  # (frames, 2) m/s², and 1/m to the left
    labelled: np.ndarray  # (frames,) bool

    def window_ends(self, window: int) -> np.ndarray:
        """The labelled rows that have a whole window up to them."""
        return window - 1 + np.flatnonzero(self.labelled[window - 1 :])

    def pictures(self, camera: str, shape: Sequence[int], rows: slice = slice(None)) -> np.ndarray:
        """(rows, height, width, 3) uint8, decoded on threads."""
        film = self.footage.film(camera)
        assert film is not None
        chosen = np.searchsorted(film.frames, self.frames[rows])
        pixels = np.empty((len(chosen), *shape), np.uint8)

        def decode(part: np.ndarray) -> None:
            for row in part.tolist():
                pixels[row] = self._decode(film, int(chosen[row]), (shape[1], shape[0]))

        threads = torch.get_num_threads()
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(decode, np.array_split(np.arange(len(chosen)), threads)))
        return pixels

    def _decode(self, film: Film, picture: int, size: tuple[int, int]) -> np.ndarray:
        try:
            image = Image.open(io.BytesIO(film[picture].tobytes()), formats=("JPEG",))
            image.draft("RGB", size)
            return np.asarray(image.convert("RGB").resize(size, Image.Resampling.BOX))
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise UserError(
                f"The {self.scene.source} scene {self.scene.id!r}, frame {film.frames[picture]}: "
                f"the {film.camera} picture is damaged."
            ) from error


def reels_of(store: SceneStore, stretches: Iterable[Stretch], cameras: Iterable[str]) -> Iterator[Reel]:
    """A scene is read once for all of its stretches that follow each other."""
    for index, within in groupby(stretches, lambda stretch: stretch.scene):
        scene = store[index]
        footage = labelled_footage(scene)
        if footage.speed is None or footage.action is None:
            continue
        count = len(footage.time)
        labelled = np.ones(count, bool) if footage.labelled is None else footage.labelled
        command = np.full(count, Command.FOLLOW, np.int8) if footage.command is None else footage.command
        columns = footage.speed, command, footage.action, labelled
        pictured, run = _pictured(footage, cameras), _runs(footage.time)
        for stretch in within:
            kept = stretch.start + np.flatnonzero(pictured[stretch.start : stretch.end])
            for frames in np.split(kept, 1 + np.flatnonzero((np.diff(kept) > 1) | (np.diff(run[kept]) > 0))):
                if labelled[frames].any():
                    yield Reel(scene, stretch, frames, footage, *(column[frames] for column in columns))


def _pictured(footage: Footage, cameras: Iterable[str]) -> np.ndarray:
    """(frames,) bool: every camera has a picture."""
    frames = np.arange(len(footage.time))
    films = map(footage.film, cameras)
    return np.logical_and.reduce([np.isin(frames, film.frames if film else []) for film in films])


def _runs(time: np.ndarray) -> np.ndarray:
    """(frames,) the number of gaps before each frame."""
    steps = np.diff(time)
    usual = np.percentile(steps, 25) if len(steps) else 0
    return np.cumsum([0, *(steps > GAP_STEPS * usual)])
