"""`drive-il inspect`: what a data set holds, as text, JSON, CSV tables or a picture."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from drive_il.datasets.sources import read
from drive_il.errors import UserError
from drive_il.files import PARTIAL_SUFFIX
from drive_il.scene.roadmap import LaneKind, RoadMap, SignalKind
from drive_il.scene.scene import STEP_S, AgentKind, Scene
from drive_il.scene.store import map_key

TRACK_COLUMNS = ("scene", "agent", "kind", "is_ego", "time", "x", "y", "heading", "speed", "length", "width")
LANE_COLUMNS = ("scene", "lane", "x", "y", "z", "width")
PICTURE_FORMATS = ("png", "svg", "pdf")
DECIMALS = 4
LISTED_MAPS = 12
FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")
NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def inspect(path: Path, as_json: bool, tracks: Path | None, lanes: Path | None, picture: Path | None) -> None:
    """Prints a summary, and writes the files asked for. None of them appears unless all is well."""
    _check_outputs([output for output in (tracks, lanes, picture) if output])
    if picture and picture.suffix[1:].lower() not in PICTURE_FORMATS:
        raise UserError(f"{picture}: a picture's name must end in .{', .'.join(PICTURE_FORMATS)}.")
    scenes = read(path)
    if picture and not scenes:
        raise UserError(f"{path} holds no scene to draw.")
    with ExitStack() as stack:
        tracks_file, lanes_file, picture_file = (
            stack.enter_context(_new_file(output)) if output else None for output in (tracks, lanes, picture)
        )
        summary = {"path": str(path), **_scan(scenes, tracks_file, lanes_file)}
        if picture and picture_file:
            _save_picture(scenes[0], picture_file, picture.suffix[1:].lower())
    print(json.dumps(summary, indent=2) if as_json else _as_text(summary))


def _check_outputs(outputs: list[Path]) -> None:
    for output in outputs:
        if os.path.lexists(output):
            raise UserError(f"{output} already exists. Remove it, or choose another name.")
    if len({output.resolve() for output in outputs}) < len(outputs):
        raise UserError("--tracks, --lanes and --picture each need a file of their own.")


@contextmanager
def _new_file(path: Path) -> Iterator[BinaryIO]:
    """Takes its name only when the block ends well."""
    partial = path.with_name(f"{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror or error}.") from error


def _scan(scenes: Sequence[Scene], tracks: BinaryIO | None, lanes: BinaryIO | None) -> dict[str, Any]:
    """Counts and exports in one pass, with one scene in memory at a time."""
    for file, columns in ((tracks, TRACK_COLUMNS), (lanes, LANE_COLUMNS)):
        if file:
            file.write(",".join(columns).encode() + b"\n")
    totals: Counter[str] = Counter()
    sources: Counter[str] = Counter()
    agents: Counter[str] = Counter()
    has: set[str] = set()
    maps: dict[str, dict[str, Any]] = {}
    for scene in scenes:
        totals.update(
            steps=scene.steps, drives=len(scene.drives), seat_steps=sum(d.steps for d in scene.drives)
        )
        sources[scene.source] += 1
        has |= scene.has
        if scene.tracks is not None:
            agents.update(_kind_names(scene.tracks.kind))
            if tracks:
                _write_rows(tracks, _track_rows(scene))
        if (key := map_key(scene.road_map)) not in maps:
            maps[key] = _describe_map(scene.road_map)
            if lanes:
                _write_rows(lanes, _lane_rows(scene))
    return {
        "scenes": len(scenes),
        "sources": dict(sources),
        "has": sorted(has),
        "duration_s": round(totals["steps"] * STEP_S, 1),
        **{name: totals[name] for name in ("steps", "drives", "seat_steps")},
        "agents": dict(agents),
        "maps": list(maps.values()),
    }


def _kind_names(kinds: np.ndarray) -> list[str]:
    return [AgentKind(kind).name.lower() for kind in kinds]


def _describe_map(road_map: RoadMap) -> dict[str, Any]:
    lanes = road_map.lanes
    signals = np.bincount(road_map.signals.kind, minlength=len(SignalKind)).tolist()
    return {
        "name": road_map.name,
        "driving_lanes": int((lanes.kind == LaneKind.DRIVING).sum()),
        "driving_length_m": round(road_map.driving_length, 1),
        "lane_links": len(lanes.links),
        "junctions": len(np.unique(lanes.junction[lanes.junction >= 0])),
        "lights": signals[SignalKind.LIGHT],
        "stop_signs": signals[SignalKind.STOP],
        "yield_signs": signals[SignalKind.YIELD],
        "speed_signs": signals[SignalKind.SPEED],
        "crossings": len(road_map.crossings),
        "left_hand_traffic": road_map.left_hand_traffic,
    }


def _track_rows(scene: Scene) -> list[pa.Array]:
    tracks = scene.tracks
    assert tracks is not None
    agent, step = tracks.rows()
    x, y = (tracks.states[:, :2] + scene.road_map.origin[:2]).T
    return [
        _texts([scene.id], np.zeros_like(agent)),
        _texts(tracks.ids, agent),
        _texts(_kind_names(tracks.kind), agent),
        pa.array(np.isin(agent, [drive.agent for drive in scene.drives]).astype(np.int8)),
        *map(_numbers, [step * STEP_S, x, y, *tracks.states[:, 3:].T, *tracks.size[agent, :2].T]),
    ]


def _lane_rows(scene: Scene) -> list[pa.Array]:
    lanes = scene.road_map.lanes
    owners = lanes.centres.owners()
    driving = lanes.kind[owners] == LaneKind.DRIVING
    points = lanes.centres.points[driving] + scene.road_map.origin
    return [
        _texts([scene.id], np.zeros(len(points), int)),
        _texts(lanes.ids, owners[driving]),
        *map(_numbers, [*points.T, lanes.width[driving]]),
    ]


def _texts(texts: Sequence[str], rows: np.ndarray) -> pa.Array:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe keeps it text."""
    safe = [
        "'" + text if FORMULA.match(text) and not NEGATIVE_NUMBER.fullmatch(text) else text for text in texts
    ]
    return pa.array([text.encode(errors="replace") for text in safe], pa.string()).take(rows)


def _numbers(values: np.ndarray) -> pa.Array:
    return pa.array(values.astype(np.float64).round(DECIMALS) + 0.0)  # adding zero turns -0 into 0


def _write_rows(file: BinaryIO, columns: list[pa.Array]) -> None:
    table = pa.table(columns, names=list(map(str, range(len(columns)))))
    pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))


def _save_picture(scene: Scene, file: BinaryIO, file_format: str) -> None:
    from matplotlib.figure import Figure

    from drive_il.scene.drawing import draw_map, draw_tracks

    figure = Figure(figsize=(10, 10))
    axes = figure.subplots()
    draw_map(axes, scene.road_map)
    draw_tracks(axes, scene)
    title = scene.id if scene.id == scene.road_map.name else f"{scene.id} in {scene.road_map.name}"
    axes.set_title(_printable(title), parse_math=False)
    x, y, _ = scene.road_map.origin
    axes.set(xlabel=f"x{f' {-x:+.0f}' if x else ''} (m)", ylabel=f"y{f' {-y:+.0f}' if y else ''} (m)")
    axes.spines[:].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, markerscale=1.8)
    figure.savefig(file, format=file_format, dpi=200, bbox_inches="tight")


def _as_text(summary: dict[str, Any]) -> str:
    maps = summary["maps"]
    facts = {
        "scenes": f"{summary['scenes']:,} ({_counts(summary['sources'])})" if summary["scenes"] else "0",
        "holds": ", ".join(summary["has"]),
        "duration": summary["steps"] and f"{summary['duration_s']:,} s",
        "agents": _counts(summary["agents"]),
        "drives": summary["drives"] and f"{summary['drives']:,}, of {summary['seat_steps']:,} steps in all",
        "maps": len(maps),
    }
    lines = [summary["path"], *(f"  {name:<9} {value}" for name, value in facts.items() if value)]
    lines += [f"    {_map_line(described)}" for described in maps[:LISTED_MAPS]]
    if len(maps) > LISTED_MAPS:
        lines.append(f"    and {len(maps) - LISTED_MAPS:,} more, which --json lists")
    return "\n".join(map(_printable, lines))


def _map_line(described: dict[str, Any]) -> str:
    parts = ("driving_lanes", "junctions", "lights", "stop_signs", "yield_signs", "speed_signs", "crossings")
    counts = _counts({part.replace("_", " "): described[part] for part in parts})
    side = ", left-hand traffic" if described["left_hand_traffic"] else ""
    return f"{described['name']}: {described['driving_length_m'] / 1000:.1f} km; {counts}{side}"


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items() if count)


def _printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(char if char.isprintable() else "?" for char in text)
