import io
import json
import shutil
import socket
import subprocess
import sys
import threading

import pytest
from PIL import Image
from wandb_files import records, sessions

import drive_il
from drive_il import registry
from drive_il.errors import UserError
from drive_il.runs.folder import Run, claim
from drive_il.training.callbacks import Validation
from drive_il.workflows import tracking

WANDB = ["logger=wandb", "logger.mode=offline"]


@pytest.fixture(scope="module", autouse=True)
def _offline(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp("wandb")))
        patch.setenv("WANDB_MODE", "offline")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.delenv("WANDB_PROJECT", raising=False)
        yield
        if "wandb" in sys.modules:
            sys.modules["wandb"].teardown()


@pytest.fixture(scope="module")
def resumed(brief, tmp_path_factory):
    """A run that was interrupted in its second round, and repeated."""
    out, ending = tmp_path_factory.mktemp("runs") / "resumed", Validation.on_train_epoch_end

    def interrupt(self, trainer, module):
        if trainer.current_epoch == 1:
            raise KeyboardInterrupt
        ending(self, trainer, module)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Validation, "on_train_epoch_end", interrupt)
        drive_il.train(*brief, *WANDB, "logger.project=ours", out=out)
    return drive_il.train(*brief, *WANDB, out=out)


def copy_of(run, folder, **record):
    shutil.copytree(run.path, folder)
    Run(folder).write("run", {**run.read("run"), **record})
    return folder


def test_a_resumed_run_goes_on_as_the_same_run_with_each_point_once(resumed):
    first, second = sessions(resumed.path)
    assert first.run.run_id == second.run.run_id and second.run.resume
    assert (first.exit_code, second.exit_code) == (1, 0) and second.run.project == "ours"
    assert [[row["_step"] for row in one.history] for one in (first, second)] == [[2], [4, 6, 7]]
    rows, curves = first.history + second.history[:-1], resumed.read("curves")
    assert [row["training/loss"] for row in rows] == [point["loss"] for point in curves["training"]]
    for row, point in zip(rows, curves["validation"], strict=True):
        assert row["validation/driving_score"] == point["driving_score"]
        assert row["validation/success_rate_high"] == point["intervals"]["success_rate"][1]


def test_wandb_gets_the_config_scores_episodes_videos_and_policy(resumed):
    session, summary = sessions(resumed.path)[-1], resumed.summary
    assert session.config["policy"]["encoder"] == {"name": "mlp", "hidden": [192, 128]}
    assert session.summary["driving_score"] == summary["driving_score"]
    assert session.summary["expert/route_completion"] == summary["expert"]["route_completion"]
    media, files = session.history[-1], session.folder / "files"
    table = json.loads((files / media["test/episode_table.path"]).read_text())
    scores = [row[table["columns"].index("driving_score")] for row in table["data"]]
    assert len(scores) == 2 and sum(scores) / 2 == pytest.approx(summary["driving_score"])
    video = Image.open(files / media["replays/1.path"])
    assert (video.format, video.size) == ("GIF", (480, 192))
    (policy,) = (artifact for artifact in session.artifacts if artifact.type == "model")
    assert {entry.path for entry in policy.manifest.contents} == {"policy.json", "weights.safetensors"}


def test_wandb_is_told_of_no_folder_and_no_host(resumed, tmp_path_factory):
    session = sessions(resumed.path)[-1]
    sent = [
        record for record in records(next(session.folder.glob("*.wandb"))) if not record.HasField("artifact")
    ]
    told = "".join(map(str, sent)) + "".join(file.read_text() for file in session.folder.glob("files/*.*"))
    for private in (str(tmp_path_factory.getbasetemp()), sys.prefix, f'"{socket.gethostname()}"'):
        assert private not in told
    assert session.config["out"] == "resumed" and not list(session.folder.glob("files/*.*"))


def test_a_sweep_and_a_later_evaluation_share_a_group(trained, brief, small_towns, tmp_path):
    """The runs are finished, and were made without a logger: it is no part of their identity."""
    folders = [copy_of(trained, tmp_path / str(number), group="sweep") for number in range(2)]
    for folder in folders:
        drive_il.train(*brief, *WANDB, "logger.project=ours", out=folder)
    short = ["test_towns=Small2", "budget.episodes=1", "budget.episode_seconds=0.3"]
    later = drive_il.evaluate(folders[0], *WANDB, *short, towns=small_towns, out=tmp_path / "later")
    drive_il.train(*brief, *WANDB, out=folders[0])  # which has nothing to add
    runs = [session.run for folder in (*folders, later.path) for session in sessions(folder)]
    assert [(run.project, run.run_group, run.job_type) for run in runs] == [
        ("ours", "sweep", kind) for kind in ("train", "train", "evaluate")
    ]
    assert len({run.run_id for run in runs}) == 3


def test_tensorboard_gets_the_same(trained, brief, tmp_path):
    reading = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    run = drive_il.train(*brief, "logger=tensorboard", out=copy_of(trained, tmp_path / "run"))
    events = reading.EventAccumulator(str(run.path / "tensorboard")).Reload()
    wanted = [(point["step"], pytest.approx(point["loss"])) for point in run.read("curves")["training"]]
    assert [(event.step, event.value) for event in events.Scalars("training/loss")] == wanted
    assert events.Scalars("test/driving_score")[0].value == pytest.approx(run.summary["driving_score"])
    (video,) = events.Images(events.Tags()["images"][0])
    assert Image.open(io.BytesIO(video.encoded_image_string)).format == "GIF"
    assert b'\n      "steps": 6' in events.Tensors("config/text_summary")[0].tensor_proto.string_val[0]


def test_any_curve_is_logged_while_the_run_is_under_way(tmp_path, monkeypatch):
    logged, arrived = [], threading.Event()

    class Listener:
        start = close = lambda *_, **__: None

        def log(self, step, values):
            logged.append((step, values))
            arrived.set()

    monkeypatch.setitem(registry._parts["logger"], "listener", Listener)
    monkeypatch.setattr(tracking, "POLL_S", 0.01)
    claiming = claim(tmp_path, "train", {}, {})
    with (
        pytest.raises(KeyboardInterrupt),
        tracking.tracked(claiming, "train", {"logger": {"name": "listener"}}) as run,
    ):
        run.write(
            "curves", {"training": [{"step": 3, "new": 0.5}], "validation": [{"step": 3, "a": {"b": 1}}]}
        )
        assert arrived.wait(30)
        raise KeyboardInterrupt
    assert logged == [(3, {"training/new": 0.5, "validation/a/b": 1})]


def test_a_wrong_setting_is_refused_before_anything_is_written(brief, tmp_path):
    with pytest.raises(UserError, match="Did you mean 'offline'"):
        drive_il.train(*brief, "logger=wandb", "logger.mode=ofline", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_no_logger_s_library_is_imported_unasked():
    code = "import sys, drive_il.training.loggers; print({'wandb', 'tensorboard'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
