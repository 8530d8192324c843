"""Tracks and lanes as CSV tables, in the source's own frame."""

import re
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from drive_il.scene.roadmap import LaneKind
from drive_il.scene.scene import STEP_S, AgentKind, Scene

TRACK_HEADER = b"scene,agent,kind,is_ego,time,x,y,heading,speed,length,width\n"
LANE_HEADER = b"scene,lane,x,y,z,width\n"
DECIMALS = 4
FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")
NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def write_tracks(file: BinaryIO, scene: Scene) -> None:
    if scene.tracks is not None:
        _write_rows(file, _track_rows(scene))


def write_lanes(file: BinaryIO, scene: Scene) -> None:
    _write_rows(file, _lane_rows(scene))


def _track_rows(scene: Scene) -> list[pa.Array]:
    tracks = scene.tracks
    assert tracks is not None
    agent, step = tracks.rows()
    x, y = (tracks.states[:, :2] + scene.road_map.origin[:2]).T
    egos = [drive.agent for drive in scene.drives] + ([] if scene.ego is None else [scene.ego])
    return [
        _texts([scene.id], np.zeros_like(agent)),
        _texts(tracks.ids, agent),
        _texts([AgentKind(kind).name.lower() for kind in tracks.kind], agent),
        pa.array(np.isin(agent, egos).astype(np.int8)),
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
