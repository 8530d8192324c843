from dataclasses import replace

import numpy as np
import pytest
from driving import drive, eastbound, logged, started, straight, town
from hypothesis import given
from hypothesis import strategies as st

from drive_il.datasets.opendrive import read_opendrive
from drive_il.evaluation.scores import score, trips_of
from drive_il.evaluation.suites import Purpose, town_episodes
from drive_il.scene.scene import AgentKind
from drive_il.sim.driver import Expert, Reckless
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.play import play
from drive_il.sim.protocol import Episode
from drive_il.world.referee import Ending


def scores(driver, road_maps, traffic, count):
    episodes = town_episodes(road_maps, [traffic], "train", count, Purpose.VALIDATION, seed=0)
    return score(trips_of(scene.info for scene in play(EmbeddedSimulator, driver, episodes)))


def push(simulator, left, turn, speed):
    bodies = simulator.world.bodies
    car = bodies.read((0, slice(1)))
    car["x"], car["y"] = car["x"] - left * car["sin"], car["y"] + left * car["cos"]
    car["heading"] += turn
    car["cos"], car["sin"], car["speed"] = np.cos(car["heading"]), np.sin(car["heading"]), speed
    bodies.write((0, slice(1)), car)


def test_it_follows_at_the_models_steady_gap():
    simulator = started(replace(eastbound(straight()), log=logged(60, -2, speed=5)))
    car = drive(simulator, steps=400)[-1]
    gap = 60 + 5 * 39.9 - 4 / 2 - (car["x"] + 4.9 / 2)
    assert (car["speed"], gap) == pytest.approx((5, 3.0 + 5 * 1.1), abs=0.1)


def test_it_waits_for_a_pedestrian_and_moves_off_again():
    log = logged(120, -2, kind=AgentKind.PEDESTRIAN, size=(0.5, 0.5, 1.8), steps=400)
    simulator = started(replace(eastbound(straight()), log=log))
    history = drive(simulator)
    trip = simulator.verdicts()[0][0]
    assert history["speed"][399] == 0 and 2 < 120 - history["x"][399] - 4.9 / 2 < 5
    assert trip["ending"] == Ending.ARRIVED and not trip["counts"].any()


def test_it_overtakes_a_slow_car_and_returns():
    episode = eastbound(straight(lanes=(-1, -2), length=700), y=-6)
    simulator = started(replace(episode, log=logged(90, -6, speed=3.5)))
    history = drive(simulator)
    trip = simulator.verdicts()[0][0]
    assert history["y"].max() > -2.5
    assert trip["ending"] == Ending.ARRIVED and not trip["counts"].any()


@given(st.floats(-2, 5), st.floats(-0.9, 0.9), st.floats(0, 6), st.integers(0, 50))
def test_it_recovers_from_off_the_lane_and_askew(left, turn, speed, seed):
    simulator = started(Episode(town(0), seed))
    push(simulator, left * np.cos(turn), turn if turn * left < 0 else turn / 3, speed)
    drive(simulator)
    assert simulator.verdicts()[0][0]["ending"] == Ending.ARRIVED


def test_astray_it_does_not_drive_into_what_is_beside_its_lane():
    episode = eastbound(straight())
    x = started(episode).routes[0].line[0, 0]
    simulator = started(replace(episode, log=logged(x + 7, 2)))
    push(simulator, 4, 0.5, 0)
    drive(simulator, steps=300)
    assert not simulator.verdicts()[0][0]["counts"][:3].any()


def test_dense_traffic_is_easy_for_the_expert_and_hard_for_the_reckless():
    towns = [town(0), town(1)]
    expert, reckless = scores(Expert(), towns, "dense", 20), scores(Reckless(), towns, "dense", 20)
    assert expert["driving_score"] >= 97 and expert["success_rate"] >= 0.95
    assert reckless["success_rate"] <= 0.2 and reckless["infractions"]["collisions_vehicle"] > 10


def test_the_reckless_driver_does_follow_the_route():
    reckless = scores(Reckless(), [town(0)], "empty", 12)
    assert reckless["success_rate"] == 1 and reckless["infractions"]["red_light"] > 0


@pytest.mark.parametrize(
    "name",
    [
        "Town01",
        "Town03",
        "Town05",
        "other/simple_3way_intersection_lht",
        "other/fabriksgatan_traffic_lights",
        "other/highway_example_with_merge_and_split",
    ],
)
def test_it_drives_real_maps(carla_towns, name):
    result = scores(Expert(), [read_opendrive(carla_towns / f"{name}.xodr")], "regular", 10)
    assert result["success_rate"] == 1 and result["driving_score"] > 96
