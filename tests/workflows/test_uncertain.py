import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from driving import eastbound, logged, straight, town

import drive_il
from drive_il.cli.main import main
from drive_il.drivers.manner import Manner
from drive_il.evaluation.ride import ride_scores
from drive_il.evaluation.scores import trips_of
from drive_il.scene.scene import Control
from drive_il.scene.store import SceneStore
from drive_il.sim.driver import Reckless
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.envelope import Enveloped, safe_acceleration
from drive_il.sim.play import play
from drive_il.sim.protocol import Episode

TINY = [
    "budget=smoke", "budget.hours=0.01", "budget.steps=2", "budget.episode_seconds=1.5", "budget.rounds=1",
    "train_towns=Generated0", "test_towns=Generated1", "sampling.batch_size=4", "device=cpu",
]  # fmt: skip


def test_the_experiment_is_calibrated_tested_with_its_fallback_and_explained(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("drive_il.workflows.explain.CHECKED_EPISODES", 1)
    out = tmp_path / "run"
    assert main(["train", "experiment=uncertain", *TINY, f"out={out}"]) == 0
    summary = json.loads((out / "summary.json").read_text())
    assert (
        set(summary["uncertainty"]["shifts"]) == {"weather", "town", "blurred"}
        and "slowed_share" in summary["with_fallback"]
    )
    assert not [note for note in summary["notes"] if "no test of a new town" in note]
    policy, scene = drive_il.load_policy(out), SceneStore(out / "episodes")[0]
    assert (
        policy.uncertainty.alarm.thresholds.isfinite().all()
        and (scene.gauge("epistemic_acceleration") > 0).all()
    )
    assert main(["explain", str(out), "--failures", "1", "--method", "gradients"]) == 0
    assert "Shapley values: perception" in capsys.readouterr().out
    page = (out / "report.html").read_text()
    assert all(
        words in page
        for words in ("VisualBackProp", "its uncertainty", "Its depth", "Its occupancy", "Doubt")
    )

    test = [one for one in TINY if not one.startswith(("train_towns", "sampling"))]
    again = drive_il.evaluate(
        out,
        *test,
        episodes=1,
        plan="worst",
        point_estimates=True,
        preference="gentle",
        out=tmp_path / "again",
    )
    assert again.summary["ride"]["preference"] == -1 and again.summary["privileged"] == ["envelope"]
    assert main(["explain", str(tmp_path)]) == main(["explain", str(out), "seed=1"]) == 2


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("plan=worst", "an uncertainty"),
        ("point_estimates=true", "a modular"),
        ("preference=0", "sensor `preference`"),
    ],
)
def test_what_a_driver_cannot_do_is_refused(tmp_path, setting, message):
    with pytest.raises(drive_il.UserError, match=message):
        drive_il.evaluate("expert", setting, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_one_policy_learns_every_preference(tmp_path):
    settings = [
        "+policy.sensors.preference={name:preference}",
        "demonstrations.seconds=30",
        "budget.episode_seconds=30",
    ]
    run = drive_il.train(
        *settings, "experiment=town_bc", "policy=controls", "steps=500", "hours=0.3",
        "train_towns=Generated0", "test_towns=Generated0", "episodes=1", "validation.rounds=1",
        "validation.episodes=1", "sampling.augment=false", "policy.encoder.sees=[leader,lane]",
        "device=cpu", out=tmp_path,
    )  # fmt: skip
    policy, behind = drive_il.load_policy(run), eastbound(straight(), log=logged(50, -2, 6.0), step_limit=400)
    rides = []
    for value in (-1, 0, 1):
        policy.sensors["preference"]["value"] = value
        rides.append(ride_scores(play(EmbeddedSimulator, policy, [behind])))
    assert rides[0]["headway_s"] > rides[1]["headway_s"] > rides[2]["headway_s"]
    assert rides[0]["acceleration"] < rides[1]["acceleration"] < rides[2]["acceleration"]


def test_the_envelope_keeps_a_reckless_driver_from_red_lights_and_from_the_car_ahead():
    episodes = [Episode(town(0), seed, 0, route_length=500, step_limit=700) for seed in range(4)]
    episodes.append(eastbound(straight(), log=logged(120, -2), step_limit=300))
    free, held = (play(EmbeddedSimulator, driver, episodes) for driver in (Reckless(), Enveloped(Reckless())))
    for kind in ("red_light", "collisions_vehicle"):
        counts = [
            sum(trip.counts[kind] for trip in trips_of(one.info for one in scenes)) for scenes in (free, held)
        ]
        assert counts[0] > 0 == counts[1], kind
    assert ride_scores(held)["envelope"]["interventions"]["gap"] >= 2 and "envelope" not in ride_scores(free)


def test_the_envelope_allows_an_acceleration_at_just_the_gap_of_rss():
    speed, leader_speed, response = torch.tensor(15.0), torch.tensor(10.0), 0.5
    gap = (
        speed * response
        + 2 * response**2 / 2
        + (speed + 2 * response) ** 2 / (2 * 4)
        - leader_speed**2 / (2 * 8)
    )
    assert safe_acceleration(speed, gap + 1, leader_speed) == pytest.approx(2, abs=1e-4)


def test_a_preference_is_fitted_to_feedback_however_it_was_saved(tmp_path):
    (tmp_path / "a.csv").write_text("preference,feedback\n0,too close\n-1,too slow\n-0.5,fine\n")
    (tmp_path / "b.CSV").write_text(
        "My rides\n\nFeedback;Preference\r\nToo Close;0,0\r\nTOO SLOW;-1,0\r\n\r\nfine;-0,5\r\n"
    )
    assert (
        drive_il.fit_preference(tmp_path / "a.csv")
        == drive_il.fit_preference(tmp_path / "b.CSV")
        == pytest.approx(-0.5, abs=0.06)
    )
    (tmp_path / "n.csv").write_text("preference,feedback\ndefault,too close\nGentle,too slow\n-0.5,fine\n")
    assert drive_il.fit_preference(tmp_path / "n.csv") == drive_il.fit_preference(tmp_path / "a.csv")
    (tmp_path / "c.csv").write_text("preference,feedback\n0,fine\n0,too purple\n")
    with pytest.raises(drive_il.UserError, match=r"c\.csv, line 3: 'too purple'"):
        drive_il.fit_preference(tmp_path / "c.csv")
    for wrong in ("1.5", "nan", "briskly", ""):
        with pytest.raises(drive_il.UserError, match="preference"):
            drive_il.fit_preference(wrong)


def test_a_preference_is_fitted_to_someone_s_own_driving(tmp_path):
    noise = np.random.default_rng(0)

    class Passenger(Reckless):
        control = Control.RULE

        def __call__(self, observation, state, first):
            action = observation["action"].clone()
            action[:, 0] = Manner.of(0.6).acceleration(observation["speed"][:, 0], *observation["pace"].T)
            return action + torch.tensor([noise.normal(0, 0.3), 0]), None

    episode = replace(eastbound(straight(), log=logged(70, -2, 5.0)), step_limit=300)
    SceneStore.open_for_writing(tmp_path).append(play(EmbeddedSimulator, Passenger(), [episode]))
    assert drive_il.fit_preference(tmp_path) == pytest.approx(0.6, abs=0.1)
