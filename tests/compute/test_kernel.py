import subprocess
import sys

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from drive_il.compute import kernel as kernel_module
from drive_il.compute.device import CPU
from drive_il.compute.kernel import kernel, team_kernel
from drive_il.compute.random import uniform
from drive_il.compute.table import Table, record

ITEM = record(flag=np.int8, value=np.float32, pair=(np.int32, 2))


@kernel(item_us=1000)
def number(index, items):
    items[index].value += index
    items[index].pair[1] = 2 * index


@team_kernel(stages=2, item_us=1000)
def square_then_sum(row, stage, member, team, values, sums):
    if stage == 0:
        for column in range(member, values.shape[1], team):
            values[row, column] *= values[row, column]
    elif member == 0:
        for column in range(values.shape[1]):
            sums[row] += values[row, column]


@kernel(item_us=1)
def fill_uniform(index, values):
    values[index] = uniform(7, index)


@given(st.integers(0, 9), st.integers(1, 5))
def test_each_item_runs_once_on_any_number_of_threads(count, threads):
    items, before = Table.zeros(ITEM, 9, CPU), torch.get_num_threads()
    torch.set_num_threads(threads)
    number(count, CPU, items)
    torch.set_num_threads(before)
    expected = [*range(count), *[0] * (9 - count)]
    assert items["value"].tolist() == expected
    assert items.read()["pair"].tolist() == [[0, 2 * index] for index in expected]


def test_stages_run_in_order():
    sums = torch.zeros(2)
    square_then_sum(2, CPU, torch.tensor([[1.0, 2, 3], [4, 5, 6]]), sums)
    assert sums.tolist() == [14, 77]


def test_random_numbers_are_uniform_and_uncorrelated():
    values = torch.zeros(20_000, dtype=torch.float64)
    fill_uniform(len(values), CPU, values)
    assert stats.kstest(values, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 0.03


def test_a_second_process_compiles_nothing():
    program = (
        "from drive_il.datasets.towns import generate_town\n"
        "from drive_il.sim.embedded.simulator import EmbeddedSimulator, Episode, step_world\n"
        "episodes = [Episode(generate_town(0, 2), 0)]\n"
        "EmbeddedSimulator(episodes).reset(episodes)\n"
        "print(len(step_world._cpu.stats.cache_misses))"
    )
    misses = [subprocess.check_output([sys.executable, "-c", program], text=True) for _ in range(2)]
    assert misses[1] == "0\n"


def test_an_edit_in_an_imported_module_changes_the_cache_folder(tmp_path, monkeypatch):
    package = tmp_path / "drive_il"
    package.mkdir()
    monkeypatch.setattr(kernel_module, "__file__", str(package / "compute" / "kernel.py"))
    (package / "top.py").write_text("from drive_il.below import LIMIT\n")
    digests = set()
    for limit in (1, 2):
        (package / "below.py").write_text(f"LIMIT = {limit}\n")
        digests.add(kernel_module._source_digest("drive_il.top"))
    assert len(digests) == 2
