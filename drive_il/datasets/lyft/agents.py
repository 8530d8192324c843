"""The tracks of a prediction scene: the ego from its frames, and the agents that perception reported."""

from collections.abc import Callable

import numpy as np

from drive_il.datasets.lyft import motion
from drive_il.scene.scene import STEP_S, AgentKind, Tracks

CAR, TRUCK, CYCLIST, PEDESTRIAN = AgentKind
LABELS = 17
ROAD_USERS = slice(3, 16)
# Car, van, tram, bus, truck, emergency, other; bicycle, motorcycle and their riders; pedestrian, animal.
KINDS = np.array([CAR, CAR, TRUCK, TRUCK, TRUCK, CAR, CAR, *[CYCLIST] * 4, PEDESTRIAN, PEDESTRIAN])
KEPT_ABOVE = 0.5  # l5kit's filter_agents_threshold
# A box covers only what the lidar sees, so most are too small, and a car seen from behind has no length.
SIZE_QUANTILE = 0.75
SMALLEST_M = np.array([[0, 0, 0], [3.0, 1.5, 1.3], [4.5, 1.8, 1.8], [1.4, 0.5, 1.2], [0.3, 0.3, 0.5]])
SPEED_REACH = 5
SAME_GROUND_M = 0.25

Ground = Callable[[np.ndarray], np.ndarray]  # the (n,) heights of the road near (n, 3) points, or NaN


def read_tracks(
    frames: np.ndarray, steps: np.ndarray, agents: np.ndarray, frame: np.ndarray, origin: np.ndarray,
    ground: Ground,
) -> tuple[Tracks, dict[str, int]]:  # fmt: skip
    """With the ego first, and counts of the rows left out. `frame` is that of each row of `agents`."""
    ego = _ego_states(frames, origin, ground)
    kept, left_out = _choose_rows(agents, frame)
    rows, frame = agents[kept], frame[kept]
    ids, agent = np.unique(rows["track_id"], return_inverse=True)
    kind = _kinds(agent, rows["label_probabilities"], len(ids))
    size = np.maximum(motion.typical_sizes(agent, rows["extent"], SIZE_QUANTILE), SMALLEST_M[kind])

    step = steps[frame]
    starts = motion.run_starts(agent, step, longest_step=1)
    xy, yaw = rows["centroid"] - origin[:2], rows["yaw"].astype(np.float64)
    height = ground(np.column_stack([xy, ego[frame, 2]]))
    heading = motion.unflipped(yaw, rows["velocity"], starts)
    states = np.column_stack([
        xy,
        np.where(np.isnan(height), ego[frame, 2], height),
        np.where(kind[agent] == PEDESTRIAN, motion.wrapped(yaw), heading),
        _speeds(rows["velocity"], motion.velocities(xy, step * STEP_S, starts, SPEED_REACH), starts),
    ])  # fmt: skip
    tracks = Tracks.of_rows(
        [motion.EGO, *map(str, ids.tolist())],
        np.r_[CAR, kind],
        np.vstack([motion.EGO_SIZE_M, size]),
        np.r_[np.zeros(len(steps), int), agent + 1],
        np.r_[steps, step],
        np.vstack([ego, states]),
    )
    return tracks, left_out


def seconds(frames: np.ndarray) -> np.ndarray:
    """(frames,) since the first. Unix nanoseconds do not fit a float, so they are subtracted before."""
    return (frames["timestamp"] - frames["timestamp"][:1]) / 1e9


def _ego_states(frames: np.ndarray, origin: np.ndarray, ground: Ground) -> np.ndarray:
    position, rotation = frames["ego_translation"] - origin, frames["ego_rotation"]
    above = position[:, 2] - ground(position)
    above = above[~np.isnan(above)]
    if len(above) and abs(np.median(above)) > SAME_GROUND_M:
        position[:, 2] -= np.median(above)
    velocity = motion.velocities(position[:, :2], seconds(frames), np.arange(len(frames)) == 0)
    return np.column_stack([position, motion.yaws(rotation), np.hypot(*velocity.T)])


def _choose_rows(agents: np.ndarray, frame: np.ndarray) -> tuple[np.ndarray, dict[str, int]]:
    """The numbers of the rows to keep, by track and then by frame."""
    known = np.flatnonzero(agents["label_probabilities"][:, ROAD_USERS].sum(axis=1) > KEPT_ABOVE)
    columns = (agents[name][known] for name in ("centroid", "extent", "yaw", "velocity"))
    sound = known[motion.plausible(*columns)]
    sound = sound[np.argsort(agents["track_id"][sound], kind="stable")]
    track = agents["track_id"][sound]
    repeated = np.flatnonzero((track[1:] == track[:-1]) & (np.diff(frame[sound]) == 0)) + 1
    left_out = {
        "clutter": len(agents) - len(known),
        "damaged": len(known) - len(sound),
        "repeated": len(repeated),
    }
    return np.delete(sound, repeated), left_out


def _kinds(agent: np.ndarray, probabilities: np.ndarray, count: int) -> np.ndarray:
    """(agents,) the kind with the most probability over the whole track."""
    road_users = probabilities[:, ROAD_USERS]
    totals = [np.bincount(agent, road_users[:, kind == KINDS].sum(axis=1), count) for kind in AgentKind]
    return np.argmax(totals, axis=0) + CAR


def _speeds(reported: np.ndarray, seen: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(rows,) m/s. The tracker reports 0 until it has settled, so those rows take its first other speed.

    The motion `seen` in the positions caps that, since the agent may really have stood still.
    """
    speed, row = np.hypot(*reported.T), np.arange(len(starts))
    first, last = motion.run_bounds(starts)
    next_moving = np.minimum.accumulate(np.where(speed > 0, row, len(row))[::-1])[::-1]
    settled = np.minimum(next_moving[first], last)
    return np.where(row < settled, np.minimum(speed[settled], np.hypot(*seen.T)), speed)
