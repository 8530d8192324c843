import math
from dataclasses import replace

import numpy as np
import pytest
from freeways import WIDTH, freeway, map_of
from logs import CAR, along_x, drive_log, log_scene
from sensors.streets import STOP_X, body, street, worlds_of

from drive_il.errors import UserError
from drive_il.evaluation.scores import trips_of
from drive_il.scene.roadmap import Light, SignalKind
from drive_il.sensors.neighbours import NONE, Around
from drive_il.sensors.rig import Rig
from drive_il.sim.idm import Idm
from drive_il.sim.logs.episode import LogEpisode
from drive_il.sim.logs.log import Log
from drive_il.sim.logs.simulator import LogSimulator
from drive_il.sim.play import play

ONE, TWO, THREE = (freeway(*[1500] * lanes) for lanes in (1, 2, 3))


def drive(driver, road_map, *cars, steps=200, **fields):
    """The first car's (steps, 5) states. Each car is an x, a lane and a speed."""
    tracks = (along_x(x, -WIDTH * lane, speed, steps=steps) for x, lane, speed in cars)
    trip, recording = drive_log(driver, log_scene(*tracks, road_map=road_map, **fields))
    assert not any(trip.counts.values())
    return recording.own_states(0)


def test_the_sensor_finds_each_lanes_leader_and_follower_around_a_bend():
    def on(lane, along, speed):
        place = (100 + WIDTH * lane) * np.exp(1j * along / 100) / 1j
        return body(place.real, place.imag, along / 100, speed=speed)

    arcs = [(100 + WIDTH * lane) * np.exp(1j * np.linspace(-1, 1, 400)) / 1j for lane in (0, 1)]
    cars = [on(0, 0, 10), on(0, 70, 1), on(0, 50, 2), on(0, -30, 3), on(1, 2, 4), on(1, -60, 5)]
    world = worlds_of([map_of(arcs, left=[-1, 0], right=[1, -1])], [cars])
    around = Around.of(Rig(Idm.sensors).observe(world)["neighbours"])
    assert around.exists.tolist() == [[0, 1, 1]]
    assert around.centre[0].tolist() == pytest.approx([0, 0, -WIDTH], abs=0.02)
    assert around.leader_gap[0].tolist() == pytest.approx([NONE, 50 - 4.6, 2 - 4.6], abs=0.1)
    assert around.follower_gap[0].tolist() == pytest.approx([NONE, 30 - 4.6, 60 - 4.6], abs=0.1)
    assert around.leader_speed[0].tolist() == pytest.approx([0, 2, 4], abs=0.01)
    assert around.follower_speed[0].tolist() == pytest.approx([0, 3, 5], abs=0.01)


def test_it_settles_at_the_steady_gap_on_its_lanes_centre():
    states = drive(Idm(headway=1.5), ONE, (10, 0.2, 20), (45, 0, 20), steps=450)
    gap = 45 + 2 * (len(states) - 1) - states[-1, 0] - CAR[0]
    assert gap == pytest.approx((2 + 20 * 1.5) / math.sqrt(1 - (20 / 30) ** 4), abs=0.1)
    assert states[-1, 1] == pytest.approx(0, abs=0.01)


def test_alone_it_keeps_to_the_limit():
    assert drive(Idm(), freeway(500, limit=10), (10, 0, 8))[-1, 4] == pytest.approx(10, abs=0.01)


def test_it_overtakes_a_slow_car_but_not_before_a_fast_one_has_passed():
    own, slow, fast = (100, 1, 15), (160, 1, 10), (70, 0, 25)
    free, waiting = (drive(Idm(), TWO, own, slow, *more) for more in ([], [fast]))
    for states in (free, waiting):
        assert states[-1, 0] > 160 + 10 * 20
    assert np.argmax(free[:, 1] > 0.1 - WIDTH) < 10
    leaves = np.argmax(waiting[:, 1] > 0.1 - WIDTH)
    assert 70 + 2.5 * leaves > waiting[leaves, 0] + CAR[0]
    assert drive(Idm(threshold=math.inf), TWO, own, slow)[:, 1] == pytest.approx(-WIDTH)


@pytest.mark.parametrize("bias, lane", [(-0.05, 0), (0.05, 2)])
def test_the_bias_picks_the_side(bias, lane):
    states = drive(Idm(right_bias=bias), THREE, (100, 1, 15), (160, 1, 10), steps=100)
    assert states[-1, 1] == pytest.approx(-WIDTH * lane, abs=0.05)


def test_it_leaves_a_lane_that_ends():
    assert drive(Idm(), freeway(900, 150), (10, 1, 12), steps=120)[-1, 1] == pytest.approx(0, abs=0.05)


def test_two_cars_do_not_take_one_gap():
    cars = [(100, 0, 15), (100, 2, 15), (150, 0, 8), (150, 2, 8)]
    log = Log(log_scene(*(along_x(x, -WIDTH * lane, v, steps=200) for x, lane, v in cars), road_map=THREE))
    (recording,) = play(LogSimulator, Idm(), [LogEpisode.of(log, log.stints[:2])])
    assert not any(any(trip.counts.values()) for trip in trips_of([recording.info]))
    assert min(recording.own_states(seat)[-1, 0] for seat in (0, 1)) > 150 + 8 * 20


def test_where_there_are_junctions_it_changes_no_lanes():
    road_map = freeway(900, 900, junction=[0, -1])
    assert drive(Idm(), road_map, (100, 1, 15), (160, 1, 10))[:, 1] == pytest.approx(-WIDTH, abs=0.01)


def test_it_stops_at_a_red_light():
    road_map = replace(street(signal=SignalKind.LIGHT), kerbs_bound_road=False)
    states = drive(Idm(), road_map, (130, 0, 8), steps=250, lights=np.full((250, 1), Light.RED, np.int8))
    assert states[-1, 0] == pytest.approx(STOP_X - CAR[0] / 2 - 2, abs=0.3)


def test_a_parameter_that_is_not_positive_is_refused():
    with pytest.raises(UserError, match="braking must be above 0"):
        Idm(braking=0)
