import pytest
from ngsim_text import cruise, text

import drive_il
from drive_il.datasets.towns import town_opendrive


@pytest.fixture(scope="session")
def small_towns(tmp_path_factory):
    folder = tmp_path_factory.mktemp("towns")
    for seed in (1, 2):
        (folder / f"Small{seed}.xodr").write_text(town_opendrive(seed, blocks=2))
    return folder


@pytest.fixture(scope="session")
def demonstrations(small_towns, tmp_path_factory):
    folder, short = tmp_path_factory.mktemp("demonstrations"), {"seconds": 3, "seats": 4}
    return drive_il.collect(
        towns=small_towns, train_towns="Small1", hours=0.01, demonstrations=short, out=folder
    )


@pytest.fixture(scope="session")
def brief(small_towns, demonstrations):
    """The settings of a training run that takes a second."""
    return [
        "experiment=town_bc", "policy=vector_mlp", f"data={demonstrations.path}", f"towns={small_towns}",
        "test_towns=Small2", "traffic=empty", "steps=6", "sampling.batch_size=8", "validation.rounds=3",
        "budget.episodes=2", "budget.episode_seconds=1", "device=cpu",
    ]  # fmt: skip


@pytest.fixture(scope="session")
def trained(brief, tmp_path_factory):
    return drive_il.train(*brief, out=tmp_path_factory.mktemp("runs") / "<b>=1+1")


@pytest.fixture(scope="session")
def highway(tmp_path_factory):
    """Twenty cars in two lanes, at 15 m/s and 3 s apart, each seen for 12 s."""
    path = tmp_path_factory.mktemp("highway") / "i-80.csv"
    path.write_text(text([row for n in range(20) for row in cruise(n + 1, n % 2 + 1, 15 * n + 1, steps=120)]))
    return path
