import numpy as np
import pytest
import torch
from driving import town
from followers import follower_store
from freeways import WIDTH, freeway

import drive_il
from drive_il.calibration.intent import LAGS, fit_intent, intent_scores, macro_f1, tracks_in
from drive_il.calibration.laws import Fitter
from drive_il.calibration.neighbourhood import AHEAD, BEHIND, LEFT, OWN, neighbours_of
from drive_il.calibration.pairs import Pairs
from drive_il.cli.main import main
from drive_il.drivers.following import FITTED, LAWS, NO_ONE_M, Situation, within_reason
from drive_il.scene.scene import Scene, Tracks
from drive_il.sim.idm import calibrated

PLANTED = {
    "desired_speed": 30,
    "headway": 1.2,
    "acceleration": 1.5,
    "braking": 2,
    "jam_gap": 2,
}  # by followers.py


def test_the_command_recovers_planted_drivers_who_then_drive_and_make_traffic(tmp_path, capsys):
    data, out = follower_store(tmp_path / "logs", scenes=30, seconds=30), tmp_path / "fits"
    command = ["calibrate", f"data={data}", "models=[idm,acc]", f"out={out}"]
    assert main(command) == main(command) == 0 and "on 6 held-out pairs" in capsys.readouterr().out
    found = drive_il.calibrate(data=data, models=["idm", "acc"], out=out).read("calibration")
    fit = found["laws"]["idm"]
    assert found["best"] == "idm" and found["pairs"] == {"train": 24, "test": 6}
    assert (
        fit["pooled"] == pytest.approx(PLANTED, rel=0.05)
        and fit["errors"]["pooled"] < 0.05 * fit["errors"]["usual"]
    )
    assert (
        len(calibrated(out, varied=True).values) == 24
        and calibrated(out / "laws/acc.json", False).law == "acc"
    )
    smoke = ["budget=smoke", "episodes=1", f"test_towns={town(0).name}", "budget.episode_seconds=2"]
    run = drive_il.evaluate(out, *smoke, traffic_driver=out, out=tmp_path / "driven")
    assert run.summary["driven_km"] > 0 and "background vehicles were driven" in run.summary["notes"][-1]
    assert main(["calibrate", f"data={data}", "models=intent", f"out={tmp_path / 'none'}"]) == 2
    assert "30 lane changes" in capsys.readouterr().err and not (tmp_path / "none").exists()


def driven(law, values, steps=400):
    """(drivers, parameters) values follow leaders from rest to a free road, worked out in PyTorch."""
    rng, count = np.random.default_rng(0), len(values)
    waves = np.sin(np.arange(steps)[:, None] * rng.uniform(0.008, 0.02, count) + rng.uniform(0, 7, count))
    leader = torch.tensor((8 + 9 * waves).clip(min=0))
    lead = leader.diff(dim=0, prepend=leader[:1]) * 10
    speed, gap, place, command, rows = leader[0], 10 + leader[0], 0 * leader[0], 0 * leader[0], []
    for now in range(steps - 1):
        rows.append(torch.stack([gap, place, speed, leader[now], lead[now]], dim=1))
        command = within_reason(
            LAWS[law].function(Situation(speed, gap, leader[now], lead[now], command, NO_ONE_M), values.T)
        )
        moved = (speed + (speed := (speed + command / 10).relu())) / 20
        place, gap = place + moved, gap - moved + (leader[now] + leader[now + 1]) / 20
    return Pairs.of(list(torch.stack(rows, dim=1).numpy()), list(map(str, range(count))))


@pytest.mark.parametrize("law", FITTED)
def test_every_law_s_planted_parameters_are_recovered(law):
    planted = {
        name: 14.0 if name == "desired_speed" else 1.25 * value for name, value in LAWS[law].usual.items()
    }
    fitter = Fitter(law)
    found = fitter.values(fitter.pooled(driven(law, torch.tensor([list(planted.values())] * 12))))
    assert found == pytest.approx(list(planted.values()), rel=0.05)


def test_each_driver_s_own_headway_is_recovered():
    values = torch.tensor([[14.0, headway, 1.5, 2.0, 2.0] for headway in np.linspace(0.8, 2.2, 12)])
    fitter, pairs = Fitter("idm"), driven("idm", values)
    pooled = fitter.pooled(pairs)
    own = fitter.values(fitter.each(pairs, pooled, fitter.best_pull(pairs, pooled)))
    assert own[:, 1] == pytest.approx(values[:, 1].numpy(), rel=0.05)


def test_the_leader_on_a_bend_is_found_and_the_car_in_the_next_lane_is_not_it():
    radius, angle = np.array([50, 50, 50 - 3.6, 50]), np.array([0, 0.6, 0.2, 0.3])
    poses = np.column_stack([radius * np.sin(angle), 50 - radius * np.cos(angle), 0 * angle, angle])
    found, gaps = neighbours_of(poses, np.full(4, 4.0), np.array([7, 7, 7, 8]))
    assert (found[0, OWN, AHEAD], found[0, LEFT, AHEAD], found[1, OWN, BEHIND]) == (1, 2, 0) and (
        found[3] == -1
    ).all()
    assert gaps[0, OWN, AHEAD] == pytest.approx(100 * np.sin(0.3) - 4, abs=1e-3)


def weaving(seed, cars=40, steps=200):
    """From the middle of three lanes, each car goes left, right or nowhere. It crosses at step 120."""
    rng, time = np.random.default_rng(seed), np.arange(steps)
    states, side = np.zeros((cars, steps, 5)), np.arange(cars)[:, None] % 3 - 1
    states[..., 0] = 20 * np.arange(cars)[:, None] + time
    states[..., 1] = WIDTH * (side / (1 + np.exp((119.5 - time) / 12)) - 1) + rng.normal(
        0, 0.01, (cars, steps)
    )
    rows = np.divmod(np.arange(cars * steps), steps)
    tracks = Tracks.of_rows(
        list(map(str, range(cars))), np.ones(cars), np.full((cars, 3), 4), *rows, states.reshape(-1, 5)
    )
    return Scene("weaving", "made", steps, freeway(1500, 1500, 1500), tracks)


def test_intent_is_labelled_learned_and_reads_no_future(monkeypatch):
    monkeypatch.setattr("drive_il.calibration.intent.STEPS", 150)
    training, validation, test = ([track for _, track in tracks_in(weaving(seed))] for seed in range(3))
    assert [track.changes for track in test[:3]] == [[(120 - LAGS[-1], 2)], [], [(120 - LAGS[-1], 1)]]
    scores = intent_scores(fit_intent(training, validation, 0), test)["classifier"]
    assert scores["macro_f1"] > 0.9 and scores["caught"] == 1 and 2.5 < scores["lead_s"] < 3.5
    altered = weaving(2)
    altered.tracks.states.reshape(40, 200, 5)[:, 100:, :2] += 1
    assert np.array_equal(
        tracks_in(altered)[0][1].features[: 100 - LAGS[-1]], test[0].features[: 100 - LAGS[-1]]
    )
    assert macro_f1(np.array([0, 0, 1, 2]), np.array([0, 1, 1, 1])) == pytest.approx((2 / 3 + 1 / 2 + 0) / 3)


def test_a_table_of_gaps_and_speeds_is_a_source(tmp_path):
    rows = [f"{event};{step / 10};{10 + step / 10};5;6" for event in range(5) for step in range(20)]
    (tmp_path / "a.csv").write_text("\n".join(["Event;T_s;Gap_m;Follower_Speed_mps;Leader_Speed_mps", *rows]))
    scenes = drive_il.read(tmp_path / "a.csv")
    follower, leader = scenes[3].tracks.states[:, 0].reshape(2, 20)
    assert (
        len(scenes) == 5
        and np.diff(follower) == pytest.approx(0.5)
        and np.diff(leader) == pytest.approx(0.6, abs=1e-4)
    )
    assert leader[0] - follower[0] - scenes[3].tracks.size[:, 0].mean() == pytest.approx(10)
