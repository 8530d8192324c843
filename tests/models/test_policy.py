import json

import pytest
import torch

from drive_il.errors import UserError
from drive_il.models.policy import Policy, load_policy
from drive_il.workflows.compose import compose


@pytest.fixture
def policy():
    torch.manual_seed(0)
    return Policy(compose("train", ["out=unused"]).policy).eval()


@pytest.fixture
def observation():
    pictures = torch.randint(
        256, (6, 64, 160, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0)
    )
    return {"front": pictures, "speed": torch.ones(6, 1), "command": torch.arange(6)}


def test_a_saved_policy_acts_the_same(policy, observation, tmp_path):
    policy.save(tmp_path)
    loaded = load_policy(tmp_path)
    assert torch.equal(loaded(observation)[0], policy(observation)[0])
    assert loaded.fingerprint() == policy.fingerprint()


def test_only_the_commanded_branch_learns(policy, observation):
    observation["command"][:] = 2
    label = {"action": torch.ones(6, 2), "path": torch.ones(6, 8, 2), "pace": torch.ones(6, 3)}
    sum(policy.losses(observation, label).values()).backward()
    for gradient in (policy.head.weight.grad, policy.head.hidden[0].weight.grad):
        assert gradient.reshape(6, -1).any(dim=1).tolist() == [False, False, True, False, False, False]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "format version 99"),
        ({"encoder": {"name": "os.system"}}, "Unknown encoder 'os.system'"),
        (
            {"head": {"name": "branched", "shared": 10**6, "hidden": 10**6, "plan_weight": 0}},
            "cannot be loaded",
        ),
        ({"sensors": 3}, "cannot be loaded"),
        ({"sha256": "0"}, "weights.safetensors is damaged"),
    ],
)
def test_a_bad_spec_is_refused(policy, tmp_path, change, message):
    policy.save(tmp_path)
    spec = tmp_path / "policy.json"
    spec.write_text(json.dumps(json.loads(spec.read_text()) | change))
    with pytest.raises(UserError, match=message):
        load_policy(tmp_path)
