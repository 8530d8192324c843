"""Counts and histograms of scenes, gathered one scene at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from drive_il.progress import printable
from drive_il.scene.roadmap import LaneKind, RoadMap, SignalKind
from drive_il.scene.scene import STEP_S, AgentKind, Scene
from drive_il.scene.store import map_key

MAPS_IN_TEXT, MAPS_IN_JSON = 12, 1000
BAR_CHARACTERS = 40
HISTOGRAMS = {  # the title, and the edges between bins; the first and last bins are open
    "speed_mps": ("speed of cars and trucks, m/s", (0.5, 2, 4, 6, 8, 10, 12, 15, 20, 25, 30, 35)),
    "track_length_s": ("length of tracks, s", (1, 2, 4, 6, 8, 10, 15, 20, 30, 60, 120, 300)),
    "steering": ("steering, as logged", (-0.8, -0.6, -0.4, -0.2, -0.05, 0.05, 0.2, 0.4, 0.6, 0.8)),
    "curvature_per_m": (
        "curvature driven, 1/m to the left",
        (-0.2, -0.1, -0.05, -0.02, -0.005, 0.005, 0.02, 0.05, 0.1, 0.2),
    ),
}


class Summary:
    def __init__(self) -> None:
        self._totals: Counter[str] = Counter()
        self._splits: dict[str, Counter[str]] = defaultdict(Counter)
        self._agents: Counter[str] = Counter()
        self._frames: Counter[str] = Counter()
        self._has: set[str] = set()
        self._map_keys: set[int] = set()
        self._maps: list[dict[str, Any]] = []
        self._bins = {name: np.zeros(len(edges) + 1, int) for name, (_, edges) in HISTOGRAMS.items()}

    def add(self, scene: Scene) -> None:
        seat_steps = sum(drive.steps for drive in scene.drives)
        self._totals.update(scenes=1, steps=scene.steps, drives=len(scene.drives), seat_steps=seat_steps)
        self._splits[scene.source][scene.split or "none"] += 1
        self._has |= scene.has
        if scene.tracks is not None:
            for kind, count in zip(*np.unique(scene.tracks.kind, return_counts=True), strict=True):
                self._agents[AgentKind(kind).name.lower()] += int(count)
        for film in scene.footage.films if scene.footage else ():
            self._frames[film.camera] += len(film)
        for name, values in _measures(scene):
            bins = np.searchsorted(HISTOGRAMS[name][1], values, side="right")
            self._bins[name] += np.bincount(bins, minlength=len(self._bins[name]))

    def add_map(self, road_map: RoadMap) -> bool:
        """Whether it is new. The blank map of a source that has none does not count."""
        key = int(map_key(road_map), 16)
        if key in self._map_keys or not (len(road_map.lanes) or len(road_map.markings.lines)):
            return False
        self._map_keys.add(key)
        if len(self._maps) < MAPS_IN_JSON:
            self._maps.append(_describe_map(road_map))
        return True

    def as_dict(self) -> dict[str, Any]:
        return {
            "scenes": self._totals["scenes"],
            "sources": {source: splits.total() for source, splits in self._splits.items()},
            "splits": {source: dict(splits) for source, splits in self._splits.items()},
            "has": sorted(self._has),
            "duration_s": round(self._totals["steps"] * STEP_S, 1),
            **{name: self._totals[name] for name in ("steps", "drives", "seat_steps")},
            "agents": dict(self._agents),
            "frames": dict(self._frames),
            "histograms": {
                name: {"edges": HISTOGRAMS[name][1], "counts": counts.tolist()}
                for name, counts in self._bins.items()
                if counts.any()
            },
            "map_count": len(self._map_keys),
            "maps": self._maps,
        }


def as_text(summary: dict[str, Any]) -> str:
    facts = {
        "scenes": f"{summary['scenes']:,} ({_counts(summary['sources'])})" if summary["scenes"] else "0",
        "splits": "; ".join(
            f"{source}: {_counts(splits)}"
            for source, splits in summary["splits"].items()
            if set(splits) - {"none"}
        ),
        "holds": ", ".join(summary["has"]),
        "duration": summary["steps"] and f"{summary['duration_s']:,} s",
        "agents": _counts(summary["agents"]),
        "frames": _counts(summary["frames"]),
        "drives": summary["drives"] and f"{summary['drives']:,}, of {summary['seat_steps']:,} steps in all",
        "maps": summary["map_count"] and f"{summary['map_count']:,}",
    }
    lines = [summary["path"], *(f"  {name:<9} {value}" for name, value in facts.items() if value)]
    listed = summary["maps"][:MAPS_IN_TEXT]
    lines += [f"    {_map_line(described)}" for described in listed]
    if more := summary["map_count"] - len(listed):
        lines.append(f"    and {more:,} more; --json lists the first {MAPS_IN_JSON:,}")
    for name, histogram in summary["histograms"].items():
        lines += ["", f"  {HISTOGRAMS[name][0]}", *_bars(**histogram)]
    return "\n".join(map(printable, lines))


def _measures(scene: Scene) -> Iterator[tuple[str, np.ndarray]]:
    if tracks := scene.tracks:
        agent, _, count = tracks.spans.T
        vehicle = np.isin(tracks.kind[agent], (AgentKind.CAR, AgentKind.TRUCK))
        yield "speed_mps", np.abs(tracks.states[np.repeat(vehicle, count), 4])
        yield "track_length_s", np.bincount(agent, count, len(tracks.ids)) * STEP_S
    for drive in scene.drives:
        yield "curvature_per_m", drive.action[:, 1]
    if footage := scene.footage:
        if footage.speed is not None:
            yield "speed_mps", np.abs(footage.speed)
        if footage.controls is not None:
            yield "steering", footage.controls[:, 0]
        if footage.action is not None:
            yield (
                "curvature_per_m",
                footage.action[slice(None) if footage.labelled is None else footage.labelled, 1],
            )


def _bars(edges: list[float], counts: list[int]) -> Iterator[str]:
    spans = (f"{low:g} to {high:g}" for low, high in pairwise(edges))
    labels = [f"under {edges[0]:g}", *spans, f"{edges[-1]:g} or more"]
    filled, most = np.flatnonzero(counts), max(counts)
    for row in range(filled[0], filled[-1] + 1):
        bar = "#" * round(BAR_CHARACTERS * counts[row] / most)
        yield f"    {labels[row]:>15}  {counts[row]:>{len(f'{most:,}')},}  {bar}".rstrip()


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


def _map_line(described: dict[str, Any]) -> str:
    parts = ("driving_lanes", "junctions", "lights", "stop_signs", "yield_signs", "speed_signs", "crossings")
    counts = _counts({part.replace("_", " "): described[part] for part in parts})
    side = ", left-hand traffic" if described["left_hand_traffic"] else ""
    return f"{described['name']}: {described['driving_length_m'] / 1000:.1f} km; {counts}{side}"


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items() if count)
