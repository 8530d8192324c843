"""A scene's tracks and lanes as tables, in the source's own frame."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from drive_il.scene.roadmap import LaneKind
from drive_il.scene.scene import STEP_S, AgentKind, Scene


def _schema(texts: str, flags: str, numbers: str) -> pa.Schema:
    kinds = ((texts, pa.string()), (flags, pa.bool_()), (numbers, pa.float64()))
    return pa.schema((name, kind) for names, kind in kinds for name in names.split())


TRACKS = _schema("scene agent kind", "is_ego", "time x y heading speed length width")
LANES = _schema("scene lane", "", "x y z width")


def track_table(scene: Scene, escape: Callable[[str], str] = str) -> pa.Table:
    """A row for each agent at each step. Each id goes through `escape`."""
    if (tracks := scene.tracks) is None:
        return TRACKS.empty_table()
    agent, step = tracks.rows()
    x, y = (tracks.states[:, :2] + scene.road_map.origin[:2]).T
    egos = [drive.agent for drive in scene.drives] + ([] if scene.ego is None else [scene.ego])
    columns = [
        _texts([scene.id], np.zeros_like(agent), escape),
        _texts(tracks.ids, agent, escape),
        _texts([AgentKind(kind).name.lower() for kind in tracks.kind], agent, escape),
        np.isin(agent, egos),
        *(step / round(1 / STEP_S), x, y, *tracks.states[:, 3:].T, *tracks.size[agent, :2].T),
    ]
    return pa.table(columns, schema=TRACKS)


def lane_table(scene: Scene, escape: Callable[[str], str] = str) -> pa.Table:
    """A row for each centre-line point of a driving lane."""
    lanes = scene.road_map.lanes
    owners = lanes.centres.owners()
    driving = lanes.kind[owners] == LaneKind.DRIVING
    points = lanes.centres.points[driving] + scene.road_map.origin
    ids = _texts([scene.id], np.zeros(len(points), int), escape), _texts(lanes.ids, owners[driving], escape)
    return pa.table([*ids, *points.T, lanes.width[driving]], schema=LANES)


def _texts(texts: Sequence[str], rows: np.ndarray, escape: Callable[[str], str]) -> pa.Array:
    return pa.array([escape(text).encode(errors="replace") for text in texts], pa.string()).take(rows)
