import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from drive_il.errors import UserError
from drive_il.evaluation.calibration import Errors, calibration_scores, fit_tails
from drive_il.evaluation.doubt import auroc
from drive_il.models.alarm import QUIET, SLOW, STOP, Alarm
from drive_il.models.policy import Policy, load_policy
from drive_il.models.watchful import held_back

SENSORS = {"speed": {"name": "speed"}, "command": {"name": "command"}}
ENSEMBLE = {"name": "ensemble", "members": 4}


def seen(speed):
    return {"speed": speed[:, None], "command": torch.zeros(len(speed), dtype=int)}


def policy_with(uncertainty, **head):
    torch.manual_seed(0)
    encoder = {"name": "joined", "parts": {"speed": {"name": "numbers", "hidden": [24]}}}
    head = {"name": "regression", "hidden": [24], **head}
    return Policy({"sensors": SENSORS, "encoder": encoder, "head": head, "uncertainty": uncertainty})


def fitted(policy, steps=400):
    """Speeds up to 8 m/s are shown. From 4 m/s on, the labels have a noise of 1 m/s²."""
    optimizer = torch.optim.Adam(policy.parameters(), 0.01, fused=True)
    torch.manual_seed(1)
    for step in range(steps):
        optimizer.param_groups[0]["lr"], speed = 0.01 * (1 - step / steps), 8 * torch.rand(128)
        acceleration = torch.sin(speed) + torch.randn(128) * (0.1 + 0.9 * (speed > 4))
        sum(
            policy.losses(seen(speed), {"action": torch.stack([acceleration, 0 * speed], 1)}).values()
        ).backward()
        optimizer.step()
        optimizer.zero_grad()
    return policy.eval()


@torch.no_grad()
def doubts_at(policy, *speeds):
    observation = seen(torch.tensor(speeds))
    return policy.uncertainty.doubts(policy, policy.encoder(observation), observation)


@pytest.mark.parametrize(
    ("uncertainty", "head"),
    [
        (ENSEMBLE, {}),
        ({**ENSEMBLE, "whole": True}, {"name": "gaussian"}),
        ({"name": "dropout", "members": 16}, {"dropout": 0.1}),
    ],
)
def test_aleatoric_follows_the_noise_and_epistemic_the_lack_of_data(uncertainty, head):
    doubts = doubts_at(fitted(policy_with(uncertainty, **head)), 2.0, 6.0, 11.0)
    (quiet, noisy, _), (known, _, beyond) = doubts.aleatoric[:, 0], doubts.epistemic[:, 0]
    assert quiet < 0.35 and 0.8 < noisy < 1.4 and beyond > 2.5 * known


def test_an_uncertainty_changes_nothing_that_the_policy_learns_and_is_saved_with_it(tmp_path):
    plain, watched = (fitted(policy_with(one), steps=20) for one in (None, ENSEMBLE))
    assert all(torch.equal(value, watched.state_dict()[name]) for name, value in plain.state_dict().items())
    watched.uncertainty.novelty.fit([[torch.randn(50, 24)]], [])
    watched.save(tmp_path)
    assert load_policy(tmp_path).fingerprint() == watched.fingerprint()


def test_dropout_is_on_only_while_it_is_consulted_and_must_exist():
    policy = policy_with({"name": "dropout", "members": 4}, dropout=0.5).eval()
    before = policy(seen(torch.ones(3)))[0]
    assert torch.equal(doubts_at(policy, 1.0).actions, doubts_at(policy, 1.0).actions)
    assert torch.equal(policy(seen(torch.ones(3)))[0], before)
    with pytest.raises(UserError, match="needs a policy with dropout"):
        policy_with({"name": "dropout", "members": 4})


def test_the_plan_for_the_worst_member_is_the_one_nearest_to_both_extremes():
    policy = policy_with(ENSEMBLE).eval()
    actions = torch.tensor([[[-4.0, 0]], [[1.0, 0]], [[1.2, 0]], [[-1.0, 0]]])
    doubts, observation = doubts_at(policy, 1.0)._replace(actions=actions), seen(torch.ones(1))
    chosen = policy.uncertainty.best_for_the_worst(policy, policy.encoder(observation), observation, doubts)
    assert chosen.tolist() == [[-1.0, 0]]


def test_calibration_finds_the_tails_and_the_scale_of_known_errors():
    def drives(seed):
        spread = np.random.default_rng(seed).uniform(0.1, 2, (20, 400, 2))
        errors = spread * [2, 0.5] * stats.t.rvs([3, 30], size=spread.shape, random_state=seed)
        return [Errors(error, 0.6 * one, 0.8 * one) for error, one in zip(errors, spread, strict=True)]

    factors, tails = fit_tails(drives(0))
    assert factors == pytest.approx([2, 0.5], rel=0.05) and tails.tolist() == [3, 30]
    held_out = [Errors(one.error, factors * one.aleatoric, factors * one.epistemic) for one in drives(1)]
    for scores in calibration_scores(held_out, tails).values():
        assert scores["coverage_90"] == pytest.approx(0.9, abs=0.015) and scores["calibration_error"] < 0.015
    assert calibration_scores(drives(1), tails)["acceleration"]["coverage_90"] < 0.75


@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=9)] * 2)
def test_auroc_is_the_share_of_pairs_in_order(one, other):
    pairs = np.subtract.outer(one, other)
    assert auroc(np.array(one), np.array(other)) == pytest.approx(np.mean((pairs > 0) + 0.5 * (pairs == 0)))


def test_the_alarm_sounds_for_its_share_of_familiar_driving_and_at_once_for_a_shift():
    torch.manual_seed(0)
    alarm = Alarm([0.5, 0.2], share=0.04)
    alarm.calibrate([torch.randn(100 + 5 * number, 2) * torch.tensor([1, 50]) for number in range(60)])
    signals, state, levels = torch.randn(310, 100, 2) * torch.tensor([1, 50]), None, []
    signals[300:, :, 0] += 4
    for now in signals:
        levels.append((state := alarm(now, state)[1])[:, -1])
    levels = torch.stack(levels)
    assert (levels[:300] >= SLOW).float().mean() == pytest.approx(0.04, abs=0.015) and (
        levels[-1] >= SLOW
    ).all()


def test_the_fallback_slows_then_stops_and_never_brakes_less():
    action, level = (
        torch.tensor([[1, 0.1], [1, 0.1], [1, 0.1], [1, 0.1], [-7, 0.1]]),
        [QUIET, SLOW, SLOW, STOP, STOP],
    )
    held = held_back(action, torch.tensor(level), torch.tensor([8, 8, 1, 1, 8.0]))
    assert held[:, 0].tolist() == [1, -3, 1, -4, -7] and torch.equal(held[:, 1], action[:, 1])
