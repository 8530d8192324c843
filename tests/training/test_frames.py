import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import sample_footage as sample
import torch

from drive_il.datasets.stretches import Stretch
from drive_il.errors import UserError
from drive_il.scene.scene import Command
from drive_il.training.augmentation import Augmentation
from drive_il.training.frames import FrameBatches, Supply
from drive_il.training.reels import RecordedSensors, Reel
from drive_il.training.sampling import Sampling


def whole(store, weight=1.0):
    return Supply(store, [Stretch(i, 0, entry.frames) for i, entry in enumerate(store.entries)], weight)


def batches(*supplies, cameras=(), window=1, seed=0, **sampling):
    sensors, sampling = RecordedSensors(sample.sensors(*cameras)), Sampling(**{"batch_size": 32, **sampling})
    return FrameBatches(supplies, sensors, window, sampling, seed, torch.device("cpu"))


def frames_of(observation):
    return (observation["speed"][:, 0] * 100).round().long().numpy()


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Three megabytes of pixels."""
    scenes = [sample.scene(f"s{number}", 100, first_speed=number) for number in range(19)]
    return sample.store(tmp_path_factory.mktemp("large"), *scenes)


@pytest.fixture
def unchanged_looks(monkeypatch):
    monkeypatch.setattr(Augmentation, "_look", lambda self, frames, seed: frames)


def test_a_batch_depends_on_the_seed_and_its_number_alone(large):
    in_turn, at_once, other = (batches(whole(large), seed=seed, pool_megabytes=1) for seed in (0, 0, 1))
    for number in range(0, 70, 10):
        in_turn[number]
    for expected, found in zip(in_turn[70], at_once[70], strict=True):
        assert all(torch.equal(expected[name], found[name]) for name in expected)
    assert not torch.equal(other[70][0]["speed"], at_once[70][0]["speed"])


def test_a_small_pool_passes_over_all_scenes_and_decodes_each_picture_once(large, monkeypatch):
    decoded, decode = [], Reel._decode
    monkeypatch.setattr(Reel, "_decode", lambda *arguments: decoded.append(1) or decode(*arguments))
    source = batches(whole(large), pool_megabytes=1, augment=False)
    seen = set(frames_of(source[0][0]) // 100)
    assert len(decoded) <= 700
    for number in range(1, 60):
        seen |= set(frames_of(source[number][0]) // 100)
    assert (seen, len(decoded)) == (set(range(19)), 1900)


def test_windows_cross_no_gap_in_time_or_pictures_and_no_split(tmp_path):
    time = np.arange(60) / 10 + 0.1 * (np.arange(60) >= 20)
    films = (sample.film("front", {frame: sample.post(0) for frame in range(60) if frame != 30}),)
    scene = sample.scene("a", 60, time=time, films=films, labelled=np.arange(60) != 10)
    supply = Supply(sample.store(tmp_path, scene), [Stretch(0, 5, 40), Stretch(0, 40, 45)])
    observation, labels = batches(supply, window=4, batch_size=500, augment=False)[0]
    windows = frames_of(observation).reshape(500, 4)
    assert (np.diff(windows) == 1).all()
    assert set(windows[:, -1]) == {8, 9, *range(11, 20), *range(23, 30), *range(34, 40), 43, 44}
    assert (labels["labelled"].numpy() == (windows.flatten() != 10)).all()


def test_scenes_without_a_window_are_passed_over(tmp_path):
    unlabelled = sample.scene("a", 700, labelled=np.zeros(700, bool))
    store = sample.store(tmp_path, unlabelled, sample.scene("b", 20, first_speed=9))
    source = batches(whole(store), pool_megabytes=1, augment=False)
    assert all(frames_of(source[number][0]).min() >= 900 for number in (0, 12, 24, 36))


def test_stores_mix_by_weight(large, tmp_path):
    small = sample.store(tmp_path, sample.scene("a", 10, first_speed=50))
    observation, _ = batches(whole(large), whole(small, 3.0), batch_size=2000, augment=False)[0]
    assert (observation["speed"] >= 50).float().mean() == pytest.approx(0.75, abs=0.03)


def test_pictures_tell_their_labels_whether_mirrored_or_not(large, unchanged_looks):
    observation, labels = batches(whole(large), batch_size=200)[0]
    shown = sample.curvature_shown(observation["front"])
    np.testing.assert_allclose(labels["action"][:, 1], shown, atol=1e-6)
    recorded = np.concatenate([scene.footage.action[:, 1] for scene in large])[frames_of(observation)]
    assert 0.35 < np.mean(shown * recorded < 0) < 0.6


def test_a_mirror_swaps_commands_and_side_cameras(tmp_path, unchanged_looks):
    posts = {"front_left": 0.05, "front_right": 0.025}
    films = tuple(sample.film(name, dict.fromkeys(range(6), sample.post(at))) for name, at in posts.items())
    store = sample.store(tmp_path, sample.scene("a", 6, films=films, command=np.arange(6, dtype=np.int8)))
    observation, _ = batches(whole(store), cameras=posts, window=6, batch_size=1, mirror_share=1)[0]
    names = [Command(command).name for command in observation["command"].tolist()]
    assert names == ["FOLLOW", "RIGHT", "LEFT", "STRAIGHT", "CHANGE_RIGHT", "CHANGE_LEFT"]
    np.testing.assert_allclose(sample.curvature_shown(observation["front_left"]), -0.025)
    np.testing.assert_allclose(sample.curvature_shown(observation["front_right"]), -0.05)
    lopsided, _ = batches(whole(store), cameras=["front_left"], mirror_share=1)[0]
    np.testing.assert_allclose(sample.curvature_shown(lopsided["front_left"]), 0.05)


def test_a_samples_frames_and_cameras_are_changed_alike(tmp_path):
    still = dict.fromkeys(range(8), sample.post(0.03) // 2 + 60)
    films = tuple(sample.film(name, still) for name in ("front", "rear"))
    store = sample.store(tmp_path, sample.scene("a", 8, films=films))
    observation, _ = batches(whole(store), cameras=["front", "rear"], window=3)[0]
    windows = observation["front"].unflatten(0, (32, 3))
    assert torch.equal(observation["front"], observation["rear"])
    assert (windows == windows[:, :1]).all()
    assert len(windows.unique(dim=0)) > 24


def test_a_damaged_picture_is_named(tmp_path):
    film = sample.film("front", {0: sample.post(0), 1: sample.post(0)})
    cut = replace(film, offsets=film.offsets - [0, 0, 400])
    store = sample.store(tmp_path, sample.scene("lap", 2, films=(cut,)))
    with pytest.raises(UserError, match="'lap', frame 1: the front picture is damaged"):
        batches(whole(store))[0]


def test_augmentation_does_not_ask_for_updates():
    code = (
        "import sys, urllib.request; urllib.request.OpenerDirector.open = lambda *a, **k: sys.exit(7);"
        "from drive_il.training.augmentation import Augmentation; Augmentation()"
    )
    environment = {name: value for name, value in os.environ.items() if "ALBUMENTATIONS" not in name}
    assert subprocess.run([sys.executable, "-c", code], env=environment, timeout=120).returncode == 0
