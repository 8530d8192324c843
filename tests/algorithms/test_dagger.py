import signal

import numpy as np
import pytest
import torch

import drive_il
from drive_il.algorithms.dagger import Dagger
from drive_il.errors import UserError
from drive_il.evaluation.scores import mean_interval, trips_of
from drive_il.models.heads import deviation
from drive_il.scene.scene import Control
from drive_il.scene.store import SceneStore
from drive_il.sim.teachers import OwnExpert

SMALL = {
    "policy": "vector_objects",
    "train_towns": "Generated0",
    "test_towns": "Generated2",
    "traffic": "regular",
    "demonstrations": {"traffic": ["regular"]},
    "sampling": {"batch_size": 32},
    "validation": {"traffic": "regular", "episodes": 1},
    "device": "cpu",
}
SMOKE = {**SMALL, "budget": "smoke", "episodes": 2}


def rollout_drives(run):
    return [drive for scene in SceneStore(run.rollouts) for drive in scene.drives]


def column(drives, name):
    return np.concatenate([getattr(drive, name) for drive in drives])


def test_dagger_learns_what_the_demonstrations_never_show(tmp_path):
    """They are the first second of each drive, and so hold no bend and no need to stop speeding up."""
    starts = {"traffic": ["empty"], "seconds": 1}
    store = drive_il.collect(
        train_towns="Generated0", hours=0.05, demonstrations=starts, out=tmp_path / "starts"
    )
    settings = {
        **SMALL,
        "data": store.path,
        "traffic": "empty",
        "demonstrations": {"traffic": ["empty"]},
        "sampling": {"batch_size": 32, "shift_share": 0, "new_speed_share": 0, "pedestrian_share": 0},
        "validation": {"traffic": "empty", "episodes": 1, "seconds": 0.1, "rounds": 3},
        "budget": {"episode_seconds": 50},
        "episodes": 16,
        "steps": 600,
    }
    rollouts = ["algorithm.hours=0.4", "algorithm.gate.first=0"]
    dagger = drive_il.train(*rollouts, experiment="dagger", out=tmp_path / "dagger", **settings)
    cloning = drive_il.train(out=tmp_path / "cloning", **settings)
    trips = [trips_of(entry.info for entry in SceneStore(run.episodes).entries) for run in (dagger, cloning)]
    assert mean_interval([a.driving_score - b.driving_score for a, b in zip(*trips, strict=True)])[0] > 5


def test_rollouts_hold_who_drove_and_what_each_would_have_done(tmp_path):
    run = drive_il.train("algorithm.gate.first=0.8", experiment="dagger", out=tmp_path / "run", **SMOKE)
    store = SceneStore(run.rollouts)
    for scenes, beta in ((store[: len(store) // 2], 0.8), (store[len(store) // 2 :], 0.4)):
        drives = [drive for scene in scenes for drive in scene.drives]
        expert = column(drives, "control") == Control.RULE
        assert expert.mean() == pytest.approx(beta, abs=0.03) and column(drives, "labelled").all()
        assert (
            column(drives, "action")
            == np.where(expert[:, None], column(drives, "label"), column(drives, "proposal"))
        ).all()
    seeds = [
        entry.info["seed"]
        for folder in (run.demonstrations, run.rollouts, run.episodes)
        for entry in SceneStore(folder).entries
    ]
    assert len(set(seeds)) == len(seeds)
    stored = sum(
        entry.seat_steps
        for folder in (run.demonstrations, run.rollouts)
        for entry in SceneStore(folder).entries
    )
    assert run.read("curves")["validation"][-1]["queries"] == stored
    assert "against the expert" in run.report.read_text().replace("&#39;", "'")


@pytest.mark.parametrize("experiment", ["safe_dagger", "ensemble_dagger"])
def test_with_an_alarm_the_expert_is_asked_only_where_it_drives(tmp_path, monkeypatch, experiment):
    asked = []
    monkeypatch.setattr(OwnExpert, "label", lambda self, seats, rows: asked.append(int(rows.sum())))
    run = drive_il.train(
        "fallback=false", "budget.steps=150", experiment=experiment, out=tmp_path / "run", **SMOKE
    )
    drives = rollout_drives(run)
    labelled = column(drives, "labelled")
    assert 0.01 < labelled.mean() < 0.7 and (labelled == (column(drives, "control") == Control.RULE)).all()
    assert not column(drives, "label")[~labelled].any() and not column(drives, "path")[~labelled].any()
    assert sum(asked) == run.read("curves")["validation"][-1]["queries"]


def test_the_safety_classifier_foresees_deviations_and_the_fallback_is_scored_apart(tmp_path):
    run = drive_il.train(
        "budget.steps=300",
        "episodes=4",
        experiment="safe_dagger",
        out=tmp_path / "run",
        **{**SMOKE, "episodes": None},
    )
    guarded = run.summary["with_fallback"]
    assert (
        guarded["precision"] > 1.15 * guarded["unsafe_share"]
        and guarded["recall"] > guarded["takeover_share"]
    )
    for folder, controls in (
        (run.episodes, {Control.POLICY}),
        (run.fallback_episodes, {Control.POLICY, Control.RULE}),
    ):
        assert {who for scene in SceneStore(folder) for who in scene.drives[0].control} == controls
    unaided = drive_il.evaluate(
        run.path, test_towns="Generated2", budget="smoke", expert_speed=30, out=tmp_path / "again"
    )
    assert (
        unaided.summary["driving_score"] == run.summary["driving_score"]
        and "with_fallback" not in unaided.summary
    )


def test_an_intervening_expert_labels_from_a_disagreement_until_a_second_after(tmp_path):
    drives = rollout_drives(
        drive_il.train("budget.steps=60", experiment="hg_dagger", out=tmp_path / "run", **SMOKE)
    )
    assert 0 < column(drives, "labelled").mean() < 1
    for drive in drives:
        apart = (
            deviation(torch.tensor(drive.proposal), torch.tensor(drive.label)) > 1
        ).numpy() & drive.labelled
        assert (drive.labelled == (np.convolve(apart, np.ones(10))[: drive.steps] > 0)).all()


def test_a_bounded_buffer_holds_critical_states_in_place_of_demonstrations(tmp_path, monkeypatch):
    kept, lessons = [], Dagger._lessons
    monkeypatch.setattr(Dagger, "_lessons", lambda self, store: kept.append(lessons(self, store)) or kept[-1])
    run = drive_il.train("budget.hours=0.2", experiment="darb", out=tmp_path / "run", **SMOKE)
    drives = [drive for lesson in kept[-1] for drive in lesson.load().drives]
    learned = [drive for drive in drives if drive.labelled is not None]
    errors = deviation(*(torch.tensor(column(learned, name)) for name in ("proposal", "label"))).numpy()
    assert (column(learned, "labelled") == (errors > 0.3)).all()
    labels = sum(drive.steps if drive.labelled is None else drive.labelled.sum() for drive in drives)
    assert 0.6 < labels / sum(entry.seat_steps for entry in SceneStore(run.demonstrations).entries) <= 1


@pytest.mark.parametrize(
    "settings",
    [
        ["algorithm.restart=fresh"],
        pytest.param(["+policy.memory={name:lstm,hidden:8,window:4,burn_in:1}"], marks=pytest.mark.long),
    ],
)
def test_a_killed_run_loses_and_doubles_no_label(tmp_path, monkeypatch, settings):
    def train(name):
        return drive_il.train(*settings, experiment="safe_dagger", out=tmp_path / name, **SMOKE)

    monkeypatch.setattr("drive_il.sim.play.MAX_BATCH_SEATS", 16)
    whole, append, step = train("whole"), SceneStore.append, Dagger.training_step

    def cut_in_rollouts(self, scenes):
        if self.path.name == "rollouts" and len(self) == 4:
            raise KeyboardInterrupt
        append(self, scenes)

    def cut_in_learning(self, batch):
        if self.global_step == 6:
            signal.raise_signal(signal.SIGINT)
        return step(self, batch)

    for owner, name, cut in (
        (Dagger, "training_step", cut_in_learning),
        (SceneStore, "append", cut_in_rollouts),
    ):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(owner, name, cut)
            train("cut")
    resumed = train("cut")
    assert SceneStore(resumed.rollouts).fingerprint() == SceneStore(whole.rollouts).fingerprint()
    assert drive_il.load_policy(resumed.path).fingerprint() == drive_il.load_policy(whole.path).fingerprint()


@pytest.mark.long
def test_a_function_or_a_saved_policy_can_be_the_expert_and_any_run_the_start(tmp_path):
    def gently(observation):
        return torch.cat([2 - observation["speed"], 0 * observation["speed"]], dim=1)

    first = drive_il.train(
        "budget.steps=300",
        experiment="dagger",
        expert=gently,
        sensors={"speed": {"name": "speed"}},
        out=tmp_path / "first",
        **SMOKE,
    )
    for scene in SceneStore(first.rollouts):
        assert scene.drives[0].label[:, 0] == pytest.approx(2 - scene.own_states(0)[:, 4], abs=1e-5)
    assert SceneStore(first.episodes)[0].own_states(0)[-1, 4] == pytest.approx(2, abs=0.4)
    second = drive_il.train(
        experiment="safe_dagger",
        expert=first.path,
        init=first.path,
        data=first.path,
        out=tmp_path / "second",
        **SMOKE,
    )
    assert not second.demonstrations.exists()
    assert (
        second.read("curves")["validation"][0]["queries"] == first.read("curves")["validation"][-1]["queries"]
    )
    assert SceneStore(second.fallback_episodes)[0].own_states(0)[-1, 4] == pytest.approx(2, abs=0.6)
    third = drive_il.train(experiment="dagger", data=second.path, out=tmp_path / "third", **SMOKE)
    assert (
        third.read("curves")["validation"][0]["queries"] == second.read("curves")["validation"][-1]["queries"]
    )


def test_hazards_are_mixed_into_demonstrations_and_rollouts_on_seeds_of_their_own(tmp_path):
    run = drive_il.train(
        "demonstrations.hazards=0.2", experiment="dagger", suite="hazards", out=tmp_path / "run", **SMOKE
    )
    stores = (run.demonstrations, run.rollouts, run.episodes)
    seeds = [
        [entry.info["seed"] for entry in SceneStore(folder).entries if entry.info["condition"] != "regular"]
        for folder in stores
    ]
    assert list(map(len, seeds)) == [10, 20, 2] and len(set().union(*seeds)) == 32


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("algorithm/gate=alarm", "no monitor"),
        ("algorithm.restart=cold", "restart"),
        ("expert=nobody", "neither"),
        ("algorithm.gate.first=2", "from 0 to 1"),
        ("fallback=true", "no monitor"),
        ("algorithm.gate=alarm", "algorithm/gate=alarm"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, override, cause):
    with pytest.raises(UserError, match=cause):
        drive_il.train(override, experiment="dagger", out=tmp_path / "run", **SMOKE)
    assert not (tmp_path / "run").exists()
