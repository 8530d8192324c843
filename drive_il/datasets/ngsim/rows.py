"""Turn blocks of an NGSIM table into typed rows, each with the recording that it belongs to."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from drive_il.datasets.ngsim.forms import columns_of, is_reconstructed
from drive_il.datasets.ngsim.sites import FRAME_MS, I_80, SITES, UNKNOWN, Site, site_named
from drive_il.datasets.table_layout import key
from drive_il.datasets.tables import Block, Table

# In the file's own units. What is not given is 0, but NaN for `across` and `speed`.
ROW = np.dtype(
    [
        ("step", "i8"), ("recording", "i4"), ("vehicle", "i4"), ("total", "i4"), ("along", "f4"),
        ("across", "f4"), ("length", "f4"), ("width", "f4"), ("speed", "f4"), ("lane", "i1"),
        ("junction", "i1"), ("kind", "i1"), ("direction", "i1"), ("line", "u4"),
    ]
)  # fmt: skip
MAX_ID, MAX_TIME_MS, MAX_POSITION, MAX_SIZE = 2**31 - 1, 10**15, 100_000, 300
HIGHEST_CODES = {"lane": 99, "junction": 99, "kind": 3, "direction": 4}  # others, such as 9999, mean none
ROUNDED_MS = 10**7  # what six digits keep of a time
SAME_DAY_MS = 6 * 3_600_000


class Clock(Enum):
    BOTH = auto()  # steps are frames, and Global_Time tells the recordings apart
    FRAMES = auto()  # Global_Time is missing or rounded
    TIME = auto()  # Frame_ID is missing or renumbered: steps count from the time's zero


class Recording(NamedTuple):
    site: Site
    epoch: int | None  # Global_Time at step 0


class RowReader:
    """`recordings` grows as rows are read, and a row's `recording` is a value of it."""

    def __init__(self, table: Table) -> None:
        self.table, self.columns = table, columns_of(table)
        self.name = table.path / (table.member or "")
        self.recordings: dict[Recording, int] = {}
        self.clock = Clock.BOTH
        self.count = self._rounded_time = 0
        self._sites = [*SITES, UNKNOWN]

    def __iter__(self) -> Iterator[np.ndarray]:
        blocks = self.table.blocks(list(self.columns.values()))
        with ThreadPoolExecutor(1) as parser:  # a second core parses the next block meanwhile
            coming = parser.submit(next, blocks, None)
            while block := coming.result():
                coming = parser.submit(next, blocks, None)
                if not self.count:
                    self._judge(block)
                self.count += len(block.lines)
                yield self._rows(block)
        pa.default_memory_pool().release_unused()

    def _judge(self, block: Block) -> None:
        """The first block tells which columns are filled, and how far the two clocks can be trusted."""
        for name in ("across", "time", "frame"):
            spare = name == "across" or {"time", "frame"} <= self.columns.keys()
            if spare and name in self.columns and np.isnan(self._optional(block, name)).all():
                del self.columns[name]
        if "time" not in self.columns:
            self.clock = Clock.FRAMES
        elif "frame" not in self.columns:
            self.clock = Clock.TIME
        else:
            self.clock = _clock(*(self._whole(block, name) for name in ("vehicle", "frame", "time")))

    def _rows(self, block: Block) -> np.ndarray:
        rows = np.zeros(len(block.lines), ROW)
        rows["line"], rows["vehicle"] = block.lines, self._whole(block, "vehicle")
        time = self._times(block) if "time" in self.columns else np.zeros(len(rows), np.int64)
        by_time = self.clock is Clock.TIME
        rows["step"] = (time + FRAME_MS // 2) // FRAME_MS if by_time else self._whole(block, "frame")
        epoch = time - FRAME_MS * rows["step"] if self.clock is Clock.BOTH else np.zeros_like(time)
        rows["recording"] = self._recordings(self._site_numbers(block, time), epoch)
        if self.clock is not Clock.BOTH and "total" in self.columns:
            rows["total"] = self._whole(block, "total")  # tells two vehicles with one id apart
        for name in ("along", "across"):
            rows[name] = self._position(block, name) if name in self.columns else np.nan
        for name in ("length", "width"):
            if name in self.columns:
                size = np.nan_to_num(self._optional(block, name))
                block.require((size >= 0) & (size < MAX_SIZE), self.columns[name], "is no vehicle's size")
                rows[name] = size
        rows["speed"] = self._optional(block, "speed").clip(-1e4, 1e4) if "speed" in self.columns else np.nan
        for name, highest in HIGHEST_CODES.items():
            if name in self.columns:
                code = self._optional(block, name)
                rows[name] = np.where((code >= 1) & (code <= highest), code, 0)
        return rows

    def _times(self, block: Block) -> np.ndarray:
        """A spreadsheet's 1.11885E+12 will do for a file of one recording, where every row has the same."""
        time, column = self._whole(block, "time"), self.columns["time"]
        for row in np.flatnonzero(time % ROUNDED_MS == 0)[:1]:
            if "e" in block.cells[column][row].as_py().lower():
                self._rounded_time = self._rounded_time or int(time[row])
                if self.clock is not Clock.FRAMES or (time != self._rounded_time).any():
                    cause = "was rounded by a spreadsheet, so the recordings cannot be told apart"
                    raise block.error(int(row), column, cause)
        return time

    def _optional(self, block: Block, name: str) -> np.ndarray:
        return block.numbers(self.columns[name], allow_empty=True)

    def _whole(self, block: Block, name: str) -> np.ndarray:
        values, column = block.numbers(self.columns[name]), self.columns[name]
        highest, unit = (MAX_TIME_MS, " of milliseconds") if name == "time" else (MAX_ID, "")
        good = (values >= 0) & (values <= highest) & (values == np.floor(values))
        block.require(good, column, f"is not a whole number{unit} from 0 to {highest:.2g}")
        return values.astype(np.int64)

    def _position(self, block: Block, name: str) -> np.ndarray:
        values = block.numbers(self.columns[name])
        block.require(np.abs(values) < MAX_POSITION, self.columns[name], "is far outside any NGSIM site")
        return values + 0  # turns -0 into 0

    def _site_numbers(self, block: Block, time: np.ndarray) -> np.ndarray:
        """(rows,) into `_sites`: by Location, else by the date, else by the file's name."""
        by_name = I_80 if is_reconstructed(self.table) else site_named(self.name)
        numbers = np.full(len(block.lines), self._sites.index(by_name))
        for number, site in enumerate(SITES):
            numbers[np.abs(time - min(site.periods.values())) < SAME_DAY_MS] = number
        if "site" in self.columns:
            locations = block.cells[self.columns["site"]].dictionary_encode()
            stated = np.array([self._site_number(key(name)) for name in locations.dictionary.to_pylist()])
            stated = stated[locations.indices.to_numpy()]
            numbers = np.where(stated >= 0, stated, numbers)
        return numbers

    def _site_number(self, location: str) -> int:
        if not location:
            return -1
        keys = [key(site.name) for site in self._sites]
        if location not in keys:
            self._sites.append(Site(location))
        return [*keys, location].index(location)

    def _recordings(self, site: np.ndarray, epoch: np.ndarray) -> np.ndarray:
        epochs, epoch_number = np.unique(epoch, return_inverse=True)
        pairs, pair_number = np.unique(site * len(epochs) + epoch_number, return_inverse=True)
        numbers = []
        for at, start in zip(pairs // len(epochs), epochs[pairs % len(epochs)].tolist(), strict=True):
            recording = Recording(self._sites[at], None if self.clock is Clock.FRAMES else start)
            numbers.append(self.recordings.setdefault(recording, len(self.recordings)))
        return np.array(numbers)[pair_number]


def _clock(vehicle: np.ndarray, frame: np.ndarray, time: np.ndarray) -> Clock:
    def distinct(*columns: np.ndarray) -> int:
        order = np.lexsort(columns)
        return 1 + int(np.any([np.diff(column[order]) != 0 for column in columns], axis=0).sum())

    moments = distinct(vehicle, frame, time)
    if distinct(vehicle, time) < 0.7 * moments:
        return Clock.FRAMES
    epoch = time - FRAME_MS * frame
    # Where frames were renumbered, no two rows of a vehicle agree on when the recording began.
    agree = distinct(vehicle, epoch) < 0.99 * moments
    known = np.isin(epoch, [start for site in SITES for start in site.periods.values()]).mean() > 0.5
    return Clock.BOTH if agree or known or distinct(vehicle) == moments else Clock.TIME
