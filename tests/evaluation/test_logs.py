from dataclasses import replace

import numpy as np
import pytest
from driving import town
from logs import WHOLE, along_x, log_scene

import drive_il
from drive_il.errors import UserError
from drive_il.evaluation.logs import log_suite
from drive_il.scene.store import SceneStore
from drive_il.sim.driver import Expert
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.play import play
from drive_il.sim.protocol import Episode
from drive_il.training.batches import share_out


def stored(folder, *scenes):
    store = SceneStore.open_for_writing(folder)
    store.append(scenes)
    return store


@pytest.fixture(scope="module")
def town_logs(tmp_path_factory):
    """Simulated traffic as a data set has it: tracks alone, in official splits, each on a map of its own."""
    episodes = [Episode(town(seed // 6), seed, 40, seats=4, step_limit=250) for seed in range(10)]
    scenes = [
        replace(scene, drives=(), info={}, source="made_up", split="train" if index < 6 else "validation")
        for index, scene in enumerate(play(EmbeddedSimulator, Expert(), episodes))
    ]
    return stored(tmp_path_factory.mktemp("logs"), *scenes).path


def test_tracks_that_fail_by_themselves_are_left_out_and_counted(tmp_path):
    tracks = [
        along_x(0, -2, 10),
        along_x(150, -2, 8),
        along_x(190, -2, 0),
        along_x(0, 30, 10),
        along_x(300, -2, 9, steps=30),
    ]
    suite = log_suite(stored(tmp_path, log_scene(*tracks)), WHOLE, 99, 0, 20, False)
    assert [episode.facts["agent"] for episode in suite.episodes] == ["car0"]
    assert suite.left_out == {"overlap": 1, "off_road": 1, "brief": 1}


def test_data_without_a_car_to_drive_is_refused_with_the_cause(tmp_path):
    with pytest.raises(UserError, match="Left out: off road 1"):
        drive_il.evaluate(
            "log",
            suite="logs",
            data=stored(tmp_path / "s", log_scene(along_x(0, 30, 10))).path,
            out=tmp_path / "out",
        )
    assert not (tmp_path / "out").exists()


def test_constant_velocity_is_scored_as_the_closed_forms_say(tmp_path):
    store = stored(tmp_path / "store", log_scene(along_x(0, -2, 4, 1, steps=91)))
    run = drive_il.evaluate("constant_velocity", suite="logs", data=store.path, out=tmp_path / "out")
    summary, time = run.summary, np.arange(1, 13) / 4
    # It keeps 5 m/s for 8 s, plus what the lagging engine still gives, while the human gains 1 m/s².
    assert summary["route_completion"] == pytest.approx(5.15 * 8 / (5 * 8 + 8**2 / 2), abs=0.01)
    assert (summary["ade_m"], summary["fde_m"]) == pytest.approx(((time**2 / 2).mean(), 4.5), abs=0.02)
    assert (
        summary["acceleration_mae"] == pytest.approx(1, abs=0.01) and summary["distance_from_path_m"] < 0.01
    )
    assert (summary["success_rate"], summary["failure_rate"], summary["comfort_rate"]) == (0, 0, 1)
    assert summary["expert"]["distance_from_human_m"] < 0.02 and summary["expert"]["ade_m"] < 0.02
    assert "Fell behind the human" in run.report.read_text()


def test_cloning_logs_fails_far_less_than_constant_velocity_in_held_out_scenes(town_logs, tmp_path):
    run = drive_il.train(
        experiment="log_bc",
        data=town_logs,
        steps=300,
        episodes=60,
        validation={"rounds": 1, "episodes": 4},
        out=tmp_path / "run",
    )
    summary, held_out = (
        run.summary,
        {entry.id for entry in SceneStore(town_logs).entries if entry.split == "validation"},
    )
    assert {entry.info["log"] for entry in SceneStore(run.episodes).entries} == held_out
    assert summary["failure_rate"] < summary["constant_velocity"]["failure_rate"] / 2
    assert summary["route_completion"] > summary["constant_velocity"]["route_completion"]
    again = drive_il.evaluate(run.path, suite="logs", data=town_logs, episodes=60, out=tmp_path / "again")
    assert again.summary["driving_score"] == summary["driving_score"]


def test_a_camera_policy_learns_from_rendered_logs_mixed_with_others(town_logs, tmp_path):
    other = stored(
        tmp_path / "é, other", log_scene(*(along_x(30 * car, -2, 9) for car in range(10)), source="other")
    )
    mix = [{"data": other.path, "weight": 3}]
    run = drive_il.train(
        experiment="log_bc",
        policy="small_branched",
        data=town_logs,
        mix=mix,
        budget="smoke",
        out=tmp_path / "run",
    )
    assert set(drive_il.load_policy(run.path).learned_in.values()) == {"made_up", "other"}
    assert run.read("run")["identity"]["mix"][0][1] == 192 and share_out(10, [1, 1, 2]) == [2, 3, 5]
    assert any("rendered from the logs" in note for note in run.summary["notes"])


def test_no_held_out_scene_is_learned_from_by_way_of_the_mix_and_all_of_them_are_tested(town_logs, tmp_path):
    held_out = stored(
        tmp_path / "held out", *(scene for scene in SceneStore(town_logs) if scene.split == "validation")
    ).path
    with pytest.raises(UserError, match="no scene of its own"):
        drive_il.train(experiment="log_bc", data=town_logs, mix=[{"data": held_out}], out=tmp_path / "leak")
    run = drive_il.train(experiment="log_bc", data=town_logs, budget="smoke", out=tmp_path / "run")
    again = drive_il.evaluate(run.path, suite="logs", data=held_out, budget="smoke", out=tmp_path / "again")
    assert [entry.id for entry in SceneStore(again.episodes).entries] == [
        entry.id for entry in SceneStore(run.episodes).entries
    ]
    assert not any("no test" in note for note in again.summary["notes"])


def test_a_lone_drive_trains_and_is_called_no_test(tmp_path):
    data = stored(tmp_path / "store", log_scene(along_x(0, -2, 9))).path
    run = drive_il.train(experiment="log_bc", data=data, budget="smoke", out=tmp_path / "run")
    assert any("It is no test" in note for note in run.summary["notes"])


def test_dagger_in_logs_can_be_continued_from_its_run(town_logs, tmp_path):
    settings = {
        "experiment": "vector_dagger",
        "suite": "logs",
        "budget": "smoke",
        "algorithm": {"hours": 0.02},
    }
    first = drive_il.train(data=town_logs, out=tmp_path / "first", **settings)
    second = drive_il.train(data=first.path, out=tmp_path / "second", **settings)
    assert set(drive_il.load_policy(second.path).learned_in.values()) == {"made_up"}
    assert (
        second.read("curves")["validation"][0]["queries"]
        == first.read("curves")["validation"][-1]["queries"]
        > 0
    )


def test_the_log_driver_keeps_to_waymos_tracks(samples, tmp_path):
    data = samples / "waymo_motion/uncompressed/scenario/training/training.tfrecord-00000-of-01000"
    summary = drive_il.evaluate("log", suite="logs", data=data, out=tmp_path / "out").summary
    assert summary["episodes"] > 15 and summary["failure_rate"] == 0 and summary["distance_from_path_m"] < 0.1
