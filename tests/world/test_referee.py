"""Scripted drivers commit each infraction, on a straight road where the outcome can be worked out."""

from dataclasses import replace

import numpy as np
import pytest
from driving import drive, eastbound, logged, started, straight
from xodr_text import signal, tag

from drive_il.scene.roadmap import Light
from drive_il.scene.scene import AgentKind
from drive_il.world.referee import Ending, Infraction

LIGHT = tag("signals", signal(1, 1000001, 150, dynamic="yes"))
STOP = tag("signals", signal(1, 206, 150))


def verdict(simulator):
    trip = simulator.verdicts()[0][0]
    return Ending(trip["ending"]), {
        Infraction(kind): count for kind, count in enumerate(trip["counts"]) if count
    }


def cruise(speed, y=-2):
    """Holds a speed, and a line along +x."""
    return lambda car, label: (speed - car["speed"], 0.02 * (y - car["y"]) - 0.25 * car["heading"])


def test_a_clean_drive_ends_at_the_goal():
    simulator = started(eastbound(straight()))
    history = drive(simulator, cruise(10))
    assert verdict(simulator) == (Ending.ARRIVED, {})
    assert simulator.routes[0].line[-1, 0] - history["x"][-1] == pytest.approx(2.5, abs=0.6)


def test_a_car_hit_counts_once_and_cannot_be_driven_through():
    simulator = started(replace(eastbound(straight()), log=logged(100, -2)))
    history = drive(simulator, cruise(10))
    assert verdict(simulator) == (
        Ending.BLOCKED,
        {Infraction.COLLISIONS_VEHICLE: 1, Infraction.VEHICLE_BLOCKED: 1},
    )
    assert 0 < history["x"][-1] + 4.9 / 2 - (100 - 4 / 2) <= 1.0  # one step's travel into it


@pytest.mark.parametrize(("y", "z", "hits"), [(-3.2, 0, 1), (-3.4, 0, 0), (-2, 6, 0)])
def test_a_pedestrian_is_hit_only_if_the_boxes_meet(y, z, hits):
    log = logged(100, y, kind=AgentKind.PEDESTRIAN, size=(0.5, 0.5, 1.8), z=z)  # the car's side is at -3.05
    simulator = started(replace(eastbound(straight()), log=log))
    drive(simulator, cruise(10))
    assert verdict(simulator) == (Ending.ARRIVED, {Infraction.COLLISIONS_PEDESTRIAN: 1} if hits else {})


@pytest.mark.parametrize(
    ("shown", "counts"), [(Light.RED, {Infraction.RED_LIGHT: 1}), (Light.YELLOW, {}), (Light.GREEN, {})]
)
def test_only_crossing_on_red_counts(shown, counts):
    simulator = started(eastbound(straight(LIGHT)))
    bodies, lights = simulator.world.bodies, simulator.world.lights
    drive(
        simulator,
        lambda car, label: (float(np.clip(0.25 * (147 - car["x"]) - car["speed"], -4, 1)), 0),
        steps=600,
    )
    assert 146 < bodies["x"][0, 0] < 147.5
    for wanted in (False, True):
        while bool(lights[0, 0] == shown) != wanted:
            drive(simulator, lambda car, label: (-1, 0), steps=1)
    bodies["speed"][0, 0] = 10
    drive(simulator, cruise(10))
    assert verdict(simulator) == (Ending.ARRIVED, counts)


def test_a_stop_sign_needs_a_full_stop():
    episode = eastbound(straight(STOP))
    rolling, stopping = started(episode), started(episode)
    drive(rolling, lambda car, label: cruise(0.5 if 135 < car["x"] < 150 else 8)(car, label))
    drive(stopping)
    assert verdict(rolling) == (Ending.ARRIVED, {Infraction.STOP_INFRACTION: 1})
    assert verdict(stopping) == (Ending.ARRIVED, {})


def test_the_oncoming_lane_counts_by_distance():
    simulator = started(eastbound(straight()))
    history = drive(simulator, lambda car, label: cruise(8, 2 if 80 < car["x"] < 180 else -2)(car, label))
    oncoming = history["x"][history["y"] > 0]
    assert verdict(simulator) == (Ending.ARRIVED, {Infraction.OUTSIDE_ROUTE_LANES: 1})
    assert simulator.verdicts()[0][0]["outside"] == pytest.approx(np.ptp(oncoming), abs=2)


def test_driving_off_the_road_ends_at_scenery_or_30_m_out():
    episode, endings = eastbound(straight()), set()
    for turn_at in range(50, 250, 12):
        simulator = started(episode)
        history = drive(
            simulator,
            lambda car, label, x=turn_at: (5 - car["speed"], -0.2 * (car["x"] > x and car["heading"] > -1.3)),
        )
        ending, counts = verdict(simulator)
        endings.add(ending)
        if ending == Ending.DEVIATED:
            assert history["y"][-1] == pytest.approx(-32, abs=0.6)
        else:
            assert counts[Infraction.COLLISIONS_LAYOUT] == 1
    assert endings == {Ending.DEVIATED, Ending.BLOCKED}


@pytest.mark.parametrize("action", [(0, 0), (float("nan"), 0)])
def test_standing_still_is_blocked_after_180_s(action):
    simulator = started(eastbound(straight()))
    assert len(drive(simulator, lambda car, label: action)) == 1801
    assert verdict(simulator) == (Ending.BLOCKED, {Infraction.VEHICLE_BLOCKED: 1})


def test_crawling_times_out():
    simulator = started(eastbound(straight()))
    steps = len(drive(simulator, cruise(0.5)))
    assert verdict(simulator) == (Ending.TIMED_OUT, {Infraction.ROUTE_TIMEOUT: 1})
    assert steps / 10 == pytest.approx(int(0.8 * simulator.routes[0].length + 5), abs=0.11)
