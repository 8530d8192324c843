"""How each seat's car moved, told from a recording's states alone. Humans are measured by this very code."""

from dataclasses import dataclass

import numpy as np

from drive_il.scene.geometry import wrap
from drive_il.scene.scene import STEP_S, Scene
from drive_il.sim.logs.routes import LANE_STEP_M, centres_of
from drive_il.world.boxes import STOREY_M, to_local
from drive_il.world.state import SENSOR_RANGE_M

HALF_LANE_M = 1.8
SETTLED_M = 1.0  # from a lane's centre; a car that only wanders over the line has not changed lanes
FOLLOWING_SPEED = 1.0  # m/s; a slower car has no headway
LONGEST_HEADWAY_S, MOST_URGENT = 10.0, 10.0  # the second in 1/s


@dataclass(frozen=True)
class Conduct:
    """Of one car. Its `steps` run from the moment that its seat was taken to the end of its last step."""

    place: np.ndarray  # (steps, 2) m
    lane_offset: np.ndarray  # (steps,) m to the left of the nearest lane's centre; NaN on a map without lanes
    lane_changes: int
    # Speed (steps,), acceleration, jerk, turn rate, headway and inverse time to collision, where defined.
    series: dict[str, np.ndarray]


def conduct_in(scene: Scene) -> list[Conduct]:
    """One for each of the recording's drives."""
    assert scene.tracks is not None
    agent, step = scene.tracks.rows()
    states = np.full((len(scene.tracks.ids), scene.steps, 5), np.nan, np.float32)
    states[agent, step] = scene.tracks.states
    return [_conduct(scene, drive.agent, states[:, : drive.steps + 1]) for drive in scene.drives]


def _conduct(scene: Scene, agent: int, states: np.ndarray) -> Conduct:
    """`states` is (agents, steps, 5), and NaN where an agent is absent."""
    assert scene.tracks is not None
    own = states[agent].astype(np.float64)
    centre, found, in_junction = centres_of(scene.road_map).nearest(own[:, :4], np.inf)
    _, offset = to_local(own[:, 0] - centre[:, 0], own[:, 1] - centre[:, 1], *_direction(centre[:, 3]))
    speed = own[:, 4]
    # A log's speed snaps to 0 near rest, and its heading wanders there, so rates count only in motion.
    acceleration, moving = np.diff(speed) / STEP_S, (speed[1:] > 0) & (speed[:-1] > 0)
    gap, closing = _to_leader(states, agent, scene.tracks.size[:, 0], centre)
    led = gap > 0
    following = led & (speed > FOLLOWING_SPEED)
    series = {
        "speed": speed,
        "acceleration": acceleration[moving],
        "jerk": np.diff(acceleration)[moving[1:] & moving[:-1]] / STEP_S,
        "turn_rate": wrap(np.diff(own[:, 3]))[moving] / STEP_S,
        "headway": np.minimum(gap[following] / speed[following], LONGEST_HEADWAY_S),
        "inverse_ttc": np.clip(closing[led] / gap[led], 0, MOST_URGENT),
    }
    return Conduct(own[:, :2], np.where(found, offset, np.nan), lane_changes(offset, in_junction), series)


def lane_changes(offset: np.ndarray, in_junction: np.ndarray) -> int:
    """How often a car settles in another lane than the one it last settled in, outside junctions.

    Its (steps,) offset from the nearest centre jumps whenever it crosses into a lane.
    """
    jump = np.diff(offset, prepend=offset[0])
    crossed = (np.abs(jump) > LANE_STEP_M) & ~in_junction & ~np.roll(in_junction, 1)
    lane = np.cumsum(np.sign(jump) * crossed)
    return int(np.abs(np.diff(lane[np.abs(offset) < SETTLED_M], prepend=0)).sum())


def _to_leader(
    states: np.ndarray, agent: int, lengths: np.ndarray, centre: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(steps,) the gap between bumpers to the nearest road user ahead in the lane, or NaN, and the speed at
    which it closes. The lane runs straight on from its (steps, 4) centre abreast of the car."""
    ahead, left = to_local(
        states[..., 0] - centre[:, 0], states[..., 1] - centre[:, 1], *_direction(centre[:, 3])
    )
    in_lane = (np.abs(left) < HALF_LANE_M) & (np.abs(states[..., 2] - states[agent, :, 2]) < 2 * STOREY_M)
    in_lane[agent] = False
    ahead = np.where(in_lane & (ahead > 0) & (ahead < SENSOR_RANGE_M), ahead, np.inf)
    leader, steps = ahead.argmin(axis=0), np.arange(len(centre))
    gap = ahead[leader, steps] - (lengths[leader] + lengths[agent]) / 2
    own, theirs = (
        one[:, 4] * np.cos(one[:, 3] - centre[:, 3]) for one in (states[agent], states[leader, steps])
    )
    return np.where(np.isfinite(gap), gap, np.nan), own - theirs


def _direction(heading: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.cos(heading), np.sin(heading)
