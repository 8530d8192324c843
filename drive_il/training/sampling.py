"""The settings of training batches, apart from the code so that a config is checked without PyTorch."""

from dataclasses import dataclass, replace
from typing import Any

# What the shares that are left open come to: in a log's frames, and in CARLA's, whose traffic keeps its side.
OPEN_SHARES = {"mirror_share": (0.5, 0.0), "warp_share": (1.0, 0.5), "side_camera_share": (0.0, 0.5)}


@dataclass
class Sampling:
    """How moments are drawn from the demonstrations, and changed."""

    batch_size: int = 128
    balance: float = 0.5  # a kind of moment is drawn in proportion to its count to the power 1 - balance
    emphasis: float = (
        0.0  # a learner's own moment counts as 1 + this × its deviation from the expert, squared
    )
    shift_share: float = 0.6  # of samples seen from another pose, and labelled for it
    shift_metres: float = 1.2  # at most, sideways
    shift_degrees: float = 14.0
    new_speed_share: float = 0.6  # of samples given another speed, and labelled for it
    shift_speed: float = (
        3.0  # m/s at most, where the label is not the rule expert's, which holds at any speed
    )
    shift_ahead_metres: float = 4.0  # at most, that such a sample is also moved along its path
    pedestrian_share: float = (
        0.0  # of the samples with free road ahead, in which someone is added who crosses it
    )
    past_dropout: float = 0.0  # of samples in which the car's own past is not shown
    hardest_braking: float = 5.0  # m/s²: labels are cut off here
    caution: float = 0.0  # for a moving car, too much acceleration weighs 1 + this, and too little 1 - this
    augment: bool = True  # a new training weather and colours for each sample, and photometric noise
    noise: bool = True  # false leaves the photometric noise out of that
    pool_steps: int = 1_000_000  # of driving held in memory at once
    mirror_share: float | None = None  # of samples of recorded frames that are flipped, with their labels
    warp_share: float | None = None  # of those, from a calibrated camera, given another bend and heading
    side_camera_share: float | None = None  # of samples in which a side camera stands in for the front one
    mirror_state_share: float = 0.0  # of samples that are flipped, for a policy that sees only vectors
    pool_megabytes: int = 1000  # of decoded recorded frames held in memory at once

    def share(self, name: str, pixels: str = "recorded") -> float:
        """One of OPEN_SHARES."""
        given = getattr(self, name)
        return OPEN_SHARES[name][pixels == "carla"] if given is None else given

    def settled(self, pixels: str) -> "Sampling":
        """With no share left open."""
        shares: dict[str, Any] = {name: self.share(name, pixels) for name in OPEN_SHARES}
        return replace(self, **shares)
