"""Logged tracks as smooth motion, with the actions that would drive it through our dynamics."""

from dataclasses import dataclass

import numpy as np

from drive_il.compute.device import CPU
from drive_il.compute.kernel import kernel
from drive_il.compute.table import Array, record
from drive_il.scene.geometry import count_off, wrap
from drive_il.scene.scene import STEP_S, AgentKind, Tracks
from drive_il.world.dynamics import MAX_ACCELERATION, MAX_BRAKING, MAX_CURVATURE, invert_lags

f32 = np.float32

SMOOTHING_S = 0.4  # each way, unless the source asks for more
LONGEST_GAP_STEPS = 5  # a longer one parts a track
FASTEST = 70.0  # m/s: a track that would need more to cross its gap is parted there
CREEPING_SPEED = 0.15  # m/s: below this, motion is jitter
HOLDING_BRAKE = -0.5  # m/s²; any braking would stand still, and a learner needs a margin from moving off

ROW = record(
    x=f32,
    y=f32,
    z=f32,
    heading=f32,
    speed=f32,
    distance=f32,  # driven since the span began
    delivered=(f32, 2),  # the acceleration and curvature of the step that led here
    action=(f32, 2),  # what to ask for now
    sound=np.int8,  # a car could have moved like this, and the measurements agree with it
)


@dataclass(frozen=True, eq=False)
class Motion:
    spans: np.ndarray  # (spans, 3), as in Tracks
    rows: np.ndarray  # (rows,) ROW, span after span

    @property
    def first_rows(self) -> np.ndarray:
        return np.cumsum(self.spans[:, 2]) - self.spans[:, 2]


def motion_of(tracks: Tracks, smoothing_s: float | None = None) -> Motion:
    tracks = _bridge_gaps(tracks)
    span, rank = count_off(tracks.spans[:, 2])
    first = np.arange(len(span)) - rank
    bounds, half = (
        np.stack([first, first + tracks.spans[span, 2]], axis=1),
        round((smoothing_s or SMOOTHING_S) / STEP_S),
    )
    measured = np.column_stack([tracks.states[:, :3], _unwrap(tracks.states[:, 3], span, first)])
    pose, rate = _smooth(measured, bounds, half)
    forward = rate[:, 0] * np.cos(pose[:, 3]) + rate[:, 1] * np.sin(pose[:, 3])
    speed = np.hypot(rate[:, 0], rate[:, 1])
    sideways = np.sqrt(np.maximum(speed**2 - forward**2, 0))
    walking = tracks.kind[tracks.spans[span, 0]] == AgentKind.PEDESTRIAN
    speed = np.where(np.where(walking, speed, forward) > CREEPING_SPEED, speed, 0)
    speed = np.where(tracks.spans[span, 2] < 3, np.abs(tracks.states[:, 4]), speed)  # too few to fit
    # Weighing the turn by speed keeps a standing car's wandering heading out of its curvature.
    (_, curvature), (acceleration, _) = (
        part.T
        for part in _smooth(np.stack([speed, rate[:, 3] * speed / (speed**2 + 0.25)], axis=1), bounds, half)
    )
    rows = np.zeros(len(span), ROW)
    rows["x"], rows["y"], rows["z"] = pose[:, :3].T
    rows["heading"], rows["speed"] = wrap(pose[:, 3]), speed
    before, after = (
        np.maximum(np.arange(len(span)) - 1, first),
        np.minimum(np.arange(len(span)) + 1, bounds[:, 1] - 1),
    )
    driven = np.cumsum(np.linalg.norm(pose[:, :2] - pose[before, :2], axis=1) * (speed + speed[before] > 0))
    rows["distance"] = driven - driven[first]
    now = np.stack([acceleration, curvature], axis=1)
    limits = (-MAX_BRAKING, -MAX_CURVATURE), (MAX_ACCELERATION, MAX_CURVATURE)
    rows["delivered"] = ((now[before] + now) / 2).clip(*limits)
    rows["action"] = invert_lags(rows["delivered"], (now + now[after]) / 2).clip(*limits)
    standing = speed + speed[after] == 0
    rows["delivered"][standing, 0], rows["action"][standing, 0] = 0, HOLDING_BRAKE
    rows["sound"] = (
        (np.linalg.norm(pose[:, :2] - measured[:, :2], axis=1) < 1.5)
        & (forward > -0.5)  # there is no reverse gear
        & (sideways < 0.7 + 0.4 * np.abs(forward))
        & (acceleration > -MAX_BRAKING)
        & (acceleration < 1.5 * MAX_ACCELERATION)
        & (np.abs(curvature) < np.minimum(1.5 * MAX_CURVATURE, 9 / (speed**2 + 1e-3)))
    )
    return Motion(tracks.spans, rows)


def _bridge_gaps(tracks: Tracks) -> Tracks:
    """Fill short gaps in a straight line."""
    agent, step = tracks.rows()
    order = np.lexsort((step, agent))
    agent, step, states = agent[order], step[order], tracks.states[order]
    gap, change = np.diff(step, append=0), np.diff(states, axis=0, append=states[-1:])
    change[:, 3] = wrap(2 * change[:, 3]) / 2
    bridged = (np.diff(agent, append=-1) == 0) & (gap > 1) & (gap <= LONGEST_GAP_STEPS + 1)
    bridged &= np.hypot(change[:, 0], change[:, 1]) < FASTEST * STEP_S * gap
    counts = np.where(bridged, gap, 1)
    row, rank = count_off(counts)
    states = states[row] + (rank / counts[row])[:, None] * change[row]
    return Tracks.of_rows(
        tracks.ids, tracks.kind, tracks.size, agent[row], step[row] + rank, states, tracks.look
    )


def _unwrap(heading: np.ndarray, span: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Headings without jumps. A detector may turn a box about; it then faces as most of its span's do."""
    turned = np.cumsum(wrap(2 * np.diff(heading.astype(np.float64), prepend=0)) / 2)
    steady = heading[first] + turned - turned[first]
    return steady + np.pi * (np.bincount(span, np.cos(steady - heading)) < 0)[span]


def _smooth(values: np.ndarray, bounds: np.ndarray, half: int) -> tuple[np.ndarray, np.ndarray]:
    """The (rows, columns) values, and their rates per second. `bounds` is each row's span."""
    values = np.ascontiguousarray(values, np.float64)
    fitted, slopes = np.empty_like(values), np.empty_like(values)
    _fit_parabolas(len(values), CPU, values, bounds, half, fitted, slopes)
    return fitted, slopes / STEP_S


@kernel(item_us=0.1)
def _fit_parabolas(row: int, values: Array, bounds: Array, half: int, fitted: Array, slopes: Array) -> None:
    """Savitzky and Golay's filter, on a window that keeps within the row's span."""
    count = min(2 * half + 1, bounds[row, 1] - bounds[row, 0])
    first = min(max(row - half, bounds[row, 0]), bounds[row, 1] - count)
    middle, spread = first + (count - 1) / 2, (count * count - 1) / 12
    # 1, t and t² - spread are orthogonal on the window, so each has a coefficient of its own.
    linear_norm, square_norm = count * spread, count * spread * (count * count - 4) / 15
    for column in range(values.shape[1]):
        mean = linear = square = 0.0
        for index in range(first, first + count):
            value, time = values[index, column], index - middle
            mean += value
            linear += value * time
            square += value * (time * time - spread)
        linear = linear / linear_norm if count > 1 else 0.0
        square = square / square_norm if count > 4 else 0.0
        time = row - middle
        fitted[row, column] = mean / count + linear * time + square * (time * time - spread)
        slopes[row, column] = linear + 2 * square * time
