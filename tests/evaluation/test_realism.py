"""Snapshots, platoons and `suite=realism`, on logs whose motion is known in closed form."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from freeways import WIDTH, freeway
from logs import WHOLE, along_x, drive_log, log_scene
from scipy.stats import entropy

import drive_il
from drive_il.cli.output import print_scores
from drive_il.datasets.pairs import NUMBERS, TEXTS, Pairs
from drive_il.datasets.splits import Portion, split_scenes
from drive_il.errors import UserError
from drive_il.evaluation.conduct import conduct_in
from drive_il.evaluation.realism import human_scores, kl_divergence, realism_scores
from drive_il.evaluation.scores import mean_interval, rate_interval, share_interval
from drive_il.evaluation.snapshots import snapshots
from drive_il.models.policy import Policy
from drive_il.runs.folder import Run
from drive_il.scene.store import SceneStore
from drive_il.sim.driver import ConstantVelocity, FunctionDriver
from drive_il.sim.logs.demonstrations import demonstrate
from drive_il.sim.logs.episode import LogEpisode
from drive_il.sim.logs.log import Log
from drive_il.sim.logs.simulator import LogSimulator
from drive_il.sim.play import play
from drive_il.workflows.compose import compose

ROAD = freeway(1000, 1000)


def stored(folder, *scenes):
    store = SceneStore.open_for_writing(folder)
    store.append(scenes)
    return store


def queue(cars=10, steps=120, **fields):
    """Cars that enter one lane 2 s apart, at 10 m/s."""
    entries = [20 * car for car in range(cars)]
    return log_scene(*[along_x(0, 0, 10, steps=steps)] * cars, road_map=ROAD, first_steps=entries, **fields)


def seated(episode):
    return [episode.agent_id(slot) for slot in range(episode.seats)]


def test_snapshots_begin_anywhere_and_seat_only_the_portions_drivers(tmp_path):
    store, early = stored(tmp_path, queue()), [Portion(0, 0.0, 0.6)]
    alone, platoons = (snapshots(store, early, 60, 0, 4.0, seats) for seats in (1, 99))
    for episodes in (alone, platoons):
        assert len(episodes) == 60
        assert {name for one in episodes for name in seated(one)} == {f"car{car}" for car in range(6)}
    into_stint = [one.first_step - 20 * int(seated(one)[0][3:]) for one in alone]
    assert min(into_stint) < 20 < 70 < max(into_stint)
    for one in platoons:
        lasting = {f"car{car}" for car in range(6) if 0 <= one.first_step - 20 * car < 110}
        assert set(seated(one)) == lasting
        assert one.agents == sum(0 <= one.first_step - 20 * car < 120 for car in range(10))  # no newcomers
    for one in snapshots(store, early, 20, 0, 4.0, 2):
        assert abs(int(seated(one)[0][3:]) - int(seated(one)[-1][3:])) <= 1
    assert [one.name for one in snapshots(store, early, 60, 0, 4.0)] == [one.name for one in alone]


def test_whoever_overlaps_is_not_seated(tmp_path):
    tracks = along_x(0, 0, 10), along_x(50, 0, 10), along_x(53, 0, 10), along_x(0, -WIDTH, 10)
    store = stored(tmp_path, log_scene(*tracks, road_map=ROAD))
    assert {frozenset(seated(one)) for one in snapshots(store, WHOLE, 9, 0, 5, 9)} == {
        frozenset({"car0", "car3"})
    }


def test_a_reset_of_some_worlds_plays_as_a_fresh_simulator_does(tmp_path):
    episodes = snapshots(
        stored(tmp_path, queue(), queue(4, id="other")), [Portion(0), Portion(1)], 4, 0, 4, 3
    )
    fresh, reused = LogSimulator([replace(one, reel=None) for one in episodes]), LogSimulator(episodes)
    fresh.reset(episodes)
    reused.reset(episodes[::-1])
    reused.step(torch.ones(12, 2))
    reused.reset(episodes[2:] + episodes[:2], worlds=[2, 3, 0, 1])
    for simulator in (fresh, reused):
        for _ in range(30):
            simulator.step(torch.ones(12, 2))
    assert torch.equal(fresh.world.bodies["x"], reused.world.bodies["x"])
    assert torch.equal(fresh.world.seats["active"], reused.world.seats["active"])


def test_a_source_may_name_its_drivers():
    assert [drive.agent for drive in demonstrate(queue(3, info={"drivers": ["car1"]})).drives] == [1]
    with pytest.raises(UserError, match="not a list of its tracks' ids"):
        Log(queue(3, info={"drivers": ["nobody"]}))


@pytest.mark.parametrize(("lane", "off_road"), [(0, False), (1, True)])
def test_the_road_goes_on_beyond_the_section_but_a_ramp_ends(lane, off_road):
    scene = log_scene(along_x(0, -WIDTH * lane, 10), road_map=freeway(130, 85))
    hasty = FunctionDriver(lambda observation: torch.tensor([[2.0, 0.0]]), {})
    trip, recording = drive_log(hasty, scene)
    assert recording.own_states(0)[-1, 0] > 135
    assert bool(trip.counts["off_road"]) == off_road


def test_errors_and_rates_are_as_the_closed_forms_say():
    """The humans slow at 0.5 m/s², and one car that keeps its speed meets a parked one."""
    tracks = along_x(0, 0, 12, -0.5, 130), along_x(0, -WIDTH, 12, -0.5, 130), along_x(122, 0, 0, steps=130)
    log = Log(log_scene(*tracks, road_map=ROAD))
    episode = LogEpisode.of(log, log.stints)
    scores, humans = (
        realism_scores([episode], play(LogSimulator, ConstantVelocity(), [episode])),
        human_scores([episode]),
    )
    for seconds in (2, 5, 10):
        assert scores[f"position_rwse_{seconds}s"] == pytest.approx(0.25 * seconds**2, rel=0.06, abs=0.15)
        assert scores[f"speed_rwse_{seconds}s"] == pytest.approx(0.5 * seconds, abs=0.15)
    assert "position_rwse_20s" not in scores
    assert (scores["collision_rate"], scores["at_fault_rate"], humans["collision_rate"]) == (0.5, 0.5, 0)
    assert scores["speed_ratio"] == pytest.approx(12 / (12 - 0.25 * 12.9), rel=0.02)
    assert (humans["acceleration_mean"], humans["jerk_spread"]) == pytest.approx((-0.5, 0), abs=0.02)
    assert humans["position_rwse"] == humans["speed_kl"] == 0
    assert scores["acceleration_kl"] > 3


def test_conduct_is_read_from_the_states():
    time = np.arange(100) / 10
    weaving = along_x(0, 0, 10, steps=100)
    # Over the line and back, and then into the next lane.
    weaving[:, 1] = np.interp(time, [0, 2, 4, 5, 8], [0, -2.1, 0, 0, -WIDTH])
    _, recording = drive_log(ConstantVelocity(), log_scene(weaving, road_map=ROAD), pinned=True)
    (conduct,) = conduct_in(recording)
    assert conduct.lane_changes == 1
    assert conduct.lane_offset[[10, 20]] == pytest.approx([-1.05, WIDTH - 2.1], abs=0.15)

    tracks = along_x(0, 0, 10), along_x(44, 0, 8), along_x(20, -WIDTH, 10), along_x(70, 0, 8)
    (conduct,) = conduct_in(drive_log(ConstantVelocity(), log_scene(*tracks, road_map=ROAD))[1])
    gap = 40 - 2 * time[:80]
    assert conduct.series["headway"] == pytest.approx(gap / 10, abs=0.01)
    assert conduct.series["inverse_ttc"] == pytest.approx(2 / gap, abs=0.001)


def test_the_divergence_is_scipys():
    humans, driver = np.random.default_rng(0).integers(0, 9, (2, 30))
    assert kl_divergence(humans, driver) == pytest.approx(entropy(humans + 0.5, driver + 0.5))


def test_repeating_a_drivers_episodes_does_not_narrow_an_interval():
    values, units = np.arange(20.0), np.repeat(np.arange(20), 10)
    assert mean_interval(values[units], units) == pytest.approx(mean_interval(values))
    assert rate_interval(values[units] < 5, units) == pytest.approx(share_interval(5, 20))
    assert rate_interval(values[units] < 0, units) == pytest.approx(share_interval(0, 20))


def test_a_run_is_scored_in_platoons_beside_the_humans_idm_and_its_clone(tmp_path, capsys):
    data, trained = stored(tmp_path / "logs", queue(20)).path, Run(tmp_path / "trained")
    for seed, folder in enumerate((trained.policy, trained.clone.policy)):
        torch.manual_seed(seed)
        Policy(compose("train", ["out=x", "policy=blind"]).policy).save(folder)
    options = ("suite=realism", "suite.seats=all", "suite.seconds=4", "suite.beside=[constant_velocity]")
    run = drive_il.evaluate(trained.path, *options, data=data, episodes=3, out=tmp_path / "out")
    summary = json.loads((run.path / "summary.json").read_text(), parse_constant=pytest.fail)
    realism, entries = summary["realism"], SceneStore(run.episodes).entries
    names = {name for entry in entries for name in entry.info.get("agents", [entry.info["agent"]])}
    assert names <= {"car16", "car17", "car18", "car19"}  # the last fifth to enter
    assert summary["episodes"] == 3 < realism["driver"]["cars"] == realism["idm"]["cars"]
    assert summary["failure_rate"] == realism["driver"]["failure_rate"]
    assert realism["beside"]["constant_velocity"]["position_rwse"] == pytest.approx(0, abs=0.01)
    assert realism["idm"]["speed_ratio"] > 1.05
    assert realism["cloning"]["position_rwse"] != realism["driver"]["position_rwse"]
    assert any("Nobody enters" in note for note in summary["notes"])
    print_scores(run)
    for text in (capsys.readouterr().out, run.report.read_text()):
        assert all(word in text for word in ("humans", "cloning", "RWSE of"))
    assert not drive_il.dashboard(run, csv=tmp_path / "scores.csv", replays=1).problems
    rows = {row["driver"]: row for row in csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())}
    for name, key in (("out", "driver"), ("IDM+MOBIL", "idm"), ("out, before GAIL", "cloning")):
        assert float(rows[name]["speed_kl"]) == pytest.approx(realism[key]["speed_kl"], rel=0.01)


@pytest.mark.parametrize(
    ("setting", "words"),
    [("seats=0", "whole number"), ("newcomers=maybe", "auto"), ("beside=[nowhere]", "suite.beside=nowhere")],
)
def test_bad_settings_are_refused(tmp_path, setting, words):
    with pytest.raises(UserError, match=words):
        drive_il.evaluate("idm", "suite=realism", f"suite.{setting}", data=tmp_path, out=tmp_path / "out")


def test_pairs_hold_out_late_drivers_and_share_no_vehicle(tmp_path):
    leaders = {pair: 100 + pair for pair in range(20)} | {19: 0}  # the last pair follows the first follower
    rows = [
        f"{pair},early,{pair},{leader},{pair + step / 10:.1f},{step},10,{step + 20},10,5"
        for pair, leader in leaders.items()
        for step in range(30)
    ]
    (tmp_path / "pairs.csv").write_text("\n".join([",".join(TEXTS + NUMBERS), *rows]))
    (part,) = Pairs().find([tmp_path / "pairs.csv"])
    store = stored(tmp_path / "store", *Pairs().read(part, None))
    splits = {name: [one.scene for one in own] for name, own in split_scenes(list(store.entries)).items()}
    assert splits == {"train": [*range(12), 19], "validation": [12, 13, 14], "test": [15, 16, 17, 18]}
    scene = demonstrate(store.scene(3))
    assert [scene.tracks.ids[drive.agent] for drive in scene.drives] == ["3"]
    follower, leader = scene.tracks.states[[0, 30], 0]
    assert leader - follower - scene.tracks.size[:, 0].sum() / 2 == pytest.approx(20 - 5, abs=1e-3)
