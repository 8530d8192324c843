"""Sensors on the maps of logs, which sketch the road with centre lines and kerbs."""

import dataclasses

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st
from sensors.streets import body, crowd, sense, worlds_of
from sensors.test_privileged import assert_covers, pixel_places, vectors

from drive_il.datasets.towns import generate_town
from drive_il.scene.roadmap import (
    Lanes,
    Light,
    MarkingKind,
    Markings,
    Polylines,
    RoadMap,
    SignalKind,
    Signals,
    StopLines,
)
from drive_il.scene.scene import AgentKind
from drive_il.sensors import birdseye, landscape
from drive_il.sensors.faces import Layer
from drive_il.sensors.materials import Tag
from drive_il.sensors.rig import Rig
from drive_il.sensors.roadside import Roadside
from drive_il.world.scenery import PropKind, offset_xy, place_props

# Two streets that cross, with a median in one, and a car park that has no lane.
ROAD = (
    shapely.union_all(
        [shapely.box(-150, -9, 150, 9), shapely.box(-7, -120, 7, 120), shapely.box(40, 0, 75, 40)]
    )
    .buffer(3)
    .buffer(-3)
    .difference(shapely.box(-90, -1, -20, 1))
)
LANES = [[(-145, -4), (-12, -4)], [(-12, -4), (145, -4)], [(145, 4), (-145, 4)], [(3, -115), (3, 115)]]
FOCAL = 80 / np.tan(np.radians(50))  # of the default camera


def surveyed(z=0.0, grade=0.0, bounded=True):
    """Points 0.5 m apart, on a plane that rises along x. A light holds the first lane's end."""

    def lines(shapes):
        dense = (shapely.get_coordinates(shapely.segmentize(shape, 0.5)) for shape in shapes)
        return Polylines.of([np.column_stack([xy, z + grade * xy[:, 0]]) for xy in dense])

    centres, none = lines(map(shapely.LineString, LANES)), np.full(len(LANES), -1, np.int32)
    width, kind = np.full(len(centres.points), 3.5, np.float32), np.zeros(len(LANES), np.int8)
    lanes = Lanes(
        tuple("abcd"), centres, width, 0 * width, kind, none, none, none, np.zeros((0, 2), np.int32)
    )
    outline = shapely.geometry.polygon.orient(ROAD)
    kerbs = lines([outline.exterior, *outline.interiors])
    markings = Markings(kerbs, np.int8([MarkingKind.KERB] * 2), np.zeros(2, bool), np.zeros(2, np.float32))
    zero, first = np.zeros(1, np.float32), np.zeros(1, np.int32)
    position = np.float32([[-12, -4, z - 12 * grade]])
    signals = Signals(np.int8([SignalKind.LIGHT]), position, zero, zero > 0, zero, first - 1, first - 1)
    stop_lines = StopLines(first, zero + 133, first)
    return RoadMap("log", np.zeros(3), lanes, markings, Polylines.of([]), signals, stop_lines, False, bounded)


CROSSROADS = surveyed()


@given(st.floats(-100, 100), st.floats(-8, 8), st.floats(-3.2, 3.2))
def test_the_road_layer_reaches_from_kerb_to_kerb(x, y, heading):
    ego = body(x, y, heading)
    image = sense(worlds_of([CROSSROADS], [[ego]]), "birdseye", resolution=1)[0]
    assert_covers(image[..., Layer.ROAD], pixel_places(ego, 96, 1), ROAD, 0.2)


def test_the_road_layer_is_the_lanes_where_kerbs_do_not_bound_it():
    ego, lanes = body(20), shapely.MultiLineString(LANES).buffer(1.75, cap_style="flat")
    image = sense(worlds_of([surveyed(bounded=False)], [[ego]]), "birdseye")[0]
    assert_covers(image[..., Layer.ROAD], pixel_places(ego, 96, 0.5), lanes, 0.2)


@pytest.mark.parametrize("z, grade", [(0, 0), (-400, 0), (650, 0.08)])
def test_the_camera_sees_road_between_the_kerbs_at_any_height(z, grade):
    world = worlds_of([surveyed(z, grade)], [[body(x, z=z + grade * x)] for x in (0, 50)])
    above = {"x": 0, "z": 60, "pitch": -90, "width": 96, "height": 96, "fov": 90}
    world.bodies["cos"][:], world.bodies["sin"][:] = 0, 1  # across the slope, so the camera stays upright
    for classes, x in zip(sense(world, mode="semantic", **above), (0, 50), strict=True):
        ahead, left = (47.5 - np.mgrid[:96, :96]) / 48
        down = 60 / (1 - grade * left)  # to where each ray meets the plane
        places = shapely.points(x - left * down, ahead * down)
        on_road = classes[shapely.contains(ROAD.buffer(-0.8), places)]
        assert np.isin(on_road, (Tag.ROAD, Tag.ROAD_LINE)).mean() > 0.98  # lanterns and crowns overhang it
        assert not np.isin(on_road, (Tag.TERRAIN, Tag.BUILDING)).any()
        assert Tag.ROAD not in classes[~shapely.contains(ROAD.buffer(0.8), places)]


@pytest.mark.parametrize("bounded", [True, False])
def test_scenery_keeps_off_the_road_and_cannot_be_hit(bounded):
    road_map = surveyed(bounded=bounded)
    props = Roadside(road_map).scenery()
    boxes = props[:, None]
    corners = offset_xy(
        boxes, boxes["length"] * (0.5, 0.5, -0.5, -0.5), boxes["width"] * (0.5, -0.5, -0.5, 0.5)
    )
    distance = shapely.distance(shapely.polygons(corners), ROAD)
    assert distance.min() > 0.3
    assert distance[props["kind"] == PropKind.BUILDING].min() > 15
    assert not len(place_props(road_map))


def test_zebra_stripes_do_not_depend_on_points_along_the_outline():
    outline = shapely.LineString([(10, -8), (10, 8), (14, 8), (14, -8)])
    pictures = []
    for line in (outline, shapely.segmentize(outline, 0.5)):
        crossings = Polylines.of([shapely.get_coordinates(shapely.force_3d(line), include_z=True)])
        world = worlds_of([dataclasses.replace(CROSSROADS, crossings=crossings)], [[body(4)]])
        pictures.append(sense(world, mode="semantic") == Tag.ROAD_LINE)
    assert pictures[0].sum() > 100
    np.testing.assert_array_equal(*pictures)


def test_a_light_without_a_pole_hangs_in_line_with_its_lane():
    world = worlds_of([CROSSROADS], [[body(-16, -4)]] * 2)
    world.lights[:, 0] = torch.tensor([Light.RED, Light.GREEN])
    rows, columns = np.nonzero(sense(world, mode="semantic")[0] == Tag.TRAFFIC_LIGHT)
    assert abs(columns.mean() - 79.5) < 1
    red, green = sense(world)[:, rows.min() : rows.max() + 1, columns.min() : columns.max() + 1].astype(int)
    assert (red[..., 0] - red[..., 1]).max() > 100
    assert (green[..., 1] - green[..., 0]).max() > 100


@pytest.mark.parametrize("length", [2.2, 4.9, 21.0])
@pytest.mark.parametrize("way", [1, -1])
def test_the_camera_keeps_its_distance_from_the_bumper(length, way):
    truck = body(60 + way * (length / 2 + 10 + 8), -4, kind=AgentKind.TRUCK, length=16, width=2.5, height=3.8)
    world = worlds_of([CROSSROADS], [[body(60, -4, length=length), truck]])
    depth = sense(world, mode="depth", x=0.5 * way, yaw=90 - 90 * way)
    assert depth[0, 32, 80] == pytest.approx(10 + 4.9 / 2 - 0.5, abs=0.05)


def test_without_a_map_everyone_stands_on_a_level_plain():
    rows = [[body(0, z=z), body(12, z=z + step)] for z, step in ((0, 0), (310, -1.5), (-75, 2))]
    world = worlds_of([RoadMap.blank("none")], rows)
    level, *others = sense(world, mode="semantic")
    assert Tag.CAR in level
    assert all((other == level).mean() > 0.999 for other in others)
    np.testing.assert_allclose(sense(world, mode="depth")[:, 63, 0], 1.6 * FOCAL / 31.5, rtol=1e-3)


def test_road_edges_are_the_nearest_on_the_kerbs():
    ego = body(100, -6, 0.4)
    world = worlds_of([CROSSROADS], [[ego]])
    present, x, y, cos, sin = vectors(world, road_edges=6)["road_edges"][0].T
    turn = np.exp(0.4j)
    places = 100 - 6j + (x + 1j * y) * turn
    assert present.all()
    assert (np.diff(np.hypot(x, y)) >= 0).all()
    np.testing.assert_allclose(places.imag, -9, atol=1e-3)
    np.testing.assert_allclose(np.diff(np.sort(places.real)), 2, atol=0.01)
    assert abs(places.real.mean() - 100) <= 1
    np.testing.assert_allclose((cos + 1j * sin) * turn, 1, atol=1e-3)
    usual = sense(world, "vectors")
    assert usual.shape == (1, 16 * 10 + 48 * 7 + 4 * 10)
    np.testing.assert_array_equal(sense(world, "vectors", road_edges=6)[:, :-30], usual)


def test_road_edges_in_a_town_have_the_road_on_their_left():
    town = generate_town(0)
    edges = vectors(worlds_of([town], crowd(town, 40, 1)), road_edges=1)["road_edges"][:, 0]
    present, x, y, cos, sin = edges.T
    assert present.sum() > 30
    assert (sin * x - cos * y > 0)[present > 0].all()


def test_a_sensor_prepares_only_what_it_reads(monkeypatch):
    world = worlds_of([surveyed()], [[body(0)]])
    monkeypatch.delattr(landscape, "Roadside")
    with monkeypatch.context() as patch:
        patch.delattr(birdseye, "Paving")
        assert sense(world, "vectors", road_edges=4).any()
    assert sense(world, "birdseye").any()


def test_a_birds_eye_batch_lasts_while_any_view_of_it_does():
    rig = Rig({"it": {"name": "birdseye"}})
    here, there = (worlds_of([CROSSROADS], [[body(x)]]) for x in (0, 60))
    kept = rig.observe(here)["it"][0, ..., Layer.ROAD]
    expected = kept.clone()
    for _ in range(3):
        np.testing.assert_array_equal(rig.observe(there)["it"], sense(there, "birdseye"))
    assert torch.equal(kept, expected)
    del kept
    np.testing.assert_array_equal(rig.observe(there)["it"], sense(there, "birdseye"))


@given(st.integers(0, 2**16))
def test_a_tangled_log_map_can_be_sensed(seed):
    rng = np.random.default_rng(seed)

    def scribbles(count):
        scale = (25, 25 * (seed % 5 > 0), seed % 3 * 4) * np.array(seed % 7 > 0)
        return Polylines.of([rng.integers(-1, 2, (rng.integers(2, 6), 3)) * scale for _ in range(count)])

    centres = scribbles(len(LANES))
    width = rng.choice([0, 3.5], len(centres.points)).astype(np.float32)
    lanes = dataclasses.replace(CROSSROADS.lanes, centres=centres, width=width, speed_limit=width)
    markings = Markings(
        scribbles(3), np.int8(rng.integers(3, size=3)), np.ones(3, bool), np.zeros(3, np.float32)
    )
    signals = dataclasses.replace(CROSSROADS.signals, kind=np.int8([seed % 4]))
    tangle = dataclasses.replace(
        CROSSROADS, lanes=lanes, markings=markings, crossings=scribbles(3), signals=signals
    )
    if seed % 11 == 0:
        blank = RoadMap.blank("no lanes")
        tangle = dataclasses.replace(tangle, lanes=blank.lanes, stop_lines=blank.stop_lines)
    world = worlds_of([tangle], [[body(0)]])
    assert (sense(world, mode="depth") > 0).all()
    assert np.isfinite(sense(world, "vectors", road_edges=5)).all()
    assert not sense(world, "birdseye", resolution=2)[
        0, :, :20
    ].any()  # no streaks: nothing lies that far left
