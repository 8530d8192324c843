import json
import os
from pathlib import Path

import pytest

from drive_il import UserError, registry
from drive_il.cli.main import main
from drive_il.datasets.towns import town_opendrive
from drive_il.sim import driver  # noqa: F401  (ours are registered before the table is copied)
from drive_il.workflows.sweep import jobs_of

pytestmark = pytest.mark.usefixtures("no_plugins")
# While there is a file called `broken`, the next job is killed as it starts.
PLUGIN = """
import os, signal
from drive_il import register

if os.path.exists("broken") and os.getpid() != TESTS:
    os.remove("broken")
    os.kill(os.getpid(), signal.SIGKILL)

@register("driver", "mine")
def mine():
    from drive_il.sim.driver import Expert
    return Expert()
"""


def test_a_killed_job_loses_no_other_and_is_all_that_runs_again(tmp_path, monkeypatch, capsys):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(registry._parts, "driver", dict(registry._parts["driver"]))
    out, town = Path("é, a=b ${x}"), Path("a town, x=1.xodr")
    town.write_text(town_opendrive(0, blocks=2))
    Path("mine.py").write_text(PLUGIN.replace("TESTS", str(os.getpid())))
    Path("broken").touch()
    command = ["evaluate", "driver=expert,mine", "-m", "plugins=mine.py", f"map={town}", f"out={out}"]
    command += ["budget=smoke", "episodes=1", "traffic=empty"]
    assert main([*command, "hydra/launcher=joblib", "hydra.launcher.n_jobs=1"]) == 2
    table, complaint = capsys.readouterr()
    assert "driver=expert  failed: It was killed" in table and "driver=mine    driving score" in table
    assert "drive-il report 'é, a=b ${x}'" in table and "1 of 2 jobs failed" in complaint
    record = json.loads((out / "driver=mine" / "run.json").read_text())
    assert record["group"] == out.name and "group" not in record["identity"]
    assert record["config"]["map"] == str(town) and list(record["provenance"]["plugins"]) == ["mine.py"]

    Path("broken").touch()
    assert main(command) == 2
    again, remarks = capsys.readouterr()
    assert again == table and "1 of 2 jobs to run.\nStarting driver=expert\n" in remarks
    assert {path.name for path in out.iterdir()} == {".logs", "driver=mine"}
    assert {path.name for path in Path().iterdir()} <= {out.name, town.name, "mine.py", "__pycache__"}
    assert not list(out.rglob("*.yaml"))


def test_jobs_are_named_by_what_differs():
    jobs = jobs_of("train", ["seed=range(2)", "policy=blind,vector_mlp", "steps=7", "out=a,b"])
    assert {job.name for job in jobs} == {
        f"policy={policy},seed={seed}" for policy in ("blind", "vector_mlp") for seed in (0, 1)
    }
    last = jobs[-1].config
    assert (last.seed, last.policy["encoder"]["name"], last.steps) == (1, "mlp", 7)
    assert (last.out, last.group) == ("a,b/policy=vector_mlp,seed=1", "a,b")


@pytest.mark.parametrize("form", ["{0}/x/p=a,seed=0,{0}/y/p=a,seed=0", "glob({0}/*/p=*)"])
def test_paths_with_commas_are_swept_into_different_folders(tmp_path, form):
    runs = [tmp_path / parent / "p=a,seed=0" for parent in "xy"]
    for run in runs:
        run.mkdir(parents=True)
    jobs = jobs_of("evaluate", [f"driver={form.format(tmp_path)}", "out=sweep"])
    assert [job.config.driver for job in jobs] == list(map(str, runs))
    assert len({job.name for job in jobs}) == 2 and not any("/" in job.name for job in jobs)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-m policy=blind,cnn_lsmt seed=0,1", "Did you mean 'cnn_lstm'?"),
        ("-m seed=range(1000000000)", "limit of 1000 jobs"),
        ("-m seed=interval(0,1)", "no end of values"),
        ("-m hydra/launcher=basik", "Did you mean 'basic'?"),
        ("-m hydra.launcher._target_=os.system", "may name code"),
        ("-m +hydra.callbacks.x=1", "Unknown setting for the launcher"),
        ("seed=0,1", "add -m"),
        ("hydra/launcher=joblib", "Add -m"),
    ],
)
def test_a_mistake_refuses_the_whole_sweep(tmp_path, capsys, arguments, message):
    assert main(["train", *arguments.split(), f"out={tmp_path / 'out'}"]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_sweep_is_extended_under_its_names_and_its_dashboard_is_no_driver(tmp_path):
    run = tmp_path / "policy=blind,seed=0"
    run.mkdir()
    for file in (run / "run.json", tmp_path / "dashboard.html"):
        file.touch()
    (job,) = jobs_of("train", ["policy=blind", "seed=3", f"out={tmp_path}"])
    assert job.name == "policy=blind,seed=3"
    (job,) = jobs_of("evaluate", [f"driver=glob({tmp_path}/*)", f"out={tmp_path / 'scores'}"])
    assert job.config.driver == str(run)


def test_a_run_s_folder_holds_no_sweep(tmp_path):
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(UserError, match="cannot hold a sweep"):
        jobs_of("train", ["seed=0,1", f"out={tmp_path}"])
