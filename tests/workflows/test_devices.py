import hashlib
import json
from pathlib import Path

import numpy as np
import psutil
import pytest
from followers import follower_store

import drive_il
from drive_il.cli.main import main
from drive_il.datasets.towns import town_opendrive
from drive_il.training import shards

PROBE = Path(__file__).parents[1] / "rank_probe.py"
SMALL = ["budget=smoke", "demonstrations.traffic=[empty]", "device=cpu"]
pytestmark = pytest.mark.usefixtures("no_plugins")


def test_two_ranks_share_the_work_survive_a_failure_and_end_equal(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RANK_PROBE", str(tmp_path))
    (tmp_path / "Town01.xodr").write_text(town_opendrive(0, blocks=2))
    out, others = tmp_path / "run", set(psutil.Process().children())
    command = [
        "train", "experiment=safe_dagger", "policy=vector_mlp", "algorithm.name=probed", f"plugins={PROBE}",
        "devices=2", "fallback=false", "test_towns=Town01", "traffic=empty", "validation.traffic=empty",
        *SMALL, "episodes=1", f"towns={tmp_path}", f"out={out}",
    ]  # fmt: skip
    (tmp_path / "fail").touch()
    assert main(command) == 2
    assert capsys.readouterr().err.endswith("drive-il: Rank 1 met a bad record.\n")
    assert set(psutil.Process().children()) <= others

    (tmp_path / "fail").unlink()
    assert main(command) == 0
    assert set(psutil.Process().children()) <= others
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    assert first["pid"] != second["pid"] and first["first_step"] == second["first_step"] == 4
    assert first["rows"] == second["rows"] == 64 // 2
    for number in "12":
        own, other = set(first["moments"][number]), set(second["moments"][number])
        assert min(len(own), len(other)) > 1000 and not own & other
    last_round = [scene.id for scene in drive_il.read(out / "rollouts")][3:]
    assert first["worlds"] and second["worlds"] and first["worlds"] + second["worlds"] == last_round
    saved = hashlib.sha256((out / "policy" / "weights.safetensors").read_bytes()).hexdigest()
    assert first["weights"] == second["weights"] == saved
    assert first["addresses"] == second["addresses"] == ["127.0.0.1"]
    rounds = json.loads((out / "curves.json").read_text())["validation"]
    assert [(one["step"], one["episodes"]) for one in rounds] == [(4, 4), (8, 4), (12, 4)]
    alone = drive_il.collect(*SMALL, expert_speed=30, towns=tmp_path, out=tmp_path / "alone")
    assert drive_il.read(out / "demonstrations").fingerprint() == alone.fingerprint()


@pytest.mark.long
def test_two_ranks_clone_and_then_share_gail_s_drives(tmp_path):
    """Training itself refuses to go on if their weights differ after a round."""
    data, brief = follower_store(tmp_path / "logs", scenes=10), {"drives": 4, "seconds": 2, "iterations": 3}
    run = drive_il.train(
        *SMALL, experiment="gail_ngsim", data=data, algorithm=brief, devices=2, out=tmp_path / "run"
    )
    assert [one["agent_steps"] for one in run.read("curves")["validation"]] == [80, 160, 240]
    assert drive_il.load_policy(run).fingerprint() != drive_il.load_policy(run.clone).fingerprint()


@pytest.mark.parametrize(("scenes", "ranks"), [(1, 2), (31, 2), (32, 2), (100, 3)])
def test_the_ranks_shards_hold_every_moment_once(monkeypatch, scenes, ranks):
    monkeypatch.setattr(shards, "ranks", lambda: ranks)
    held = []
    for rank in range(ranks):
        monkeypatch.setattr(shards, "rank", lambda rank=rank: rank)
        shard = shards.Shard(scenes)
        held.append(shard.moments(np.concatenate(shard.scenes(np.arange(10 * scenes).reshape(scenes, 10)))))
    assert sorted(np.concatenate(held)) == list(range(10 * scenes))
    assert np.ptp(list(map(len, held))) <= 10


@pytest.mark.parametrize(
    ("overrides", "message"),
    [("devices=0", "from 1 to 64"), ("devices=4 sampling.batch_size=6", "at least 8, not 6")],
)
def test_devices_that_cannot_work_are_refused(tmp_path, overrides, message):
    with pytest.raises(drive_il.UserError, match=message):
        drive_il.train(*overrides.split(), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
