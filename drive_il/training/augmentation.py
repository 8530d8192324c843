"""Changes to recorded frames that leave their labels true, and the mirror, which turns them over."""

import os
import random
import re
from collections.abc import Mapping

import numpy as np

from drive_il.scene.scene import Command

_OTHER_SIDE = {"left": "right", "right": "left"}


def other_side(name: str) -> str:
    return re.sub("left|right", lambda found: _OTHER_SIDE[found[0]], name)


MIRRORED_COMMAND = np.array([Command[other_side(command.name.lower()).upper()] for command in Command])


def can_mirror(shapes: Mapping[str, tuple[int, ...]]) -> bool:
    """Whether each side camera has a twin of its size on the other side."""
    return all(shapes.get(other_side(camera)) == shape for camera, shape in shapes.items())


class Augmentation:
    def __init__(self) -> None:
        os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it asks PyPI for a newer version
        import albumentations

        self._mirror = albumentations.HorizontalFlip(p=1)
        self._looks = albumentations.Compose(
            [
                albumentations.RandomBrightnessContrast(0.2, 0.3, p=0.8),
                albumentations.RGBShift(20, 20, 20, p=0.5),
                albumentations.CoarseDropout((1, 1), (0.8, 1.0), (0.25, 0.4), fill=110, p=0.5),
            ]
        )

    def __call__(self, frames: np.ndarray, seed: int, mirror: bool) -> np.ndarray:
        """(frames, height, width, 3) uint8, all changed alike, in a way that the seed decides."""
        if mirror:  # as one tall picture
            frames = self._mirror(image=np.concatenate(frames))["image"].reshape(frames.shape)
        return self._look(frames, seed)

    def _look(self, frames: np.ndarray, seed: int) -> np.ndarray:
        # `set_random_seed` would give each transform the same numbers, so all would apply or none.
        self._looks.set_random_state(np.random.default_rng(seed), random.Random(seed))
        if len(frames) == 1:  # a stack takes longer
            return self._looks(image=frames[0])["image"][None]
        return self._looks(images=frames)["images"]
