import numpy as np
import pytest

from drive_il.scene.footage import Film
from drive_il.training.warping import Perspective, draw_warp

FOCAL, HEIGHT_M, PITCH = 300.0, 1.5, 0.05


def film(yaw=0.0):
    pitched = np.array([[np.cos(PITCH), 0, np.sin(PITCH)], [0, 1, 0], [-np.sin(PITCH), 0, np.cos(PITCH)]])
    mount = np.eye(4)
    mount[:3, :3], mount[2, 3] = (
        np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]]) @ pitched,
        HEIGHT_M,
    )
    empty = np.zeros(0, np.int32), np.zeros(0, np.uint8), np.zeros(1, np.int64)
    return Film("front", 400, 400, *empty, np.array([FOCAL, FOCAL, 200, 200]), mount)


@pytest.mark.parametrize(("bend", "turn"), [(0.02, 0), (-0.01, 0), (0, 0.08)])
def test_a_straight_line_ahead_lands_where_the_camera_would_see_the_arc(bend, turn):
    picture = np.zeros((1, 200, 200, 3), np.uint8)
    picture[:, :, 99:101] = 255
    warped = Perspective.of(film(), 200, 200).warp(picture, bend, turn)[0, ..., 0].astype(float)
    for along in (5.0, 8.0, 12.0):
        spot = along * np.sinc(bend * along / 2 / np.pi) * np.exp(1j * (turn + bend * along / 2))
        forward, left, up = film().mount[:3, :3].T @ [spot.real, spot.imag, -HEIGHT_M]
        column, row = 100 - FOCAL / 2 * left / forward, 100 - FOCAL / 2 * up / forward
        assert np.average(np.arange(200) + 0.5, weights=warped[int(row)]) == pytest.approx(column, abs=0.7)


def test_a_side_camera_is_not_warped_and_a_fast_car_meets_gentle_bends():
    assert Perspective.of(film(yaw=0.8), 200, 200) is None
    bends, turns, added = np.array([draw_warp(np.random.default_rng(seed), 30) for seed in range(200)]).T
    assert 6 < np.abs(bends).max() * 30**2 <= 7 and np.corrcoef(added, bends + turns / 10)[0, 1] > 0.99
