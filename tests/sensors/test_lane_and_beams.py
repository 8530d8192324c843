import numpy as np
import pytest
import shapely
from freeways import WIDTH, freeway, map_of
from hypothesis import given
from hypothesis import strategies as st
from logs import along_x, drive_log, log_scene
from sensors.streets import body, sense, worlds_of

from drive_il.compute.device import CPU
from drive_il.scene.roadmap import RoadMap
from drive_il.sensors.lane import COLUMNS
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import FunctionDriver
from drive_il.sim.logs.demonstrations import demonstrate
from drive_il.sim.replay import VIEW, Replay

RAMP = freeway(400, 400, 200)


def lane_of(road_map, *cars):
    """Each car alone in a world; by column."""
    return dict(zip(COLUMNS, sense(worlds_of([road_map], [[car] for car in cars]), "lane").T, strict=True))


def test_on_the_centre_of_a_straight_lane_offset_heading_and_curvature_are_exactly_zero():
    seen = lane_of(RAMP, *(body(x, -WIDTH) for x in np.linspace(-1, 401, 300)))
    assert not np.any([seen[name] for name in ("offset", "heading", "curvature", "off_road")])


def test_every_column_on_a_freeway_with_an_on_ramp():
    seen = lane_of(RAMP, body(120, -2 * WIDTH + 0.5, np.radians(3), speed=9))
    expected = [0.5, 3, 9, 4.6, 1.9, 0, 1.3, 2.3, 2.5 * WIDTH - 0.5, 2.3, 80, 0, 0]
    assert np.concatenate(list(seen.values())) == pytest.approx(expected, abs=0.02)


def test_the_carriageway_narrows_after_the_ramp_and_the_maps_edge_is_no_lane_end():
    seen = lane_of(RAMP, body(150), body(390))
    assert seen["right_edge"] == pytest.approx([2.5 * WIDTH, 1.5 * WIDTH])
    assert seen["lane_end"].tolist() == [150, 150]


@pytest.mark.parametrize("radius", [12, -60])
def test_a_bend_of_linked_lanes_reads_as_its_circle_all_along(radius):
    def at(angle, left=0.0):
        return (radius - left) * np.exp(1j * np.sign(radius) * angle) / 1j

    bend = map_of([at(np.linspace(0, 1.1, 200)), at(np.linspace(1.1, 3, 300))], links=[(0, 1)])
    angles = np.linspace(0.7, 2.3, 400)
    seen = lane_of(bend, *(body(at(a, 1).real, at(a, 1).imag, np.sign(radius) * a + 0.1) for a in angles))
    assert seen["offset"] == pytest.approx(1, abs=0.01)
    assert seen["heading"] == pytest.approx(np.degrees(0.1), abs=0.5)
    assert seen["curvature"] == pytest.approx(100 / radius, rel=0.03)
    assert np.abs(np.diff(seen["heading"])).max() < 0.05


def test_an_oncoming_lane_is_neither_the_cars_own_nor_part_of_its_carriageway():
    line = np.linspace(0, 100, 9)
    seen = lane_of(map_of([line + 0j, line[::-1] + 1j * WIDTH]), body(50, 3))
    assert (seen["offset"], seen["left_edge"]) == pytest.approx((3, WIDTH / 2 - 3))


def test_flags_and_cars_without_a_lane():
    pairs = [
        [body(50), body(54.5)],
        [body(50), body(54.7)],
        [body(50, 3.3), body(0)],
        [body(50, 40), body(0)],
    ]
    seen = sense(worlds_of([RAMP], pairs), "lane")
    assert seen[:, -2:].tolist() == [[1, 0], [0, 0], [0, 1], [0, 1]]
    assert seen[2:, 0] == pytest.approx([3.3, 0])
    assert lane_of(RoadMap.blank("none"), body(0, speed=3), body(np.nan))["speed"].tolist() == [3, 0]


def outline(car):
    corners = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) / 2
    corners = corners.real * car["length"] + 1j * corners.imag * car["width"]
    corners = corners * np.exp(1j * car["heading"]) + complex(car["x"], car["y"])
    return shapely.Polygon(np.column_stack([corners.real, corners.imag]))


@given(st.integers(0, 2**16), st.sampled_from([1, 7, 20]), st.sampled_from([8, 50]))
def test_beams_agree_with_shapely(seed, count, spread):
    rng = np.random.default_rng(seed)
    cars = [
        body(*rng.uniform(-spread, spread, 2), rng.uniform(-3, 3), speed=rng.uniform(0, 20), length=length)
        for length in rng.uniform(1, 15, spread // 2)
    ]
    ego, middle = cars[0], shapely.Point(cars[0]["x"], cars[0]["y"])
    others = [car for car in cars[1:] if np.hypot(car["x"] - ego["x"], car["y"] - ego["y"]) <= 80]
    boxes = [outline(car) for car in others]
    ranges, rates = sense(worlds_of([RAMP], [cars]), "beams", count=count).reshape(2, count)
    for beam in range(count):
        angle = ego["heading"] + beam * 2 * np.pi / count
        ray = shapely.LineString([middle, (middle.x + 200 * np.cos(angle), middle.y + 200 * np.sin(angle))])
        hits = np.nan_to_num(shapely.distance(middle, shapely.intersection(ray, boxes)), nan=1e3)
        assert ranges[beam] == pytest.approx(
            np.clip(hits.min() - ray.intersection(outline(ego)).length, 0, 80), abs=0.01
        )
        first = others[hits.argmin()]
        rate = first["speed"] * np.cos(first["heading"] - angle) - ego["speed"] * np.cos(
            ego["heading"] - angle
        )
        assert rates[beam] == pytest.approx(rate if hits.min() < 1e3 else 0, abs=0.01)


def test_a_log_looks_the_same_when_it_is_played_and_in_training():
    sensors, seen = {name: {"name": name} for name in ("lane", "beams")}, []
    scene = log_scene(along_x(60, -7, 10), along_x(90, -7, 8), along_x(55, -3.4, 11), road_map=RAMP)
    drive_log(FunctionDriver(lambda one: seen.append(one) or np.zeros((1, 2)), sensors), scene, pinned=True)
    replay, views = Replay([demonstrate(scene)], 1, CPU), np.zeros(1, VIEW)
    views["moment"] = 30
    replay.show(views)
    for name, values in Rig(sensors).observe(replay.world).items():
        assert values.numpy() == pytest.approx(seen[30][name].numpy(), abs=1e-3)
    assert seen[30]["beams"][0, [0, 20]].tolist() == pytest.approx([30 - 6 - 4, -2], abs=0.01)
