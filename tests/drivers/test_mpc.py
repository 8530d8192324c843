import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from driving import eastbound, logged, started, straight, town
from hypothesis import given, settings
from hypothesis import strategies as st
from xodr_text import signal, tag

from drive_il.errors import UserError
from drive_il.evaluation.scores import score, trips_of
from drive_il.evaluation.suites import Purpose, town_episodes
from drive_il.registry import build
from drive_il.scene.roadmap import Light
from drive_il.scene.scene import PATH_DISTANCES_M, AgentKind
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.mpc import MpcTeacher
from drive_il.sim.play import play
from drive_il.sim.protocol import Episode
from drive_il.sim.teachers import Taught
from drive_il.world.referee import Ending

HALF_LENGTH = 4.9 / 2


def attached(simulator, **options):
    teacher = MpcTeacher(**options)
    teacher.attach(simulator)
    return teacher


def ask(teacher, simulator, asked=True):
    """The labels, which are spoiled beforehand so that nothing of the rule expert's can be in them."""
    seats = simulator.world.seats["active"].nonzero()[:, 0]
    simulator.labels.bytes.fill_(255)
    teacher.label(seats, torch.as_tensor(asked).expand(len(seats)))
    return simulator.labels.read()


def drive(simulator, steps=1500, every=1, **options):
    """Seat 0's BODY at each step. The teacher is asked only `every` so many steps."""
    teacher, history = attached(simulator, **options), []
    while len(history) < steps and simulator.world.seats["active"].any():
        labels = ask(teacher, simulator, len(history) % every == 0)
        if len(history) % every == 0:
            actions = torch.from_numpy(labels["action"])
        history.append(simulator.world.bodies.read((0, 0)))
        simulator.step(actions)
    return np.array(history)


def is_flawless(simulator):
    trip = simulator.verdicts()[0][0]
    return trip["ending"] == Ending.ARRIVED and not trip["counts"].any()


def push(simulator, left, turn, speed):
    """On an eastbound road."""
    car = simulator.world.bodies.read((0, slice(1)))
    car["y"] += left
    car["heading"], car["cos"], car["sin"], car["speed"] = turn, math.cos(turn), math.sin(turn), speed
    simulator.world.bodies.write((0, slice(1)), car)


def test_it_holds_its_top_speed_and_its_lane_smoothly():
    simulator = started(eastbound(straight()))
    history = drive(simulator, top_speed=6.0)
    assert history["speed"][100:] == pytest.approx(6, abs=0.1) and history["speed"].max() < 6.2
    assert history["y"] == pytest.approx(-2, abs=0.01)
    assert np.abs(np.diff(history["acceleration"][10:])).max() < 0.2
    assert is_flawless(simulator)


def test_a_longer_headway_leaves_a_longer_gap():
    episode, gaps = replace(eastbound(straight()), log=logged(60, -2, speed=5)), []
    for headway in (1.0, 2.0):
        car = drive(started(episode), steps=400, headway=headway)[-1]
        assert car["speed"] == pytest.approx(5, abs=0.1)
        gaps.append(60 + 5 * 39.9 - 4 / 2 - car["x"] - HALF_LENGTH)
    assert gaps[0] > 3 + 5 * 1.0 - 0.5 and gaps[1] > gaps[0] + 3


def test_it_stands_still_for_a_pedestrian_and_moves_off_again():
    log = logged(120, -2, kind=AgentKind.PEDESTRIAN, size=(0.5, 0.5, 1.8), steps=400)
    simulator = started(replace(eastbound(straight()), log=log))
    history = drive(simulator)
    assert not history["speed"][300:400].any() and 2 < 120 - history["x"][399] - HALF_LENGTH < 6
    assert is_flawless(simulator)


@pytest.mark.parametrize(("kind", "size", "speed"), [("PEDESTRIAN", 0.5, 1.5), ("CAR", 2.5, 8.0)])
def test_it_misses_what_crosses_just_where_it_would_have_been(kind, size, speed):
    episode = eastbound(straight())
    x = drive(started(episode), steps=121)["x"][120]
    log = logged(x, 0, kind=AgentKind[kind], size=(size, size, 1.5))
    log.states[:, 1] = -2 + speed * 0.1 * (np.arange(len(log.states)) - 120)
    log.states[:, 3:] = math.pi / 2, speed
    simulator = started(replace(episode, log=log))
    drive(simulator)
    assert is_flawless(simulator)


def test_it_does_not_flee_from_a_car_behind():
    episode = eastbound(straight())
    x = started(episode).routes[0].line[0, 0]
    alone, chased = started(episode), started(replace(episode, log=logged(x - 14, -2, speed=12)))
    assert ask(attached(chased), chased)["action"] == pytest.approx(ask(attached(alone), alone)["action"])


@pytest.mark.parametrize("every", [1, 4])
def test_it_halts_once_at_a_stop_sign_however_often_it_is_asked(every):
    simulator = started(eastbound(straight(tag("signals", signal(1, 206, 150)))))
    history = drive(simulator, every=every)
    halts = history["x"][10:][history["speed"][10:] < 0.1]
    assert len(halts) and (halts + HALF_LENGTH > 142).all() and (halts + HALF_LENGTH < 150).all()
    assert is_flawless(simulator)


@pytest.mark.parametrize(
    ("light", "room", "brakes"),
    [(Light.GREEN, 18, False), (Light.RED, 18, True), (Light.YELLOW, 18, True), (Light.YELLOW, 5, False)],
)
def test_it_brakes_for_a_light_at_which_it_can_stop(light, room, brakes):
    simulator = started(eastbound(straight(tag("signals", signal(1, 1000001, 150, dynamic="yes")))))
    simulator.world.bodies["x"][0, 0], simulator.world.bodies["speed"][0, 0] = 150 - HALF_LENGTH - room, 8
    simulator.world.lights.fill_(light)
    assert (ask(attached(simulator), simulator)["action"][0, 0] < -1) == brakes


@settings(max_examples=8)
@given(st.floats(-2, 5), st.floats(-0.9, 0.9), st.floats(0, 6))
def test_it_recovers_from_off_the_lane_and_askew(left, turn, speed):
    simulator = started(eastbound(straight()))
    push(simulator, left, turn if turn * left < 0 else turn / 3, speed)
    car = drive(simulator, steps=150)[-1]
    assert (car["y"], car["heading"]) == pytest.approx((-2, 0), abs=0.05) and car["speed"] > 5


def test_the_path_is_as_long_as_ever_when_the_plan_is_to_stand():
    episode = eastbound(straight())
    x = started(episode).routes[0].line[0, 0]
    simulator = started(replace(episode, log=logged(x + 7, -2)))
    label = ask(attached(simulator), simulator)[0]
    assert label["action"][0] < 0 and not label["pace"].any()
    assert label["path"] == pytest.approx(np.stack([PATH_DISTANCES_M, np.zeros(8)], axis=1), abs=0.05)


def test_the_path_leads_from_the_car_back_to_its_lane():
    simulator = started(eastbound(straight()))
    push(simulator, 1.5, 0, 5)
    label = ask(attached(simulator), simulator)[0]
    assert label["action"][1] < 0 and label["path"][0] == pytest.approx((0, 0))
    assert label["path"][-1] == pytest.approx((32, -1.5), abs=0.3)
    assert np.hypot(*np.diff(label["path"], axis=0).T) == pytest.approx(np.diff(PATH_DISTANCES_M), rel=0.02)


def test_a_rare_question_gets_nearly_the_same_answer_while_another_drives():
    simulator = started(*(Episode(town(0), seed, 20, 50) for seed in range(3)))
    always, rarely, differences = attached(simulator), attached(simulator), []
    for step in range(300):
        actions = simulator.labels["action"].clone()
        warm, cold = ask(always, simulator)["action"], ask(rarely, simulator, step % 10 == 0)["action"]
        if step % 10:
            assert np.isnan(cold).all()  # it was not asked, and has written nothing
        else:
            differences.append(np.abs(warm - cold))
        simulator.step(actions)
    assert (np.concatenate(differences).mean(axis=0) < (0.2, 0.002)).all()


def test_a_seat_drives_the_same_in_any_batch_and_on_any_number_of_threads():
    episodes = [Episode(town(seed % 2), seed, 20, 50, seats=1 + seed % 2) for seed in range(4)]
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(3)
        together = drive(started(*episodes), steps=150)
    finally:
        torch.set_num_threads(threads)
    assert (together == drive(started(episodes[0]), steps=150)).all()


def test_it_succeeds_in_regular_traffic():
    episodes = town_episodes([town(0), town(1)], ["regular"], "train", 10, Purpose.VALIDATION, seed=0)
    driver = Taught(build("teacher", {"name": "mpc"}))
    result = score(trips_of(scene.info for scene in play(EmbeddedSimulator, driver, episodes)))
    assert result["success_rate"] >= 0.9 and result["driving_score"] >= 95


@pytest.mark.parametrize(
    "options", [{"top_speed": 0}, {"temperature": math.nan}, {"headway": "1"}, {"rounds": 0}, {"rounds": 1.5}]
)
def test_bad_settings_are_refused(options):
    with pytest.raises(UserError, match=next(iter(options))):
        MpcTeacher(**options)


def test_a_route_without_lanes_is_refused():
    simulator = started(eastbound(straight()))
    simulator.routes[0] = replace(simulator.routes[0], legs=simulator.routes[0].legs[:0])
    with pytest.raises(UserError, match="planned along lanes"):
        attached(simulator)
