"""Each benchmark's penalties and limits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from drive_il.errors import unknown
from drive_il.world.limits import Limits

NOCRASH_SPEED = 5 / 3.6  # m/s: the time allowed is the route at this speed, and 20 s
SLOW = "min_speed_infractions"
KINDS_2 = ("yield_emergency_vehicle_infractions", "scenario_timeouts", SLOW)  # what the Leaderboard 2.x adds


@dataclass(frozen=True)
class Rules:
    title: str
    costs: Mapping[str, float]  # of one event of each kind: a factor, or a weight if `additive`
    limits: Limits
    additive: bool = False
    flawless_success: bool = False  # a success is a whole route with no infraction, slowness aside

    def cost_text(self, kind: str) -> str:
        if kind not in self.costs:
            return ""
        return f"{'up to ' * (kind == SLOW)}{'+' if self.additive else '×'}{self.costs[kind]:.2f}"

    def penalty(self, counts: Mapping[str, int], paces: Sequence[float]) -> float:
        """`paces` are the car's speed as a share of the traffic's, on each part of the route."""
        events = {kind: counts.get(kind, 0) for kind in self.costs if kind != SLOW}
        shortfalls = [1 - pace for pace in paces if pace < 1 and SLOW in self.costs]
        if self.additive:
            slowness = sum(self.costs[SLOW] * shortfall for shortfall in shortfalls)
            return 1 / (1 + slowness + sum(self.costs[kind] * count for kind, count in events.items()))
        slowness = math.prod(1 - (1 - self.costs[SLOW]) * shortfall for shortfall in shortfalls)
        return slowness * math.prod(self.costs[kind] ** count for kind, count in events.items())


_FACTORS_1 = {
    "collisions_pedestrian": 0.50,
    "collisions_vehicle": 0.60,
    "collisions_layout": 0.65,
    "red_light": 0.70,
    "stop_infraction": 0.80,
}
_FACTORS_2 = {**_FACTORS_1, "scenario_timeouts": 0.70, "yield_emergency_vehicle_infractions": 0.70}
_WEIGHTS_2_1 = {
    "collisions_pedestrian": 1.0,
    "collisions_vehicle": 0.7,
    "collisions_layout": 0.6,
    "red_light": 0.4,
    "stop_infraction": 0.25,
    "scenario_timeouts": 0.4,
    "yield_emergency_vehicle_infractions": 0.4,
    SLOW: 0.4,
}
_LIMITS_2 = Limits(
    base_s=300.0,
    seconds_per_metre=0.0,
    limit_share=0.1,
    lane_margin_m=0.5,
    stop_zone_m=7.0,  # 4 m from the middle of CARLA's trigger box, which is 3 m before the line
    hit_radius_m=5.0,
    excuses_standing=True,
    compares_speed=True,
)

DEFAULT_RULES = "leaderboard1"
RULES = {
    "leaderboard1": Rules("Leaderboard 1.0", {**_FACTORS_1, "off_road": 0.65}, Limits()),  # the last, in logs
    "longest6": Rules("Longest6", {**_FACTORS_1, "stop_infraction": 1.0}, Limits()),
    "leaderboard2.0": Rules("Leaderboard 2.0", {**_FACTORS_2, SLOW: 0.70}, _LIMITS_2),
    "leaderboard2.1": Rules("Leaderboard 2.1", _WEIGHTS_2_1, _LIMITS_2, additive=True),
    "bench2drive": Rules(
        "Bench2Drive",
        _FACTORS_2,
        replace(_LIMITS_2, base_s=200.0, limit_share=0.0, blocked_s=60.0),  # it stops at 4,000 ticks
        flawless_success=True,
    ),
    # Each of a task's episodes has its own limits.
    "task": Rules("this task", _FACTORS_1, Limits(), flawless_success=True),
    "nocrash": Rules("NoCrash", _FACTORS_1, Limits(base_s=20.0, seconds_per_metre=1 / NOCRASH_SPEED)),
}


def rules_named(name: str) -> Rules:
    if name not in RULES:
        raise unknown("rules", name, RULES)
    return RULES[name]
