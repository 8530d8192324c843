"""Memories: from each step's features to features that know the past."""

import torch
from torch import nn

from drive_il.errors import UserError
from drive_il.registry import register


@register("memory", "lstm")
class LstmMemory(nn.Module):
    """It learns on windows of `window` steps, of which the first `burn_in` only warm its state up.

    The present features pass by it too, so that it need only learn what they lack.
    """

    def __init__(self, features: int, hidden: int, window: int, burn_in: int) -> None:
        super().__init__()
        if window not in range(1, 1001) or burn_in not in range(int(window)) or isinstance(window, float):
            raise UserError(
                f"A memory needs whole numbers 0 ≤ burn_in < window ≤ 1000, not {burn_in} and {window}."
            )
        self.window, self.burn_in = window, burn_in
        self.lstm = nn.LSTM(features, hidden, batch_first=True)
        self.features = features + hidden

    def forward(
        self, features: torch.Tensor, state: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """(rows, steps, features) to the same, and the (rows, state) after them. A fresh state is zeros."""
        before = None if state is None else tuple(part[None].contiguous() for part in state.chunk(2, dim=1))
        remembered, after = self.lstm(features, before)
        return torch.cat([features, remembered], dim=2), torch.cat(after, dim=2)[0]
