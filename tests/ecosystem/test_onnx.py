import json

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import drive_il
from drive_il import registry
from drive_il.cli.main import main
from drive_il.errors import UserError
from drive_il.models.heads import RegressionHead
from drive_il.models.policy import Policy
from drive_il.workflows.compose import compose

onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")


def policy_of(name, **parts):
    torch.manual_seed(0)
    return Policy(compose("train", [f"policy={name}", "out=unused"]).policy | parts).eval()


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        (
            "small_cnn",
            {
                "memory": {"name": "lstm", "hidden": 8, "window": 10, "burn_in": 2},
                "head": {"name": "speeds", "hidden": [8], "branched": True},
            },
        ),
        ("vector_mlp", {"head": {"name": "waypoints", "hidden": [8]}}),
    ],
)
def test_onnxruntime_drives_as_pytorch_does(name, parts, demonstrations, tmp_path, capsys):
    policy, file = policy_of(name, **parts), tmp_path / "policy.onnx"
    policy.save(tmp_path / "policy")
    assert main(["export", str(tmp_path), "--onnx", str(file)]) == 0
    assert "tensor(float) [batch, 2]" in capsys.readouterr().out and b".py" not in file.read_bytes()
    session = onnxruntime.InferenceSession(file)
    sensors = json.loads(session.get_modelmeta().custom_metadata_map["sensors"])
    dataset = drive_il.SceneDataset(demonstrations.path, sensors)
    steps = [range(step, 12 * 30, 30) for step in range(0, 30, 3)]  # of twelve drives side by side
    state, carried = None, {"state": np.zeros((12, 3 + 2 * 8), np.float32)} if policy.memory else {}
    for step, (observation, _) in enumerate(DataLoader(dataset, batch_sampler=steps)):
        first = torch.arange(12) == step  # one after another begins anew
        with torch.no_grad():
            wanted, state = policy(observation, state, first)
        carried = {key: values * ~first.numpy()[:, None] for key, values in carried.items()}
        found, *after = session.run(None, {key: one.numpy() for key, one in observation.items()} | carried)
        carried = dict(zip(carried, after, strict=True))
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)
    assert (
        main(["export", str(tmp_path), "--onnx", str(file)]) == 2
        and "already exists" in capsys.readouterr().err
    )


def test_what_cannot_be_traced_is_refused(tmp_path, monkeypatch):
    class Wilful(RegressionHead):
        def forward(self, features, observation):
            return super().forward(features, observation) if features.sum() > 0 else features[:, :2]

    monkeypatch.setitem(registry._parts["head"], "wilful", Wilful)
    with pytest.raises(UserError, match="cannot be put in ONNX: Data-dependent"):
        drive_il.export_onnx(policy_of("blind", head={"name": "wilful", "hidden": []}), tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())
