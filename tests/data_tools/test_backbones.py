import socket

import huggingface_hub
import pytest
import safetensors.torch
import timm
import torch
from drive_il.data_tools.backbones import presets_backbones

from drive_il import UserError
from drive_il.models.pretrained import fetch_weights
from drive_il.workflows.compose import compose
from drive_il.workflows.policies import new_policy

MODEL = "mobilenetv3_small_050.lamb_in1k"


def test_cached_weights_are_loaded_without_a_connection(tmp_path, monkeypatch):
    repository, weights = tmp_path / f"models--timm--{MODEL}", timm.create_model(MODEL).state_dict()
    for folder in ("refs", "snapshots/abc"):
        (repository / folder).mkdir(parents=True)
    (repository / "refs" / "main").write_text("abc")
    safetensors.torch.save_file(weights, repository / "snapshots" / "abc" / "model.safetensors")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    for name in ("socket", "getaddrinfo"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("It used the network."))
    policy = new_policy(compose("train", ["policy=cilrs", "out=x"]).policy, seed=0)
    policy.load_pretrained()
    first_layer = next(policy.encoder.parts["front"].backbone.parameters())
    assert torch.equal(first_layer, weights["conv_stem.weight"])


def test_the_presets_backbones_are_found_and_a_mistyped_one_is_refused(tmp_path):
    assert {MODEL, "resnet34.a1_in1k"} <= set(presets_backbones()) <= set(timm.list_pretrained())
    with pytest.raises(UserError, match=r"Did you mean 'resnet34\.a1_in1k'"):
        fetch_weights("resnet34.a1_in1", tmp_path)
