"""Which pixels of a policy's largest picture its action, and its uncertainty, depend on."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.stats import rankdata
from torch import nn
from torch.nn import functional

from drive_il.evaluation.recall import decided, perceived
from drive_il.evaluation.scores import mean_interval
from drive_il.models.heads import scaled
from drive_il.models.novelty import largest_picture, tapped
from drive_il.models.policy import Policy
from drive_il.sensors.impairment import blurred
from drive_il.sim.driver import Observation, feasible

METHODS = ("integrated_gradients", "smoothgrad", "gradients")
SAMPLES = 8  # along the path from the baseline, or of noise
BASELINE_BLUR, NOISE = 0.05, 12.0  # as a share of the picture's width, and of 255
MASKED_SHARE = 0.05
ACTION, UNCERTAINTY = (0, 1), (2,)  # of the outputs that are explained


@torch.no_grad()
def visual_backprop(policy: Policy, observation: Observation) -> torch.Tensor:
    """(moments, height, width): the product of the layers' mean activations (Bojarski et al., 2016)."""
    part = largest_picture(policy.encoder)
    assert part is not None
    with tapped(policy.encoder, (nn.ReLU, nn.ELU, nn.SiLU, nn.GELU)) as maps:
        policy.encoder(observation)
    mask = torch.ones(len(observation[part.reads]), 1, *part.shape[:2])
    for activations in (one for one in maps if one.ndim == 4 and one.shape[2] > 1):
        mask *= functional.interpolate(
            activations.relu().mean(dim=1, keepdim=True), part.shape[:2], mode="bilinear"
        )
        mask /= mask.amax(dim=(2, 3), keepdim=True) + 1e-12
    whole = torch.zeros(observation[part.reads].shape[:3])
    whole[:, part.rows] = mask[:, 0]
    return whole[policy.window - 1 :: policy.window]


def attribution(
    policy: Policy, observation: Observation, method: str, outputs: Sequence[int]
) -> torch.Tensor:
    """(moments, height, width) of each moment's last picture: the mean over `outputs`, each of sum 1."""
    from captum import attr  # it takes a second

    part = largest_picture(policy.encoder)
    assert part is not None
    moments = {name: values.unflatten(0, (-1, policy.window)) for name, values in observation.items()}
    picture = moments.pop(part.reads).float()

    def forward(*values: torch.Tensor) -> torch.Tensor:
        seen = {name: one.flatten(0, 1) for name, one in zip([part.reads, *moments], values, strict=True)}
        features, last = perceived(policy, seen)
        action = scaled(policy.head(features, last))
        if outputs == ACTION:
            return action
        assert policy.uncertainty is not None
        doubts = policy.uncertainty.doubts(policy, features, last)
        return torch.cat(
            [action, scaled(doubts.aleatoric.hypot(doubts.epistemic)).norm(dim=1, keepdim=True)], 1
        )

    explainer: Any = attr.Saliency(forward)
    options: dict[str, Any] = {}
    if method == "smoothgrad":
        explainer, options = attr.NoiseTunnel(explainer), {"nt_samples": SAMPLES, "stdevs": NOISE}
    elif method == "integrated_gradients":
        baseline = blurred(picture.flatten(0, 1), BASELINE_BLUR).reshape(picture.shape)
        explainer, options = attr.IntegratedGradients(forward), {"baselines": baseline, "n_steps": SAMPLES}
    options["additional_forward_args"] = tuple(moments.values())
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        maps = [
            explainer.attribute(picture.clone().requires_grad_(), target=one, **options) for one in outputs
        ]
    sizes = torch.stack(maps).detach()[:, :, -1].abs().sum(dim=4).float()
    return (sizes / (sizes.sum(dim=(2, 3), keepdim=True) + 1e-20)).mean(dim=0)


def checks(policy: Policy, batches: Sequence[Observation], method: str) -> dict[str, Any]:
    """Do the maps depend on the weights (Adebayo et al., 2018), and do their top pixels matter?

    For each kind of map: its rank correlation with that of random weights, and how far the action moves, in
    units of ACTION_SCALE, when the top pixels or as many random ones take the picture's mean colour.
    """
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        untrained = Policy({name: spec for name, spec in policy.spec.items() if name != "uncertainty"}).eval()
    makers: dict[str, Any] = {
        "visual_backprop": visual_backprop,
        method: partial(attribution, method=method, outputs=ACTION),
    }
    scores, generator = {}, torch.Generator().manual_seed(0)
    for name, make in makers.items():
        alike, top, random = [], [], []
        for observation in batches:
            maps = make(policy, observation)
            alike += _rank_correlations(maps, make(untrained, observation))
            top += _moved_by_masking(policy, observation, maps)
            random += _moved_by_masking(policy, observation, torch.rand(maps.shape, generator=generator))
        scores[name] = {
            "frames": len(top),
            "correlation_with_random_weights": float(np.mean(alike)),
            "moved_by_top": float(np.mean(top)),
            "moved_by_random": float(np.mean(random)),
            "difference_interval": mean_interval(np.subtract(top, random).tolist()),
        }
    return scores


def _rank_correlations(one: torch.Tensor, other: torch.Tensor) -> list[float]:
    ranks = [torch.from_numpy(rankdata(maps.flatten(1), axis=1)) for maps in (one, other)]
    first, second = (each - each.mean(dim=1, keepdim=True) for each in ranks)
    return functional.cosine_similarity(first, second).tolist()


@torch.no_grad()
def _moved_by_masking(policy: Policy, observation: Observation, maps: torch.Tensor) -> list[float]:
    part = largest_picture(policy.encoder)
    assert part is not None
    top = maps.flatten(1).topk(math.ceil(MASKED_SHARE * maps[0].numel())).indices
    masked = torch.zeros(maps.flatten(1).shape, dtype=torch.bool).scatter_(1, top, True).view(*maps.shape, 1)
    picture = observation[part.reads].float()
    picture = picture.mean(dim=(1, 2), keepdim=True).where(
        masked.repeat_interleave(policy.window, 0), picture
    )
    before, after = (
        feasible(decided(policy, seen)) for seen in (observation, {**observation, part.reads: picture})
    )
    return scaled(after - before).norm(dim=1).tolist()
