import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from drive_il.evaluation.open_loop import FUTURE_TIMES_S, Baselines, Logged, held_path, open_loop_scores


def logged(action, **columns):
    count = len(action)
    blank = Logged(
        np.arange(count) // 10, np.full(count, 10.0), np.zeros(count, int), action, np.full(count, np.nan),
        np.zeros(count), np.full((count, 12, 2), np.nan), np.zeros(count),
    )  # fmt: skip
    return blank._replace(**columns)


@given(st.floats(0, 30), st.floats(-8, 3), st.floats(-0.2, 0.2), st.sampled_from([0.0, 1.42]))
def test_a_held_action_follows_the_bicycle_equations(speed, acceleration, curvature, ahead):
    def slopes(time, state):
        now, course = max(speed + acceleration * time, 0), state[2] + np.arcsin(ahead * curvature)
        return now * np.cos(course), now * np.sin(course), now * curvature

    solved = solve_ivp(slopes, (0, 3), [0, 0, 0], t_eval=FUTURE_TIMES_S, rtol=1e-8, atol=1e-8, max_step=0.1)
    path = held_path(np.array([speed]), np.array([[acceleration, curvature]]), FUTURE_TIMES_S, ahead)
    np.testing.assert_allclose(path[0], solved.y[:2].T, atol=2e-3)


def test_errors_are_those_worked_by_hand():
    log = logged(np.tile([[1.0, 0.02], [-1.0, -0.02]], (10, 1)))
    scores = open_loop_scores(log.action + np.tile([[0.3, 0.01], [-0.4, 0.01]], (10, 1)), log, Baselines(log))
    assert scores["acceleration_mae"] == pytest.approx(0.35)
    assert scores["acceleration_rmse"] == pytest.approx(0.125**0.5)
    assert scores["curvature_ratio"] == pytest.approx(0.5)
    assert scores["error"] == pytest.approx((0.5 + 0.125**0.5) / 2)
    assert not {"steering_rmse", "ade", "driving_score"} & set(scores)


def test_steering_is_in_the_logs_units_even_beyond_the_logged_range():
    def action(steering):
        return np.column_stack([np.zeros(20), -np.tan(np.radians(25) * steering) / 2.7])

    steering = np.linspace(-0.2, 0.2, 20)
    log = logged(action(steering), steering=steering, wheelbase=np.full(20, 2.7))
    scores = open_loop_scores(action(steering + 0.7), log, Baselines(log))
    assert scores["steering_rmse"] == pytest.approx(0.7)


def test_path_errors_count_only_the_frames_with_a_future():
    future = np.tile(np.column_stack([10 * FUTURE_TIMES_S, np.zeros(12)]), (20, 1, 1))
    future[5:] = np.nan
    log = logged(np.zeros((20, 2)), future=future)
    scores = open_loop_scores(np.tile([2.0, 0.0], (20, 1)), log, Baselines(log))
    assert (scores["ade"], scores["fde"]) == pytest.approx(((FUTURE_TIMES_S**2).mean(), 9))
    assert scores["intervals"]["fde"] == pytest.approx([9, 9])


def test_intervals_resample_stretches_and_not_frames():
    misses = np.random.default_rng(0).uniform(0, 1, 100)
    log = logged(np.zeros((1000, 2)))
    scores = open_loop_scores(np.repeat(misses, 10)[:, None] * [1, 0], log, Baselines(log))
    low, high = scores["intervals"]["acceleration_mae"]
    assert high - low == pytest.approx(2 * 1.96 * misses.std() / 10, rel=0.1)


def test_the_fitted_baseline_uses_speed_and_command():
    rng = np.random.default_rng(0)
    speed, command = rng.uniform(0, 20, 3000), rng.integers(0, 3, 3000)
    action = np.column_stack([1 - speed / 10, np.array([0, 0.05, -0.05])[command]])
    log = logged(action, speed=speed, command=command)
    baselines = Baselines(log)
    assert open_loop_scores(baselines.speed_and_command(log), log, baselines)["error"] < 0.02
    assert open_loop_scores(baselines.mean(log), log, baselines)["error"] == pytest.approx(1)
