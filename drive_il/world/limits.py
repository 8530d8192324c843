"""What differs between benchmarks in how the referee judges a drive, and a trip's first record."""

from dataclasses import dataclass

import numpy as np

from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import STEP_S
from drive_il.world.referee import DEADLINES, TRIP
from drive_il.world.routes import Route


@dataclass(frozen=True)
class Limits:
    """The defaults are the CARLA Leaderboard 1.0's."""

    base_s: float = 5.0  # the time allowed is this,
    seconds_per_metre: float = 0.8  # and this for each metre of the route,
    limit_share: float = 0.0  # and, if set, the time that the progress takes at this share of the speed limit
    lasts_s: float = 0.0  # if set, a car that is still driving after this long has arrived
    blocked_s: float = 180.0
    lane_margin_m: float = 1.3  # beyond a lane's edge
    stop_zone_m: float = 20.0  # before a stop sign's line, in which the car's middle must come to rest
    hit_radius_m: float = 3.0  # around a collision, in which no other counts
    excuses_standing: bool = False  # a car at rest is not charged with a collision
    compares_speed: bool = False  # with that of the traffic

    def deadlines(self, route: Route, road_map: RoadMap) -> np.ndarray:
        """(DEADLINES,) the seconds allowed to a car that has come so far, from the start to the goal."""
        allowed = np.full(DEADLINES, np.floor(self.base_s + self.seconds_per_metre * route.length))
        if not self.limit_share:
            return allowed
        lanes, legs = road_map.lanes, route.legs
        edges = np.append(np.maximum(legs["start"], 0), route.length)
        offsets = lanes.centres.offsets
        pace = [np.mean(1 / lanes.speed_limit[offsets[lane] : offsets[lane + 1]]) for lane in legs["lane"]]
        earned = np.cumsum([0, *(np.diff(edges) * pace)]) / self.limit_share
        return allowed + np.interp(np.linspace(0, route.length, DEADLINES), edges, earned)

    def first_trip(self, route: Route, road_map: RoadMap, step_limit: int) -> np.ndarray:
        """() TRIP."""
        trip = np.zeros((), TRIP)
        trip["route_length"], trip["goal"], trip["step_limit"] = route.length, route.line[-1, :2], step_limit
        trip["deadlines"], trip["blocked_steps"] = (
            self.deadlines(route, road_map),
            round(self.blocked_s / STEP_S),
        )
        trip["lane_margin"], trip["stop_zone"] = self.lane_margin_m, self.stop_zone_m
        trip["hit_radius"], trip["excuses_standing"] = self.hit_radius_m, self.excuses_standing
        trip["compares_speed"], trip["lasts"] = self.compares_speed, round(self.lasts_s / STEP_S)
        return trip
