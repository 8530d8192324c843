from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from drive_il.datasets.splits import Portion, split_scenes


def entries(count, split=None, steps=91, source="a"):
    return [
        SimpleNamespace(
            id=f"{split}{index}", split=split, steps=steps, track_rows=steps, source=source, info={}
        )
        for index in range(count)
    ]


def ids(scenes):
    return {
        name: {scenes[portion.scene].id for portion in part} for name, part in split_scenes(scenes).items()
    }


def test_the_official_validation_split_is_the_test_and_nothing_else():
    found = ids([*entries(200, "train"), *entries(9, "validation"), *entries(9, "test")])
    assert found["test"] == {f"validation{index}" for index in range(9)}
    assert found["train"] | found["validation"] == {f"train{index}" for index in range(200)}
    assert 10 < len(found["validation"]) < 35 and not found["train"] & found["validation"]


@given(st.integers(60, 300))
def test_more_data_moves_no_scene_to_another_split(count):
    few, many = ids(entries(count)), ids(entries(600)[::-1])
    assert all(few[name] <= many[name] for name in few) and sum(map(len, few.values())) == count


def test_a_test_split_without_futures_is_passed_over():
    found = ids([*entries(100, "train"), *entries(9, "test", steps=11)])
    assert set().union(*found.values()) == {f"train{index}" for index in range(100)} and all(found.values())


@given(st.integers(3, 12))
def test_a_few_scenes_fill_every_split_with_whole_ones(count):
    parts = split_scenes(entries(count)).values()
    assert all(parts) and sorted(one for part in parts for one in part) == list(map(Portion, range(count)))


def test_a_long_recording_and_a_lone_scene_are_divided_within():
    for scenes in (entries(1), [*entries(1, steps=9000), *entries(100, source="b")]):
        firsts = [portions[0] for portions in split_scenes(scenes).values()]
        assert firsts == [Portion(0, 0, 0.7), Portion(0, 0.7, 0.8), Portion(0, 0.8, 1)]
