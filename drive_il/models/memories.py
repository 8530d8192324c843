"""Memories: from each step's features to features that know the past."""

from typing import Any

import torch
from torch import nn

from drive_il.errors import UserError
from drive_il.registry import register


@register("memory", "lstm")
class LstmMemory(nn.Module):
    """It learns on windows of `window` steps, of which the first `burn_in` only warm its state up.

    A drive is far longer than a window, and cells that were never taught to forget drift to values that
    training has not seen. So with `fading`, their contents die away in about half a window. With `bypass`
    the present features pass by it too, so that it need only learn what they lack.
    """

    kept: torch.Tensor  # the share of a cell that lasts from one step to the next, before its own gate

    def __init__(
        self, features: int, hidden: int, window: int, burn_in: int, layers: int = 1, bypass: bool = True,
        fading: bool = True,
    ) -> None:  # fmt: skip
        super().__init__()
        if window not in range(1, 1001) or burn_in not in range(int(window)) or isinstance(window, float):
            raise UserError(
                f"A memory needs whole numbers 0 ≤ burn_in < window ≤ 1000, not {burn_in} and {window}."
            )
        self.window, self.burn_in = window, burn_in
        self.lstm, self.bypass = nn.LSTM(features, hidden, layers, batch_first=True), bypass
        self.features = features * bypass + hidden
        self.register_buffer("kept", torch.tensor(max(1 - 2 / window, 0.0) if fading else 1.0))
        self.register_load_state_dict_pre_hook(_from_version_2)

    def forward(
        self, features: torch.Tensor, state: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """(rows, steps, features) to the same, and the (rows, state) after them. A fresh state is zeros."""
        shape = (len(features), 2, self.lstm.num_layers, self.lstm.hidden_size)
        before = features.new_zeros(shape) if state is None else state.reshape(shape)
        steps, ends = features.unbind(dim=1), []
        for (hidden, cells), weights in zip(before.permute(2, 1, 0, 3), self.lstm.all_weights, strict=True):
            inputs, steps = steps, ()
            for step in inputs:
                hidden, cells = torch.lstm_cell(step, (hidden, cells * self.kept), *weights)
                steps += (hidden,)
            ends.append(torch.stack([hidden, cells], dim=1))
        remembered, after = torch.stack(steps, dim=1), torch.stack(ends, dim=2)
        return torch.cat([features, remembered], dim=2) if self.bypass else remembered, after.flatten(1)


def _from_version_2(memory: LstmMemory, weights: dict[str, torch.Tensor], prefix: str, *_: Any) -> None:
    """The memories of such a policy do not fade."""
    weights.setdefault(f"{prefix}kept", torch.tensor(1.0))
