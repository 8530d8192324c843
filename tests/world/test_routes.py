import numpy as np
import pytest
from driving import straight, town
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from xodr_text import document, lane, link, road, section, tag

from drive_il.datasets.opendrive import parse_opendrive
from drive_il.errors import UserError
from drive_il.scene.roadmap import LaneKind
from drive_il.scene.scene import Command
from drive_il.world.routes import planner_of


def route_on(road_map, seed):
    planner, rng = planner_of(road_map), np.random.default_rng(seed)
    return planner.random_route(rng, rng.permutation(len(planner.place_lane)), 300, 2)[1]


@given(st.integers(0, 2), st.integers(0, 1000))
def test_routes_are_long_enough_unbroken_and_on_the_road(town_seed, seed):
    road_map = town(town_seed)
    route = route_on(road_map, seed)
    steps = np.linalg.norm(np.diff(route.line, axis=0), axis=1)
    assert route.length >= 300 and route.turns >= 2
    assert steps.max() < 1.5
    assert steps.sum() == pytest.approx(route.length, rel=0.02)
    lanes = road_map.lanes
    centres = lanes.centres.points[lanes.kind[lanes.centres.owners()] == LaneKind.DRIVING]
    assert KDTree(centres).query(route.line)[0].max() < 2.2


@given(st.integers(0, 1000))
def test_commands_say_which_way_the_line_turns(seed):
    route = route_on(town(0), seed)
    heading = np.unwrap(np.angle(np.diff(route.line[:, 0] + 1j * route.line[:, 1])))
    for leg in route.legs[route.legs["command"] != Command.FOLLOW]:
        first, last = (
            int(s / route.length * len(heading)) for s in (leg["start"], leg["start"] + leg["length"])
        )
        turn = np.degrees(heading[last] - heading[first])
        low, high = {Command.LEFT: (25, 180), Command.RIGHT: (-180, -25), Command.STRAIGHT: (-45, 45)}[
            leg["command"]
        ]
        assert low < turn < high


def test_a_map_without_turns_gives_its_best_route():
    route = route_on(straight(), 0)
    assert route.turns == 0 and route.length >= 300


def test_a_map_too_small_to_start_on_is_refused():
    with pytest.raises(UserError, match="Straight has no stretch of open road"):
        planner_of(straight(length=8))


def test_a_map_whose_linked_lanes_do_not_meet_is_refused():
    lanes = section(lane(-1, before=-1, after=-1))
    first = road(1, tag("link", link("successor", 2, "start")), lanes=lanes)
    second = road(2, tag("link", link("predecessor", 1, "end")), lanes=lanes, x=150)
    with pytest.raises(UserError, match="Broken links lanes 1/0/-1 and 2/0/-1, but they end 50 m apart"):
        planner_of(parse_opendrive(document(first, second), "Broken"))
