"""Where a run's curves and results can be sent. Each logger imports its library when it starts."""

import io
import json
import os
import textwrap
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from PIL import Image

from drive_il.errors import UserError, unknown
from drive_il.extras import require_extra
from drive_il.registry import register
from drive_il.runs.folder import Run

WANDB_MODES = ("online", "offline")
MAX_TEXT_ROWS = 1000


@dataclass(frozen=True)
class Heading:
    """What a logger is told of a run before any curve."""

    run: Run
    name: str
    command: str
    group: str
    config: Mapping[str, Any]
    evaluated: Mapping[str, Any]  # what this logger remembers of the run whose policy is scored


@dataclass(frozen=True)
class Results:
    scores: Mapping[str, float]
    episodes: Sequence[Mapping[str, Any]]  # rows with the same keys
    videos: Mapping[str, bytes]  # GIF files, by caption


class Logger(Protocol):
    def start(self, heading: Heading, memory: dict[str, Any]) -> None:
        """`memory` is kept in the run's folder for the next start, and holds the `step` last logged."""

    def log(self, step: int, values: Mapping[str, float]) -> None:
        """Steps only rise."""

    def conclude(self, step: int, results: Results) -> None:
        """`step` is the last one."""

    def close(self, failed: bool) -> None: ...


@register("logger", "wandb")
class WeightsAndBiases:
    def __init__(self, project: Any, entity: Any, group: Any, mode: str | None) -> None:
        if mode not in (None, *WANDB_MODES):
            raise unknown("logger.mode", str(mode), WANDB_MODES)
        given = {"project": project, "entity": entity, "group": group}
        self.given = {key: str(value) for key, value in given.items() if value is not None}
        self.mode: Any = mode

    def start(self, heading: Heading, memory: dict[str, Any]) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        usual = {
            "project": os.environ.get("WANDB_PROJECT", "drive_il"),
            "entity": None,
            "group": heading.group,
        }
        place: Any = {
            key: self.given.get(key, {**usual, **heading.evaluated, **memory}[key]) for key in usual
        }
        if any(memory.get(key) != place[key] for key in ("project", "entity")):
            memory["step"] = -1  # nothing has been sent there
        memory |= {"id": memory.get("id", uuid.uuid4().hex[:16]), **place}
        self._policy = heading.run.policy if heading.command == "train" else None
        try:
            # By default it sends the host's name, the command line, paths, git's remote and the terminal.
            settings = wandb.Settings(
                host="hidden", program="drive-il", docker="", console="off", disable_git=True, quiet=True,
                save_code=False, x_disable_meta=True, x_disable_machine_info=True, x_save_requirements=False,
            )  # fmt: skip
            self._session = wandb.init(
                **place, id=memory["id"], resume="allow", name=heading.name, job_type=heading.command,
                config=dict(heading.config), dir=heading.run.path, mode=self.mode, reinit="create_new",
                settings=settings,
            )  # fmt: skip
        except wandb.Error as error:
            cause = " ".join(str(error).split())
            raise UserError(f"Weights & Biases: {cause} (logger.mode=offline needs no account.)") from error
        # After a kill, the server knows of more steps than the folder does.
        memory["step"] = max(memory["step"], self._session.step - 1)

    def log(self, step: int, values: Mapping[str, float]) -> None:
        self._session.log(dict(values), step=step, commit=True)

    def conclude(self, step: int, results: Results) -> None:
        import wandb

        media: dict[str, Any] = {}
        if rows := results.episodes:
            media["test/episode_table"] = wandb.Table(list(rows[0]), [list(row.values()) for row in rows])
        for number, (caption, gif) in enumerate(results.videos.items(), start=1):
            media[f"replays/{number}"] = wandb.Video(io.BytesIO(gif), caption, format="gif")
        self._session.log(media, step=step + 1, commit=True)  # a step takes one row
        self._session.summary.update(dict(results.scores))
        if self._policy:
            artifact = wandb.Artifact(f"policy-{self._session.id}", type="model")
            artifact.add_dir(str(self._policy), skip_cache=True, policy="immutable")
            self._session.log_artifact(artifact)

    def close(self, failed: bool) -> None:
        self._session.finish(exit_code=int(failed))


@register("logger", "tensorboard")
class TensorBoard:
    def __init__(self) -> None:
        require_extra("tensorboard", "logger=tensorboard", "tensorboard")

    def start(self, heading: Heading, memory: dict[str, Any]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        # Purging hides what a killed run wrote beyond the step that the folder knows of.
        self._writer = SummaryWriter(
            heading.run.path / "tensorboard", purge_step=memory["step"] + 1, flush_secs=5
        )
        self._text("config", json.dumps({"group": heading.group, **heading.config}, indent=2), 0)

    def log(self, step: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self._writer.add_scalar(name, value, step)

    def conclude(self, step: int, results: Results) -> None:
        from tensorboard.compat.proto.summary_pb2 import Summary

        self.log(step, {f"test/{name}": value for name, value in results.scores.items()})
        if rows := results.episodes[:MAX_TEXT_ROWS]:
            lines = [rows[0], *(row.values() for row in rows)]
            self._text("test/episode_table", "\n".join("\t".join(map(str, line)) for line in lines), step)
        for caption, gif in results.videos.items():  # add_video would need moviepy, to make just such a GIF
            width, height = Image.open(io.BytesIO(gif)).size
            image = Summary.Image(height=height, width=width, colorspace=3, encoded_image_string=gif)
            summary = Summary(value=[Summary.Value(tag=f"replays/{caption}", image=image)])
            self._writer._get_file_writer().add_summary(summary, step)

    def close(self, failed: bool) -> None:
        self._writer.close()

    def _text(self, name: str, text: str, step: int) -> None:
        """Indented, since TensorBoard would read it as Markdown."""
        self._writer.add_text(name, textwrap.indent(text, "    "), step)
