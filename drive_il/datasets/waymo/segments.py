"""A Perception segment as a Scene, whichever format held it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drive_il.datasets.waymo import agents
from drive_il.datasets.waymo.agents import AXLE_TO_CENTRE_M, Boxes, check_steps, tracks_of
from drive_il.datasets.waymo.features import Features
from drive_il.datasets.waymo.maps import road_map_of
from drive_il.scene.footage import Film, Footage
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import STEP_S, Scene

SIGN, CYCLIST = 3, 4  # as Perception numbers them; the other types are Motion's
EGO_ID, EGO_SIZE_M = "ego", (5.286, 2.332, 2.33)
CONDITIONS = ("time_of_day", "location", "weather")


class Labels(NamedTuple):
    frame: np.ndarray  # (labels,) int64
    ids: np.ndarray  # (labels,) str objects
    types: np.ndarray  # (labels,)
    # (labels, 9) as in Boxes, but the box is in the vehicle's frame. A velocity that is not known is NaN.
    values: np.ndarray

    @classmethod
    def none(cls) -> "Labels":
        return cls(np.zeros(0, np.int64), np.zeros(0, object), np.zeros(0), np.zeros((0, 9)))


@dataclass(frozen=True)
class Segment:
    name: str
    format: str
    path: Path
    split: str | None
    micros: np.ndarray  # (frames,) int64, rising
    poses: np.ndarray | None  # (frames, 4, 4): the rear axle's frame to the map's
    velocity: np.ndarray  # (frames, 2) of the ego, in the world's axes; NaN where it is not known
    labels: Labels
    films: tuple[Film, ...]
    conditions: dict[str, str]
    features: Features | None = None
    lacks: list[str] = field(default_factory=list)


def scene_of(segment: Segment) -> Scene:
    # Counted from frame to frame, so that a clock's drift opens no gap.
    strides = np.maximum(np.round(np.diff(segment.micros.astype(np.float64)) / (1e6 * STEP_S)), 1)
    check_steps(int(strides.sum()) + 1)
    step = np.concatenate([[0], np.cumsum(strides)]).astype(np.int64)
    road_map, tracks, ego = RoadMap.blank(segment.name), None, None
    if segment.poses is not None:
        boxes = _boxes(segment, segment.poses, step)
        origin = boxes.origin()
        tracks, ego = tracks_of(boxes, origin)
        road_map = road_map_of(segment.name, segment.features or Features.none(), origin)
    info = {"format": segment.format, "start_micros": int(segment.micros[0]), **segment.conditions}
    if segment.lacks:
        info["notes"] = [f"{segment.path.name}: {lack}." for lack in segment.lacks]
    return Scene(
        id=segment.name,
        source="waymo_perception",
        steps=int(step[-1]) + 1,
        road_map=road_map,
        tracks=tracks,
        info=info,
        ego=ego,
        split=segment.split,
        footage=Footage(step * STEP_S, segment.films) if segment.films else None,
    )


def _boxes(segment: Segment, poses: np.ndarray, step: np.ndarray) -> Boxes:
    """In the world frame. The ego is the last agent."""
    frame, ids, types, values = (column[segment.labels.types != SIGN] for column in segment.labels)
    names, first, agent = np.unique(ids, return_index=True, return_inverse=True)
    own = np.column_stack(
        [np.tile([AXLE_TO_CENTRE_M, 0, 0, *EGO_SIZE_M, 0], (len(step), 1)), segment.velocity]
    )
    frame, agent = np.append(frame, np.arange(len(step))), np.append(agent, np.full(len(step), len(names)))
    _, order = np.unique(agent * len(step) + frame, return_index=True)
    if len(order) < len(agent):
        raise ValueError("an object has two boxes in one frame")
    frame, agent, values = frame[order], agent[order], np.concatenate([values, own])[order]
    values[:, :3] = np.einsum("nij,nj->ni", poses[frame, :3, :3], values[:, :3]) + poses[frame, :3, 3]
    values[:, 6] += np.arctan2(poses[frame, 1, 0], poses[frame, 0, 0])
    values[agent == len(names), 2] += EGO_SIZE_M[2] / 2
    unknown = np.isnan(values[:, 7:]).any(axis=1)
    values[unknown, 7:] = _velocities(values[:, :2], agent, step[frame])[unknown]
    types = np.append(np.where(types[first] == CYCLIST, agents.CYCLIST, types[first]), agents.VEHICLE)
    return Boxes([*names, EGO_ID], types, len(names), agent, step[frame], values)


def _velocities(positions: np.ndarray, agent: np.ndarray, step: np.ndarray) -> np.ndarray:
    """(rows, 2) from the sightings just before and after each; zero for one that stands alone."""
    rows, joined = np.arange(len(step)), (np.diff(agent) == 0) & (np.diff(step) == 1)
    before, after = rows - np.append(False, joined), rows + np.append(joined, False)
    return (positions[after] - positions[before]) / (np.maximum(after - before, 1) * STEP_S)[:, None]
