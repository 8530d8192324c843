"""A Script: one hazard staged at one place on a map. It is plain data, which any simulator can play.

Everyone in it follows a way. Distances along a way count from its mark, the point where it meets the ego's
way or is abreast of the ego's mark.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from drive_il.compute.table import record
from drive_il.world.routes import Route

f32, i32, i8 = np.float32, np.int32, np.int8

BEFORE_MARK, AFTER_MARK = 130, 160  # points of a way, which are a metre apart
WAY_POINTS = BEFORE_MARK + 1 + AFTER_MARK
MAX_STEPS = 8


class Gait(IntEnum):
    STEADY = 0  # it makes for a speed
    LEAD = 1  # it keeps a gap ahead of the ego
    MEET = 2  # it times itself to reach its mark with the ego


WAYPOINT = record(x=f32, y=f32, z=f32, heading=f32, speed=f32)  # headings are unwrapped

# It fires once the ego's nose is within `metres + seconds * v + squared * v²` of its mark, the last step
# began `after` seconds ago, and the actor has `reached` a distance along its way.
TRIGGER = {"metres": f32, "seconds": f32, "squared": f32, "after": f32, "reached": f32}

STEP = record(
    **TRIGGER,
    gait=i8,
    speed=f32,
    gap=(f32, 2),  # metres and seconds, to LEAD by
    rate=f32,  # m/s²
    join=f32,  # m/s sideways, towards the way
)

ACTOR = record(
    kind=i8,  # AgentKind
    obstacle=i8,  # only drivers take it for a car
    size=(f32, 3),
    along=f32,
    left=f32,  # of its way
    askew=f32,
    end=f32,  # of its way, where a vehicle leaves the world and a pedestrian stays
    steps=i32,
    # These change as it plays.
    begun=i32,  # steps
    since=f32,  # seconds into the last of them
    sideways=f32,
    haste=f32,  # its share of the speed to MEET at; 0 until it sets off
)

PLOT = record(
    **TRIGGER,  # of the push
    actors=i32,
    approach=f32,  # from the start of the route to the mark; 0 in a world without a script
    push=f32,  # metres to the left
    drift=f32,  # m/s to the left, that the push leaves the ego with
    # These change as it plays.
    pushed=i32,  # steps
    dawdled=i32,
)

# A signal shows this Light until the ego is so far along its route.
HELD_LIGHT = record(light=i8, until=f32)

# Between these distances along the route, and these to the left of it, the ego may drive against traffic.
LEEWAY = record(along=(f32, 2), left=(f32, 2))


@dataclass(frozen=True, eq=False)
class Script:
    route: Route
    plot: np.ndarray  # (1,) PLOT
    actors: np.ndarray  # (actors,) ACTOR; the first is the cause
    steps: np.ndarray  # (actors, MAX_STEPS) STEP
    ways: np.ndarray  # (1 + actors, WAY_POINTS) WAYPOINT, in the map's frame; the first is the ego's
    lights: np.ndarray  # (signals,) HELD_LIGHT
    leeway: np.ndarray  # (1,) LEEWAY
