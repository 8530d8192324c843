"""Speed, heading and box centre from noisy positions of the front bumper."""

import numpy as np

from drive_il.scene.scene import STEP_S

VELOCITY_STEPS = 8  # each way
STANDING_MPS = 0.3  # below it, motion is taken for the tracker's drift
CHORD_M = 5.0  # of the path, for a heading; a longer vehicle uses its length
SHORTEST_CHORD_M = 2.5
MAX_FREEWAY_HEADING = 0.35
ALONG_ROAD_RAD, TURNING_RAD = 0.2, 0.6


class Spans:
    """Rows that come in unbroken runs of steps."""

    def __init__(self, begins: np.ndarray) -> None:
        """`begins` is (rows,) bool."""
        starts = np.flatnonzero(begins)
        self.number = np.cumsum(begins) - 1
        self.first, self.last = starts[self.number], np.append(starts[1:], len(begins))[self.number] - 1
        self.index = np.arange(len(begins))

    def mean(self, values: np.ndarray, reach: int) -> np.ndarray:
        """The window narrows towards a span's ends, so that they stay where they are."""
        half = np.minimum(np.minimum(self.index - self.first, self.last - self.index), reach)
        return _sums(values, self.index - half, self.index + half + 1) / (2 * half + 1)

    def slope(self, values: np.ndarray, reach: int) -> np.ndarray:
        """Per step, of the straight line through the rows within `reach`. 0 in a span of one row."""
        low, high = np.maximum(self.index - reach, self.first), np.minimum(self.index + reach, self.last) + 1
        count, middle = high - low, (low + high - 1) / 2 - self.first
        moment = _sums(values * (self.index - self.first), low, high) - middle * _sums(values, low, high)
        return np.where(count > 1, moment * 12 / np.maximum(count * (count * count - 1), 1), 0)


def _sums(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    total = np.concatenate([[0], np.cumsum(values)])
    return total[high] - total[low]


def speeds(front: np.ndarray, spans: Spans, two_way: bool) -> np.ndarray:
    """(rows,) m/s, and 0 at standstill. `front` is (rows,) complex: x + iy in metres."""
    velocity = spans.slope(front, VELOCITY_STEPS) / STEP_S
    moving = (np.abs(velocity) if two_way else velocity.real) > STANDING_MPS
    return np.where(moving, np.abs(velocity), 0.0)


def headings(
    front: np.ndarray,
    spans: Spans,
    speed: np.ndarray,
    length: np.ndarray,
    fallback: np.ndarray,
    two_way: bool,
) -> np.ndarray:
    """(rows,) the direction of a chord of the path. It depends on distance driven, so it rests at rest.

    A span that hardly moves takes `fallback`.
    """
    # All spans on one axis of distance, a metre apart.
    driven = np.cumsum(np.where(spans.index == spans.first, 1.0, speed * STEP_S))
    start, end = driven[spans.first], driven[spans.last]
    chord = np.minimum(np.maximum(CHORD_M, length), end - start)
    # In a turn the body follows where the front has been. On a freeway, centres move as the fronts do.
    middle = driven - (length / 2 if two_way else 0)
    behind = np.clip(middle - chord / 2, start, end - chord)
    known = (speed > 0) | (spans.index == spans.first)
    path = driven[known], spans.mean(front, VELOCITY_STEPS // 2)[known]
    heading = np.angle(np.interp(behind + chord, *path) - np.interp(behind, *path))
    heading = np.where(chord >= SHORTEST_CHORD_M, heading, fallback)
    return heading if two_way else heading.clip(-MAX_FREEWAY_HEADING, MAX_FREEWAY_HEADING)


def centres(front: np.ndarray, heading: np.ndarray, length: np.ndarray, two_way: bool) -> np.ndarray:
    """Half a length back: along the road, which adds none of the heading's noise, unless it is turning."""
    if not two_way:
        return front - length / 2
    road = np.pi * np.round(heading / np.pi)
    turn = heading - road
    share = ((np.abs(turn) - ALONG_ROAD_RAD) / (TURNING_RAD - ALONG_ROAD_RAD)).clip(0, 1)
    return front - length / 2 * np.exp(1j * (road + share * turn))
