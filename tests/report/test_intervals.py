import numpy as np
import pytest
from scipy import stats

from drive_il.report.dashboard.intervals import Estimate, gap_between, mean_of, mean_of_summaries, share_of

NAN = np.nan


def drawn(rng, seeds, difficulty, seed_spread):
    return (
        500
        + difficulty
        + rng.normal(0, seed_spread, (seeds, 1))
        + rng.normal(0, 10, (seeds, len(difficulty)))
    )


def test_seeds_alone_give_students_and_welchs_intervals():
    ours, theirs = np.array([[50.0], [54], [61]]), np.array([[40.0], [41], [43], [42]])
    assert mean_of(ours.repeat(9, 1), 100)[1:] == pytest.approx(
        stats.ttest_1samp(ours[:, 0], 0).confidence_interval()
    )
    welch = stats.ttest_ind(ours[:, 0], theirs[:, 0], equal_var=False).confidence_interval()
    assert gap_between(ours.repeat(9, 1), theirs.repeat(9, 1), 100).estimate[1:] == pytest.approx(welch)


def test_single_runs_give_the_paired_t_interval_on_the_episodes_that_both_drove():
    ours, theirs = np.random.default_rng(0).uniform(0, 100, (2, 1, 30))
    paired = stats.ttest_rel(ours[0, 5:20], theirs[0, 5:20]).confidence_interval()
    ours[0, :5] = theirs[0, 20:] = NAN
    gap = gap_between(ours, theirs, 100)
    assert gap.episodes == 15 and gap.estimate[1:] == pytest.approx(paired)
    assert gap_between(np.array([[1, NAN]]), np.array([[NAN, 1]]), 1) is None


def test_seeds_that_agree_exactly_do_not_narrow_the_interval():
    scores = np.random.default_rng(0).uniform(0, 100, (1, 200))
    assert mean_of(scores.repeat(5, 0), 100).low == pytest.approx(mean_of(scores, 100).low, abs=0.5)
    wilson = stats.binomtest(40, 40).proportion_ci(method="wilson")
    assert share_of(np.ones((3, 40)))[1:] == pytest.approx(wilson, abs=1e-6)


@pytest.mark.parametrize(("seed_spread", "episode_spread"), [(0, 20), (8, 0), (3, 20)])
def test_intervals_cover_the_truth_and_equal_recipes_are_seldom_told_apart(seed_spread, episode_spread):
    rng, covered, told_apart = np.random.default_rng(1), [], []
    for _ in range(400):
        difficulty = rng.normal(0, episode_spread, 40)
        ours, theirs = (drawn(rng, 3, difficulty, seed_spread) for _ in range(2))
        _, low, high = mean_of(ours, 1000)
        covered.append(low <= 500 <= high)
        told_apart.append(gap_between(ours, theirs, 1000).verdict != "within noise")
    assert np.mean(covered) >= 0.93 and np.mean(told_apart) <= 0.07


def test_pairing_finds_a_gap_that_the_scores_own_intervals_hide():
    rng = np.random.default_rng(2)
    difficulty = rng.normal(0, 60, 100)
    ours, theirs = drawn(rng, 3, difficulty, 0) + 6, drawn(rng, 3, difficulty, 0)
    assert mean_of(ours, 1000).low < mean_of(theirs, 1000).value
    assert [gap_between(*pair, 1000).verdict for pair in ((ours, theirs), (theirs, ours))] == [
        "better",
        "worse",
    ]


def test_a_few_episodes_decide_nothing():
    assert gap_between(np.ones((1, 3)), np.zeros((1, 3)), 1).verdict == "too few differ"
    assert gap_between(np.ones((1, 30)), np.ones((1, 30)), 1).verdict == "within noise"


def test_summaries_keep_their_interval_and_gain_the_spread_between_seeds():
    assert mean_of_summaries([Estimate(5, 4, 8)]) == (5, 4, 8)
    expected = stats.ttest_1samp([4, 5, 9], 0).confidence_interval()
    assert mean_of_summaries([Estimate(x, x, x) for x in (4, 5, 9)])[1:] == pytest.approx(expected)


def test_copies_of_an_episode_in_one_unit_narrow_no_interval():
    scores, others = np.random.default_rng(0).uniform(0, 100, (2, 3, 12))
    units, copied = np.repeat(np.arange(12), 5), np.repeat([scores, others], 5, axis=2)
    assert mean_of(copied[0], 100, units) == pytest.approx(mean_of(scores, 100))
    assert gap_between(*copied, 100, units).estimate == pytest.approx(
        gap_between(scores, others, 100).estimate
    )
