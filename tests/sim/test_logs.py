"""Demonstrations from logs, and driving in them."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from driving import CAMERA, straight, town
from hypothesis import given
from hypothesis import strategies as st
from logs import CAR, along_x, drive_log, log_scene, seat_first

from drive_il.compute.device import CPU
from drive_il.scene.footage import Footage
from drive_il.scene.roadmap import Light, MarkingKind, Markings, Polylines, SignalKind, Signals, StopLines
from drive_il.scene.scene import AgentKind, Command, Control
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import ConstantVelocity, Expert, FunctionDriver, Human
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.logs.demonstrations import demonstrate, labelled_footage
from drive_il.sim.logs.simulator import LogSimulator
from drive_il.sim.play import play
from drive_il.sim.protocol import Episode
from drive_il.sim.replay import VIEW, Replay


def holding(acceleration, curvature=0.0):
    return FunctionDriver(
        lambda seen: torch.tensor([[acceleration, curvature]]).expand(len(seen["speed"]), 2),
        {"speed": {"name": "speed"}},
    )


def faults(trip):
    return {kind: count for kind, count in trip.counts.items() if count}


@pytest.fixture(scope="module")
def town_drives():
    """The expert's drives, with the commands of its planned routes."""
    return play(
        EmbeddedSimulator, Expert(), [Episode(town(0), seed, 15, 20, step_limit=900) for seed in range(3)]
    )


def test_every_moving_vehicle_demonstrates_from_when_it_is_seen():
    tracks = (
        along_x(0, -2, 10),
        along_x(50, -2, 0),
        along_x(9, 5, 1.5),
        along_x(80, -2, 5, 1),
        along_x(0, 2, 9, steps=9),
    )
    kinds = [AgentKind.CAR, AgentKind.CAR, AgentKind.PEDESTRIAN, AgentKind.TRUCK, AgentKind.CAR]
    scene = demonstrate(log_scene(*tracks, kinds=kinds, first_steps=[0, 0, 0, 30, 0]))
    assert [(drive.agent, drive.first_step, drive.steps) for drive in scene.drives] == [
        (0, 0, 80),
        (3, 30, 80),
    ]
    assert scene.drives[1].label == pytest.approx(np.tile([1, 0], (80, 1)), abs=1e-3)
    assert (scene.drives[0].control == Control.LOG).all()
    assert [drive.agent for drive in demonstrate(scene, 0.5, 1).drives] == [3]


def test_a_route_shows_neither_the_drivers_line_nor_where_it_stopped():
    weaving = along_x(20, -2, 8, -1.5)
    weaving[:, 1] += 0.6
    route = demonstrate(log_scene(weaving)).drives[0].route
    assert route[:, 1] == pytest.approx(-2, abs=0.05) and route[-1, 0] > weaving[-1, 0] + 70


def test_a_lane_change_is_commanded_ahead_of_it():
    states = along_x(10, -6, 10)
    states[:, 1] += 4 / (1 + np.exp(-(states[:, 0] - 60) / 5))
    states[:, 3] = np.arctan(np.gradient(states[:, 1], states[:, 0]))
    command = demonstrate(log_scene(states, road_map=straight(lanes=(-1, -2)))).drives[0].command
    changing = states[command == Command.CHANGE_LEFT, 0]
    assert set(command) == {Command.FOLLOW, Command.CHANGE_LEFT}
    assert (changing.min(), changing.max()) == pytest.approx((40, 60), abs=2)


def test_commands_and_actions_agree_with_those_of_a_planned_route(town_drives):
    for scene in town_drives:
        planned = scene.drives[0]
        derived = next(
            drive for drive in demonstrate(replace(scene, drives=())).drives if drive.agent == planned.agent
        )
        steps = min(derived.steps, planned.steps)
        driven = np.cumsum(scene.own_states(0)[:steps, 4]) / 10
        told = np.flatnonzero(driven < driven[-1] - 40)  # the log shows which way it then went
        assert len(told) > 200 and {Command.LEFT, Command.RIGHT} & set(planned.command[told])
        assert (derived.command[told] == planned.command[told]).mean() > 0.95
        assert np.abs(derived.label[:steps, 1] - planned.label[:steps, 1]).mean() < 0.003


def test_a_shifted_view_of_a_log_is_labelled_to_return_to_it():
    replay, views = (
        Replay([demonstrate(log_scene(along_x(20, -2, 10), first_steps=[7]))], 4, CPU),
        np.zeros(4, VIEW),
    )
    views["moment"], views["left"][1], views["faster"][2], views["ahead"][3] = 30, 1, 2, -3
    replay.show(views)
    seen, action = (
        Rig({"route": {"name": "route", "behind": 0}}).observe(replay.world),
        replay.labels["action"],
    )
    assert replay.world.bodies["x"][:, 0].tolist() == pytest.approx([50, 50, 50, 47], abs=1e-3)
    assert seen["route"][:, 2].numpy() == pytest.approx(np.array([[6, 0], [6, -1], [6, 0], [6, 0]]), abs=0.02)
    assert np.sign(action.numpy().round(3)).tolist() == [[0, 0], [0, -1], [-1, 0], [1, 0]]


def test_footage_is_labelled_from_its_egos_track():
    footage = labelled_footage(
        log_scene(along_x(0, -2, 4, 1), ego=0, footage=Footage(np.array([1.0, 2.0, 30.0]), ()))
    )
    assert footage.labelled.tolist() == [True, True, False]
    assert footage.speed[:2] == pytest.approx([5, 6], abs=1e-3) and footage.action[0] == pytest.approx(
        [1, 0], abs=1e-3
    )
    assert footage.future[0, 7] == pytest.approx([5 * 2 + 2**2 / 2, 0], abs=0.01)


def test_the_log_driver_keeps_to_tracks_with_turns_and_stops(town_drives):
    for scene in town_drives:
        logged = scene.own_states(0)
        trip, recording = drive_log(Human(), log_scene(logged, road_map=scene.road_map))
        own = recording.own_states(0)
        assert trip.success and len(own) > 200
        assert np.linalg.norm(own[:, :2] - logged[: len(own), :2], axis=1).mean() < 0.1


def test_training_and_driving_see_the_same():
    scene = log_scene(along_x(20, -2, 10), along_x(45, -2, 8), along_x(90, 2, 0))
    rig = Rig(
        {
            "front": CAMERA,
            **{name: {"name": name} for name in ("birdseye", "vectors", "route", "speed", "size")},
        }
    )
    episodes = [seat_first(scene, pinned=True)]
    simulator, replay, views = LogSimulator(episodes), Replay([demonstrate(scene)], 1, CPU), np.zeros(1, VIEW)
    simulator.reset(episodes)
    for _ in range(25):
        simulator.step(torch.zeros(1, 2))
    views["moment"] = 25
    replay.show(views)
    driving, training = rig.observe(simulator.world), rig.observe(replay.world)
    for name in rig.sensors:
        assert torch.allclose(driving[name].float(), training[name].float(), atol=1e-3), name


def test_running_into_a_car_is_at_fault_and_counts_once():
    trip, _ = drive_log(holding(0), log_scene(along_x(0, -2, 10, -2), along_x(40, -2, 0)))
    assert (
        faults(trip) == {"collisions_vehicle": 1}
        and trip.at_fault
        and trip.driving_score == pytest.approx(60)
    )


def test_being_run_into_fails_without_fault_unless_the_others_react():
    scene = log_scene(along_x(40, -2, 10), along_x(20, -2, 10), along_x(5, -2, 10))
    replayed, _ = drive_log(holding(-2), scene)
    reacted, recording = drive_log(holding(-2), scene, reacting=True)
    assert faults(replayed) == {"collisions_not_at_fault": 2} and replayed.failed and not replayed.at_fault
    assert replayed.route_completion == pytest.approx(25 / 79, abs=0.03)
    assert not reacted.failed and not reacted.success
    last = recording.tracks.states[np.cumsum(recording.tracks.spans[:, 2]) - 1]
    assert (np.diff(last[:, 0]) < -CAR[0]).all() and (last[:, 4] < 1).all()


def test_reacting_traffic_keeps_to_its_log_while_the_seat_does():
    tracks = along_x(40, -2, 10), along_x(25, -2, 10), along_x(30, 2, 14)
    _, recording = drive_log(Human(), log_scene(*tracks), reacting=True)
    assert recording.tracks.states[:, :2] == pytest.approx(np.concatenate(tracks)[:, :2], abs=0.02)


def test_one_who_appears_on_top_of_the_car_is_not_its_fault():
    trip, _ = drive_log(
        holding(0), log_scene(along_x(0, -2, 10), along_x(31, -2, 0, steps=9), first_steps=[0, 30])
    )
    assert faults(trip) == {"collisions_not_at_fault": 1}


@given(st.floats(-0.01, 0.01), st.floats(-3, 3))
def test_off_road_is_called_when_shapely_finds_the_box_on_a_kerb(curvature, height):
    kerbs = [
        np.array([[0, -5, 0], [60, -4, 0], [400, -9, 0]]),
        np.array([[400, 5, 0], [0, 6, 0]]),
        np.array([[30, -9, 6 + height], [30, 9, 6 + height]]),
    ]
    markings = Markings(
        Polylines.of(kerbs),
        np.full(3, MarkingKind.KERB, np.int8),
        np.zeros(3, bool),
        np.full(3, 0.1, np.float32),
    )
    road_map = replace(straight(), markings=markings, kerbs_bound_road=True)
    trip, recording = drive_log(holding(0, curvature), log_scene(along_x(5, -2, 10), road_map=road_map))
    corners, edges = (
        np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j]),
        shapely.MultiLineString([kerb[:, :2] for kerb in kerbs[:2]]),
    )
    boxes = [
        x + 1j * y + (corners.real * 2 + 1j * corners.imag) * np.exp(1j * heading)
        for x, y, _, heading, _ in recording.tracks.states
    ]
    touching = [
        step for step, box in enumerate(boxes) if shapely.Polygon(np.c_[box.real, box.imag]).intersects(edges)
    ]
    assert [event["step"] for event in trip.events] == touching[:1]


def test_without_kerbs_the_road_is_its_lanes_and_leaving_the_track_gains_nothing():
    trip, recording = drive_log(holding(0, -0.01), log_scene(along_x(5, -2, 10)))
    (event,) = trip.events
    assert event["kind"] == "off_road" and event["y"] == pytest.approx(-4 - 1.3, abs=0.3)
    # On a circle of 100 m it is 5 m off the track after 31.6 m, less the 1.4 m by which the middle leads.
    assert trip.progress_m == pytest.approx(30.2, abs=1) and recording.own_states(0)[-1, 0] > 70


@pytest.mark.parametrize(("red_from", "runs"), [((10, 10), 1), ((70, 70), 0), ((10, 70), 0)])
def test_a_stop_line_is_run_once_and_only_if_all_its_logged_lights_are_red(red_from, runs):
    road_map, zeros, none = straight(), np.zeros(2, np.float32), np.full(2, -1, np.int32)
    centres = road_map.lanes.centres
    lane = np.flatnonzero(centres.points[centres.offsets[:-1], 1] < 0)[0]
    poles, kind = np.float32([[40, -5, 0]] * 2), np.int8([SignalKind.LIGHT] * 2)
    signals = Signals(kind, poles, zeros, np.zeros(2, bool), zeros, none, none)
    lines = StopLines(np.int32([lane, lane]), zeros + 40, np.int32([0, 1]))
    lights = np.where(np.arange(85)[:, None] >= red_from, Light.RED, Light.GREEN).astype(np.int8)
    road_map = replace(road_map, signals=signals, stop_lines=lines)
    scene = log_scene(along_x(30, -2, 3), road_map=road_map, lights=lights, first_steps=[5])
    trip, recording = drive_log(ConstantVelocity(), scene)
    assert trip.counts["red_light"] == runs and recording.lights.tolist() == lights[5:].tolist()


def test_a_driver_that_returns_nan_stands_and_scores_next_to_nothing():
    trip, _ = drive_log(holding(float("nan")), log_scene(along_x(5, -2, 10)))
    assert not trip.success and trip.driving_score < 12
