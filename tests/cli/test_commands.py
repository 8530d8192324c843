import json
import shutil
import subprocess
import sys

import pytest
import torch

import drive_il
from drive_il.cli.main import main
from drive_il.datasets.towns import town_opendrive
from drive_il.runs.folder import claim
from drive_il.sim import play

ODD_NAME = "é, a=b 2024_01 ${x} 'q'"


def snapshot(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if path.is_file() and path.name != ".lock"
    }


@pytest.fixture(scope="module")
def towns(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps") / ODD_NAME
    folder.mkdir()
    for seed, name in enumerate(["Town01", "Town02"]):
        (folder / f"{name}.xodr").write_text(town_opendrive(seed))
    (folder / "Cut.xodr").write_text(town_opendrive(0)[:5000])
    return folder


@pytest.fixture(scope="module")
def trained(towns):
    out = towns.parent / f"run {ODD_NAME}"
    command = ["train", "experiment=quickstart", "budget=smoke", f"towns={towns}", f"out={out}"]
    assert main(command) == 0
    return out, command


def test_train_leaves_scores_episodes_a_policy_and_a_report(trained):
    out, _ = trained
    summary = json.loads((out / "summary.json").read_text())
    assert summary["episodes"] == len(drive_il.read(out / "episodes")) == 4
    assert 0 <= summary["driving_score"] <= 100 * summary["route_completion"] + 1e-9 <= 100
    assert sum(kind.startswith("collision") for kind in summary["infractions"]) == 3
    assert {scene.road_map.name for scene in drive_il.read(out / "demonstrations")} == {"Town01"}
    assert {(scene.road_map.name, scene.weather) for scene in drive_il.read(out)} == {
        ("Town02", "WetSunset"),
        ("Town02", "SoftRainSunset"),
    }
    assert (out / "report.html").stat().st_size > 10_000


def test_the_same_command_returns_the_finished_result(trained, capsys):
    out, command = trained
    before = snapshot(out)
    assert main(command) == 0
    assert snapshot(out) == before and f"Report: {out / 'report.html'}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "named"), [("seed=1", "seed was 0 and is now 1"), ("test_towns=Town01", "test_towns")]
)
def test_a_different_run_is_refused_untouched(trained, capsys, change, named):
    out, command = trained
    before = snapshot(out)
    assert main([*command, change]) == 2
    assert snapshot(out) == before and named in capsys.readouterr().err


def test_evaluate_repeats_the_test_of_train_and_owns_up_to_a_known_town(trained, towns, tmp_path):
    out, _ = trained
    again = drive_il.evaluate(drive_il.load_policy(out), towns=towns, budget="smoke", out=tmp_path / "again")
    assert again.summary["driving_score"] == json.loads((out / "summary.json").read_text())["driving_score"]
    known = drive_il.evaluate(
        out,
        map=shutil.copy(towns / "Town01.xodr", tmp_path / "Mine.xodr"),
        budget="smoke",
        out=tmp_path / "known",
    )
    assert again.summary["notes"] == ["The budget cut 4 of 4 episodes short, so these scores mean nothing."]
    assert "trained in Town01" in known.summary["notes"][-1]


def test_collect_resumes_and_its_store_trains(towns, trained, tmp_path, monkeypatch):
    command = ["collect", "driver=expert", "budget=smoke", f"towns={towns}"]
    monkeypatch.setattr(play, "MAX_BATCH_WORLDS", 1)
    assert main([*command, f"out={tmp_path / 'whole'}"]) == 0
    play_batch, played = play.play, []

    def interrupted_once(*args):
        played.append(args[2][0].seed)
        if len(played) == 2:
            raise KeyboardInterrupt
        return play_batch(*args)

    monkeypatch.setattr(play, "play", interrupted_once)
    assert [main([*command, f"out={tmp_path / 'cut'}"]) for _ in range(2)] == [130, 0]
    assert len(played) == 4 and played[1] == played[2]
    assert drive_il.read(tmp_path / "cut").fingerprint() == drive_il.read(tmp_path / "whole").fingerprint()
    monkeypatch.undo()
    run = drive_il.train(
        data=tmp_path / "cut", init=trained[0], towns=towns, budget="smoke", out=tmp_path / "run"
    )
    assert not run.demonstrations.exists() and run.summary["episodes"] == 4


def test_a_function_drives_the_nocrash_grid(tmp_path):
    def straight_on(observation):
        return torch.tensor([1.0, 0.0]).expand(len(observation["speed"]), 2)

    run = drive_il.evaluate(
        straight_on, suite="nocrash", test_towns="Generated0", budget="smoke", out=tmp_path / "run"
    )
    assert list(run.summary["conditions"]) == [
        f"Generated0, {traffic}" for traffic in ("empty", "regular", "dense")
    ]
    assert run.summary["episodes"] == 12 and run.summary["route_completion"] > 0
    assert "privileged state, through: vectors" in run.summary["notes"][-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train stepz=3", "'stepz' for train. Did you mean 'steps'?"),
        ("train learning_rate=1", "Did you mean 'algorithm.learning_rate'?"),
        ("train +stepz=3", "stepz"),
        ("train +policy.haed=3", "Did you mean 'head'?"),
        ("train +algorithm.momentum=1", "momentum"),
        ("train experiment=quikstart", "Did you mean 'quickstart'?"),
        ("train steps=many", "steps"),
        ("train steps=0", "steps must be a number from 1"),
        ("train algorithm.learning_rate=null", "must be a number"),
        ("train policy.head.plan_weight=abc", "must be a number"),
        ("train test_towns=[]", "at least one"),
        ("collect demonstrations.weather=test", "kept for testing"),
        ("evaluate driver=expert suite=nocrash traffic=dnse", "Did you mean 'dense'?"),
        ("train quickstart", "not of the form key=value"),
        ("train policy.head.name=other", "Unknown head 'other'"),
        ("train policy.head.hidden=wide", "policy"),
        ("train sim=unreal", "Unknown sim 'unreal'"),
        ("train towns=nowhere", "nowhere is not a folder"),
        ("train towns=TOWNS test_towns=Town07", "Town07.xodr"),
        ("train data=TOWNS/Nowhere", "No such file"),
        ("evaluate", "needs driver="),
        (
            "evaluate driver=expret",
            "neither a run's folder nor one of: acc, cacc, constant_velocity, expert,",
        ),
        ("evaluate driver=TOWNS", "holds no trained policy"),
        ("evaluate driver=expert map=TOWNS/Cut.xodr", "Cut.xodr"),
        ("evaluate driver=expert traffic=heavy", "Unknown traffic 'heavy'"),
        ("evaluate driver=expert weather=Snow", "Unknown weather 'Snow'"),
        ("evaluate driver=expert device=tpu", "Unknown device 'tpu'"),
        (
            "collect demonstrations.traffic=[jam]",
            "jam",
        ),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(arguments, message, towns, tmp_path, capsys):
    words = [word.replace("TOWNS", str(towns)) for word in arguments.split()]
    assert main([*words, "budget=smoke", f"out={tmp_path / 'out'}"]) == 2
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "content"), [("last.ckpt", "hello"), ("summary.json", '{"version": 1}'), ("run.json", "{")]
)
def test_a_damaged_run_names_the_file(trained, tmp_path, capsys, name, content):
    out = shutil.copytree(trained[0], tmp_path / "run")
    (out / name).write_text(content)
    if name == "last.ckpt":
        shutil.rmtree(out / "policy")
    assert main([*trained[1][:-1], f"out={out}"]) == 2
    assert f"{out / name} is damaged" in capsys.readouterr().err


def test_a_folder_in_use_or_of_other_files_is_refused(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(drive_il.UserError, match="not a drive-il run"), claim(tmp_path, "train", {}, {}):
        pass
    out = tmp_path / "out"
    with (
        claim(out, "train", {}, {}),
        pytest.raises(drive_il.UserError, match="in use"),
        claim(out, "train", {}, {}),
    ):
        pass


def test_help_and_config_mistakes_do_not_wait_for_torch():
    program = "from drive_il.cli.main import *; main(['train', 'x=1']); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_no_command_waits_for_lightning_before_it_can_refuse():
    workflows = ", ".join(f"drive_il.workflows.{name}" for name in ("train", "evaluate", "collect", "doctor"))
    code = f"import sys, {workflows}; sys.exit(bool({{'pytorch_lightning', 'timm'}} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
