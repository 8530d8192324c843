"""Lanes and markings, gathered one by one into a RoadMap. Points are complex: x + iy."""

import dataclasses
import itertools
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from drive_il.datasets.ngsim.carriageways import Carriageway
from drive_il.scene.roadmap import LaneKind, Lanes, MarkingKind, Markings, Polylines, RoadMap

PAINT_M = 0.15


@dataclass
class Lane:
    name: str
    points: np.ndarray
    width: np.ndarray  # (points,)
    kind: LaneKind = LaneKind.DRIVING
    junction: int = -1
    left: int = -1
    right: int = -1


@dataclass
class Network:
    lanes: list[Lane] = field(default_factory=list)
    links: list[tuple[int, int]] = field(default_factory=list)
    markings: list[tuple[np.ndarray, MarkingKind, bool]] = field(default_factory=list)  # and whether yellow

    def add(self, lane: Lane) -> int:
        self.lanes.append(lane)
        return len(self.lanes) - 1

    def add_carriageway(self, way: Carriageway, prefix: str) -> np.ndarray:
        """Cut it wherever a lane begins, ends or gets a new neighbour. Returns each mark's lane, or -1."""
        changes = np.flatnonzero(np.diff(np.concatenate([way.label, *way.beside])).any(axis=0)) + 1
        lane_at = np.full(way.label.shape, -1)
        for first, end in itertools.pairwise([0, *changes, way.label.shape[1]]):
            strips = np.flatnonzero(way.label[:, first])
            lane_at[strips, first:end] = len(self.lanes) + np.arange(len(strips))[:, None]
            across = np.append(lane_at[:, first], -1)  # so that no strip gives no lane
            for strip in strips:
                left, right = way.edges[:, strip, first : end + 1]
                middle = (way.stations[first : end + 1] + 0.5j * (left + right)) * way.turn
                lane = Lane(f"{prefix}{way.label[strip, first]}", middle, left - right)
                lane.left, lane.right = across[way.beside[:, strip, first]]
                number = self.add(lane)
                if first and lane_at[strip, first - 1] >= 0:
                    self.links.append((lane_at[strip, first - 1], number))
        for side, strip in np.ndindex(way.beside.shape[:2]):
            self._add_edge(way, side, strip, prefix)
        return np.where(way.strip >= 0, lane_at[way.strip, way.cell], -1)

    def _add_edge(self, way: Carriageway, side: int, strip: int, prefix: str) -> None:
        """Broken paint between lanes; solid paint and a shoulder where there is no neighbour."""
        state = np.where(way.label[strip] > 0, 1 + (way.beside[side, strip] >= 0), 0)
        for first, end in itertools.pairwise([0, *np.flatnonzero(np.diff(state)) + 1, len(state)]):
            span = slice(first, end + 1)
            edge = way.stations[span] + 1j * way.edges[side, strip, span]
            if state[first] == 2 and side == 1:
                self.markings.append((edge * way.turn, MarkingKind.BROKEN, False))
            elif state[first] == 1:
                yellow = side == 0 and (bool(prefix) or way.label[strip, first] == 1)
                self.markings.append((edge * way.turn, MarkingKind.SOLID, yellow))
                width = way.shoulders[side, strip, span]
                middle = (edge + (0.5j, -0.5j)[side] * width) * way.turn
                self.add(Lane("shoulder", middle, width, LaneKind.SHOULDER))

    def road_map(self, name: str) -> RoadMap:
        def column(attribute: str, dtype: type) -> np.ndarray:
            return np.array([getattr(lane, attribute) for lane in self.lanes], dtype)

        width = np.concatenate([[], *(lane.width for lane in self.lanes)]).astype(np.float32)
        lanes = Lanes(
            self._ids(),
            _polylines([lane.points for lane in self.lanes]),
            width,
            np.zeros_like(width),
            column("kind", np.int8),
            column("junction", np.int32),
            column("left", np.int32),
            column("right", np.int32),
            np.array(self.links, np.int32).reshape(-1, 2),
        )
        markings = Markings(
            _polylines([line for line, _, _ in self.markings]),
            np.array([kind for _, kind, _ in self.markings], np.int8),
            np.array([yellow for _, _, yellow in self.markings], bool),
            np.full(len(self.markings), PAINT_M, np.float32),
        )
        return dataclasses.replace(
            RoadMap.blank(name), lanes=lanes, markings=markings, kerbs_bound_road=False
        )

    def _ids(self) -> tuple[str, ...]:
        """Pieces that share a name are numbered: 5/1, 5/2."""
        totals, seen, ids = Counter(lane.name for lane in self.lanes), Counter[str](), []
        for lane in self.lanes:
            seen[lane.name] += 1
            ids.append(lane.name if totals[lane.name] == 1 else f"{lane.name}/{seen[lane.name]}")
        return tuple(ids)


def _polylines(lines: list[np.ndarray]) -> Polylines:
    points = np.concatenate([[], *lines])
    flat = np.column_stack([points.real, points.imag, np.zeros(len(points))]).astype(np.float32)
    return Polylines(flat, np.cumsum([0, *map(len, lines)], dtype=np.int32))
