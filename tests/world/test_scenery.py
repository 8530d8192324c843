import dataclasses

import numpy as np
import pytest
import shapely

from drive_il.datasets.opendrive import read_opendrive
from drive_il.datasets.towns import generate_town
from drive_il.scene.roadmap import LaneKind
from drive_il.world.scenery import PropKind, offset_xy, place_props, shape_terrain


@pytest.fixture(
    scope="module", params=[0, 1, 2, "Town01", "Town02", "Town03", "Town04", "Town05", "Town10HD"]
)
def road_map(request):
    if isinstance(request.param, int):
        return generate_town(request.param)
    return read_opendrive(request.getfixturevalue("carla_towns") / f"{request.param}.xodr")


def segments(lanes, kind):
    """The pieces of the centre lines of one kind of lane, and the half width of each."""
    owner, xy = lanes.centres.owners(), lanes.centres.points[:, :2]
    first = np.flatnonzero((owner[:-1] == owner[1:]) & (lanes.kind[owner[:-1]] == kind))
    return shapely.linestrings(np.stack([xy[first], xy[first + 1]], axis=1)), lanes.width[first] / 2


def test_solid_props_are_clear_of_lanes_and_sidewalks(road_map):
    props = place_props(road_map)
    solid = props[props["solid"] == 1][:, None]
    corners = offset_xy(
        solid, solid["length"] * (0.5, 0.5, -0.5, -0.5), solid["width"] * (0.5, -0.5, -0.5, 0.5)
    )
    boxes = shapely.STRtree(shapely.polygons(corners))
    lanes, half_width = segments(road_map.lanes, LaneKind.DRIVING)
    assert not boxes.query(lanes, "dwithin", half_width + 0.6).size
    assert not boxes.query(segments(road_map.lanes, LaneKind.SIDEWALK)[0], "dwithin", 0.3).size
    assert max(solid["length"].max(), solid["width"].max()) <= 24
    assert set(solid["kind"].ravel()) == set(PropKind)


def test_every_signal_that_is_not_paint_has_a_pole_nearby(road_map):
    props, signals = place_props(road_map), road_map.signals
    poles = props[props["kind"] == PropKind.SIGNAL_POLE]
    signal, first = np.unique(poles["signal"], return_index=True)
    np.testing.assert_array_equal(signal, np.flatnonzero(~signals.painted))
    moved = np.linalg.norm(offset_xy(poles[first], 0, 0) - signals.position[signal, :2], axis=1)
    assert np.median(moved) < 2
    assert moved.max() < 13


def test_the_terrain_stays_under_every_lane(road_map):
    points = road_map.lanes.centres.points
    assert (shape_terrain(road_map).height_at(points[:, :2]) < points[:, 2]).all()


def test_props_depend_on_the_map_alone_and_are_placed_once(road_map):
    assert place_props(road_map) is place_props(road_map)
    np.testing.assert_array_equal(place_props(dataclasses.replace(road_map)), place_props(road_map))
