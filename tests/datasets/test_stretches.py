from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from drive_il.datasets.splits import split_scenes
from drive_il.datasets.stretches import Stretch, split_frames
from drive_il.scene.store import Entry


def entry(name, frames, split=None):
    return Entry(
        name, "log", frames, 0, "ClearNoon", "", "", {}, "", 0, split=split, frames=frames, cameras=("front",)
    )


def spans(stretches):
    return [(start, end) for _, start, end in stretches]


def test_every_fifth_block_of_a_lone_recording_is_held_out_between_guards():
    splits = split_frames([entry("lap", 700)])
    assert spans(splits["test"]) == [(240, 300), (540, 600)]
    assert spans(splits["validation"]) == [(60, 120), (660, 700)]
    assert spans(splits["train"]) == [(0, 50), (130, 230), (310, 530), (610, 650)]


def test_many_short_scenes_stay_whole():
    entries = [entry(f"scene{number}", 200) for number in range(60)]
    for name, portions in split_scenes(entries).items():
        assert split_frames(entries)[name] == [Stretch(portion.scene, 0, 200) for portion in portions]


def test_an_official_test_leaves_the_training_scenes_to_training_and_validation():
    splits = split_frames([entry("a", 2000, "train"), entry("b", 2000, "validation")])
    assert splits["test"] == [Stretch(1, 0, 2000)]
    assert {stretch.scene for stretch in splits["train"] + splits["validation"]} == {0}
    assert Stretch(0, 130, 650) in splits["train"]


def test_scenes_without_pictures_or_too_brief_to_label_fill_no_split():
    brief, blind = replace(entry("a", 1, "validation"), track_rows=5), replace(entry("b", 300), cameras=())
    assert split_frames([brief, blind, entry("c", 300, "train")])["test"] == [Stretch(2, 240, 300)]


def test_the_order_of_scenes_in_a_store_changes_nothing():
    entries = [entry("a", 170), entry("b", 230)]
    named = [
        {name: {(order[i].id, *rest) for i, *rest in part} for name, part in split_frames(order).items()}
        for order in (entries, entries[::-1])
    ]
    assert named[0] == named[1]


@given(st.lists(st.integers(5, 3000), min_size=1, max_size=4))
def test_each_split_gets_frames_and_none_lies_near_another_splits(lengths):
    splits = split_frames([entry(f"run{number}", frames) for number, frames in enumerate(lengths)])
    assert splits["test"] and splits["validation"] and splits["train"]
    guard = 10 if min(lengths) >= 300 else 0
    for scene, frames in enumerate(lengths):
        claims = np.zeros(frames + 2 * guard, int)
        for start, end in spans(one for part in splits.values() for one in part if one.scene == scene):
            assert 0 <= start < end <= frames
            claims[start : end + guard] += 1
        assert claims.max() == 1
