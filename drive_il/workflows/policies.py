"""The policy that a config describes."""

from collections.abc import Mapping
from typing import Any

import torch

from drive_il.errors import UserError, unknown
from drive_il.models.policy import PARTS, WATCHERS, Policy, load_policy
from drive_il.models.weights import MALFORMED
from drive_il.workflows.config import TrainConfig


def new_policy(spec: Mapping[str, Any], seed: int) -> Policy:
    for key in set(spec) - set(PARTS):
        raise unknown("part of a policy", key, PARTS)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        try:
            return Policy(spec)
        except MALFORMED as error:
            raise UserError(
                f"The policy cannot be built from its settings: {str(error).splitlines()[0]}"
            ) from error


def initial_policy(config: TrainConfig) -> tuple[Policy, Policy | None]:
    """With the one that `init` names. A monitor or an uncertainty may be new: they only watch."""
    policy = new_policy(config.policy, config.seed)
    if not config.init:
        return policy, None
    earlier = load_policy(config.init)
    differing = [name for name in PARTS if earlier.spec.get(name) != policy.spec.get(name)]
    if set(differing) - set(WATCHERS):
        raise UserError(
            f"init={config.init} holds a policy whose settings differ from this experiment's, in its "
            f"{differing[0]}. Leave out policy=, or give the one that it was trained with."
        )
    weights = {
        name: value for name, value in earlier.state_dict().items() if name.split(".")[0] not in differing
    }
    policy.load_state_dict(weights, strict=not differing)
    policy.learned_in = dict(earlier.learned_in)
    return policy, earlier
