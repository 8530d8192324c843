"""Background vehicles under `traffic_driver`."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from driving import town
from freeways import freeway
from logs import along_x, log_scene, seat_first
from xodr_text import document, road

import drive_il
from drive_il.errors import UserError
from drive_il.evaluation.scores import trips_of
from drive_il.scene.scene import AgentKind, Command, Control
from drive_il.scene.store import SceneStore
from drive_il.sim.driver import ConstantVelocity, Expert, FunctionDriver
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.logs.simulator import LogSimulator
from drive_il.sim.play import play
from drive_il.sim.protocol import Episode
from drive_il.sim.traffic.simulator import WithTraffic


def in_traffic(make, traffic, driver, episode):
    return play(lambda episodes: WithTraffic(make(episodes), episodes, traffic), driver, [episode])[0]


def track(scene, name):
    """Its steps, and their states."""
    agent, step = scene.tracks.rows()
    own = agent == scene.tracks.ids.index(name)
    return step[own], scene.tracks.states[own]


class Tourist:
    """Keeps to its route at 5 m/s. Its state is its age in steps."""

    control = Control.POLICY

    def __init__(self):
        self.sensors = {name: {"name": name} for name in ("route", "speed", "command")}
        self.ages, self.bends = [], []

    def __call__(self, observation, state, first):
        age = torch.zeros(len(first), 1) if state is None else (state + 1) * ~first[:, None]
        route, command = observation["route"], observation["command"]
        self.ages.append(age)
        self.bends += zip(command.tolist(), route[:, 16, 1].tolist(), strict=True)
        aim = route[:, 6]
        return torch.stack([5 - observation["speed"][:, 0], 2 * aim[:, 1] / aim.square().sum(1)], 1), age


def test_a_towns_cars_obey_the_driver_and_are_given_routes_and_commands():
    episode, tourist = Episode(town(0), 0, vehicles=12, pedestrians=3), Tourist()
    simulator = WithTraffic(EmbeddedSimulator([episode]), [episode], tourist)
    simulator.reset([episode])
    for _ in range(200):
        simulator.step(torch.zeros(1, 2))
    assert simulator.world.seats.shape == (1,)
    assert simulator.world.bodies["speed"][0, :13].tolist() == pytest.approx([0] + [5] * 12, abs=0.05)
    assert simulator._inner.minds["offset"][0, 1:13].abs().max() < 1.5
    assert tourist.ages[-1].flatten().tolist() == [199] * 12
    command, aside = np.array(tourist.bends).T
    assert np.median(aside[command == Command.LEFT]) > 5 > -5 > np.median(aside[command == Command.RIGHT])


def test_a_logs_drivers_obey_until_their_logs_end_and_all_else_is_replayed():
    tracks = [
        along_x(0, 0, 10),
        along_x(20, -3.6, 10, steps=50),
        along_x(30, -7, 1),
        along_x(10, -3.6, 10)[:70],
    ]
    kinds = [AgentKind.CAR, AgentKind.CAR, AgentKind.PEDESTRIAN, AgentKind.CAR]
    tracks[3][:, 0] += 16  # it enters where the braking car comes to rest
    scene = log_scene(*tracks, road_map=freeway(300, 300), kinds=kinds, first_steps=[0, 0, 0, 10])
    braking = FunctionDriver(
        lambda seen: torch.tensor([-8.0, 0.0]).expand(len(seen["speed"]), 2), {"speed": {"name": "speed"}}
    )
    recording = in_traffic(LogSimulator, braking, ConstantVelocity(), seat_first(scene))
    steps, states = track(recording, "car1")
    assert (steps[-1], states[-1, 4]) == (49, 0)
    assert 26 < states[-1, 0] < 30
    assert track(recording, "car2")[1][:, 0] == pytest.approx(tracks[2][:, 0], abs=1e-3)
    steps, states = track(recording, "car3")
    assert (steps[0], states[-1, 4]) == (51, 0)  # it waited for room
    assert len(trips_of([recording.info])) == 1
    as_logged = in_traffic(LogSimulator, braking, Expert(), replace(seat_first(scene), pinned=True))
    assert track(as_logged, "car1")[1][:, 0] == pytest.approx(tracks[1][:, 0], abs=1e-3)


def others_top_speed(run):
    (scene,) = SceneStore(run.episodes)
    agent, _ = scene.tracks.rows()
    is_car = scene.tracks.kind[agent] != AgentKind.PEDESTRIAN
    return scene.tracks.states[is_car & (agent != scene.drives[0].agent), 4].max()


def test_the_traffic_driver_belongs_to_the_run(tmp_path):
    (tmp_path / "road.xodr").write_text(document(road(1, length=300)))
    settings = {"map": tmp_path / "road.xodr", "traffic": "dense", "episodes": 1, "out": tmp_path / "out"}
    run = drive_il.evaluate(
        "expert", "budget.episode_seconds=2", traffic_driver="constant_velocity", **settings
    )
    assert others_top_speed(run) == 0
    assert any("driven by constant_velocity" in note for note in run.summary["notes"])
    for other, words in ((None, "traffic_driver was constant_velocity"), ("expert", "more than its sensors")):
        with pytest.raises(UserError, match=words):
            drive_il.evaluate("expert", "budget.episode_seconds=2", traffic_driver=other, **settings)


def test_carlas_traffic_obeys_too(carla_standin):
    from drive_il.sim.carla.supervisor import CarlaSupervisor

    supervisor = CarlaSupervisor(host=carla_standin.host, port=carla_standin.port, rendered=True)
    (road_map,) = supervisor.towns(["Town01"])
    episodes = [Episode(road_map, 0, vehicles=30, step_limit=15)]
    speeds = []
    for _ in range(2):
        (scene,) = play(supervisor, Expert(), episodes)
        speeds.append(scene.tracks.states[scene.tracks.rows()[0] > 0, 4].max())
        supervisor.with_traffic = lambda inner, own: WithTraffic(inner, own, ConstantVelocity())
    assert speeds[0] > 1 > 0.1 > speeds[1]
