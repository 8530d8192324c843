"""The pictures and calibrations of the Waymo car's cameras, gathered into Films."""

import numpy as np

from drive_il.datasets.films import FilmMaker
from drive_il.datasets.peek import DOUBLE
from drive_il.datasets.source import Options
from drive_il.datasets.waymo.agents import AXLE_TO_CENTRE_M, check_numbers
from drive_il.datasets.waymo.tfrecord import Faults
from drive_il.datasets.wire import Messages
from drive_il.scene.footage import Film

NAMES = ("front", "front_left", "front_right", "side_left", "side_right", "rear_left", "rear", "rear_right")


class Cameras:
    """Cameras go by Waymo's numbers, from 1. A damaged picture is left out, and added to `faults`."""

    def __init__(self, options: Options, faults: Faults) -> None:
        self._options, self._faults = options, faults
        self._makers: dict[int, FilmMaker] = {}
        self._calibrations: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def wants(self, camera: int) -> bool:
        return self._options.wants(_name(camera))

    def add(self, camera: int, frame: int, picture: bytes, where: str) -> None:
        maker = self._makers.setdefault(camera, FilmMaker(_name(camera), self._options))
        with self._faults.at(where):
            maker.add(frame, picture, f"{where}, camera {maker.camera}")

    def calibrate(self, camera: int, intrinsics: np.ndarray, extrinsic: np.ndarray) -> None:
        """`intrinsics` start with fu, fv, cu and cv; `extrinsic` is the 16 values of camera to rear axle."""
        if len(intrinsics) < 4 or len(extrinsic) != 16:
            raise ValueError(f"the calibration of the camera {_name(camera)} is incomplete")
        check_numbers(np.concatenate([intrinsics[:4], extrinsic]), "a calibration")
        mount = extrinsic.reshape(4, 4).copy()
        mount[0, 3] -= AXLE_TO_CENTRE_M
        self._calibrations[camera] = intrinsics[:4], mount

    def add_frame(self, message: Messages, frame: int, where: str) -> None:
        """The pictures of one Frame message, and the calibrations that are not known yet."""
        with self._faults.at(where):
            images = message.each(4)
            for row, camera in enumerate(images.integer(1).tolist()):
                if self.wants(camera):
                    self.add(camera, frame, images[[row]].one(2).contents()[0], where)
            calibrations = message.one(1).each(2)
            for row, camera in enumerate(calibrations.integer(1).tolist()):
                if camera in self._makers and camera not in self._calibrations:
                    found = calibrations[[row]]
                    self.calibrate(camera, found.reals(2, DOUBLE), found.one(3).reals(1, DOUBLE))

    def films(self) -> tuple[Film, ...]:
        makers = sorted(self._makers.items())
        return tuple(
            maker.film(*self._calibrations.get(camera, ())) for camera, maker in makers if len(maker)
        )


def _name(camera: int) -> str:
    return NAMES[camera - 1] if 0 < camera <= len(NAMES) else f"camera_{camera}"
