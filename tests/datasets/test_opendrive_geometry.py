import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import fresnel
from xodr_text import crossroads, cubic, document, lane, link, road, section, tag

from drive_il.datasets.opendrive import parse_opendrive
from drive_il.scene.roadmap import LaneKind, MarkingKind


def parse(*roads):
    return parse_opendrive(document(*roads), "test")


def centre(road_map, lane_id):
    return road_map.lanes.centres[road_map.lanes.ids.index(lane_id)] + road_map.origin


def named_links(road_map):
    return {(road_map.lanes.ids[a], road_map.lanes.ids[b]) for a, b in road_map.lanes.links}


def assert_follows(road_map, reference, headings):
    """Lane -1 lies 2 m to the right of a reference line that is given as complex points."""
    exact = reference - 2j * np.exp(1j * headings)
    ours = centre(road_map, "1/0/-1")[:, :2]
    assert shapely.distance(shapely.LineString(ours), shapely.points(exact.real, exact.imag)).max() < 0.02
    assert ours[[0, -1]] @ [1, 1j] == pytest.approx(exact[[0, -1]], abs=0.003)
    assert np.hypot(*np.diff(ours, axis=0).T).max() <= 1


@given(st.floats(0.002, 0.4), st.sampled_from([-1, 1]), st.floats(1, 60), st.floats(-7, 7), st.booleans())
def test_arcs_and_spirals_of_constant_curvature_are_circles(magnitude, side, length, hdg, as_spiral):
    k = magnitude * side
    shape = tag("spiral", curvStart=k, curvEnd=k) if as_spiral else tag("arc", curvature=k)
    headings = hdg + k * np.linspace(0, length, 400)
    circle = 30 - 8j + (np.exp(1j * headings) - np.exp(1j * hdg)) / (1j * k)
    assert_follows(parse(road(1, shape=shape, length=length, x=30, y=-8, hdg=hdg)), circle, headings)


def test_a_spiral_follows_the_fresnel_integrals():
    s, rate = np.linspace(0, 50, 400), 0.1 / 50
    scale = math.sqrt(math.pi / rate)
    y, x = fresnel(s / scale)
    road_map = parse(road(1, shape=tag("spiral", curvStart=0, curvEnd=0.1), length=50))
    assert_follows(road_map, scale * (x + 1j * y), rate * s**2 / 2)


@pytest.mark.parametrize("form", ["poly3", "normalized", "arcLength"])
def test_polynomials_draw_the_same_parabola(form):
    length = quad(lambda u: math.hypot(1, 0.04 * u), 0, 40)[0]
    reach = 40 / length if form == "arcLength" else 40
    shape = tag("paramPoly3", bU=reach, cV=0.02 * reach**2, pRange=form)
    road_map = parse(road(1, shape=cubic("poly3", 0, c=0.02) if form == "poly3" else shape, length=length))
    u = np.linspace(0, 40, 400)
    assert_follows(road_map, u + 0.02j * u**2, np.arctan(0.04 * u))


def test_offset_width_and_elevation_vary_along_a_road():
    widening = lane(-1, cubic("width", 3, 0.02, sOffset=0), width=None, before=-1)
    lanes = cubic("laneOffset", 1, 0.01, s=0) + section(lane(-1, width=3)) + section(widening, s=40)
    road_map = parse(road(1, tag("elevationProfile", cubic("elevation", 5, c=0.001, s=0)), lanes=lanes))
    x, y, z = centre(road_map, "1/1/-1").T
    width = 3 + 0.02 * (x - 40)
    assert x[[0, -1]] == pytest.approx([40, 100])
    assert y == pytest.approx(1 + 0.01 * x - width / 2, abs=1e-4)
    assert z == pytest.approx(5 + 0.001 * x**2, abs=1e-4)
    assert road_map.lanes.width[-len(x) :] == pytest.approx(width, abs=1e-4)
    assert named_links(road_map) == {("1/0/-1", "1/1/-1")}


def test_a_border_gives_the_outer_edge():
    outer = lane(-2, cubic("border", -7, sOffset=0), width=None)
    assert centre(parse(road(1, lanes=section(lane(-1), outer))), "1/0/-2")[:, 1] == pytest.approx(-5.5)


def test_superelevation_leaves_the_surface_level_as_in_carla():
    carla = pytest.importorskip("carla")
    text = document(road(1, tag("lateralProfile", cubic("superelevation", 0.2, s=0))))
    at = carla.Map("banked", text).get_waypoint_xodr(1, -1, 0.0).transform.location
    assert centre(parse_opendrive(text, "banked"), "1/0/-1")[0] == pytest.approx(
        [at.x, -at.y, at.z], abs=1e-4
    )


@pytest.mark.parametrize(("rule", "start"), [("RHT", 0), ("LHT", 100)])
def test_the_rule_sets_the_direction_of_travel(rule, start):
    road_map = parse(road(1, rule=rule))
    assert road_map.left_hand_traffic == (rule == "LHT")
    assert centre(road_map, "1/0/-1")[0] == pytest.approx([start, -2, 0])
    assert centre(road_map, "1/0/1")[0] == pytest.approx([100 - start, 2, 0])


def test_large_coordinates_keep_their_millimetres():
    road_map = parse(road(1, x=512345.678, y=5412345.678))
    assert centre(road_map, "1/0/-1")[0] == pytest.approx([512345.678, 5412343.678, 0], abs=1e-4)
    assert not parse(road(1, x=2000)).origin.any()


def test_a_namespace_changes_nothing():
    text = crossroads()
    spaced = parse_opendrive(text.replace("<OpenDRIVE>", '<OpenDRIVE xmlns="urn:opendrive">').encode(), "a")
    assert np.array_equal(spaced.lanes.centres.points, parse_opendrive(text, "a").lanes.centres.points)


def test_lane_types_become_kinds():
    types = ["onRamp", "bidirectional", "parking", "median", "sidewalk"]
    lanes = [lane(-1 - place, type=name) for place, name in enumerate(types)]
    kinds = parse(road(1, lanes=section(*lanes, lane(1, type="border", width=0)))).lanes.kind
    assert [LaneKind(kind).name for kind in kinds] == ["DRIVING", "SHOULDER", "PARKING", "MEDIAN", "SIDEWALK"]


def test_links_run_through_a_junction_and_end_at_a_missing_road():
    road_map = parse_opendrive(crossroads(), "test")
    assert {f"{a}>{b}".replace("/0/-1", "") for a, b in named_links(road_map)} == {
        "far>near", "near>straight", "near>right", "north>across",
        "straight>east", "right>south", "across>south",
    }  # fmt: skip
    assert road_map.lanes.junction.tolist() == [-1] * 5 + [0] * 3


def test_a_direct_junction_links_two_roads():
    lane_links = tag("laneLink", from_=-1, to=1), tag("laneLink", from_=1, to=-1)
    road_map = parse(
        road(1, tag("link", link("successor", 5))),
        road(2, tag("link", link("successor", 5)), x=200, hdg=math.pi),
        tag("junction", tag("connection", *lane_links, incomingRoad=1, linkedRoad=2), id=5, type="direct"),
    )
    assert named_links(road_map) == {("1/0/-1", "2/0/1"), ("2/0/-1", "1/0/1")}


def mark(type, start=0, **more):
    return tag("roadMark", sOffset=start, type=type, **more)


@pytest.mark.parametrize(
    ("marks", "outwards", "inwards"),
    [
        ("", True, True),
        (mark("broken"), True, True),
        (mark("solid"), False, False),
        (mark("solid broken"), False, True),
        (mark("solid", laneChange="both"), True, True),
        (mark("broken", laneChange="decrease"), True, False),
        (mark("broken") + mark("solid", 70), True, True),
        (mark("broken") + mark("solid", 30), False, False),
    ],
)
def test_marks_permit_lane_changes(marks, outwards, inwards):
    lanes = parse(road(1, lanes=section(lane(1), lane(-1, marks), lane(-2)))).lanes
    assert lanes.ids == ("1/0/1", "1/0/-1", "1/0/-2")
    assert lanes.right.tolist() == [-1, 2 if outwards else -1, -1]
    assert lanes.left.tolist() == [-1, -1, 1 if inwards else -1]


def test_marks_are_merged_split_and_doubled():
    edge = mark("solid") + mark("solid", 20) + mark("none", 50) + mark("curb", 80)
    lanes = section(lane(-1, edge), centre=mark("solid broken", color="yellow", width=0.2))
    markings = parse(road(1, lanes=lanes)).markings
    ends = [markings.lines[i][[0, -1], :2].astype(float).round(3).ravel() for i in range(len(markings.lines))]
    assert {
        (*xy, kind, yellow) for xy, kind, yellow in zip(ends, markings.kind, markings.yellow, strict=True)
    } == {
        (0, 0.2, 100, 0.2, MarkingKind.SOLID, True),
        (0, -0.2, 100, -0.2, MarkingKind.BROKEN, True),
        (0, -4, 50, -4, MarkingKind.SOLID, False),
        (80, -4, 100, -4, MarkingKind.KERB, False),
    }


LOCAL = [tag("cornerLocal", u=u, v=v) for u, v in [(-4, -1), (4, -1), (4, 1), (-4, 1), (-4, -1)]]
ON_ROAD = [tag("cornerRoad", s=s, t=t) for s, t in [(29, -4), (31, -4), (31, 4), (29, 4)]]


@pytest.mark.parametrize("outline", ["", tag("outline", *LOCAL), tag("outlines", tag("outline", *ON_ROAD))])
def test_every_form_of_crossing_gives_the_same_outline(outline):
    size = {} if outline else {"length": 8, "width": 2}
    crossing = tag("object", outline, type="crosswalk", s=30, t=0, hdg=math.pi / 2, **size)
    corners = parse(road(1, tag("objects", crossing))).crossings[0]
    assert len(corners) == 4
    assert shapely.Polygon(corners[:, :2]).symmetric_difference(shapely.box(29, -4, 31, 4)).area < 1e-4
