"""The trajectories that a car might drive next, and what there is to like in each (Huang, Wu and Lv 2021).

There is one for each lane (left, own, right) and each of SPEEDS changes of speed, over TIMES instants. None
depends on the car's own acceleration: a planner that has learned to keep that up brakes too late.
"""

from typing import NamedTuple

import torch

from drive_il.scene.scene import STEP_S
from drive_il.sensors.neighbours import NONE, OWN_LANE, Around

TIMES, STRIDE = 10, 5  # steps apart
INTERVAL_S = STRIDE * STEP_S
HORIZON_S = TIMES * INTERVAL_S
SPEEDS, MOST_GAINED = 21, 5  # the changes of speed are 1 m/s apart, up to this
CANDIDATES = 3 * SPEEDS
SHORTEST_CHANGE_M = 12.0  # a car cannot move sideways
FREE_SPEED = 30.0  # m/s, or the limit if that is lower
IN_LANE_M, OUT_OF_LANE_M = 1.2, 2.4  # from a lane's centre: its traffic counts in full, and not at all
STANDING_GAP_M, LEAST_GAP_M = 2.0, 1.0
FADING_S = 1.5  # of a leader's acceleration
TRUSTED_S = 3.0  # what is predicted of others counts for less, by exp(-time / this)
HALF_HEEDED_M = 10.0  # the speed of a leader this far ahead matters half as much

# Each is a mean over the horizon.
FEATURES = (
    "speed",  # m/s, counted up to the limit and against it beyond
    "acceleration",  # squared
    "lateral_acceleration",  # squared; it is all that a change of lane costs
    "tailgating",  # exp(-headway), the time gap to the leader
    "cutting_in",  # exp(-headway) of the follower in a lane that it enters
    "speed_difference",  # m/s from the leader's
    "collision",  # metres of overlap, up to 3 at each end
)


class Paths(NamedTuple):
    """From the car, in metres and seconds. `along` is a cubic in time, and `left` a quintic."""

    speed: torch.Tensor  # (rows, SPEEDS, TIMES); a car that would reverse stands
    along: torch.Tensor  # (rows, SPEEDS, TIMES)
    left: torch.Tensor  # (rows, 3, TIMES)
    possible: torch.Tensor  # (rows, 3, SPEEDS) bool

    @classmethod
    def of(cls, around: Around) -> "Paths":
        u, now = _shares(around), around.speed[..., None]
        speed = (now + _speed_changes(around)[:, None] * u * (2 - u)).clamp(min=0)
        along = _travelled(now, speed)
        drifted = around.drift[..., None] * HORIZON_S * u * (1 - u) ** 3 * (1 + 3 * u)
        left = around.centre[..., None] * u**3 * (10 - 15 * u + 6 * u**2) + drifted
        possible = (around.exists[..., None] > 0) & (along[:, None, :, -1] >= SHORTEST_CHANGE_M)
        possible[:, OWN_LANE] = True
        return cls(speed, along, left, possible)

    def errors(self, places: torch.Tensor) -> torch.Tensor:
        """(rows, CANDIDATES, TIMES) metres from (rows, TIMES, 2) places; infinite for an impossible one."""
        along, left = (path - places[:, None, :, axis] for axis, path in enumerate((self.along, self.left)))
        errors = torch.hypot(along[:, None], left[:, :, None])
        return errors.masked_fill(~self.possible[..., None], torch.inf).flatten(1, 2)


def _shares(around: Around) -> torch.Tensor:
    """(TIMES,) of the horizon."""
    return torch.arange(1, TIMES + 1, device=around.speed.device) / TIMES


def _speed_changes(around: Around) -> torch.Tensor:
    return torch.arange(1 - SPEEDS, 1, device=around.speed.device) + MOST_GAINED


def _travelled(now: torch.Tensor, speed: torch.Tensor) -> torch.Tensor:
    return (speed.cumsum(dim=-1) + (now - speed) / 2) * INTERVAL_S


def action_towards(around: Around, lane: torch.Tensor, rank: torch.Tensor) -> torch.Tensor:
    """(rows, 2) that begins a candidate, given its (rows, 1) lane and rank, which may lie between SPEEDS."""
    change = rank + _speed_changes(around)[0]
    return torch.cat([2 * change / HORIZON_S, around.steering.gather(1, lane)], dim=1)


def features_of(around: Around) -> torch.Tensor:
    """(rows, CANDIDATES, FEATURES)."""
    paths = Paths.of(around)
    values = _own_features(around, paths) | _traffic_features(around, paths)
    return torch.stack([values[name].expand(-1, 3, SPEEDS) for name in FEATURES], dim=3).flatten(1, 2)


def _own_features(around: Around, paths: Paths) -> dict[str, torch.Tensor]:
    u, limit = _shares(around), around.limit[..., None].clamp(max=FREE_SPEED)
    acceleration = paths.speed.diff(prepend=around.speed[..., None].expand(-1, SPEEDS, 1)) / INTERVAL_S
    steered = around.centre[..., None] / HORIZON_S * 60 * u * (1 - u) * (1 - 2 * u)
    lateral = (steered - around.drift[..., None] * 12 * u * (1 - u) * (3 - 5 * u)) / HORIZON_S
    return {
        "speed": (limit - (paths.speed - limit).abs()).mean(dim=2)[:, None],
        "acceleration": acceleration.square().mean(dim=2)[:, None],
        "lateral_acceleration": lateral.square().mean(dim=2, keepdim=True),
    }


def _traffic_features(around: Around, paths: Paths) -> dict[str, torch.Tensor]:
    time = _shares(around) * HORIZON_S
    off_centre = (paths.left[:, :, None] - around.centre[:, None, :, None]).abs()
    within = ((OUT_OF_LANE_M - off_centre) / (OUT_OF_LANE_M - IN_LANE_M)).clamp(0, 1)
    counts = within * around.exists[:, None, :, None] * (-time / TRUSTED_S).softmax(dim=0)
    by_lane = _in_each_lane(around, paths.speed[:, None], paths.along[:, None], time)
    return {name: torch.einsum("rglt,rlst->rgs", counts, values) for name, values in by_lane.items()}


def _in_each_lane(
    around: Around, speed: torch.Tensor, along: torch.Tensor, time: torch.Tensor
) -> dict[str, torch.Tensor]:
    """(rows, 3, SPEEDS, TIMES) each. Others keep their lanes, and the car's own follower looks out for it."""
    around = Around(*(column[..., None, None] for column in around))
    gained = around.leader_acceleration * FADING_S * (1 - (-time / FADING_S).exp())
    leader_speed = (around.leader_speed + gained).clamp(min=0)
    front = (around.leader_gap + _travelled(around.leader_speed, leader_speed)).minimum(
        around.end_gap
    ) - along
    follower = around.follower_gap.clone()
    follower[:, OWN_LANE] = NONE
    rear = follower - around.follower_speed * time + along
    heed = (around.leader_gap < NONE) / (1 + around.leader_gap.clamp(min=0) / HALF_HEEDED_M)
    return {
        "tailgating": _nearness(front, speed),
        "cutting_in": _nearness(rear, around.follower_speed),
        "speed_difference": (speed - leader_speed).abs() * heed,
        "collision": (LEAST_GAP_M - front).clamp(0, 3) + (-rear).clamp(0, 3),
    }


def _nearness(gap: torch.Tensor, speed: torch.Tensor) -> torch.Tensor:
    """The speed is raised a little, so that a gap matters in a queue too."""
    return (-gap.clamp(min=0) / (speed + STANDING_GAP_M)).clamp(min=-30).exp()
