"""Which of a store's scenes are learned from, chosen on and tested on. No seed has a say in it."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from drive_il.scene.scene import SPLITS
from drive_il.scene.store import Entry

LONG_STEPS = 1200  # a longer recording is divided within itself
FUTURE_STEPS = 20
_SHARES = {"train": (0.0, 0.7), "validation": (0.7, 0.8), "test": (0.8, 1.0)}
_SHARES_BESIDE_OFFICIAL = {"train": (0.0, 0.9), "validation": (0.9, 1.0)}


class Portion(NamedTuple):
    """A scene, or a stretch of it given as shares of its drivers in their order of entry."""

    scene: int
    start: float = 0.0
    end: float = 1.0

    @property
    def is_whole(self) -> bool:
        return (self.start, self.end) == (0, 1)


def split_scenes(entries: Sequence[Entry]) -> dict[str, list[Portion]]:
    """The portions under each of SPLITS, each source by itself.

    A source's official validation split is our test, since official test splits withhold what happened.
    A scene with `info["exact_split"]` goes whole to the split that it names.
    """
    by_source = defaultdict(list)
    portions: dict[str, list[Portion]] = {name: [] for name in SPLITS}
    for index, entry in enumerate(entries):
        if split := _exact_split(entry):
            portions[split].append(Portion(index))
        else:
            by_source[entry.source].append(index)
    for indices in by_source.values():
        shares = _SHARES
        if any(entries[index].split == "train" for index in indices):
            official = official_test(entries, indices)
            portions["test"] += map(Portion, official)
            indices = [index for index in indices if entries[index].split in ("train", None)]
            shares = _SHARES_BESIDE_OFFICIAL if official else _SHARES
        elif any(entries[index].split == "validation" for index in indices):
            indices = [index for index in indices if entries[index].split != "test"]
        short = [index for index in indices if entries[index].steps <= LONG_STEPS]
        lots = {index: _lot(entries[index].id) for index in short}
        drawn = {name: [i for i in short if low <= lots[i] < high] for name, (low, high) in shares.items()}
        if not all(drawn.values()):
            # Too few for their lots to fill every split: tracks go by rank, and pictures in blocks.
            ranked = sorted((index for index in short if entries[index].track_rows), key=lots.__getitem__)
            held_out = len(shares) - 1
            lots = {index: lots[index] for index in ranked} if len(ranked) > held_out else {}
            hands = [ranked[:-held_out], *([index] for index in ranked[-held_out:])]
            drawn = dict(zip(shares, hands, strict=True)) if lots else {}
        for name, share in shares.items():
            portions[name] += map(Portion, drawn.get(name, []))
            portions[name] += [Portion(index, *share) for index in indices if index not in lots]
    return portions


def official_test(entries: Sequence[Entry], indices: Sequence[int]) -> list[int]:
    """Those of the scenes that their source holds out: its validation split, or else its test split.

    Tracks that end before their future, as in Waymo's test split, are of no use.
    """
    indices = [
        index for index in indices if not entries[index].track_rows or entries[index].steps >= FUTURE_STEPS
    ]
    if exact := [index for index in indices if _exact_split(entries[index]) == "test"]:
        return exact
    held_out = ([index for index in indices if entries[index].split == name] for name in SPLITS[1:])
    return next(filter(None, held_out), [])


def _exact_split(entry: Entry) -> str | None:
    return entry.split if entry.info.get("exact_split") else None


def _lot(scene_id: str) -> float:
    """From 0 to 1, by the scene's id alone, so that more data moves no scene to another split."""
    return int.from_bytes(hashlib.sha256(scene_id.encode(errors="replace")).digest()[:6], "big") / 2**48
