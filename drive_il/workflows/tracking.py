"""Feed a logger from a run's folder, so that it need not live in the process that trains."""

import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from drive_il.files import read_versioned, write_versioned
from drive_il.progress import printable, tell
from drive_il.registry import build
from drive_il.report.animations import replay_gifs
from drive_il.report.episode_rows import episode_rows
from drive_il.runs.folder import Run
from drive_il.training.loggers import Heading, Logger, Results

FORMAT_VERSION = 1
MEMORY_FILE = "loggers.json"
POLL_S = 2.0
_PRIVATE = ("sim.host", "logger")


@contextmanager
def tracked(claiming: AbstractContextManager[Run], command: str, config: Mapping[str, Any]) -> Iterator[Run]:
    """While the claimed folder is in use, its new curves go to the logger; and at the end, its results."""
    spec = config.get("logger") or {"name": "none"}
    logger = None if spec.get("name") == "none" else build("logger", spec)
    with claiming as run:
        if logger is None:
            yield run
        elif _memories(run).get(spec["name"], {}).get("concluded"):
            tell(
                f"{run.path} was already logged to {spec['name']}. To log it anew, delete its {MEMORY_FILE}."
            )
            yield run
        else:
            with _logging(logger, spec["name"], _heading(run, command, config, spec["name"])):
                yield run


@contextmanager
def _logging(logger: Logger, name: str, heading: Heading) -> Iterator[None]:
    run, stop = heading.run, threading.Event()
    memory = _memories(run).get(name, {"step": -1, "concluded": False})

    def remember() -> None:
        write_versioned(run.path / MEMORY_FILE, FORMAT_VERSION, {**_memories(run), name: memory})

    def catch_up() -> None:
        for step, values in _points_after(run, memory["step"]):
            logger.log(step, values)
            memory["step"] = step

    def follow() -> None:
        curves, seen = run.path / "curves.json", None
        while not stop.wait(POLL_S):
            if curves.exists() and (written := curves.stat().st_mtime_ns) != seen:
                seen = written
                catch_up()

    logger.start(heading, memory)
    try:
        remember()
        with ThreadPoolExecutor(1, "logger") as thread:
            following = thread.submit(follow)
            try:
                yield
            finally:
                stop.set()
                following.result()
                catch_up()
        logger.conclude(max(memory["step"], 0), _results(run))
        memory["concluded"] = True
    finally:
        logger.close(failed=not memory["concluded"])
        remember()  # only now is it certain that the logger has kept those steps


def _memories(run: Run) -> dict[str, Any]:
    path = run.path / MEMORY_FILE
    return read_versioned(path, FORMAT_VERSION) if path.exists() else {}


def _heading(run: Run, command: str, config: Mapping[str, Any], logger: str) -> Heading:
    driver = Run(Path(config.get("driver") or run.path))
    origin = driver if driver.has("run") else run
    group = origin.read("run").get("group") or run.read("run").get("group") or _name(origin.path)
    evaluated = _memories(origin).get(logger, {}) if origin != run else {}
    return Heading(run, _name(run.path), command, str(group), _without_places(config), evaluated)


def _name(path: Path) -> str:
    return printable(path.resolve().name)


def _without_places(value: Any, key: str = "") -> Any:
    """The config with each path cut to its last part, and with no server's address."""
    if isinstance(value, Mapping):
        inner = {name: f"{key}.{name}".lstrip(".") for name in value}
        return {name: _without_places(value[name], at) for name, at in inner.items() if at not in _PRIVATE}
    if isinstance(value, list):
        return [_without_places(item, key) for item in value]
    is_path = isinstance(value, str) and len(Path(value).parts) > 1
    return Path(value).name if is_path else value


def _points_after(run: Run, step: int) -> list[tuple[int, dict[str, float]]]:
    """All curves on one axis, in order."""
    points: dict[int, dict[str, float]] = {}
    for name, curve in (run.read("curves") if run.has("curves") else {}).items():
        for point in curve if isinstance(curve, list) else ():
            if point["step"] > step:
                values = {key: value for key, value in point.items() if key != "step"}
                points.setdefault(point["step"], {}).update(_numbers(values, f"{name}/"))
    return sorted(points.items())


def _numbers(scores: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    """Nested names are joined by slashes. Text is left out, since a note may hold a path."""
    for name, value in scores.items():
        if name == "intervals":
            for key, ends in value.items():
                yield from _numbers(dict(zip(("low", "high"), ends or (), strict=False)), f"{prefix}{key}_")
        elif isinstance(value, Mapping):
            yield from _numbers(value, f"{prefix}{name}/")
        elif isinstance(value, int | float) and name != "version":
            yield prefix + name, value


def _results(run: Run) -> Results:
    scores = dict(_numbers(run.summary))
    if not run.episodes.is_dir():  # it was tested on recorded frames
        return Results(scores, [], {})
    return Results(scores, episode_rows(run), replay_gifs(run))
