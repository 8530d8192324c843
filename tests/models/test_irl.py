import numpy as np
import pytest
import torch
from freeways import WIDTH, freeway, map_of
from logs import along_x, drive_log, log_scene
from sensors.streets import body, worlds_of

import drive_il
from drive_il.cli.output import print_scores
from drive_il.compute.device import CPU
from drive_il.errors import UserError
from drive_il.models.candidates import FEATURES, MOST_GAINED, SPEEDS, Paths
from drive_il.models.policy import Policy
from drive_il.scene.store import SceneStore
from drive_il.sensors.neighbours import Around
from drive_il.sensors.rig import Rig
from drive_il.sim.logs.demonstrations import demonstrate
from drive_il.sim.replay import VIEW, Replay

ROAD = freeway(900, 900, 900)
KNOWN = {
    "speed": 0.8, "speed_difference": -0.6, "acceleration": -2.0,
    "lateral_acceleration": -3.5, "cutting_in": -5.5, "tailgating": -8.0, "collision": -10.0,
}  # fmt: skip


def planner(**fixed):
    sensors = {name: {"name": name} for name in ("neighbours", "command")}
    head = {"name": "max_entropy", "fixed": fixed}
    return Policy({"sensors": sensors, "encoder": {"name": "candidates"}, "head": head})


def seen_in(worlds):
    return Rig(planner().sensors).observe(worlds_of([ROAD], worlds))


def test_features_are_their_closed_forms():
    seen = seen_in([[body(100, -WIDTH, speed=18), body(124.6, -WIDTH, speed=18)]])
    features = planner().encoder(seen).view(3, SPEEDS, -1)
    steady, faster, left = (
        dict(zip(FEATURES, features[lane, SPEEDS - 1 - MOST_GAINED + change].tolist(), strict=True))
        for lane, change in ((1, 0), (1, 3), (0, 0))
    )
    assert steady == pytest.approx(
        dict.fromkeys(FEATURES, 0) | {"speed": 18, "tailgating": np.exp(-1)}, abs=1e-4
    )
    assert faster["acceleration"] == pytest.approx(4 / 3 * (3 / 5) ** 2, rel=0.01)
    assert left["lateral_acceleration"] == pytest.approx(120 / 7 * WIDTH**2 / 5**4, rel=0.01)


def test_the_future_is_measured_along_the_lane_and_unknown_near_the_end_of_a_drive():
    time = np.arange(80) / 10
    angle, radius = time / 10, 100 - 0.2 * time
    place = radius * np.exp(1j * angle) / 1j
    track = np.column_stack([place.real, place.imag, 0 * time, angle, 10 + 0 * time])
    bend = map_of([100 * np.exp(1j * np.linspace(-0.5, 1.5, 400)) / 1j])
    replay, views = Replay([demonstrate(log_scene(track, road_map=bend))], 4, CPU), np.zeros(4, VIEW)
    views["moment"], views["left"][3] = [10, 29, 30, 10], 0.5
    replay.show(views)
    future = Rig(planner().training_sensors).observe(replay.world)["future"].numpy()
    assert future[0] == pytest.approx(np.arange(1, 11)[:, None] * [5, 0.1], abs=0.05)
    assert np.isnan(future).any(axis=(1, 2)).tolist() == [False, False, True, True]


def test_it_recovers_the_signs_and_order_of_known_weights():
    rng, count = np.random.default_rng(0), 4000
    worlds = np.full((count, 7), body(0))
    worlds["x"] = 300 + np.r_[0, np.tile([1, -1], 3)] * rng.uniform(12, 70, worlds.shape)
    worlds["y"] = (
        -WIDTH * np.array([1, 0, 0, 1, 1, 2, 2]) + rng.uniform(-1.5, 1.5, worlds.shape) * np.eye(7)[0]
    )
    worlds["speed"] = rng.uniform(8, 22, (count, 1)) + rng.uniform(-2, 2, worlds.shape)
    seen, expert, learner = seen_in(worlds), planner(**KNOWN), planner(collision=KNOWN["collision"])
    features, paths = expert.encoder(seen), Paths.of(Around.of(seen["neighbours"]))
    chances = expert.head.log_probabilities(features, paths).exp()
    choice, rows = chances.multinomial(1, generator=torch.Generator().manual_seed(0))[:, 0], range(count)
    driven = torch.stack([paths.along[rows, choice % SPEEDS], paths.left[rows, choice // SPEEDS]], dim=2)
    seen["future"] = driven + 0.1 * torch.from_numpy(rng.normal(size=driven.shape)).float()
    optimizer = torch.optim.LBFGS(learner.parameters(), max_iter=40, line_search_fn="strong_wolfe")

    def surprise():
        optimizer.zero_grad()
        (loss := learner.head.losses(features, seen, {})["surprise"]).backward()
        return loss

    optimizer.step(surprise)
    found = learner.head.readable()
    assert sorted(found, key=found.get, reverse=True) == list(KNOWN)
    assert found == pytest.approx(KNOWN, rel=0.3)


def test_the_planner_passes_a_slow_car_if_lane_changes_are_cheap_and_else_follows_it():
    scene = log_scene(along_x(50, -WIDTH, 15, steps=130), along_x(90, -WIDTH, 8, steps=130), road_map=ROAD)
    for cost, passes in ((-1, True), (-500, False)):
        trip, recording = drive_log(planner(**KNOWN | {"lateral_acceleration": cost}), scene)
        assert not any(trip.counts.values())
        assert (recording.own_states(0)[-1, 0] > 90 + 8 * 13) == passes


def test_a_run_shows_its_weights_and_saves_its_planner(tmp_path, capsys):
    tracks = [along_x(30 * car, 0, 10, 0.5, steps=70) for car in range(10)]
    SceneStore.open_for_writing(tmp_path / "logs").append([log_scene(*tracks, road_map=ROAD)])
    settings = {"data": tmp_path / "logs", "budget": "smoke", "episodes": 1}
    run = drive_il.train(experiment="irl_ngsim", **settings, out=tmp_path / "run")
    weights = drive_il.load_policy(run.path).head.readable()
    assert weights == run.summary["weights"]
    assert weights["speed"] > 0 > weights["acceleration"]
    print_scores(run)
    for text in (capsys.readouterr().out, run.report.read_text()):
        assert "tailgating" in text
        assert f"{weights['speed']:+.2f}" in text


def test_mistakes_are_refused():
    with pytest.raises(UserError, match="Did you mean 'collision'"):
        planner(colision=-1)
    with pytest.raises(UserError, match="No driver can see it"):
        Rig(planner().training_sensors).observe(worlds_of([ROAD], [[body(0)]]))
    seen = seen_in([[body(0)]]) | {"future": torch.full((1, 10, 2), torch.nan)}
    with pytest.raises(UserError, match="needs longer drives"):
        planner().losses(seen, {})
