"""Find runs, and read what each has so far. A damaged file costs only what it held."""

import contextlib
import functools
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from drive_il.errors import UserError
from drive_il.files import read_versioned
from drive_il.models.policy import FORMAT_VERSION, SPEC_FILE
from drive_il.report.dashboard.intervals import Estimate
from drive_il.report.episodes import Outcome, outcomes_of
from drive_il.runs.folder import RUN_FILE, Run
from drive_il.scene.index import reading
from drive_il.scene.store import SceneStore

MAX_RUNS = 2000
MAX_CURVE_POINTS = 120
ALL_SEEING = ("expert", "mpc")  # they read the simulator's state, and have no sensors to say so
REALISM = re.compile(r"route_completion|(collision|off_road)_rate|speed_ratio|position_rwse_(5|10)s|\w+_kl")

Curves = dict[str, dict[str, list[tuple[float, float]]]]  # steps and values, by section and name


@dataclass(frozen=True, eq=False)
class Scored:
    """What a summary says of one driver, and that driver's episodes if they are kept."""

    run: Run
    folder: Path  # of the episodes
    measures: Mapping[str, Estimate]
    conditions: Mapping[str, Mapping[str, Estimate]]
    infractions: Mapping[str, int]
    driven_km: float
    samples: int  # episodes, or recorded frames

    @classmethod
    def of(cls, run: Run, folder: Path, scores: Mapping[str, Any]) -> "Scored":
        return cls(
            run,
            folder,
            _measures(scores),
            {name: _measures(part) for name, part in dict(scores.get("conditions", {})).items()},
            {kind: int(count) for kind, count in dict(scores.get("infractions", {})).items()},
            _finite(scores.get("driven_km", 0)),
            int(scores["frames"] if "frames" in scores else scores["episodes"]),
        )

    @functools.cached_property
    def outcomes(self) -> dict[tuple, Outcome]:
        """By a key that is equal only for the same episode, in whatever run."""
        if not self.folder.exists():
            return {}
        with reading(self.folder):
            outcomes = outcomes_of(SceneStore(self.folder))
            if len(outcomes) != self.samples:
                raise ValueError(f"it holds {len(outcomes)} drives, and the summary counts {self.samples}")
            keyed: dict[tuple, Outcome] = {}
            for one in outcomes:
                entry, length = one.entry, round(one.trip.route_length_m)
                key: tuple = (entry.id, entry.map_key, entry.weather, one.seat, length)
                keyed[(*key, one.number) if key in keyed else key] = one
            return keyed


@dataclass(eq=False)
class Result:
    """A run. Whatever it lacks, or cannot be read, is left empty."""

    run: Run
    name: str = ""
    command: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    identity: dict[str, Any] = field(default_factory=dict)
    release: str = ""
    weights: str = ""  # the checksum of its policy's
    curves: Curves = field(default_factory=dict)
    suite: str = ""
    simulator: str = ""
    notes: Sequence[str] = ()
    privileged: bool = False
    scored: Scored | None = None
    outcomes: Mapping[tuple, Outcome] = field(default_factory=dict)
    references: dict[str, Scored] = field(default_factory=dict)  # who drove beside it, or was predicted
    clone: Scored | None = None  # that GAIL started from
    working_folder: str = ""  # of its command
    problems: list[str] = field(default_factory=list)

    def place(self, setting: str) -> Any:
        """Its value; but a path as an absolute one, if it is still where the run found it."""
        value = self.config.get(setting)
        if isinstance(value, str) and os.path.exists(path := Path(self.working_folder, value)):  # noqa: PTH110
            return os.path.abspath(path)  # noqa: PTH100
        return value

    @property
    def state(self) -> str:
        if self.problems:
            return "damaged"
        return (
            "finished"
            if self.scored
            else "no test"
            if self.command in ("collect", "calibrate")
            else "unfinished"
        )

    @property
    def progress(self) -> str:
        """Of a run without a summary. Its folder does not tell a live one from one that has stopped."""
        steps = [points[-1][0] for points in self.curves.get("validation", {}).values()]
        stage = "training" if self.command == "train" and not self.weights else "its test"
        last = f", last validated at step {max(steps):,.0f}" if steps and stage == "training" else ""
        return f"Running, or stopped, in {stage}{last}."

    @contextlib.contextmanager
    def noting(self, where: Path) -> Iterator[None]:
        try:
            with reading(where):
                yield
        except UserError as error:
            self.problems.append(str(error))


def find_runs(paths: Sequence[Path]) -> list[Path]:
    """Each once, at any depth, with the folders that cannot be listed."""
    found, seen = [], set()
    for path in paths:
        for folder, inner, files in os.walk(
            path.absolute(), onerror=lambda error: found.append(Path(error.filename)), followlinks=True
        ):
            real = os.path.realpath(folder)
            inner[:] = [] if real in seen else sorted(name for name in inner if not name.startswith("."))
            if real not in seen and (RUN_FILE in files or {"summary.json", "report.html"} <= set(files)):
                found.append(Path(folder))
            seen.add(real)
            if len(found) > MAX_RUNS:
                raise UserError(f"{path} brings the runs past the limit of {MAX_RUNS:,}. Name fewer.")
    return found


def read_result(path: Path) -> Result:
    run = Run(path)
    result = Result(run)
    with result.noting(path / RUN_FILE):
        _read_record(result, run.read("run"))
    if result.problems:  # nothing says what its scores are of
        return result
    with result.noting(spec := run.policy / SPEC_FILE):
        result.weights = str(read_versioned(spec, FORMAT_VERSION)["sha256"]) if spec.exists() else ""
    with result.noting(path / "curves.json"):
        result.curves = _curves(run.read("curves")) if run.has("curves") else {}
    with result.noting(path / "summary.json"):
        if run.has("summary"):
            _read_summary(result, run.summary)
    with result.noting(run.episodes):
        result.outcomes = result.scored.outcomes if result.scored else {}
    return result


def _read_record(result: Result, record: Mapping[str, Any]) -> None:
    config, identity = dict(record["config"]), dict(record["identity"])
    for settings in (config, identity):
        settings |= {key: dict(settings[key]) for key in ("sim", "suite", "budget") if key in settings}
    result.release = str(dict(record["versions"]).get("drive-il", ""))
    result.working_folder = str(dict(record.get("provenance", {})).get("working_folder", ""))
    result.command, result.config, result.identity = str(record["command"]), config, identity


def _read_summary(result: Result, summary: Mapping[str, Any]) -> None:
    run, notes = result.run, [str(note) for note in summary["notes"]]
    scored, suite = Scored.of(run, run.episodes, summary), str(summary["suite"])
    beside = {
        "log" if "failure_rate" in summary else "expert": ("expert", run.expert_episodes),
        "constant_velocity": ("constant_velocity", run.constant_velocity_episodes),
    }
    references = {
        name: Scored.of(run, folder, dict(summary[key]))
        for name, (key, folder) in beside.items()
        if key in summary
    }
    for name, scores in dict(summary.get("baselines", {})).items():
        references[name] = Scored.of(run, run.episodes, dict(scores))
    if realism := dict(summary.get("realism", {})):
        own = _realism(run, realism["driver"])  # which counts each car of a platoon
        scored = replace(scored, measures={**own.measures, **scored.measures}, samples=own.samples)
        references |= {"humans": _realism(run, realism["humans"]), "IDM+MOBIL": _realism(run, realism["idm"])}
        result.clone = _realism(run, realism["cloning"]) if "cloning" in realism else None
    result.scored, result.references, result.suite, result.notes = scored, references, suite, notes
    result.simulator = str(summary.get("simulator", ""))
    result.privileged = (
        bool(summary.get("privileged"))
        or result.identity.get("driver") in ALL_SEEING
        or any("sees privileged state" in note for note in notes)  # older summaries say it only there
    )


def _realism(run: Run, scores: Mapping[str, Any]) -> Scored:
    """Its main measures. No episodes are kept of the drivers beside the tested one."""
    measures = {key: one for key, one in _measures(scores).items() if REALISM.fullmatch(key)}
    return Scored(run, run.path / "no episodes", measures, {}, {}, 0.0, int(scores["cars"]))


def _measures(scores: Mapping[str, Any]) -> dict[str, Estimate]:
    intervals = dict(scores["intervals"])
    return {
        key: Estimate(*map(_finite, (scores[key], *ends)))
        for key, ends in intervals.items()
        if ends and scores[key] is not None
    }


def _finite(value: Any) -> float:
    if not abs(value) < 1e100:  # NaN too
        raise ValueError(f"it holds {value}")
    return float(value)


def _curves(content: Mapping[str, Any]) -> Curves:
    curves: Curves = {}
    for section in ("validation", "training"):
        series = curves[section] = {}
        for point in map(dict, content[section]):
            step = _finite(point.pop("step"))
            for name, value in point.items():
                if isinstance(value, int | float):
                    series.setdefault(name, []).append((step, float(f"{_finite(value):.4g}")))
        for name, points in series.items():  # counted from the end, which a live run is watched for
            series[name] = points[:: -math.ceil(len(points) / MAX_CURVE_POINTS)][::-1]
    return curves
