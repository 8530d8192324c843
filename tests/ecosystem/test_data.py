import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import drive_il
from drive_il.cli.main import main
from drive_il.errors import UserError

SENSORS = {"front": {"name": "camera", "width": 32, "height": 16}, "speed": {"name": "speed"}}


def test_items_are_the_stored_moments_in_order(demonstrations):
    dataset = drive_il.SceneDataset(demonstrations.path, SENSORS)
    ((observation, label),) = DataLoader(dataset, len(dataset))
    drives = [(scene, seat) for scene in demonstrations for seat in range(len(scene.drives))]
    for found, wanted in (
        (observation["speed"][:, 0], [scene.own_states(seat)[:, 4] for scene, seat in drives]),
        (label["action"], [scene.drives[seat].label for scene, seat in drives]),
        (label["path"], [scene.drives[seat].path for scene, seat in drives]),
    ):
        np.testing.assert_allclose(found, np.concatenate(wanted), atol=1e-5)
    assert torch.equal(dataset[-1][0]["front"], observation["front"][-1])
    with pytest.raises(IndexError):
        dataset[len(dataset)]


def test_workers_with_a_small_pool_give_the_same_items(demonstrations):
    dataset = drive_il.SceneDataset(demonstrations.path, SENSORS, pool_steps=130)
    order = list(dataset.shuffled(1))
    assert sorted(order) == list(range(len(dataset))) != order
    assert (np.diff(np.array(order) // 120) != 0).sum() == len(demonstrations) - 1  # a scene at a time
    wanted = torch.stack([observation["front"] for observation, _ in dataset.__getitems__(order)])
    assert len(dataset._pool) == 1
    sent = pickle.loads(pickle.dumps(dataset))  # as a spawned worker gets it
    loader = DataLoader(sent, 50, sampler=sent.shuffled(1), num_workers=2, timeout=60)
    assert torch.equal(torch.cat([observation["front"] for observation, _ in loader]), wanted)


def test_a_log_s_splits_share_out_its_drivers(highway, demonstrations):
    sensors = {"speed": {"name": "speed"}}
    parts = [
        drive_il.SceneDataset(highway, sensors, split) for split in ("train", "validation", "test", "all")
    ]
    assert [20 * len(part) / len(parts[-1]) for part in parts] == [14, 2, 4, 20]
    assert parts[2][60][0]["speed"].item() == pytest.approx(15, abs=0.05)
    with pytest.raises(UserError, match="no test split"):
        drive_il.SceneDataset(demonstrations.path, sensors, "test")


def test_frames_hold_what_inspect_writes(highway, tmp_path):
    pandas = pytest.importorskip("pandas")
    files = tmp_path / "tracks.csv", tmp_path / "lanes.csv"
    assert main(["inspect", str(highway), "--tracks", str(files[0]), "--lanes", str(files[1])]) == 0
    tracks, lanes = drive_il.tracks_frame(highway), drive_il.lanes_frame(drive_il.read(highway)[0])
    for frame, file in zip((tracks, lanes), files, strict=True):
        written = pandas.read_csv(file, dtype=frame.dtypes.to_dict())
        pandas.testing.assert_frame_equal(frame, written, atol=1e-4)
    assert tracks.groupby("agent").size().to_dict() == {str(number): 120 for number in range(1, 21)}
    assert list(drive_il.tracks_frame([])) == list(tracks)


def test_a_run_s_episodes_average_to_its_scores(trained, tmp_path):
    pytest.importorskip("pandas")
    frame, summary = drive_il.episodes_frame(trained), trained.summary
    assert list(frame.index) == [1, 2] and set(summary["infractions"]) < set(frame)
    assert frame["driving_score"].mean() == pytest.approx(summary["driving_score"])
    with pytest.raises(UserError, match="no finished test"):
        drive_il.episodes_frame(tmp_path)
