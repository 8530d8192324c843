"""Maps and worlds placed by hand, whose pictures follow from closed forms."""

import numpy as np
import torch

from drive_il.compute.device import CPU
from drive_il.scene.roadmap import (
    LaneKind,
    Lanes,
    MarkingKind,
    Markings,
    Polylines,
    RoadMap,
    Signals,
    StopLines,
)
from drive_il.scene.scene import AgentKind
from drive_il.sensors.rig import Rig
from drive_il.world.scenery import sample_lanes
from drive_il.world.state import BODY, World

CAR, WALKER = (4.6, 1.9, 1.5), (0.5, 0.5, 1.75)
STOP_X, POLE_Y = 200.0, -3.2


def line(y, grade=0.0, z=0.0):
    x = np.linspace(0, 400, 81)
    return np.column_stack([x, np.full_like(x, y), z + grade * x])


def street(grade=0.0, signal=None, bridge_x=None):
    """A 4 m lane along y = 0 from x = 0 to 400, a solid line at y = 1.8, and a sidewalk on the right."""
    lines, kinds = [line(0, grade), line(-4, grade)], [LaneKind.DRIVING, LaneKind.SIDEWALK]
    if bridge_x is not None:
        lines.append(line(bridge_x, z=8)[:, [1, 0, 2]] - (0, 200, 0))
        kinds.append(LaneKind.DRIVING)
    centres, none = Polylines.of(lines), np.full(len(lines), -1, np.int32)
    points = np.ones(len(centres.points), np.float32)
    ids, links = tuple(map(str, range(len(lines)))), np.zeros((0, 2), np.int32)
    lanes = Lanes(ids, centres, 4 * points, 10 * points, np.int8(kinds), none, none, none, links)
    paint = Markings(
        Polylines.of([line(1.8, grade)]), np.int8([MarkingKind.SOLID]), np.array([False]), np.float32([0.12])
    )
    count = int(signal is not None)
    zeros, indices = np.zeros(count, np.float32), np.zeros(count, np.int32)
    position = np.float32([[STOP_X, POLE_Y, grade * STOP_X]])[:count]
    signals = Signals(
        np.int8([signal] * count), position, zeros, zeros > 0, zeros + 60 / 3.6, indices, indices
    )
    stop_lines = StopLines(indices, zeros + STOP_X, indices)
    return RoadMap("street", np.zeros(3), lanes, paint, Polylines.of([]), signals, stop_lines, False)


def body(x, y=0.0, heading=0.0, kind=AgentKind.CAR, **fields):
    record = np.zeros((), BODY)
    record["length"], record["width"], record["height"] = WALKER if kind == AgentKind.PEDESTRIAN else CAR
    pose = {"x": x, "y": y, "heading": heading, "cos": np.cos(heading), "sin": np.sin(heading)}
    for name, value in {**pose, "kind": kind, **fields}.items():
        record[name] = value
    return record


def worlds_of(road_maps, bodies):
    """A world for each row of bodies, with a seat on the row's first, cycling through the maps."""
    bodies = np.array(bodies, BODY)
    count, agents = bodies.shape
    world = World(road_maps, count, agents, count, CPU)
    world.bodies.write(slice(None), bodies)
    world.settings["agents"][:] = agents
    world.settings["map"][:] = torch.arange(count) % len(road_maps)
    world.settings["appearance"][:] = world.seats["world"][:] = torch.arange(count)
    return world


def crowd(road_map, worlds, agents, seed=0):
    """(worlds, agents) bodies of every kind, anywhere on the map's driving lanes."""
    rng, lanes = np.random.default_rng(seed), road_map.lanes
    counts = np.ceil(lanes.centres.lengths()) * (lanes.kind == LaneKind.DRIVING)
    places = rng.choice(sample_lanes(lanes, counts), (worlds, agents))
    bodies = np.full(places.shape, body(0))
    for name in ("x", "y", "z", "cos", "sin"):
        bodies[name] = places[name]
    bodies["kind"], bodies["look"] = rng.integers(1, 5, places.shape), rng.integers(2**31, size=places.shape)
    bodies["speed"], bodies["braking"] = rng.uniform(0, 9, places.shape), rng.integers(2, size=places.shape)
    return bodies


def sense(world, name="camera", augment=False, **options):
    return Rig({"it": {"name": name, **options}}).observe(world, augment=augment)["it"].numpy()
