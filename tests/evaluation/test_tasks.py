import gymnasium
import numpy as np
import pytest
import torch
from driving import town

import drive_il
import drive_il.envs
from drive_il.evaluation.scores import trips_of
from drive_il.evaluation.suites import Purpose
from drive_il.evaluation.tasks.emergency import emergency
from drive_il.evaluation.tasks.highway import cruise, lane_keeping, overtaking
from drive_il.evaluation.tasks.measures import flow_and_density, task_scores
from drive_il.evaluation.tasks.ring import ring
from drive_il.evaluation.tasks.roundabout import roundabout
from drive_il.sim.driver import SPEEDOMETER, ConstantVelocity, Expert, FunctionDriver, Reckless
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.idm import DRIVERS, Idm
from drive_il.sim.play import play

STANDING = FunctionDriver(lambda seen: torch.tensor([-8.0, 0]).expand(len(seen["speed"]), 2), SPEEDOMETER)


def trips(driver, episodes):
    return trips_of(scene.info for scene in play(EmbeddedSimulator, driver, episodes))


@pytest.mark.parametrize(
    ("make", "able", "unable"),
    [
        (cruise, Expert(), Reckless()),
        (lane_keeping, Expert(), ConstantVelocity()),
        (overtaking, Idm(acceleration=2.0, politeness=0.0), Idm(acceleration=2.0, threshold=np.inf)),
        (lambda *plan: roundabout([town(0)], *plan, cars=12), Expert(), Reckless()),
    ],
)
def test_a_task_can_be_done_and_not_by_ignoring_it_or_by_standing(make, able, unable):
    episodes = make(10, 0, Purpose.VALIDATION).episodes
    shares = [
        np.mean([trip.success for trip in trips(driver, episodes)]) for driver in (able, unable, STANDING)
    ]
    assert shares[0] >= 0.9 and shares[1] <= 0.6 and shares[2] == 0
    assert not {one.seed for one in episodes} & {one.seed for one in make(10, 0, Purpose.PRACTICE).episodes}


def test_the_emergencies_that_braking_avoids_are_those_that_the_stopping_distance_says():
    episodes = emergency(80, 0, Purpose.VALIDATION).episodes
    for episode, trip in zip(episodes, trips(STANDING, episodes), strict=True):
        speed, gap = episode.layout.starts["speed"][0], episode.log.states[0, 0] - 20 - 2.45 - 0.3
        spare = gap - speed * 0.3 - speed**2 / 16  # a step to react, and the brakes' lag
        assert {"braking suffices": spare > -1.5, "needs a swerve": spare < 0.5}.get(
            episode.condition, not trip.success
        )
    assert len({one.condition for one in episodes}) == 3 and len(episodes) < 80


def test_a_ring_that_ends_before_its_waves_are_measured_gives_no_measures(tmp_path):
    run = drive_il.evaluate("idm", "suite=ring", "episodes=1", "budget.episode_seconds=2", out=tmp_path)
    assert run.summary["task"] == {}


def test_waves_arise_on_the_ring_and_one_follower_stopper_clears_them():
    suite = ring(1, 0, Purpose.TEST, length=230, cars=22, automated=1, seconds=450, handover=200)
    humans, cleared = (
        task_scores(play(EmbeddedSimulator, driver, suite.episodes), "ring", suite.sections["ring"])["all"]
        for driver in (Expert(), DRIVERS["follower_stopper"]())
    )
    assert humans == pytest.approx(
        {"mean_speed": 2.31, "speed_spread": 2.97}, rel=0.1
    )  # Flow's IDM, without lag
    assert (
        cleared["speed_spread"] < 0.2 * humans["speed_spread"]
        and cleared["mean_speed"] > humans["mean_speed"]
    )


def test_several_cars_can_be_automated_and_are_human_until_the_handover():
    (episode,) = ring(1, 0, Purpose.TEST, length=230, cars=22, automated=3, seconds=20, handover=10).episodes
    (scene,) = play(EmbeddedSimulator, STANDING, [episode])
    assert [(scene.own_states(seat)[100, 4] > 2, scene.own_states(seat)[-1, 4]) for seat in range(3)] == [
        (True, 0)
    ] * 3


def test_flow_is_density_times_speed_in_even_traffic():
    turns = (np.arange(24)[:, None] / 24 + 1e-4 + np.arange(400) * 0.1 * 5 / 240) % 1
    flow, density = flow_and_density(turns, np.full(turns.shape, 5.0), 240)
    assert density == pytest.approx(np.full(12, 100)) and flow == pytest.approx(np.full(12, 100 * 5 * 3.6))


def test_a_task_is_a_gymnasium_environment():
    environment = gymnasium.make("DriveIL/Task-v0", task="cruise", episodes=3)
    (_, info), ended = environment.reset(seed=0), False
    while not ended:
        _, _, *endings, info = environment.step(info["expert_action"])
        ended = any(endings)
    assert info["ending"] == "arrived"


def test_the_ring_s_report_has_its_diagrams(tmp_path):
    short = {"name": "ring", "seconds": 30, "handover": 10}
    run = drive_il.evaluate("acc", "suite=ring", "+law.headway=2", suite=short, episodes=1, out=tmp_path)
    assert run.summary["success_rate"] == 1 and run.summary["task"] != run.summary["expert"]["task"]
    assert "Time-space diagrams" in run.report.read_text() and "no automated car" in run.report.read_text()
