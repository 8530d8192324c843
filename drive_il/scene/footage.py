"""What the cameras of one real or simulated car recorded, at their own rate, and what the car was doing."""

from dataclasses import dataclass

import numpy as np

from drive_il.scene.roadmap import check_range, check_rows


@dataclass(frozen=True, eq=False)
class Film:
    """One camera's pictures, as JPEGs. It may lack some of its footage's frames."""

    camera: str  # "front" is the one that looks ahead from the middle of the car
    width: int
    height: int
    frames: np.ndarray  # (pictures,) int32, rising: the frame of each picture
    jpegs: np.ndarray  # (bytes,) uint8
    offsets: np.ndarray  # (pictures + 1,) int64: picture i is jpegs[offsets[i]:offsets[i + 1]]
    intrinsics: np.ndarray | None = None  # (4,) fu, fv, cu and cv, in this film's pixels
    mount: np.ndarray | None = None  # (4, 4) camera (x along the view, y left, z up) to the car's frame

    def __post_init__(self) -> None:
        check_rows(len(self.frames) + 1, offsets=self.offsets)
        check_range(0, len(self.jpegs) + 1, offsets=self.offsets)
        if (np.diff(self.frames) <= 0).any() or (np.diff(self.offsets) <= 0).any():
            raise ValueError(f"the pictures of the camera '{self.camera}' are out of order")

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, picture: int) -> np.ndarray:
        """(bytes,) uint8: a JPEG file."""
        return self.jpegs[self.offsets[picture] : self.offsets[picture + 1]]


@dataclass(frozen=True, eq=False)
class Footage:
    """Where the scene tracks its ego, `speed` and what follows it are left out: the track tells them."""

    time: np.ndarray  # (frames,) float64, rising: seconds from the scene's start
    films: tuple[Film, ...]
    speed: np.ndarray | None = None  # (frames,) float32, m/s
    action: np.ndarray | None = None  # (frames, 2) float32: m/s², and 1/m to the left
    labelled: np.ndarray | None = None  # (frames,) bool: `action` is known; without this, it always is
    command: np.ndarray | None = None  # (frames,) int8, Command
    controls: np.ndarray | None = None  # (frames, 3) float32: steering, throttle and brake, as logged
    future: np.ndarray | None = None  # (frames, 20, 2) float32: the car 0.25 to 5 s on; x forward, y left

    def __post_init__(self) -> None:
        columns = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        check_rows(len(self.time), **columns)
        if (np.diff(self.time) <= 0).any():
            raise ValueError("the frames' times do not rise")
        for film in self.films:
            check_range(0, len(self.time), film_frames=film.frames)

    def film(self, camera: str) -> Film | None:
        return next((film for film in self.films if film.camera == camera), None)
