import math

import numpy as np
import pytest
import shapely
from hypothesis import assume, given
from hypothesis import strategies as st
from shapely import affinity

from drive_il.world.boxes import boxes_overlap
from drive_il.world.dynamics import advance, curvature_through, place
from drive_il.world.state import BODY


def car(speed=0.0, curvature=0.0):
    body = np.zeros(1, BODY).view(np.recarray)[0]
    place(body, 0, 0, 0, 0)
    body.speed, body.curvature = speed, curvature
    return body


def path(body, action, steps, grip=8.0):
    points = []
    for _ in range(steps):
        advance(body, *action, grip)
        points.append(complex(body.x, body.y))
    return np.array(points)


def test_the_engine_lags_by_its_time_constant():
    body = car()
    path(body, (2.0, 0.0), 2)
    assert body.acceleration == pytest.approx(2 * (1 - 1 / math.e), rel=1e-5)


@given(st.floats(0.02, 0.2), st.floats(1, 6))
def test_a_steady_curvature_drives_its_circle(curvature, speed):
    slip = math.asin(1.42 * curvature)
    centre = 1j * np.exp(1j * slip) / curvature
    radii = np.abs(path(car(speed, curvature), (0.0, curvature), 100) - centre)
    assert radii == pytest.approx(1 / curvature, rel=0.01)


def test_grip_limits_cornering_and_braking():
    body = car(20, 0.2)
    path(body, (0.0, 0.2), 10, grip=6.0)
    assert body.heading == pytest.approx(6 / 20, rel=1e-3)  # a = v × yaw rate, for one second
    body = car(20)
    body.acceleration = -8
    assert path(body, (-100.0, 0.0), 60, grip=6.0)[-1].real == pytest.approx(20**2 / (2 * 6), rel=0.01)


@given(st.floats(), st.floats())
def test_no_action_gives_a_wild_state(acceleration, curvature):
    body = car(10)
    points = path(body, (acceleration, curvature), 20)
    assert np.abs(points).max() < 10 * 2 + 3.5 * 2**2 / 2
    assert body.speed >= 0


@given(st.floats(5, 15), st.floats(-2, 2))
def test_the_curvature_through_a_point_reaches_it(ahead, left):
    curvature = curvature_through(ahead, left)
    assert np.abs(path(car(1, curvature), (0.0, curvature), 200) - complex(ahead, left)).min() < 0.1


@given(st.floats(-6, 6), st.floats(-4, 4), st.floats(-math.pi, math.pi), st.floats(0.3, 8), st.floats(0.3, 3))
def test_boxes_overlap_as_shapely_says(x, y, heading, length, width):
    own = shapely.box(-2.5, -1, 2.5, 1)
    other = shapely.box(-length / 2, -width / 2, length / 2, width / 2)
    other = affinity.translate(affinity.rotate(other, heading, use_radians=True), x, y)
    assume(own.distance(other) > 1e-6 or own.intersection(other).area > 1e-6)
    assert boxes_overlap(
        x, y, math.cos(heading), math.sin(heading), (5, 2), (length, width)
    ) == own.intersects(other)
