import pytest
import torch

from drive_il.errors import UserError
from drive_il.models.policy import Policy, load_policy
from drive_il.sensors.rig import Rig
from drive_il.workflows.compose import compose


@pytest.fixture
def policy():
    torch.manual_seed(0)
    return Policy(compose("train", ["out=unused", "experiment=vector_dagger"]).policy)


def observe(policy, rows):
    shapes = Rig(policy.sensors).shapes
    observation = {name: torch.zeros(rows, *shape) for name, shape in shapes.items()}
    observation["vectors"][:, 1], observation["speed"] = 80 * torch.rand(rows), 9 * torch.rand(rows, 1)
    observation["route"][:, 2, 1] = torch.randn(rows)
    return {**observation, "command": torch.randint(4, (rows,))}


def law(observation):
    """Of all four sensors, whose scales differ eightyfold."""
    acceleration = observation["vectors"][:, 1].sqrt() / 2 - observation["speed"][:, 0] / 2
    curvature = 0.04 * (observation["route"][:, 2, 1] + (observation["command"] == 2))
    return torch.stack([acceleration, curvature], dim=1)


def test_it_learns_from_every_sensor_and_acts_the_same_once_saved(policy, tmp_path):
    optimizer = torch.optim.Adam(policy.parameters(), 0.002)
    for _ in range(200):
        observation = observe(policy, 256)
        optimizer.zero_grad()
        sum(policy.losses(observation, {"action": law(observation)}).values()).backward()
        optimizer.step()
    unseen = observe(policy, 500)
    action = policy.eval()(unseen)[0]
    assert ((action - law(unseen)).std(dim=0) < 0.2 * law(unseen).std(dim=0)).all()
    policy.save(tmp_path)
    alone = load_policy(tmp_path)({name: values[:1] for name, values in unseen.items()})[0]
    torch.testing.assert_close(alone, action[:1])


def test_pictures_are_refused(policy):
    with pytest.raises(UserError, match=r"reads no pictures: \['front'\]"):
        Policy({**policy.spec, "sensors": {**policy.sensors, "front": {"name": "camera"}}})
