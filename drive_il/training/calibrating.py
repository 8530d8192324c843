"""After training: teach an uncertainty what is familiar, how large the errors are, and when to sound."""

from collections.abc import Sequence

import numpy as np
import torch

from drive_il.evaluation.calibration import Errors, errors_in, fit_tails
from drive_il.models.novelty import FITTED_FRAMES, describe, largest_picture, pasted, tapped
from drive_il.models.policy import Policy
from drive_il.models.uncertainty import SIGNALS
from drive_il.models.watchful import Watchful
from drive_il.progress import progress_bar
from drive_il.sim.driver import Observation
from drive_il.sim.play import MakeSimulator, batches, play
from drive_il.sim.protocol import Episode
from drive_il.training.batches import BatchSource
from drive_il.training.sampling import Sampling

# In every training weather, as a learner would see it: a little off the expert's line, and with no noise.
FAMILIAR = Sampling(
    batch_size=256, balance=0.2, shift_share=0.3, shift_metres=0.4, shift_degrees=2, new_speed_share=0,
    noise=False, side_camera_share=0,
)  # fmt: skip
FAMILIAR_BATCHES = 128


@torch.no_grad()
def calibrate(
    policy: Policy,
    familiar: BatchSource,
    count: int,
    make_simulator: MakeSimulator,
    episodes: Sequence[Episode],
) -> None:
    """On `count` FAMILIAR batches, and then by driving validation episodes."""
    uncertainty, errors, signals = policy.eval().uncertainty, list[Errors](), list[torch.Tensor]()
    assert uncertainty is not None
    part, plain, spoilt = largest_picture(policy.encoder), [], []
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        for number in range(count):
            observation, _ = familiar[number]
            plain.append(_described(policy, observation))
            if part and number * FAMILIAR.batch_size < FITTED_FRAMES:
                spoilt.append(
                    _described(policy, {**observation, part.reads: pasted(observation[part.reads])})
                )
        uncertainty.novelty.fit(plain, spoilt)
    uncertainty.scale.fill_(1)
    with progress_bar("Calibrating", len(episodes), unit="drive") as bar:
        for batch in batches(episodes):
            for scene in play(make_simulator, Watchful(policy), batch, bar.update):
                errors += errors_in(scene)
                for seat in range(len(scene.drives)):
                    signals.append(
                        torch.from_numpy(np.stack([scene.gauge(name, seat) for name in SIGNALS], 1))
                    )
    for buffer, values in zip((uncertainty.scale, uncertainty.tails), fit_tails(errors), strict=True):
        buffer.copy_(torch.from_numpy(values))
    uncertainty.alarm.calibrate(signals)


def _described(policy: Policy, observation: Observation) -> list[torch.Tensor]:
    with tapped(policy.encoder) as maps:
        features, _ = policy.perceive(observation, None, policy.window)
    return [part[policy.window - 1 :: policy.window] for part in describe(maps, features)]
