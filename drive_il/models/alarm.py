"""From signs of being out of its depth to one smooth doubt, and to an alarm that does not flicker."""

from collections.abc import Sequence

import torch
from torch import nn

from drive_il.scene.scene import STEP_S

USUAL, HIGH = 0.5, 0.9  # the quantiles of a signal in familiar driving, at which it counts as 0 and as 1
HYSTERESIS = 0.3  # the alarm ends this far below its threshold
STOP_BEYOND = 0.999  # the quantile of familiar doubt, and so nearly all of it, beyond which the car stops
QUIET, SLOW, STOP = range(3)


class Alarm(nn.Module):
    """Each signal is averaged over its `seconds`. It should sound in `share` of familiar driving."""

    usual: torch.Tensor
    unit: torch.Tensor
    thresholds: torch.Tensor  # to SLOW, and to STOP

    def __init__(self, seconds: Sequence[float], share: float) -> None:
        super().__init__()
        self.gains, self.share = [min(STEP_S / one, 1) for one in seconds], share
        self.state_size = len(seconds) + 1
        self.register_buffer("usual", torch.zeros(len(seconds)))
        self.register_buffer("unit", torch.ones(len(seconds)))
        self.register_buffer("thresholds", torch.full((2,), torch.inf))

    def forward(self, signals: torch.Tensor, state: torch.Tensor | None) -> tuple[torch.Tensor, torch.Tensor]:
        """The (rows,) doubt; and the state, whose last column is the level: QUIET, SLOW or STOP."""
        smooth = signals if state is None else state[:, :-1].lerp(signals, signals.new_tensor(self.gains))
        doubt = self._doubt(smooth)
        before = torch.zeros_like(doubt) if state is None else state[:, -1]
        sounding = before[:, None] >= before.new_tensor([SLOW, STOP])
        level = _sounds(doubt[:, None], self.thresholds, sounding).sum(dim=1, keepdim=True)
        return doubt, torch.cat([smooth, level], dim=1)

    def _doubt(self, smooth: torch.Tensor) -> torch.Tensor:
        """A soft maximum, in which two high signals say more than one."""
        return (2 * (smooth - self.usual) / self.unit).logsumexp(dim=-1) / 2

    def calibrate(self, drives: Sequence[torch.Tensor]) -> None:
        """On the (steps, signals) of familiar drives."""
        signals = nn.utils.rnn.pad_sequence(list(drives), padding_value=torch.nan).to(self.usual.device)
        state, rows = None, []
        for now in signals:
            rows.append(state := self(now, state)[1])
        smooth, driving = torch.stack(rows)[..., :-1], signals[..., 0].isfinite()
        self.usual, high = smooth[driving].quantile(smooth.new_tensor([USUAL, HIGH]), dim=0)
        self.unit = (high - self.usual).clamp(min=1e-3)
        doubts = self._doubt(smooth)
        tried = doubts[driving].quantile(torch.linspace(0, 1, 401, device=doubts.device))
        sounding, steps = torch.zeros_like(doubts[0, :, None] > tried), torch.zeros_like(tried)
        for now in doubts:  # a drive that has ended is NaN, and silent
            sounding = _sounds(now[:, None], tried, sounding)
            steps += sounding.sum(dim=0)
        threshold = tried[steps <= self.share * driving.sum()][0]
        self.thresholds = torch.stack([threshold, doubts[driving].quantile(STOP_BEYOND).maximum(threshold)])


def _sounds(doubt: torch.Tensor, threshold: torch.Tensor, sounding: torch.Tensor) -> torch.Tensor:
    return doubt > threshold - HYSTERESIS * sounding
