"""Small maps and shortcuts for tests that drive."""

import functools

import numpy as np
import torch
from xodr_text import document, lane, road, section

from drive_il.datasets.opendrive import parse_opendrive
from drive_il.datasets.towns import generate_town
from drive_il.scene.scene import AgentKind, Tracks
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.protocol import Episode

CAMERA = {"name": "camera", "width": 64, "height": 32, "fov": 100}

town = functools.cache(generate_town)


@functools.cache
def straight(*children, lanes=(1, -1), length=400):
    """A road along +x from the origin, with lanes 4 m wide: lane -1 is at y = -2."""
    return parse_opendrive(
        document(road(1, *children, lanes=section(*map(lane, lanes)), length=length)), "Straight"
    )


def started(*episodes, **options):
    simulator = EmbeddedSimulator(episodes, **options)
    simulator.reset(episodes)
    return simulator


def eastbound(road_map, y=-2, **options):
    """An episode whose seat starts in the first 40 m of the lane at `y`, and has its goal in that lane."""
    for seed in range(500):
        episode = Episode(road_map, seed, route_length=250, route_turns=0, **options)
        line = started(episode).routes[0].line
        if line[0, 0] < 40 and abs(line[0, 1] - y) < 0.1 and abs(line[-1, 1] - y) < 0.1:
            return episode
    raise AssertionError("no seed starts there")


def drive(simulator, act=None, steps=5000):
    """Step until all are done. `act(car, label)` gives seat 0's action. Returns its BODY at each step."""
    history = []
    for _ in range(steps):
        car, actions = simulator.world.bodies.read((0, 0)), simulator.labels["action"].clone()
        history.append(car)
        if act:
            actions[0] = torch.tensor(act(car, actions[0].tolist()), dtype=torch.float32)
        simulator.step(actions)
        if not simulator.world.seats["active"].any():
            break
    return np.array(history)


def logged(x, y, speed=0.0, kind=AgentKind.CAR, size=(4.0, 2.0, 1.5), z=0.0, first=0, steps=4000):
    """One agent that moves along +x at a steady speed."""
    states = np.zeros((steps, 5), np.float32) + np.float32([x, y, z, 0, speed])
    states[:, 0] += speed * 0.1 * np.arange(steps)
    spans = np.array([[0, first, steps]], np.int32)
    return Tracks(
        ("other",), np.array([kind], np.int8), np.float32([size]), np.zeros(1, np.int32), spans, states
    )
