"""A Scene: a stretch of time on a map, whether logged, demonstrated or driven in a test.

Metres, seconds and radians, at 10 Hz. Positions are about the map's origin, in a right-handed frame with
headings counter-clockwise from +x. A pose is that of the ground under the middle of the box.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from drive_il.inline import ShownInline
from drive_il.scene.footage import Footage
from drive_il.scene.roadmap import Light, RoadMap, check_range, check_rows

STEP_S = 0.1
SPLITS = ("train", "validation", "test")
PATH_DISTANCES_M = (0.0, 2.0, 4.0, 6.0, 9.0, 13.0, 20.0, 32.0)


class AgentKind(IntEnum):
    CAR = 1  # 0 is an empty slot of a World
    TRUCK = 2
    CYCLIST = 3
    PEDESTRIAN = 4


class Command(IntEnum):
    FOLLOW = 0
    LEFT = 1
    RIGHT = 2
    STRAIGHT = 3
    CHANGE_LEFT = 4
    CHANGE_RIGHT = 5


class Control(IntEnum):
    """Who moves an agent."""

    RULE = 0  # background traffic, or the expert if the agent has a seat
    POLICY = 1  # actions given to the simulator
    LOG = 2  # a recorded track
    RECKLESS = 3  # the route at the speed limit, heeding nothing


@dataclass(frozen=True, eq=False)
class Tracks:
    """Road users over time. An agent has one span for each unbroken run of steps in which it is seen."""

    ids: tuple[str, ...]  # the source's own
    kind: np.ndarray  # (agents,) int8, AgentKind
    size: np.ndarray  # (agents, 3) float32: length, width, height
    look: np.ndarray  # (agents,) int32: seeds its colours; negative for an obstacle, which is no road user
    spans: np.ndarray  # (spans, 3) int32: agent, first step, number of steps
    states: np.ndarray  # (rows, 5) float32: x, y, z, heading, speed; span after span

    def __post_init__(self) -> None:
        if (self.size.shape[1:], self.spans.shape[1:], self.states.shape[1:]) != ((3,), (3,), (5,)):
            raise ValueError("size, spans and states need 3, 3 and 5 columns")
        check_rows(len(self.ids), kind=self.kind, size=self.size, look=self.look)
        check_rows(self.spans[:, 2].sum(), states=self.states)
        check_range(1, len(AgentKind) + 1, kind=self.kind)
        check_range(0, len(self.ids), span_agent=self.spans[:, 0])
        check_range(1, len(self.states) + 1, span_steps=self.spans[:, 2])

    @classmethod
    def of_rows(
        cls, ids: Sequence[str], kind: np.ndarray, size: np.ndarray, agent: np.ndarray, step: np.ndarray,
        states: np.ndarray, look: np.ndarray | None = None,
    ) -> "Tracks":  # fmt: skip
        """From the (rows,) agent and step of each state, sorted by agent and step. Ids seed the looks."""
        starts = np.flatnonzero((np.diff(agent, prepend=-1) != 0) | (np.diff(step, prepend=-2) != 1))
        spans = np.stack([agent[starts], step[starts], np.diff(starts, append=len(step))], axis=1)
        if look is None:
            look = np.array([zlib.crc32(name.encode(errors="replace")) >> 1 for name in ids], np.int32)
        size, states = (np.ascontiguousarray(values, np.float32) for values in (size, states))
        return cls(tuple(ids), kind.astype(np.int8), size, look, spans.astype(np.int32), states)

    def span_at(self, agent: int, step: int) -> int:
        """The span in which an agent is at a step, else -1."""
        own, first, count = self.spans.T
        return int(next(iter(np.flatnonzero((own == agent) & (first <= step) & (step < first + count))), -1))

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The agent and the step of each row of `states`: two of (rows,) int32."""
        agent, first, count = self.spans.T
        shift = first - (np.cumsum(count, dtype=np.int32) - count)
        return np.repeat(agent, count), np.arange(len(self.states), dtype=np.int32) + np.repeat(shift, count)


@dataclass(frozen=True, eq=False)
class Drive:
    """What one seat did, from `first_step` until its episode ended.

    An action is acceleration (m/s²) and curvature (1/m, positive to the left).
    """

    agent: int
    route: np.ndarray  # (points, 3) float32
    command: np.ndarray  # (steps,) int8, Command
    control: np.ndarray  # (steps,) int8, Control
    action: np.ndarray  # (steps, 2) float32: what was done
    label: np.ndarray  # (steps, 2) float32: what the expert would have done
    path: np.ndarray  # (steps, 8, 2) float32: the expert's path at PATH_DISTANCES_M; x forward, y left
    pace: np.ndarray  # (steps, 3) float32: its free speed, its gap to what holds it up, and that one's speed
    first_step: int = 0
    labelled: np.ndarray | None = None  # (steps,) bool: the expert was asked; without this, it always was
    proposal: np.ndarray | None = None  # (steps, 2) float32: the learner's action, where it shared the wheel
    gauges: np.ndarray | None = None  # (steps, n) float32: what the driver told of itself; see Scene.gauge

    def __post_init__(self) -> None:
        shapes = (self.action.shape[1:], self.label.shape[1:], self.path.shape[1:], self.pace.shape[1:])
        if shapes != ((2,), (2,), (len(PATH_DISTANCES_M), 2), (3,)):
            raise ValueError(f"action, label, path and pace have rows of shapes {shapes}")
        check_rows(
            self.steps, control=self.control, action=self.action, label=self.label, path=self.path,
            pace=self.pace,
        )  # fmt: skip
        check_range(0, len(Command), command=self.command)
        optional = {"labelled": self.labelled, "proposal": self.proposal, "gauges": self.gauges}
        check_rows(self.steps, **{name: rows for name, rows in optional.items() if rows is not None})

    @property
    def steps(self) -> int:
        return len(self.command)


@dataclass(frozen=True, eq=False)
class Scene(ShownInline):
    id: str
    source: str
    steps: int
    road_map: RoadMap
    tracks: Tracks | None = None
    lights: np.ndarray | None = None  # (steps, signals) int8, Light
    drives: tuple[Drive, ...] = ()
    weather: str = "ClearNoon"
    appearance_seed: int = 0
    info: dict[str, Any] = field(default_factory=dict)  # small and JSON-like, such as an episode's outcome
    ego: int | None = None  # the agent that recorded the log
    split: str | None = None  # of SPLITS, where the source has official ones
    footage: Footage | None = None  # of the ego
    smoothing_s: float | None = None  # how far each way its positions must be averaged, if they are noisy

    def __post_init__(self) -> None:
        if self.tracks is not None:
            _, first, count = self.tracks.spans.T
            check_range(0, self.steps, first_step=first, last_step=first + count - 1)
        if self.lights is not None:
            if self.lights.shape != (self.steps, len(self.road_map.signals)):
                raise ValueError(f"lights is {self.lights.shape}, not (steps, signals)")
            check_range(0, len(Light), lights=self.lights)
        if self.ego is not None and not (self.tracks and 0 <= self.ego < len(self.tracks.ids)):
            raise ValueError("the ego is not among the tracks")
        if self.split not in (None, *SPLITS):
            raise ValueError(f"the split {self.split!r} is none of {SPLITS}")
        for drive in self.drives:
            if self.tracks is None or not 0 <= drive.agent < len(self.tracks.ids):
                raise ValueError(f"the drive of agent {drive.agent} does not fit the scene's tracks")
            span = self.tracks.span_at(drive.agent, drive.first_step)
            if span < 0 or self.tracks.spans[span, 1:].sum() < drive.first_step + drive.steps:
                raise ValueError(f"agent {drive.agent} is not tracked throughout its drive")

    def __repr__(self) -> str:
        return f"<Scene {self.id!r} from {self.source!r}: {self.steps} steps, with {sorted(self.has)}>"

    def own_rows(self, seat: int) -> slice:
        """The rows of the tracks' states that one of the drives covers."""
        assert self.tracks is not None
        drive, spans = self.drives[seat], self.tracks.spans
        span = self.tracks.span_at(drive.agent, drive.first_step)
        first = spans[:span, 2].sum() + drive.first_step - spans[span, 1]
        return slice(first, first + drive.steps)

    def own_states(self, seat: int) -> np.ndarray:
        """(steps, 5) of a seat's car during its drive: x, y, z, heading and speed."""
        assert self.tracks is not None
        return self.tracks.states[self.own_rows(seat)]

    def gauge(self, name: str, seat: int = 0) -> np.ndarray:
        """(steps,) of one of those that `info["gauges"]` names, such as the driver's doubt."""
        gauges = self.drives[seat].gauges
        assert gauges is not None
        return gauges[:, self.info["gauges"].index(name)]

    @property
    def has(self) -> frozenset[str]:
        """Which of map, tracks, lights, cameras and controls the scene holds."""
        parts = {
            "map": len(self.road_map.lanes) > 0,
            "tracks": self.tracks is not None,
            "lights": self.lights is not None,
            "cameras": bool(self.footage and self.footage.films),
            "controls": bool(self.drives) or (self.footage is not None and self.footage.action is not None),
        }
        return frozenset(name for name, present in parts.items() if present)
