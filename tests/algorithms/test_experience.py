import numpy as np
import pytest
import torch
from followers import follower_store
from hypothesis import given, settings
from hypothesis import strategies as st

from drive_il.algorithms.experience import Experience, advantages, explore
from drive_il.algorithms.rewards import Nearness, Rail, settled
from drive_il.algorithms.updates import Ppo, Runs, Trpo, conjugate_gradient
from drive_il.datasets.splits import Portion
from drive_il.evaluation.snapshots import snapshots
from drive_il.models.policy import Policy
from drive_il.scene.store import SceneStore
from drive_il.sim.logs.simulator import LogSimulator
from drive_il.training.witnessed import witnessed

SENSORS = {"speed": {"name": "speed"}, "command": {"name": "command"}, "beams": {"name": "beams", "count": 4}}
MEMORY = {"name": "lstm", "hidden": 4, "window": 7, "burn_in": 0}
drives = st.lists(st.tuples(st.integers(1, 6), st.booleans()), min_size=1, max_size=4)


def lived(drives):
    """Of drives given by their steps, and whether they end in a collision."""
    step = torch.cat([torch.arange(steps) for steps, _ in drives])
    collided = torch.cat([(torch.arange(steps) == steps - 1) & crash for steps, crash in drives])
    blank, seen = torch.zeros(len(step), 2), {"speed": torch.ones(len(step), 1)}
    return Experience(seen, blank, blank, blank[:, 0], blank, step, collided, torch.zeros_like(collided))


def policy_with(head, memory=None):
    torch.manual_seed(0)
    encoder = {"name": "mlp", "hidden": [8]}
    spec = {"sensors": SENSORS, "encoder": encoder, "memory": memory, "head": {"name": head, "hidden": []}}
    return Policy(spec).eval()


@pytest.fixture(scope="module")
def episodes(tmp_path_factory):
    store = SceneStore(follower_store(tmp_path_factory.mktemp("followers"), scenes=4, seconds=10))
    return snapshots(store, [Portion(index) for index in range(4)], 16, 0, 6.0)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(drives, st.integers(0, 99))
def test_a_time_limit_bootstraps_and_a_crash_does_not(drives, seed):
    experience = lived(drives)
    rewards, values = torch.randn(2, len(experience), generator=torch.Generator().manual_seed(seed))
    expected, first = [], 0
    for steps, crash in drives:
        end = first + steps - (not crash)
        for row in range(first, first + steps):
            earned = sum(0.9**ahead * rewards[row + ahead] for ahead in range(end - row))
            expected.append(earned + (0 if crash else 0.9 ** (end - row) * values[end]) - values[row])
        first += steps
    torch.testing.assert_close(advantages(experience, rewards, values, 0.9, 1.0), torch.stack(expected))


def test_without_smoothing_an_advantage_is_the_one_step_surprise():
    found = advantages(lived([(3, False)]), torch.tensor([1.0, 2, 3]), torch.tensor([10.0, 20, 40]), 0.5, 0.0)
    assert found.tolist() == [1 + 10 - 10, 2 + 20 - 20, 0]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(drives, st.floats(-9, 9))
def test_the_level_of_the_rewards_changes_nothing(drives, level):
    experience = lived(drives)
    rewards = torch.randn(len(experience), generator=torch.Generator().manual_seed(0))
    moved, unmoved = settled(rewards + level, experience, 0.9), settled(rewards, experience, 0.9)
    torch.testing.assert_close(moved, unmoved, atol=1e-4, rtol=0)
    assert not settled(torch.full_like(rewards, level), experience, 0.9).any()


def test_a_wreck_earns_the_worst_step_s_reward_for_ever():
    rewards = settled(torch.tensor([-2.0, 0, 1, 0]), lived([(4, True)]), 0.9)
    assert rewards[-1].item() == pytest.approx(sum(-2 * 0.9**ahead for ahead in range(1, 500)))


def test_rail_s_braking_penalty_rises_from_two_to_three():
    experience = lived([(5, True)])
    experience.action[:, 0] = torch.tensor([-1, -2, -2.5, -6, -6])
    assert Rail(0, None, 100, 50, 8)(None, None, experience).tolist() == [0, 0, -4, -8, -100]


def test_a_drive_ends_with_the_step_that_crashes(episodes):
    policy = policy_with("turn_rate")
    policy.head.spread.squares[1] = 0
    torch.nn.init.constant_(policy.head.layers[1].bias, 30)
    experience = explore(LogSimulator, policy, episodes)
    gaps, rates = experience.observation["beams"][:, [0, 4]].T
    assert experience.last.sum() == 16 and experience.collided.sum() > 10
    assert (gaps > 0).all() and (experience.last | ~experience.collided).all()
    assert (gaps + 0.1 * rates < 0.05)[experience.collided].all()
    assert not experience.action[:, 1].any()


@pytest.mark.parametrize(
    ("head", "memory"), [("turn_rate", MEMORY), ("mixture", None), ("discrete", None), ("speeds", MEMORY)]
)
@pytest.mark.parametrize("update", [Ppo(0.02, 3, 2, 0.2, 0.05), Trpo(0.02, 0.1)])
def test_an_update_makes_what_paid_likelier_within_its_limit(episodes, head, memory, update):
    policy = policy_with(head, memory)
    experience = explore(LogSimulator, policy, episodes)
    runs = Runs(policy, experience, experience.action[:, 0].clamp(-3, 3))
    assert runs.compare(torch.arange(len(runs)))[0].abs().max() < 1e-4  # it is seen again as it was lived
    kl = update(runs, torch.optim.Adam(policy.parameters()), 1.0)
    log_ratio, gains = runs.compare(torch.arange(len(runs)))
    assert (log_ratio.exp() * gains).mean() > 0.02 and kl > 0
    if isinstance(update, Trpo):
        assert 0.004 < (log_ratio.expm1() - log_ratio).mean() <= 0.02


def test_witnessed_moments_are_the_humans_own_in_those_episodes(episodes):
    seen = witnessed(episodes[:1], SENSORS, torch.device("cpu"))
    first, log = episodes[0].stints["first_step"][0], episodes[0].source.scene
    speed = log.tracks.states[first : first + 61, 4]  # the follower's rows come first
    np.testing.assert_allclose(seen["speed"][:, 0], speed[:-1], atol=0.02)
    np.testing.assert_allclose(seen["action"][:, 0], np.diff(speed) / 0.1, atol=0.1)


def test_nearness_foresees_the_gap_ahead():
    experience = lived([(4, False)])
    experience.observation["beams"] = torch.tensor([[9.0, 0], [1, 3], [4, -2], [9, -8]])
    nearness = Nearness(0, policy_with("turn_rate"), 6, 1.5)
    assert nearness(None, None, experience).tolist() == pytest.approx([0, -2, -2, -6])


def test_conjugate_gradients_solve():
    root = np.random.default_rng(0).normal(size=(5, 5))
    matrix, target = root @ root.T + np.eye(5), np.arange(5.0)
    found = conjugate_gradient(torch.tensor(matrix).mv, torch.tensor(target), 10)
    np.testing.assert_allclose(found, np.linalg.solve(matrix, target), atol=1e-6)
