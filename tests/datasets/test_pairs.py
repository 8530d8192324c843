import numpy as np
import pytest

import drive_il
from drive_il.datasets.pairs import NUMBERS, OF_GAPS, TEXTS


def rows(of_gaps, unit=1.0):
    """Ten pairs that each begin at 0 s. The leader sways about the follower's steady 10 m/s."""
    for pair in range(10):
        for time in np.arange(100) / 10:
            gap, leader_speed = 20 + pair + 3 * np.sin(time), unit * (10 + 3 * np.cos(time))
            yield (
                (pair, time, gap, 10 * unit, leader_speed)
                if of_gaps
                else (
                    pair,
                    "am",
                    pair,
                    pair + 50,
                    time,
                    10 * time,
                    10 * unit,
                    10 * time + gap + 4,
                    leader_speed,
                    4,
                )
            )


def read(path, of_gaps, lines):
    header = OF_GAPS if of_gaps else TEXTS + NUMBERS
    path.write_text("\n".join(",".join(map(str, line)) for line in (header, *lines)))
    return list(drive_il.read(path))


@pytest.mark.parametrize("of_gaps", [True, False])
def test_a_table_in_the_order_of_time_gives_the_same_scenes_and_holds_some_out(tmp_path, of_gaps):
    clean = read(tmp_path / "a.csv", of_gaps, rows(of_gaps))
    by_time = read(
        tmp_path / "b.csv", of_gaps, sorted(rows(of_gaps), key=lambda row: row[1 if of_gaps else 4])
    )
    assert [scene.steps for scene in by_time] == [100] * 10
    assert all(
        (one.tracks.states == other.tracks.states).all() for one, other in zip(clean, by_time, strict=True)
    )
    assert [scene.split for scene in clean] == ["train"] * 6 + ["validation"] * 2 + ["test"] * 2


@pytest.mark.parametrize("of_gaps", [True, False])
def test_speeds_in_another_unit_are_refused(tmp_path, of_gaps):
    with pytest.raises(drive_il.UserError, match=r"kmh\.csv.*0\.28 times as fast"):
        read(tmp_path / "kmh.csv", of_gaps, rows(of_gaps, 3.6))
