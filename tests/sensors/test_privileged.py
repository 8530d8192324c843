"""The bird's-eye view and the vectors."""

import math

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st
from sensors.streets import CAR, STOP_X, body, crowd, sense, street, worlds_of

from drive_il.datasets.towns import generate_town
from drive_il.scene.roadmap import LaneKind, Light, SignalKind
from drive_il.scene.scene import AgentKind
from drive_il.sensors.faces import Layer
from drive_il.sensors.vectors import Vectors

STREET = street(signal=SignalKind.LIGHT)


@pytest.fixture(scope="module")
def town():
    return generate_town(0)


def pixel_places(ego, size, resolution):
    """Shapely points at the middles of the pixels, for `ahead` = 0.75."""
    row, column = np.mgrid[:size, :size] + 0.5
    local = (0.75 * size - row + 1j * (size / 2 - column)) * resolution
    places = ego["x"] + 1j * ego["y"] + local * (ego["cos"] + 1j * ego["sin"])
    return shapely.points(places.real, places.imag)


def assert_covers(layer, places, shape, margin):
    assert layer[shapely.contains(shape.buffer(-margin), places)].all()
    assert not layer[~shapely.contains(shape.buffer(margin), places)].any()


def vectors(world, **options):
    parts = Vectors(**options).split(torch.from_numpy(sense(world, "vectors", **options)))
    return {name: part.numpy() for name, part in parts.items()}


@given(st.floats(-3.2, 3.2), st.floats(-3.2, 3.2), st.floats(-2, 2))
def test_cars_cover_their_boxes(own_heading, heading, y):
    bodies = [body(100, 0, own_heading), body(103, y, heading)]
    image = sense(worlds_of([STREET], [bodies]), "birdseye", size=64, resolution=0.4)[0]
    for car, layer in zip(bodies, (Layer.EGO, Layer.VEHICLES), strict=True):
        box = shapely.box(-CAR[0] / 2, -CAR[1] / 2, CAR[0] / 2, CAR[1] / 2)
        turned = shapely.affinity.rotate(box, float(car["heading"]), use_radians=True)
        placed = shapely.affinity.translate(turned, float(car["x"]), float(car["y"]))
        assert_covers(image[..., layer], pixel_places(bodies[0], 64, 0.4), placed, 0.21)


def test_the_road_layer_is_the_union_of_the_lanes(town):
    lanes, strips = town.lanes, []
    for lane in np.flatnonzero(np.isin(lanes.kind, (LaneKind.DRIVING, LaneKind.PARKING))):
        width = lanes.width[lanes.centres.offsets[lane]]
        strips.append(shapely.LineString(lanes.centres[lane][:, :2]).buffer(width / 2, cap_style="flat"))
    road, bodies = shapely.union_all(strips), crowd(town, 12, 1)
    for image, (ego,) in zip(sense(worlds_of([town], bodies), "birdseye"), bodies, strict=True):
        assert_covers(image[..., Layer.ROAD], pixel_places(ego, 96, 0.5), road, 0.3)


@pytest.mark.parametrize("state", Light)
def test_a_stop_line_is_in_the_layer_of_its_light(state):
    world = worlds_of([STREET], [[body(STOP_X - 10), body(STOP_X - 5, kind=AgentKind.PEDESTRIAN)]])
    world.lights[:] = state
    image = sense(world, "birdseye", resolution=1)[0]
    shown = {Layer(layer) for layer in np.flatnonzero(image.any(axis=(0, 1)))}
    stop = Layer.STOP_SIGN if state == Light.OFF else Layer[f"{state.name}_LIGHT"]
    assert shown == {Layer.ROAD, Layer.MARKINGS, Layer.PEDESTRIANS, Layer.EGO, stop}
    assert image[72 - 11 : 72 - 9, 48, stop].any()


def test_what_is_on_an_overpass_or_out_of_range_is_left_out():
    world = worlds_of([street(bridge_x=110)], [[body(100), body(110, z=8), body(181)]])
    image = sense(world, "birdseye", size=128, resolution=1)[0]
    assert not image[..., Layer.VEHICLES].any()
    assert not image[:, 70:80, Layer.ROAD].any()
    assert not vectors(world)["agents"].any()


def test_agents_are_the_nearest_in_order(town):
    bodies = crowd(town, 20, 80)
    for rows, (ego, *others) in zip(
        vectors(worlds_of([town], bodies), agents=6)["agents"], bodies, strict=True
    ):
        others, turn = np.array(others), ego["cos"] - 1j * ego["sin"]
        places = (others["x"] - ego["x"] + 1j * (others["y"] - ego["y"])) * turn
        headings = (others["cos"] + 1j * others["sin"]) * turn
        nearest = [
            index for index in np.argsort(np.abs(places), kind="stable")[:6] if abs(places[index]) <= 80
        ]
        expected = np.column_stack([
            np.ones(len(others)), places.real, places.imag, headings.real, headings.imag, others["speed"],
            others["length"], others["width"], others["kind"] == AgentKind.PEDESTRIAN, others["braking"],
        ])  # fmt: skip
        np.testing.assert_allclose(rows[: len(nearest)], expected[nearest], atol=1e-3)
        assert not rows[len(nearest) :].any()


def test_lane_points_and_stop_lines_are_in_the_frame_of_the_car():
    rows = [[body(STOP_X - 19, 1, 0.5)], [body(STOP_X + 1)], [body(STOP_X + 9, 0, math.pi)]]
    world = worlds_of([STREET], rows)
    world.lights[:] = Light.RED
    seen = vectors(world, lane_points=3, stop_lines=1)
    cos, sin = math.cos(0.5), math.sin(0.5)
    # The lane's points lie at x = 2, 6, 10 and so on.
    points = [[1, dx * cos - sin, -cos - dx * sin, cos, -sin, 4, 10] for dx in (1, -3, 5)]
    np.testing.assert_allclose(seen["lane_points"][0], points, atol=1e-4)
    line = [1, 19 * cos - sin, -cos - 19 * sin, cos, -sin, 0, 0, 1, 0, 0]
    np.testing.assert_allclose(seen["stop_lines"][:, 0], [line, [0] * 10, [0] * 10], atol=1e-4)
