"""Which recorded frames are learned from, chosen on and tested on. No seed has a say in it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from drive_il.datasets.splits import split_scenes
from drive_il.scene.scene import SPLITS
from drive_il.scene.store import Entry

BLOCK_FRAMES = 60
GUARD_SHARE = 6  # a guard is a sixth of a block
_ROUND = 5  # blocks, of which the last is tested on


class Stretch(NamedTuple):
    """A scene's frames from `start` up to `end`."""

    scene: int
    start: int
    end: int


def is_filmed(entry: Entry) -> bool:
    """It has pictures; and if a track must tell its actions, the three steps that this takes."""
    return bool(entry.cameras) and (entry.steps >= 3 or not entry.track_rows)


def split_frames(entries: Sequence[Entry]) -> dict[str, list[Stretch]]:
    """The stretches under each of SPLITS: whole scenes where `split_scenes` gives them, and else blocks."""
    stretches: dict[str, list[Stretch]] = {name: [] for name in SPLITS}
    divided: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    filmed = [scene for scene, entry in enumerate(entries) if is_filmed(entry)]
    for name, portions in split_scenes([entries[scene] for scene in filmed]).items():
        for portion in portions:
            scene = filmed[portion.scene]
            if portion.is_whole:
                stretches[name].append(Stretch(scene, 0, entries[scene].frames))
            else:
                divided[entries[scene].source][scene].add(name)
    for scenes in divided.values():
        size = max(1, min(BLOCK_FRAMES, sum(entries[scene].frames for scene in scenes) // _ROUND))
        # Scenes too short for a round of their own continue each other's count.
        counted = 0
        for scene in sorted(scenes, key=lambda scene: entries[scene].id):
            blocks = blocks_of(Stretch(scene, 0, entries[scene].frames), size)
            first = 0
            if len(blocks) < _ROUND:
                first, counted = counted, counted + len(blocks)
            for name, stretch in _divide(blocks, first, size // GUARD_SHARE, scenes[scene]):
                stretches[name].append(stretch)
    return stretches


def blocks_of(stretch: Stretch, size: int = BLOCK_FRAMES) -> list[Stretch]:
    scene, start, end = stretch
    return [Stretch(scene, first, min(first + size, end)) for first in range(start, end, size)]


def _divide(
    blocks: Sequence[Stretch], first: int, guard: int, splits: Collection[str]
) -> Iterator[tuple[str, Stretch]]:
    """Neighbouring frames are near copies, so the `guard` frames beside a held-out block are in no split."""
    scene, free = blocks[0].scene, 0
    for number, block in enumerate(blocks, first):
        if number % _ROUND == _ROUND - 1 and "test" in splits:
            yield "test", block
        elif number % (2 * _ROUND) == 1:
            yield "validation", block
        else:
            continue
        if free < block.start - guard:
            yield "train", Stretch(scene, free, block.start - guard)
        free = block.end + guard
    if free < blocks[-1].end:
        yield "train", Stretch(scene, free, blocks[-1].end)
