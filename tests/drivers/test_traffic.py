"""Background traffic, judged from its poses and the map alone."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from driving import logged, started, straight, town
from scipy.spatial import KDTree
from xodr_text import document, lane, road, section

from drive_il.datasets.opendrive import parse_opendrive
from drive_il.scene.roadmap import LaneKind, Light, SignalKind
from drive_il.sim.protocol import Episode

CARS, PEDESTRIANS = 110, 260


def watch(episode, steps):
    simulator = started(episode)
    bodies, lights = [], []
    for _ in range(steps):
        simulator.step(torch.zeros(1, 2))
        bodies.append(simulator.world.bodies.read(0))
        lights.append(simulator.world.lights[0].numpy().copy())
    return np.stack(bodies), np.stack(lights)


@pytest.fixture(scope="module")
def watched():
    return watch(Episode(town(0), 0, CARS, PEDESTRIANS, seats=0), 4000)


def place(bodies):
    return bodies["x"] + 1j * bodies["y"]


def crossings(cars, kind):
    """(step, car, signal) for each time that a car's middle passes a stop line of this kind."""
    road_map = town(0)
    for held, signal in zip(road_map.stop_lines.lane, road_map.stop_lines.signal, strict=True):
        if road_map.signals.kind[signal] == kind:
            start, after = road_map.lanes.centres[held][:2, :2] @ [1, 1j]
            local = (place(cars) - start) * abs(after - start) / (after - start)
            passed = (local.real[:-1] < 0) & (local.real[1:] >= 0) & (np.abs(local.imag[1:]) < 1)
            yield from ((step + 1, car, signal) for step, car in np.argwhere(passed))


def test_no_car_touches_anyone(watched):
    for bodies in watched[0][::5]:
        local = np.multiply.outer(bodies["length"], [1, -1, -1, 1]) + np.multiply.outer(
            bodies["width"], [1j, 1j, -1j, -1j]
        )
        corners = place(bodies)[:, None] + local / 2 * np.exp(1j * bodies["heading"])[:, None]
        outlines = shapely.polygons(np.stack([corners.real, corners.imag], axis=-1))
        car, other = shapely.STRtree(outlines).query(outlines[:CARS], "intersects")
        assert (car == other).all()


def test_cars_keep_moving_and_never_jump(watched):
    cars = watched[0][:, :CARS]
    moved = np.abs(np.diff(place(cars), axis=0))
    assert (moved <= 0.1 * np.maximum(cars["speed"][1:], cars["speed"][:-1]) + 0.01).all()
    driven = np.cumsum(moved, axis=0)
    assert (driven[1800:] - driven[:-1800]).min() > 5


def test_cars_obey_lights(watched):
    bodies, lights = watched
    shown = [lights[step, signal] for step, _, signal in crossings(bodies[:, :CARS], SignalKind.LIGHT)]
    assert len(shown) > 500 and shown.count(Light.RED) <= 0.005 * len(shown)


def test_cars_come_to_rest_at_stop_signs(watched):
    cars = watched[0][:, :CARS]
    slowest = [
        cars["speed"][max(step - 60, 0) : step, car].min()
        for step, car, _ in crossings(cars, SignalKind.STOP)
    ]
    assert len(slowest) > 20 and max(slowest) < 0.1


def test_pedestrians_walk_and_some_cross(watched):
    lanes, people = town(0).lanes, place(watched[0][::10, CARS:])
    road = KDTree(lanes.centres.points[lanes.kind[lanes.centres.owners()] == LaneKind.DRIVING, :2])
    on_road = road.query(np.stack([people.real, people.imag], axis=-1))[0] < 1.5
    assert np.abs(np.diff(people, axis=0)).sum(axis=0).min() > 200
    assert on_road.any(axis=0).mean() > 0.5 and on_road.mean() < 0.1


def test_lights_take_turns_with_carlas_timing(watched):
    signals, lights = town(0).signals, watched[1]
    group = np.flatnonzero(signals.group == signals.group.max())
    assert (lights[:, group] != Light.RED).sum(axis=1).max() == 1
    cycle = lights[: 150 * len(group), group[0]]
    assert ((cycle == Light.GREEN).sum(), (cycle == Light.YELLOW).sum()) == (100, 30)


def test_on_an_open_road_cars_overtake_leave_and_others_arrive():
    cars, _ = watch(Episode(straight(lanes=(-1, -2), length=1500), 0, 40, seats=0), 2500)
    stayed = (cars["kind"][1:] > 0) & (cars["kind"][:-1] > 0) & (np.diff(cars["x"], axis=0) >= 0)
    assert (stayed & (np.diff(cars["y"] > -4, axis=0))).sum() > 5
    assert (np.diff(cars["x"], axis=0) < -1000).any(axis=0).all()


def test_a_car_on_a_parking_lane_obstructs_no_other_lane_or_world():
    beside = section(lane(-1), lane(-2, type="parking"))
    road_map = parse_opendrive(
        document(road(1, lanes=beside, length=400), road(2, y=50, length=60)), "Parking"
    )
    plain = Episode(road_map, 0, vehicles=12, seats=0)
    for x in (30, 130, 390):
        simulator = started(replace(plain, log=logged(x, -6)), replace(plain, log=logged(x, -60)))
        for _ in range(300):
            simulator.step(torch.zeros(2, 2))
        with_parked, without = simulator.world.bodies.read()[:, :12]
        np.testing.assert_array_equal(with_parked, without)
