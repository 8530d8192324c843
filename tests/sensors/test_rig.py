import dataclasses
import gc
import os
import subprocess
import sys
import weakref
from pathlib import Path

import numba
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sensors.streets import body, crowd, sense, street, worlds_of

from drive_il.compute.kernel import Kernel
from drive_il.datasets.towns import generate_town
from drive_il.errors import UserError
from drive_il.scene.roadmap import Lanes, Markings, Polylines, SignalKind
from drive_il.scene.scene import Command
from drive_il.sensors.rig import Rig
from drive_il.world.weather import WEATHERS

SPECS = {
    "front": {"name": "camera", "width": 50, "height": 22},
    "classes": {"name": "camera", "mode": "semantic", "yaw": 70, "pitch": -40, "width": 33, "height": 17},
    "depth": {"name": "camera", "mode": "depth", "width": 1, "height": 3},
    "above": {"name": "birdseye", "size": 40},
    "vectors": {"name": "vectors", "agents": 3, "lane_points": 5, "stop_lines": 2},
    "speed": {"name": "speed"},
    "command": {"name": "command"},
}


@pytest.fixture(scope="module")
def road_maps():
    return [generate_town(0), street(0.05, SignalKind.STOP)]


@pytest.fixture
def world(road_maps):
    bodies = np.stack([crowd(road_map, 35, 60) for road_map in road_maps], axis=1).reshape(70, 60)
    world = worlds_of(road_maps, bodies)
    world.settings["weather"][:] = torch.arange(70) % len(WEATHERS)
    world.lights[:] = torch.arange(world.lights.shape[1]) % 4
    return world


def test_observations_have_the_stated_shapes_and_types(world):
    rig = Rig(SPECS)
    for seats in (torch.tensor([5, 2, 5]), torch.tensor([], dtype=torch.int64)):
        observation = rig.observe(world, seats)
        assert {name: value.shape for name, value in observation.items()} == {
            name: (len(seats), *shape) for name, shape in rig.shapes.items()
        }
    kinds = [str(value.dtype).removeprefix("torch.") for value in observation.values()]
    assert kinds == ["uint8", "uint8", "float32", "uint8", "float32", "float32", "int64"]
    assert [name for name, sensor in rig.sensors.items() if not sensor.privileged] == [
        "front",
        "speed",
        "command",
    ]


def test_speed_and_command_are_those_of_the_seat():
    world = worlds_of(
        [street()], [[body(0, speed=1), body(9, speed=2)], [body(0, speed=3), body(9, speed=4)]]
    )
    world.seats["agent"][1], world.seats["command"][1] = 1, Command.RIGHT
    assert sense(world, "speed").tolist() == [[1], [4]]
    assert sense(world, "command").tolist() == [Command.FOLLOW, Command.RIGHT]


def test_a_row_is_the_same_in_any_batch_on_any_number_of_threads(world):
    rig, usual = Rig(SPECS), torch.get_num_threads()
    whole = rig.observe(world, augment=True)
    try:
        for threads, size in ((1, 70), (3, 70), (2, 9), (1, 1)):
            torch.set_num_threads(threads)
            for seats in torch.arange(70).flip(0).split(size):
                for name, rows in rig.observe(world, seats, augment=True).items():
                    assert torch.equal(rows, whole[name][seats]), name
    finally:
        torch.set_num_threads(usual)


def test_a_map_looks_the_same_alone_and_among_others(world, road_maps):
    alone = worlds_of(road_maps[1:], world.bodies.read())
    alone.settings["weather"][:], alone.lights[:] = world.settings["weather"], world.lights[:, :1]
    seats, rig = torch.arange(1, 70, 2), Rig(SPECS)
    for name, rows in rig.observe(world, seats).items():
        assert torch.equal(rows, rig.observe(alone, seats)[name]), name


def test_a_team_draws_what_one_thread_draws(world, monkeypatch):
    """A GPU's block, played by one thread: its members take turns at each stage, the last one first."""
    rig = Rig({name: SPECS[name] for name in ("front", "above")})
    expected = rig.observe(world, augment=True)

    def launch_in_teams(kernel, count, args, *_):
        body, stages = kernel.body, kernel.stages

        @numba.njit(_nrt=False, error_model="numpy")
        def run(count, team, args):
            for item in range(count):
                for stage in range(stages):
                    for member in range(team - 1, -1, -1):
                        body(item, stage, member, team, *args)

        run(count, 7, args)

    monkeypatch.setattr(Kernel, "_launch_cpu", launch_in_teams)
    for name, rows in rig.observe(world, augment=True).items():
        assert torch.equal(rows, expected[name]), name


def test_wild_states_give_pictures_and_spoil_no_other_world(world):
    rig = Rig(SPECS)
    before = rig.observe(world, augment=True)
    fields = ("x", "y", "z", "cos", "sin", "length", "height")
    for number, value in enumerate((np.nan, np.inf, -3e38, 5e6, 0.0)):
        for place, field in enumerate(fields):
            spoilt = 2 * (number * len(fields) + place) % 68
            world.bodies[field][spoilt, (number + place) % 2 :: 2] = value
    for name, rows in rig.observe(world, augment=True).items():
        assert torch.equal(rows[1::2], before[name][1::2]), name


def test_no_index_is_out_of_bounds():
    test = f"{__file__}::{test_wild_states_give_pictures_and_spoil_no_other_world.__name__}"
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    result = subprocess.run(command, env=environment, cwd=Path(__file__).parents[2], capture_output=True)
    assert result.returncode == 0, result.stdout.decode()


def test_a_map_with_nothing_on_it_shows_sky_over_a_plain():
    nothing, none = np.zeros(0, np.float32), np.zeros(0, np.int32)
    lanes = Lanes((), Polylines.of([]), nothing, nothing, none, none, none, none, none.reshape(0, 2))
    empty = dataclasses.replace(
        street(), lanes=lanes, markings=Markings(Polylines.of([]), none, none > 0, nothing)
    )
    world = worlds_of([empty], [[body(0)]])
    assert sense(world, mode="semantic")[0, [31, 32], 0].tolist() == [11, 1]
    assert not sense(world, "vectors").any()


def test_sensing_keeps_no_map_alive():
    world = worlds_of([street()], [[body(100)]])
    sense(world)
    road_map = weakref.ref(world.road_maps[0])
    del world
    gc.collect()
    assert road_map() is None


@pytest.mark.parametrize(
    "spec, cause",
    [
        ({"name": "camra"}, "Did you mean 'camera'"),
        ("camera", "needs a mapping"),
        ({"name": "camera", "roll": 3}, "roll"),
        ({"name": "camera", "mode": "infrared"}, "camera mode 'infrared'"),
        ({"name": "camera", "width": 0}, "width"),
        ({"name": "camera", "height": 6.5}, "whole number"),
        ({"name": "camera", "fov": 180}, "fov"),
        ({"name": "camera", "z": float("nan")}, "z must"),
        ({"name": "camera", "yaw": "left"}, "yaw"),
        ({"name": "birdseye", "resolution": 0}, "resolution"),
        ({"name": "vectors", "agents": -1}, "agents"),
    ],
)
def test_a_bad_spec_is_refused_with_its_cause(spec, cause):
    with pytest.raises(UserError, match=cause):
        Rig({"it": spec})


@pytest.mark.parametrize("seat", [-1, 1])
def test_a_seat_that_does_not_exist_is_refused(seat):
    with pytest.raises(IndexError):
        Rig(SPECS).observe(worlds_of([street()], [[body(0)]]), torch.tensor([seat]))


@given(st.integers(0, 2**16))
def test_a_tangled_map_with_repeated_points_can_be_sensed(seed):
    rng, tidy = np.random.default_rng(seed), street(signal=SignalKind.LIGHT)

    def scribbles(count):
        lines = [rng.integers(-1, 2, (rng.integers(2, 6), 3)) * (25, 25, seed % 3) for _ in range(count)]
        return Polylines.of(lines)

    centres, paint = scribbles(2), scribbles(3)
    width = rng.choice([0, 3.5], len(centres.points)).astype(np.float32)
    lanes = dataclasses.replace(
        tidy.lanes, centres=centres, width=width, speed_limit=width, junction=rng.integers(-1, 1, 2)
    )
    markings = Markings(paint, np.int8([0, 1, 2]), np.ones(3, bool), np.zeros(3, np.float32))
    tangle = dataclasses.replace(tidy, lanes=lanes, markings=markings, crossings=scribbles(3))
    observation = Rig(SPECS).observe(worlds_of([tangle], [[body(0)]]))
    assert (observation["depth"] > 0).all()
    assert observation["vectors"].isfinite().all()
    assert observation["above"][..., -1].any()
