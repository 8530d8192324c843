"""What a modular policy believes of the road, and the action of least expected cost under that belief.

Places are in the car's frame, x forward and y left. A range is in metres from the camera.
"""

import math
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

from drive_il.drivers.expert import STANDOFF_M
from drive_il.drivers.laws import on_a_free_road, pursuit_distance, room_for
from drive_il.drivers.manner import Manner
from drive_il.models.heads import Label
from drive_il.models.waypoints import steer_for
from drive_il.scene.scene import PATH_DISTANCES_M
from drive_il.sensors.camera import MOUNTED_ON_M
from drive_il.sensors.scan import Scan

BINS, NEAREST_M = 18, 2.5  # of range, evenly spaced on a logarithmic scale
CANDIDATES = (-8.0, -6.0, -4.5, -3.3, -2.4, -1.6, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 1.9, 2.2, 2.4)  # m/s²
AT_REST, MOVING = 0.6, (0.3, 2.0)  # the caution below these m/s, or a doubt would hold the car for good
DISCOMFORT = 0.25  # so that the harder a needless brake, the more it costs
REACTION_S, LAST_RESORT = 0.5, 6.0  # and m/s², of the stop that a collision probability allows for
# For vehicles and for pedestrians: the metres beside the lane's centre that count as in the way, and the
# softness of that edge; the sideways m/s that mean nothing; and the seconds for which the rest of that speed,
# and the doubt about it, are expected to last.
BERTHS = ((1.1, 0.15, 2.0, 2.5, 0.2), (1.8, 0.15, 0.3, 2.5, 1.5))
EXPLAINED_M = 4.0  # someone in the way this near the expert's obstacle is taken for that obstacle


class Percept(NamedTuple):
    occupancy: torch.Tensor  # (rows, rays, BINS): the chance that a ray's first road user is at each range
    pedestrian: torch.Tensor  # (rows, rays): the chance that this is one
    hold: torch.Tensor  # (rows, BINS): the same as occupancy, of a light, sign or right of way to stop for
    path: torch.Tensor  # (rows, 8, 2) m: the lane, at PATH_DISTANCES_M
    path_spread: torch.Tensor  # (rows, 8) m, sideways
    free_speed: torch.Tensor  # (rows,) m/s


class Motion(NamedTuple):
    velocity: torch.Tensor  # (rows, rays, 2) m/s, over the ground
    spread: torch.Tensor  # its standard deviation


class Threats(NamedTuple):
    """Each ray's, and then the hold's."""

    # (rows, rays + 1, BINS + 1): the chance of something in the way, up to each bin's edge.
    within: torch.Tensor
    speed: torch.Tensor  # (rows, rays + 1, 2) m/s along the lane: a standard deviation below and above


def between(places: torch.Tensor, count: int) -> torch.Tensor:
    """(…, count): (…) places, shared out between the two whole numbers around each."""
    return (1 - (places[..., None] - torch.arange(count, device=places.device)).abs()).relu()


def most_likely(percept: Percept, motion: Motion) -> tuple[Percept, Motion]:
    """Point estimates: each chance is 0 or 1, each range is its median, and nothing has a spread."""

    def median(chances: torch.Tensor) -> torch.Tensor:
        below = ((0.5 - chances.cumsum(dim=-1) + chances) / chances.clamp(min=1e-9)).clamp(0, 1)
        return between((below.sum(dim=-1) - 0.5).clamp(min=0), BINS) * (chances.sum(-1, keepdim=True) > 0.5)

    sure = percept._replace(
        occupancy=median(percept.occupancy),
        pedestrian=percept.pedestrian.round(),
        hold=median(percept.hold),
        path_spread=0 * percept.path_spread,
    )
    return sure, motion._replace(spread=0 * motion.spread)


class Decision(nn.Module):
    """An acceleration is safe if the expert's law would allow it behind all that is, or will be, in the way.

    Each m/s² too much costs `caution` times what one too little does. It learns to adjust the BERTHS.
    """

    def __init__(self, scan: Scan, reach: float, caution: float) -> None:
        super().__init__()
        self.scan, self.caution, self.ratio = scan, caution, math.log(reach / NEAREST_M) / (BINS - 1)
        self.nose = float(MOUNTED_ON_M) / 2 - scan.x
        self.adjustment = nn.Parameter(torch.zeros(2, len(BERTHS[0])))  # of the logarithms of BERTHS

    def ranges(self, like: torch.Tensor) -> torch.Tensor:
        return NEAREST_M * (self.ratio * torch.arange(BINS, device=like.device)).exp()

    def place_of(self, ranges: torch.Tensor) -> torch.Tensor:
        """Counted in bins."""
        return (ranges.clamp(min=NEAREST_M / 2) / NEAREST_M).log() / self.ratio

    def cells(self, like: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """(rays, BINS) x and y."""
        bearings, ranges = self.scan.bearings().to(like.device)[:, None], self.ranges(like)
        return self.scan.x + ranges * bearings.cos(), ranges * bearings.sin()

    def along(self, path: torch.Tensor, distances: torch.Tensor) -> torch.Tensor:
        """(rows, n, 2) points of (rows, 8, 2) paths, at (n,) distances."""
        return path[:, :1] + _legs(distances) @ path.diff(dim=1)

    def threats(self, percept: Percept, motion: Motion, learned: bool = True) -> Threats:
        path, (x, y) = percept.path, self.cells(percept.path)
        distances = self.ranges(path) + self.scan.x
        lane = self.along(path, distances)[:, None]
        lane_x, lane_y = lane.unbind(dim=3)
        cos, sin = functional.normalize(self.along(path, distances + 1)[:, None] - lane, dim=3).unbind(dim=3)
        spread = self.along(percept.path_spread[..., None], distances.clamp(max=PATH_DISTANCES_M[-1]))[..., 0]
        dx, dy = x - lane_x, y - lane_y
        left, along = cos * dy - sin * dx, cos * dx + sin * dy
        vx, vy = motion.velocity[..., None].unbind(dim=2)
        berths = path.new_tensor(BERTHS) * (learned * self.adjustment).exp()
        berth = berths[0].lerp(berths[1], percept.pedestrian[..., None])[..., None]
        width, softness, drift, foresight, lasting = berth.unbind(dim=2)
        closing = (left.sign() * (sin * vx - cos * vy) - drift).relu()
        miss = left.abs() + (along.abs() - 3).relu() - closing * foresight - width
        variance = softness.square() + (motion.spread[..., 1:] * lasting).square() + spread[:, None].square()
        in_the_way = percept.occupancy * torch.sigmoid(-1.7 * miss * variance.rsqrt())  # a normal's tail
        weights = in_the_way.detach() + 1e-9
        speed = (weights * (cos * vx + sin * vy)).sum(dim=2, keepdim=True) / weights.sum(dim=2, keepdim=True)
        speeds = (speed + motion.spread[..., :1] * speed.new_tensor([-1, 1])).relu()
        within = torch.cat([in_the_way, percept.hold[:, None]], dim=1).cumsum(dim=2)
        return Threats(functional.pad(within, (1, 0)), functional.pad(speeds, (0, 0, 0, 1)))

    def _nearer_than(self, threats: Threats, ranges: torch.Tensor) -> torch.Tensor:
        """(rows, rays + 1, n) chances, of (rows, rays + 1, 2, n) ranges for the threats' two speeds."""
        places = (self.place_of(ranges.flatten(2)) + 0.5).clamp(0, BINS - 1e-3)
        edge = places.nan_to_num().long()
        chances = threats.within.gather(2, edge).lerp(threats.within.gather(2, edge + 1), places - edge)
        return chances.unflatten(2, (2, -1)).mean(dim=2)

    def unsafe(self, threats: Threats, speed: torch.Tensor, manner: Manner) -> torch.Tensor:
        """(rows, CANDIDATES) chances. Rays side by side see the same thing, so the worst one counts."""
        own, headway = speed[:, None, None, None], manner.headway[:, None, None, None]
        room = room_for(speed.new_tensor(CANDIDATES), own, headway, threats.speed[..., None])
        chances = self._nearer_than(threats, room + self.nose + STANDOFF_M)
        return 1 - (1 - chances[:, :-1].amax(dim=1)) * (1 - chances[:, -1])

    def collision_chance(
        self, threats: Threats, speed: torch.Tensor, acceleration: torch.Tensor
    ) -> torch.Tensor:
        """(rows,) that after REACTION_S of the acceleration, it could not stop behind a road user."""
        later = (speed + REACTION_S * acceleration).relu()
        needed = REACTION_S * (speed + later) / 2 + later.square() / (2 * LAST_RESORT)
        ranges = self.nose + needed[:, None, None] - threats.speed.square() / (2 * LAST_RESORT)
        return self._nearer_than(threats, ranges[..., None])[:, :-1, 0].amax(dim=1)

    def _slopes(self, unsafe: torch.Tensor, speed: torch.Tensor) -> torch.Tensor:
        """(rows, CANDIDATES): how the expected cost grows with the acceleration. That never falls."""
        moving = ((speed[:, None] - MOVING[0]) / (MOVING[1] - MOVING[0])).clamp(0, 1)
        discomfort = DISCOMFORT * (-speed.new_tensor(CANDIDATES)).relu() ** 1.5
        return (AT_REST + (self.caution - AT_REST) * moving) * unsafe - (1 + discomfort * moving) * (
            1 - unsafe
        )

    def act(
        self, percept: Percept, unsafe: torch.Tensor, speed: torch.Tensor, manner: Manner
    ) -> torch.Tensor:
        """(rows, 2). The cost is least where its slope passes 0, or at the free road's acceleration."""
        slopes, candidates = self._slopes(unsafe, speed), speed.new_tensor(CANDIDATES)
        passed = (-slopes[:, :-1] / slopes.diff(dim=1).clamp(min=1e-4)).clamp(0, 1)
        safe = CANDIDATES[0] + passed @ candidates.diff()
        free = on_a_free_road(speed, percept.free_speed * manner.haste)
        return torch.stack([manner.invigorated(safe.minimum(free)), steering(percept.path, speed)], dim=1)

    def cost(self, unsafe: torch.Tensor, speed: torch.Tensor, accelerations: torch.Tensor) -> torch.Tensor:
        """(n, rows) expected costs of (n, rows) accelerations, in m/s² of progress lost."""
        slopes, candidates = self._slopes(unsafe, speed), speed.new_tensor(CANDIDATES)
        covered = ((accelerations[..., None] - candidates[:-1]) / candidates.diff()).clamp(0, 1)
        mean_slopes = slopes[:, :-1] + covered / 2 * slopes.diff(dim=1)
        return (covered * mean_slopes) @ candidates.diff()

    @torch.no_grad()
    def truth(self, scan: torch.Tensor, label: Label) -> tuple[Percept, Motion]:
        """From the sensor `scan` and the expert's label. What holds the expert up, if no one, is a hold."""
        free_speed, room, leader_speed = label["pace"].unbind(dim=1)
        occupancy = between(self.place_of(scan[..., 0]).clamp(min=0), BINS)
        nothing = torch.zeros_like(occupancy[:, 0])
        path = label["path"]
        percept = Percept(occupancy, scan[..., 3], nothing, path, 0 * path[..., 0], free_speed)
        motion = Motion(scan[..., 1:3], 0 * scan[..., 1:3])
        obstacle = room + self.nose + STANDOFF_M
        in_the_way = self.threats(percept, motion, learned=False).within[:, :-1, -1] > 0.5
        ahead = scan[..., 0] * self.scan.bearings().to(scan.device).cos()
        explained = (in_the_way & (ahead < obstacle[:, None] + EXPLAINED_M)).any(dim=1)
        held = ~explained & (leader_speed < 0.5) & (free_speed > 0)
        return percept._replace(
            hold=between(self.place_of(obstacle).clamp(min=0), BINS) * held[:, None]
        ), motion


def _legs(distances: torch.Tensor) -> torch.Tensor:
    """(…, 7): how much of each leg of a path lies before (…) distances. The last leg has no end."""
    marks = distances.new_tensor(PATH_DISTANCES_M)
    shares = ((distances[..., None] - marks[:-1]) / marks.diff()).relu()
    return torch.cat([shares[..., :-1].clamp(max=1), shares[..., -1:]], dim=-1)


def steering(path: torch.Tensor, speed: torch.Tensor) -> torch.Tensor:
    """(rows,) curvatures that pursue (rows, 8, 2) paths."""
    legs = _legs(pursuit_distance(speed, path[:, 0, 1].detach()))
    return steer_for(*(path[:, 0] + (legs[..., None] * path.diff(dim=1)).sum(dim=1)).unbind(dim=1))
