from dataclasses import replace

import numpy as np
import pytest
import torch
from driving import CAMERA, eastbound, logged, straight, town
from hypothesis import given
from hypothesis import strategies as st

from drive_il.compute.device import CPU
from drive_il.scene.scene import AgentKind, Control
from drive_il.scene.store import SceneStore
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Expert
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.play import play
from drive_il.sim.protocol import Episode
from drive_il.sim.replay import VIEW, Replay


def view(moment, **changes):
    views = np.zeros(np.size(moment), VIEW)
    for name, value in {"moment": moment, **changes}.items():
        views[name] = value
    return views


def test_a_stored_scene_shows_what_the_driver_saw(tmp_path):
    class Watching:
        control = Control.RULE

        def __init__(self):
            self.sensors = {
                "front": CAMERA,
                **{name: {"name": name} for name in ("birdseye", "speed", "command")},
            }
            self.seen = []

        def __call__(self, observation, state, first):
            self.seen.append(observation)
            return observation["action"], None

    driver, store = Watching(), SceneStore.open_for_writing(tmp_path)
    episodes = [
        Episode(town(seed), seed, 100, 200, "HardRainNoon", seats=2, step_limit=150) for seed in (0, 1)
    ]
    store.append(play(EmbeddedSimulator, driver, episodes))
    replay, rig = Replay(SceneStore(tmp_path)[:], 4, CPU), Rig(driver.sensors)
    for step in range(0, 150, 7):
        replay.show(view(150 * np.arange(4) + step))
        again = {
            **rig.observe(replay.world),
            "action": replay.labels["action"],
            "pace": replay.labels["pace"],
        }
        again["seat"] = torch.arange(4)
        for name, seen in driver.seen[step].items():
            assert torch.equal(again[name], seen), (name, step)


@pytest.fixture(scope="module")
def approach():
    """The expert drives up to a parked car at x = 150, and waits."""
    episode = replace(eastbound(straight()), log=logged(150, -2), step_limit=400)
    return Replay(play(EmbeddedSimulator, Expert(), [episode]), 1, CPU)


@given(st.floats(0.05, 1.2), st.sampled_from([-1, 1]))
def test_a_shifted_view_is_labelled_to_steer_back(approach, amount, side):
    for change in ({"left": side * amount}, {"turn": side * amount / 4}):
        approach.show(view(50, **change))
        assert approach.labels["action"][0, 1] * side < 0
    approach.show(view(50, left=side * amount))
    car = approach.world.bodies.read((0, int(approach.world.seats["agent"][0])))
    assert car["y"] == pytest.approx(-2 + side * amount, abs=1e-3)
    assert approach.labels["path"][0, :, 1].tolist() == pytest.approx([-side * amount] * 8, abs=1e-3)


def test_another_speed_is_labelled_by_the_road_ahead(approach):
    def acceleration(moment, speed):
        approach.show(view(moment, faster=speed - approach.moments["speed"][moment]))
        return approach.labels["action"][0, 0]

    assert acceleration(40, 0) > 2  # at rest on an open road: move off
    assert acceleration(399, 0) < 0 and acceleration(399, 5) < -4  # behind the parked car


@pytest.mark.parametrize(("moment", "along"), [(60, 12), (60, 25), (399, 20)])
def test_an_added_pedestrian_is_labelled_as_the_expert_labels_one_who_stands_there(approach, moment, along):
    approach.show(view(moment, walker=(along, 0.5)))
    car = approach.world.bodies.read((0, int(approach.world.seats["agent"][0])))
    walker = approach.world.bodies.read((0, int(approach.world.settings["agents"][0]) - 1))
    assert (walker["x"] - car["x"], walker["y"], walker["sin"]) == pytest.approx((along, -1.5, -1), abs=0.01)
    if moment == 399:  # behind the parked car, which comes first
        assert approach.labels["action"][0].tolist() == pytest.approx(
            approach.label("action")[moment], abs=1e-4
        )
        return
    log = logged(
        walker["x"], walker["y"], kind=AgentKind.PEDESTRIAN, size=(1.0, 0.5, 1.7), first=moment, steps=9
    )
    episode = replace(eastbound(straight()), log=log, step_limit=moment + 2)
    pace = play(EmbeddedSimulator, Expert(), [episode])[0].drives[0].pace[moment]
    assert approach.labels["pace"][0].tolist() == pytest.approx(pace, abs=0.05) and pace[1] < along


def test_the_same_speed_gives_the_same_label(approach):
    for moment in range(0, 400, 13):
        approach.show(view(moment, faster=1e-6))
        assert approach.labels["action"][0].tolist() == pytest.approx(
            approach.label("action")[moment], abs=1e-4
        )
