import functools
from dataclasses import replace

import numpy as np
import pytest
import torch
from driving import CAMERA, eastbound, straight, town
from logs import along_x, log_scene

from drive_il.compute.device import CPU
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.store import SceneStore
from drive_il.sim.driver import Expert, NoisyExpert
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.logs.demonstrations import demonstrate
from drive_il.sim.play import play
from drive_il.sim.protocol import Episode
from drive_il.training.batches import Batches, Lesson, balanced_weights, lessons_of
from drive_il.training.sampling import Sampling
from drive_il.world.weather import WEATHERS


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = SceneStore.open_for_writing(tmp_path_factory.mktemp("store"))
    store.append(
        play(EmbeddedSimulator, Expert(), [Episode(town(0), seed, 9, 9, step_limit=100) for seed in range(6)])
    )
    return store


def batches(store, seed=0, **sampling):
    return Batches(lessons_of(store), {"front": CAMERA}, Sampling(batch_size=50, **sampling), seed, 100, CPU)


def test_a_batch_depends_on_the_seed_and_its_number_alone(store):
    in_order = batches(store, pool_steps=200)
    for number in range(14):
        observation, label = in_order[number]
    again, other = batches(store, pool_steps=200)[13], batches(store, seed=1, pool_steps=200)[13]
    assert torch.equal(again[0]["front"], observation["front"]) and torch.equal(
        again[1]["action"], label["action"]
    )
    assert not torch.equal(other[0]["front"], observation["front"])


def test_a_small_pool_visits_every_scene_in_turn(store):
    data, seen = batches(store, pool_steps=200, augment=False), set()
    for number in range(12):
        data[number]
        assert len(data._replay.moments) == 200
        seen |= set(data._replay.world.settings["appearance"].tolist())
    assert seen == {scene.appearance_seed for scene in store}


def test_augmentation_uses_every_training_weather_and_no_other(store):
    data = batches(store)
    data[0]
    drawn = set(data._replay.world.settings["weather"].tolist())
    assert drawn == {index for index, weather in enumerate(WEATHERS) if not weather.held_out}


@pytest.mark.parametrize(("balance", "share"), [(0, 0.01), (0.5, 1 / (1 + 99**0.5)), (1, 0.5)])
def test_balance_lifts_rare_moments(balance, share):
    weights = balanced_weights(
        np.array([0] * 99 + [1]), np.ones(100), np.zeros((100, 2)), np.ones(100), balance=balance
    )
    assert weights[-1] / weights.sum() == pytest.approx(share)


def test_emphasis_draws_the_moments_where_the_learner_deviated(store):
    scene = store[0]
    (drive,) = scene.drives
    proposal = drive.label + np.float32([4, 0]) * (np.arange(drive.steps) < 10)[:, None]  # a deviation of 2
    lessons = [Lesson(drive.steps, lambda: replace(scene, drives=(replace(drive, proposal=proposal),)))]
    data = Batches(lessons, {}, Sampling(batch_size=4000, balance=0, emphasis=2), 0, 1, CPU)
    data[0]
    assert (data._replay.world.settings["step"] < 10).float().mean() == pytest.approx(0.5, abs=0.03)


def test_a_window_is_consecutive_steps_of_one_drive_that_end_in_a_label(store):
    def load(scene):
        return replace(scene, drives=(replace(scene.drives[0], labelled=np.arange(100) % 20 < 5),))

    lessons = [Lesson(100, functools.partial(load, scene)) for scene in store]
    data = Batches(lessons, {}, Sampling(batch_size=200, augment=False), 0, 1, CPU, window=4)
    labelled, settings = data[0][1]["labelled"].view(200, 4), data._replay.world.settings
    steps, scenes = settings["step"].view(200, 4), settings["appearance"].view(200, 4)
    assert (steps.diff() == 1).all() and (scenes.diff() == 0).all()
    assert labelled[:, -1].all() and torch.equal(labelled, steps % 20 < 5)


def test_a_mirrored_batch_is_that_of_the_mirrored_log():
    def batch(side, share):
        curving = along_x(20, -2, 8)
        curving[:, 1], curving[:, 3] = -2 - 0.002 * curving[:, 0] ** 2, np.arctan(-0.004 * curving[:, 0])
        tracks = [
            states * (1, side, 1, side, 1)
            for states in (curving, along_x(40, 3, 0) + np.array([0, 0, 0, 0.4, 0]))
        ]
        scene = demonstrate(log_scene(*tracks, road_map=RoadMap.blank("none")))
        sensors = {name: {"name": name} for name in ("vectors", "route", "speed", "command")}
        sampling = Sampling(batch_size=8, shift_share=0, mirror_state_share=share)
        observation, label = Batches([Lesson(80, lambda: scene)], sensors, sampling, 0, 1, CPU)[0]
        return {**observation, **label}

    mirrored, expected = batch(1, 1.0), batch(-1, 0.0)
    assert expected["action"][:, 1].min() > 0.002 and expected["vectors"][:, 2].abs().min() > 1
    for name, values in expected.items():
        assert torch.allclose(mirrored[name], values, atol=1e-3), name


def test_steering_noise_is_driven_but_not_labelled():
    episodes = [eastbound(straight(), step_limit=400)]
    (drive,) = play(EmbeddedSimulator, NoisyExpert(episodes, 0.3), episodes)[0].drives
    noise = drive.action - drive.label
    assert not noise[:, 0].any() and 0.1 < (noise[:, 1] != 0).mean() < 0.7
    pushed = np.convolve(noise[:, 1], np.ones(10))[: drive.steps]
    assert np.corrcoef(pushed, drive.path[:, 0, 1])[0, 1] < -0.2  # pushed left, the lane lies to the right
