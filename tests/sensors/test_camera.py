import colorsys
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree
from sensors.streets import CAR, POLE_Y, STOP_X, body, crowd, sense, street, worlds_of

from drive_il.datasets.opendrive import read_opendrive
from drive_il.datasets.towns import generate_town
from drive_il.scene.roadmap import Light, SignalKind
from drive_il.scene.scene import AgentKind
from drive_il.sensors.develop import surface_colour
from drive_il.sensors.materials import SWATCHES, Material, Tag
from drive_il.world.scenery import lane_points_at, offset_xy
from drive_il.world.weather import WEATHERS

STREET, LIT_STREET = street(), street(signal=SignalKind.LIGHT)
SLOPES = {grade: street(grade) for grade in (0, 0.08, -0.1)}
FOCAL = 80 / math.tan(math.radians(50))  # of the default camera, which is 0.5 m forward and 1.6 m up


def lamp_pixels(frames, state):
    """Where frames have the pure, bright colour of a lamp."""
    red, green, blue = np.moveaxis(frames.astype(int), -1, 0)
    return {
        Light.RED: (red > 200) & (green < 65) & (blue < 65),
        Light.YELLOW: (red > 200) & (green > 160) & (blue < 65),
        Light.GREEN: (green > 200) & (red < 65) & (blue < 180),
    }[state]


def changed_by(world, state, **options):
    """The frames with every light in this state, and where they differ from those with the lights off."""
    world.lights[:] = Light.OFF
    unlit = sense(world, **options)
    world.lights[:] = state
    frames = sense(world, **options)
    return frames, np.abs(frames.astype(int) - unlit).max(axis=-1) > 0


@given(st.floats(0.8, 6), st.floats(-50, 0), st.floats(40, 120), st.sampled_from(list(SLOPES)))
def test_the_depth_of_the_road_is_that_of_a_plane_whatever_its_slope(z, pitch, fov, grade):
    world = worlds_of([SLOPES[grade]], [[body(150, z=150 * grade)]])
    depth = sense(world, mode="depth", width=65, height=48, z=z, pitch=pitch, fov=fov)[0, :, 32]
    down = (np.arange(48) - 23.5) * math.tan(math.radians(fov / 2)) / 32.5
    falling = down * math.cos(math.radians(pitch)) - math.sin(math.radians(pitch))
    near = falling > z / 25
    assert near.any()
    np.testing.assert_allclose(depth[near], z / falling[near], rtol=0.01 if grade else 0.001)


@given(st.floats(-180, 180), st.floats(-1, 1), st.floats(-1, 1), st.floats(-0.2, 0.2), st.floats(-3, 3))
def test_a_car_appears_where_a_pinhole_puts_it(yaw, x, y, aside, heading):
    # High above the scenery, the car stands 12 m along the optical axis with its back to the camera.
    eye = 100 + (x + 1j * y) * np.exp(1j * heading)
    view = heading + math.radians(yaw)
    place = eye + (12 + CAR[0] / 2 + 1j * aside) * np.exp(1j * view)
    world = worlds_of([STREET], [[body(100, 0, heading, z=50), body(place.real, place.imag, view, z=50)]])
    options = {"width": 400, "height": 200, "fov": 60, "x": x, "y": y, "z": 0.5, "yaw": yaw}
    focal, bumper = 200 / math.tan(math.radians(30)), 100
    columns = np.flatnonzero(sense(world, mode="semantic", **options)[0, bumper] == Tag.CAR)
    edges = 200 - focal * (aside + np.array([0.5, -0.5]) * CAR[1]) / 12
    np.testing.assert_allclose([columns[0], columns[-1] + 1], edges, atol=1.01)
    assert sense(world, mode="depth", **options)[0, bumper, 200] == pytest.approx(12, rel=0.001)


def test_a_marking_is_unbroken_and_in_its_place():
    tags = sense(worlds_of([STREET], [[body(100)]]), mode="semantic")[0]
    for row in range(35, 64):
        columns = np.flatnonzero(tags[row] == Tag.ROAD_LINE)
        assert columns.mean() == pytest.approx(79.5 - 1.8 / 1.6 * (row - 31.5), abs=1.2)
    assert (tags[0, 80], tags[-1, 80], tags[-1, 130]) == (Tag.SKY, Tag.ROAD, Tag.SIDEWALK)


def test_the_nearer_agent_hides_the_further_in_either_order():
    truck, walker = body(110, kind=AgentKind.TRUCK, height=3), body(120, kind=AgentKind.PEDESTRIAN)
    before = body(105, kind=AgentKind.PEDESTRIAN)
    rows = [[body(100), *others] for others in ((truck, walker), (walker, truck), (truck, before))]
    tags = sense(worlds_of([STREET], rows), mode="semantic")
    assert (tags == Tag.PEDESTRIAN).any(axis=(1, 2)).tolist() == [False, False, True]
    assert (tags == Tag.TRUCK).any(axis=(1, 2)).all()
    np.testing.assert_array_equal(tags[0], tags[1])


def test_a_pedestrian_never_falls_between_pixels_and_is_gone_beyond_the_range():
    distances = np.r_[4:79.9:0.37, 80.1, 100]
    rows = [[body(100), body(100 + far, 0.3 * math.sin(far), kind=AgentKind.PEDESTRIAN)] for far in distances]
    seen = (sense(worlds_of([STREET], rows), mode="semantic") == Tag.PEDESTRIAN).any(axis=(1, 2))
    np.testing.assert_array_equal(seen, distances < 80)


def test_each_of_two_seats_sees_the_other_car_and_not_its_own():
    world = worlds_of([STREET], [[body(100), body(115)]] * 2)
    world.seats["world"][:], world.seats["agent"][1] = 0, 1
    from_behind = sense(world, mode="semantic", x=-8, z=3)
    from_ahead = sense(world, mode="semantic", yaw=180)
    assert (from_behind == Tag.CAR).any(axis=(1, 2)).tolist() == [True, False]
    assert (from_ahead == Tag.CAR).any(axis=(1, 2)).tolist() == [False, True]


def test_brake_lights_show_from_behind_only():
    rows = [[body(100), body(110, 0, heading, braking=on)] for heading in (0, math.pi) for on in (0, 1)]
    world = worlds_of([STREET], rows)
    world.settings["appearance"][:] = 0
    coasting, braking, oncoming, oncoming_braking = sense(world).astype(int)
    assert ((braking - coasting)[..., 0] > 100).sum() >= 2
    np.testing.assert_array_equal(oncoming, oncoming_braking)


def test_an_overpass_leaves_the_road_under_it_open():
    world = worlds_of([street(bridge_x=130)], [[body(100), body(150)]])
    tags = sense(world, mode="semantic")[0]
    deck_row = round(31.5 - FOCAL * (7.5 - 1.6) / (128 - 100.5))
    assert (tags[deck_row, 80], tags[deck_row + 6, 80], tags[32, 80]) == (Tag.BRIDGE, Tag.SKY, Tag.CAR)


@pytest.mark.parametrize("state", [Light.GREEN, Light.YELLOW, Light.RED])
def test_a_lamp_is_steady_and_of_its_colour_down_to_the_stop_line_in_every_weather(state):
    distances = np.r_[5.5:25:0.13]
    world = worlds_of([LIT_STREET], [[body(STOP_X - 0.5 - far)] for far in distances])
    world.settings["weather"][:] = torch.arange(len(distances)) % len(WEATHERS)
    frames, changed = changed_by(world, state)
    assert (changed & lamp_pixels(frames, state)).sum(axis=(1, 2)).min() >= 8


def test_a_lamp_does_not_show_from_behind_or_from_the_side():
    rows = [[body(STOP_X + 10, 0, math.pi)], [body(STOP_X - 0.5, 2, -math.pi / 2)]]
    world = worlds_of([LIT_STREET], rows)
    assert (sense(world, mode="semantic") == Tag.TRAFFIC_LIGHT).any(axis=(1, 2)).all()
    assert not changed_by(world, Light.RED)[1][0].any()
    assert not lamp_pixels(sense(world), Light.RED).any()


def test_augmentation_changes_most_frames_and_leaves_red_red():
    world = worlds_of([LIT_STREET], [[body(STOP_X - 7)]] * 300)
    plain, changed = changed_by(world, Light.RED)
    augmented = sense(world, augment=True)
    # Five independent draws: one at 0.5 and four at 0.3.
    assert (augmented != plain).any(axis=(1, 2, 3)).mean() == pytest.approx(1 - 0.5 * 0.7**4, abs=0.06)
    lamps = np.array([frame[lamp].mean(axis=0) for frame, lamp in zip(augmented, changed, strict=True)])
    hues = np.array([colorsys.rgb_to_hsv(*lamp)[0] * 360 for lamp in lamps[np.ptp(lamps, axis=1) > 40]])
    assert len(hues) > 290
    assert np.minimum(hues, 360 - hues).max() < 20


def lamps_seen_from_stop_lines(road_map):
    """The least number of lit pixels from 5.5 to 12 m before any light's stop line, with it alone lit."""
    lines = road_map.stop_lines
    lit = road_map.signals.kind[lines.signal] == SignalKind.LIGHT
    places = np.tile(lane_points_at(road_map.lanes, lines.lane[lit], lines.distance[lit]), 2)
    xy = offset_xy(places, np.repeat([-6.0, -12.5], lit.sum()), 0)
    centres = road_map.lanes.centres.points
    z = centres[cKDTree(centres).query(np.column_stack([xy, places["z"]]))[1], 2]
    poses = zip(xy, np.arctan2(places["sin"], places["cos"]), z, strict=True)
    rows = [[body(*at, heading, z=height)] for at, heading, height in poses]
    world = worlds_of([road_map], rows)
    unlit = sense(world)
    world.lights[np.arange(len(rows)), np.tile(lines.signal[lit], 2)] = Light.RED
    frames = sense(world)
    return (lamp_pixels(frames, Light.RED) & (frames != unlit).any(axis=-1)).sum(axis=(1, 2)).min()


@pytest.mark.parametrize("town", ["Town01", "Town02", "Town03", "Town04", "Town05", "Town06", "Town10HD"])
def test_every_light_shows_from_its_stop_lines(carla_towns, town):
    assert lamps_seen_from_stop_lines(read_opendrive(carla_towns / f"{town}.xodr")) >= 4


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_every_light_of_a_generated_town_shows_from_its_stop_lines(seed):
    assert lamps_seen_from_stop_lines(generate_town(seed)) >= 4


@pytest.mark.parametrize("first, count", [(Material.WALL, 8), (Material.CAR_PAINT, 16)])
def test_violet_is_kept_for_the_held_out_weathers(first, count):
    def has_violet(held_out):
        materials = range(first, first + count)
        with np.errstate(over="ignore"):
            colours = [
                colorsys.rgb_to_hsv(*surface_colour(SWATCHES.view(np.recarray)[held_out, m], seed, m))
                for m in materials
                for seed in range(40)
            ]
        return any(260 < hue * 360 < 335 and saturation > 0.15 for hue, saturation, _ in colours)

    assert (has_violet(0), has_violet(1)) == (False, True)


def test_weather_and_appearance_change_colours_and_not_geometry():
    world = worlds_of([STREET], [[body(100), body(112)]] * 2 * len(WEATHERS))
    world.settings["weather"][:] = torch.arange(2 * len(WEATHERS)) // 2
    world.settings["appearance"][:] = torch.arange(2 * len(WEATHERS)) % 2
    assert len(np.unique(sense(world).mean(axis=(1, 2)).round(), axis=0)) == 2 * len(WEATHERS)
    assert len(np.unique(sense(world, mode="depth"), axis=0)) == 1


def test_rain_and_augmentation_leave_classes_and_depth_alone():
    world = worlds_of([STREET], crowd(STREET, 20, 10))
    for mode in ("semantic", "depth"):
        world.settings["weather"][:] = 0
        dry = sense(world, mode=mode)
        world.settings["weather"][:] = [weather.name for weather in WEATHERS].index("HardRainNoon")
        np.testing.assert_array_equal(sense(world, mode=mode, augment=True), dry)


@pytest.mark.parametrize(
    "kind, area, red_share",
    [
        (SignalKind.STOP, 0.83, (0.7, 0.9)),
        (SignalKind.YIELD, 0.45, (0.4, 0.7)),
        (SignalKind.SPEED, 0.79, (0.3, 0.45)),
    ],
)
def test_a_sign_has_its_outline_and_its_red_on_the_front_only(kind, area, red_share):
    """`area` is the share of its square that an octagon, this triangle or a disc fills."""
    rows = [[body(STOP_X - 3, POLE_Y)], [body(STOP_X + 3, POLE_Y, math.pi)]]
    world, options = (
        worlds_of([street(signal=kind)], rows),
        {"width": 160, "height": 160, "z": 2.5, "fov": 30},
    )
    plate = sense(world, mode="semantic", **options) == Tag.TRAFFIC_SIGN
    red, green, _ = np.moveaxis(sense(world, **options).astype(int), -1, 0)
    side = 0.9 / 2.4 * 80 / math.tan(math.radians(15))
    assert plate[0].sum() / side**2 == pytest.approx(area, abs=0.04)
    assert red_share[0] < (red > 2 * green)[0][plate[0]].mean() < red_share[1]
    assert plate[1].any()
    assert not (red > 2 * green)[1][plate[1]].any()
