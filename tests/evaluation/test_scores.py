import json
import re
from collections import Counter

import numpy as np
import pytest
from driving import town
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from drive_il.datasets.opendrive import read_opendrive
from drive_il.evaluation.scores import Trip, mean_interval, score, share_interval
from drive_il.evaluation.suites import Purpose, town_episodes
from drive_il.evaluation.traffic import traffic_counts


def trip(counts=(), **changes):
    clean = {
        "ending": "arrived",
        "duration_s": 100,
        "standing_s": 0,
        "stalled_s": 0,
        "turns": 2,
        "events": [],
    }
    lengths = {"route_length_m": 400, "progress_m": 398.5, "to_goal_m": 1.5, "driven_m": 399, "outside_m": 0}
    return Trip(**{**clean, **lengths, **changes}, counts=Counter(dict(counts)))


def test_penalties_match_the_leaderboards_own_records(carla_towns):
    records = json.loads((carla_towns.parent / "results" / "lb1_sample_result.json").read_text())[
        "_checkpoint"
    ]["records"]
    assert any(record["scores"]["score_penalty"] < 1 for record in records)
    for record in records:
        infractions = record["infractions"]
        outside = sum(float(re.search(r"([\d.]+)%", text)[1]) for text in infractions["outside_route_lanes"])
        ours = trip(
            {kind: len(texts) for kind, texts in infractions.items()}, progress_m=100, outside_m=outside
        )
        assert ours.penalty == pytest.approx(record["scores"]["score_penalty"], abs=1e-3)


def test_the_score_is_the_mean_of_products():
    crashed = trip(
        {"collisions_pedestrian": 1, "red_light": 2}, ending="blocked", progress_m=200, to_goal_m=150
    )
    result = score([trip(), crashed])
    assert result["driving_score"] == pytest.approx((100 + 50 * 0.5 * 0.7**2) / 2)
    assert (result["success_rate"], result["route_completion"]) == (0.5, 0.75)


@pytest.mark.parametrize(
    ("driven", "success"),
    [
        (trip({"red_light": 1}), True),
        (trip({"collisions_layout": 1}), False),
        (trip(duration_s=307.9), True),  # 400 m at 5 km/h is 288 s
        (trip(duration_s=308.1), False),
        (trip(ending="passed", progress_m=400, to_goal_m=3.5), False),
    ],
)
def test_success_is_the_goal_in_time_with_no_collision(driven, success):
    assert driven.success == success and driven.route_completion == 1


@given(st.integers(1, 300), st.floats(0, 1))
def test_the_interval_of_a_share_is_wilsons(count, share):
    successes = round(share * count)
    expected = stats.binomtest(successes, count).proportion_ci(method="wilson")
    assert share_interval(successes, count) == pytest.approx(tuple(expected), abs=1e-6)


def test_the_interval_of_a_mean_is_near_the_normal_one():
    values = np.random.default_rng(0).normal(70, 20, 400)
    assert mean_interval(values) == pytest.approx(
        stats.norm.interval(0.95, values.mean(), stats.sem(values)), abs=0.2
    )


def test_traffic_is_nocrashs_and_scales_elsewhere(carla_towns):
    counts = {
        name: traffic_counts(read_opendrive(carla_towns / f"{name}.xodr"), "dense")
        for name in ("Town02", "Town10HD")
    }
    assert counts == {"Town02": (70, 150), "Town10HD": (108, 255)}


def test_training_never_meets_a_test_seed_or_weather():
    def episodes(purpose, weather):
        return [
            episode
            for seed in range(3)
            for episode in town_episodes([town(0)], ["empty"], weather, 50, purpose, seed)
        ]

    learning = episodes(Purpose.DEMONSTRATION, "train") + episodes(Purpose.VALIDATION, "train")
    testing = episodes(Purpose.TEST, "test")
    assert len({episode.seed for episode in learning + testing}) == 450
    assert not {episode.weather for episode in learning} & {episode.weather for episode in testing}
