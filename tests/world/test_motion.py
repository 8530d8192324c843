import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import along_x, log_scene
from scipy.signal import savgol_filter

from drive_il.world.dynamics import advance, place
from drive_il.world.motion import HOLDING_BRAKE, motion_of
from drive_il.world.state import BODY


def rows_of(*tracks, smoothing_s=None):
    return motion_of(log_scene(*tracks).tracks, smoothing_s).rows


def driven(actions, speed, heading=0.0):
    """The (steps, 5) states at which each action is taken."""
    body, states = np.zeros(1, BODY).view(np.recarray)[0], []
    place(body, 0, 0, 0, heading)
    body.speed, (body.acceleration, body.curvature) = speed, actions[0]
    for action in actions:
        states.append([body.x, body.y, 0, body.heading, body.speed])
        advance(body, *action, 9.0)
    return np.array(states)


def test_smoothing_is_savitzky_and_golays():
    states = along_x(0, 0, 10)
    states[:, :2] += np.random.default_rng(0).normal(0, 0.3, (80, 2))
    rows = rows_of(states, along_x(50, 9, 3), smoothing_s=1.0)[:80]
    assert rows["x"] == pytest.approx(savgol_filter(states[:, 0], 21, 2), abs=1e-4)
    assert rows["y"] == pytest.approx(savgol_filter(states[:, 1], 21, 2), abs=1e-4)


@given(st.floats(5, 12), st.floats(-1.5, 1.5), st.floats(-0.03, 0.03), st.floats(-3.1, 3.1))
def test_inverse_dynamics_recovers_the_actions_that_were_driven(speed, push, bend, heading):
    time = np.arange(100) / 10
    actions = np.stack([push * np.sin(time), bend * np.cos(0.6 * time)], axis=1)
    rows = rows_of(driven(actions, speed, heading))
    assert rows["sound"].all()
    assert rows["action"][8:-8, 0] == pytest.approx(actions[8:-8, 0], abs=0.09)
    assert rows["action"][8:-8, 1] == pytest.approx(actions[8:-8, 1], abs=0.0015)


@given(st.integers(0, 2**32))
def test_gaps_wraps_and_flipped_boxes_leave_the_labels_as_they_were(seed):
    rng, clean = np.random.default_rng(seed), driven(np.tile([0.3, 0.03], (100, 1)), 6, heading=2.5)
    spoilt = clean.copy()
    spoilt[:, 3] += 2 * np.pi * rng.integers(-2, 3, 100) + np.pi * (rng.random(100) < 0.1)
    for start in (15, 45, 75):
        spoilt[start : start + rng.integers(1, 4)] = np.nan
    rows = rows_of(spoilt)
    assert len(rows) == 100 and rows["sound"].all()
    assert rows["action"][:, 0] == pytest.approx(rows_of(clean)["action"][:, 0], abs=0.05)
    assert rows["action"][:, 1] == pytest.approx(0.03, abs=0.003)


def test_a_long_gap_parts_a_track():
    states = along_x(0, 0, 10)
    states[30:40] = np.nan
    motion = motion_of(log_scene(states).tracks)
    assert motion.spans.tolist() == [[0, 0, 30], [0, 40, 40]]
    assert motion.rows["speed"] == pytest.approx(10, abs=1e-3)


def test_a_standing_car_with_a_wandering_heading_only_holds_its_brake():
    states = along_x(0, 0, 0) + np.random.default_rng(0).normal(0, [0.01, 0.01, 0, 0.2, 0], (80, 5))
    rows = rows_of(states)
    assert not rows["speed"].any() and not rows["distance"].any()
    assert rows["action"].tolist() == [[HOLDING_BRAKE, 0]] * 80


def test_what_no_car_can_do_is_not_sound():
    jumping, reversing, sliding = along_x(0, 0, 10), along_x(0, 0, 3), along_x(0, 0, 6)
    jumping[40:, 0] += 6
    reversing[:, 3], sliding[:, 3] = np.pi, 1.2
    assert not rows_of(jumping)["sound"][38:42].all() and rows_of(jumping)["sound"][:25].all()
    assert not rows_of(reversing, sliding)["sound"].any()
