"""Many maps' tables, joined so that one launch can serve worlds on different maps."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from drive_il.compute.table import Table, record


def join_tables(
    maps: Sequence[Mapping[str, np.ndarray]], device: torch.device
) -> dict[str, Table | torch.Tensor]:
    """Concatenate each named array over the maps, and add `bounds`.

    Map m's rows of the table `lanes` are `lanes[bounds[m].lanes : bounds[m + 1].lanes]`. Indices within
    the rows are left as they are, so they count from the map's own first row.
    """
    names = list(maps[0])
    bounds = np.zeros(len(maps) + 1, record(**dict.fromkeys(names, np.int32)))
    joined: dict[str, Table | torch.Tensor] = {}
    for name in names:
        parts = [tables[name] for tables in maps]
        bounds[name][1:] = np.cumsum([len(part) for part in parts])
        spare = np.zeros((1, *parts[0].shape[1:]), parts[0].dtype)  # CUDA has no empty arrays
        rows = np.concatenate([*parts, spare], dtype=parts[0].dtype)
        joined[name] = Table(rows, device) if rows.dtype.names else torch.from_numpy(rows).to(device)
    return {**joined, "bounds": Table(bounds, device)}
