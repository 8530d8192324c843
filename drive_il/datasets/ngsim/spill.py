"""Sort more rows than memory should hold: by recording, vehicle and step, through a temporary file."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from drive_il.datasets.ngsim.rows import ROW

RUN_ROWS = 400_000  # sorted in memory at a time
BATCH_ROWS = 60_000  # handed back at a time, roughly
IDS_TOGETHER = 64  # neighbouring vehicle ids that share an entry of the index


class Spill:
    def __init__(self, file: IO[bytes], blocks: Iterable[np.ndarray]) -> None:
        self._file, self._written = file, 0
        self._index: dict[int, list[np.ndarray]] = defaultdict(list)  # (entries, 3): ids, first row, rows
        self.sizes: Counter[int] = Counter()  # rows written, by recording
        self._duplicates: Counter[int] = Counter()
        run: list[np.ndarray] = []
        for block in blocks:
            run.append(block)
            if sum(map(len, run)) >= RUN_ROWS:
                self._write(run)
        if run:
            self._write(run)

    def batches(self, recording: int) -> Iterator[tuple[np.ndarray, int]]:
        """Sorted rows of whole vehicles. Each batch counts some of the duplicates that were dropped."""
        runs, dropped = self._index[recording], self._duplicates[recording]
        entries = np.concatenate(runs)
        groups, group = np.unique(entries[:, 0], return_inverse=True)
        sizes = np.bincount(group, entries[:, 2])
        batch = (np.cumsum(sizes) - sizes) // BATCH_ROWS
        for ids in np.split(groups, np.flatnonzero(np.diff(batch)) + 1):
            wanted = [run[slice(*np.searchsorted(run[:, 0], [ids[0], ids[-1] + 1]))] for run in runs]
            slices = [self._read(entries[0, 1], entries[:, 2].sum()) for entries in wanted if len(entries)]
            rows, repeats = _in_order(slices) if len(slices) > 1 else (slices[0], ())
            yield rows, dropped + len(repeats)
            dropped = 0

    def _write(self, run: list[np.ndarray]) -> None:
        rows, repeats = _in_order(run)
        self._duplicates.update(dict(enumerate(np.bincount(repeats).tolist())))
        self._file.write(rows.data)
        recording, group = rows["recording"], rows["vehicle"] // IDS_TOGETHER
        starts = np.flatnonzero(np.diff(recording, prepend=-1) | np.diff(group, prepend=-1))
        entries = np.column_stack([group[starts], self._written + starts, np.diff(starts, append=len(rows))])
        numbers, firsts = np.unique(recording[starts], return_index=True)
        for number, own in zip(numbers.tolist(), np.split(entries, firsts[1:]), strict=True):
            self._index[number].append(own)
            self.sizes[number] += int(own[:, 2].sum())
        self._written += len(rows)

    def _read(self, first: int, count: int) -> np.ndarray:
        self._file.seek(first * ROW.itemsize)
        return np.frombuffer(self._file.read(count * ROW.itemsize), ROW)


def _in_order(blocks: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The rows without exact duplicates, and the recording of each duplicate. Empties `blocks`."""
    rows = np.concatenate([block.view(np.uint32) for block in blocks]).view(ROW)
    blocks.clear()
    owner = rows["recording"].astype(np.int64) << 32 | rows["vehicle"]
    totals = [rows["total"]] if rows["total"].any() else []
    rows = rows.take(np.lexsort([rows["step"], *totals, owner]))
    words = rows.view(np.uint32).reshape(len(rows), -1)[:, :-1]  # all but the line
    same_step = np.flatnonzero(rows["step"][1:] == rows["step"][:-1]) + 1
    repeats = same_step[(words[same_step] == words[same_step - 1]).all(axis=1)]
    kept = rows.take(np.delete(np.arange(len(rows)), repeats)) if len(repeats) else rows
    return kept, rows["recording"][repeats]
