import math

import pytest
from xodr_text import crossroads, document, lane, road, section, signal, tag

from drive_il.datasets.opendrive import parse_opendrive
from drive_il.scene.roadmap import SignalKind

LIGHT, STOP, YIELD, SPEED = 1000001, 206, 205, 274
NO_LANES = tag("validity", fromLane=0, toLane=0)


def parse(*top_level, **extras):
    return parse_opendrive(crossroads(*top_level, **extras), "test")


def posted(*arguments, **attributes):
    return tag("signals", signal(*arguments, **attributes))


def recorded(limit, **unit):
    return tag("type", tag("speed", max=limit, **unit), s=0, type="town")


def stops(road_map):
    """By road: the distance and the kind."""
    lines, ids = road_map.stop_lines, road_map.lanes.ids
    return {
        ids[lane].removesuffix("/0/-1"): (round(float(distance), 3), road_map.signals.kind[sign])
        for lane, distance, sign in zip(lines.lane, lines.distance, lines.signal, strict=True)
    }


def limits(road_map):
    """By road: km/h at its two ends."""
    offsets, kmh = road_map.lanes.centres.offsets, road_map.lanes.speed_limit * 3.6
    return {
        name.removesuffix("/0/-1"): (round(kmh[offsets[lane]]), round(kmh[offsets[lane + 1] - 1]))
        for lane, name in enumerate(road_map.lanes.ids)
    }


@pytest.mark.parametrize(
    "extras",
    [
        {"near": posted(1, STOP, 8)},
        {"far": posted(1, STOP, 90)},
        {"right": posted(1, STOP, 3)},
        {"near": tag("objects", tag("object", name="Stencil_STOP", s=7, t=-2, hdg=0))},
        {"north": tag("objects", tag("object", name="Stencil_STOP", s=112, t=-8, hdg=math.pi / 2))},
        {
            "east": posted(1, STOP, 2, NO_LANES),
            "straight": tag(
                "signals",
                tag("signalReference", tag("validity", fromLane=-1, toLane=-1), id=1, s=0, orientation="-"),
            ),
        },
    ],
)
def test_a_sign_at_a_junction_holds_every_lane_from_its_approach(extras):
    road_map = parse(**extras)
    assert stops(road_map) == dict.fromkeys(["straight", "right"], (0, SignalKind.STOP))
    assert road_map.signals.heading == pytest.approx([0], abs=0.07)
    assert road_map.signals.painted.tolist() == ["Stencil" in str(extras)]


def test_a_sign_far_from_a_junction_keeps_its_place():
    road_map = parse(far=posted(1, YIELD, 60))
    assert stops(road_map) == {"far": (60, SignalKind.YIELD)}
    assert road_map.signals.position[0] == pytest.approx([-50, -5, 0])


def test_orientation_chooses_the_direction():
    road_map = parse_opendrive(document(road(1, posted(1, STOP, 30, orientation="-"))), "test")
    assert stops(road_map) == {"1/0/1": (70, SignalKind.STOP)}
    assert math.cos(road_map.signals.heading[0]) == pytest.approx(-1)


def test_a_light_wins_over_a_sign():
    road_map = parse(near=tag("signals", signal(1, STOP, 9), signal(2, LIGHT, 9)))
    assert stops(road_map) == dict.fromkeys(["straight", "right"], (0, SignalKind.LIGHT))


LIGHTS = {
    "near": tag("signals", signal(1, LIGHT, 9), signal(2, LIGHT, 9, t=5)),
    "north": posted(3, LIGHT, 99),
    "east": posted(4, LIGHT, 50),
}


def test_lights_without_a_controller_take_turns_by_approach():
    signals = parse(**LIGHTS).signals
    assert (signals.group.tolist(), signals.phase.tolist()) == ([0, 0, 0, 1], [0, 0, 1, 0])


def test_controllers_take_turns_in_sequence():
    controllers = [
        tag("controller", tag("control", signalId=1), tag("control", signalId=2), id="a"),
        tag("controller", tag("control", signalId=3), id="b"),
    ]
    order = tag("controller", id="a", sequence=7) + tag("controller", id="b", sequence=2)
    signals = parse(*controllers, in_junction=order, **LIGHTS).signals
    assert (signals.group.tolist(), signals.phase.tolist()) == ([0, 0, 0, 1], [1, 1, 0, 0])


def test_lanes_without_a_record_inherit_or_take_the_default():
    found = limits(parse(far=recorded(25, unit="mph"), south=recorded(20), east=recorded("no limit")))
    assert [found[name][0] for name in ("far", "right", "east", "south", "north")] == [40, 40, 40, 72, 50]


@pytest.mark.parametrize(
    "sign",
    [
        posted(1, SPEED, 40, value=30, unit="km/h"),
        posted(1, SPEED, 40, NO_LANES, value=-1, subtype=30, orientation="-"),
        tag("objects", tag("object", name="Speed_30", s=40, t=-5)),
        tag("objects", tag("object", name="Speedlimit30Assembly", s=40, t=-5)),
    ],
)
def test_a_speed_sign_holds_up_to_the_next_junction(sign):
    fast = recorded(80, unit="km/h")
    road_map = parse(far=fast + sign, near=fast, straight=fast, south=fast)
    found = limits(road_map)
    assert (found["far"], found["near"]) == ((80, 30), (30, 30))
    assert (found["straight"], found["right"], found["south"]) == ((80, 80), (30, 30), (80, 80))
    assert road_map.signals.speed == pytest.approx([30 / 3.6])


def test_a_lane_s_record_wins_over_its_road_s():
    lanes = section(lane(1), lane(-1, tag("speed", sOffset=50, max=10)))
    found = limits(parse_opendrive(document(road(1, recorded(20), lanes=lanes)), "test"))
    assert found == {"1/0/1": (72, 72), "1": (72, 36)}
