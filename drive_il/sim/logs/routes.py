"""Routes and commands from where drivers went.

A route that was the driven path would give away the steering by its shape, and the speed by its end. So
it is moved onto the lanes' centres, and goes on along them beyond where the log stops.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.spatial import cKDTree

from drive_il.drivers.expert import COMMAND_LEAD_M
from drive_il.scene.geometry import wrap
from drive_il.scene.roadmap import LaneKind, RoadMap, once_per_map
from drive_il.scene.scene import Command
from drive_il.world.routes import TURN_RAD
from drive_il.world.scenery import sample_lanes

SNAP_M = 3.0  # a lane further off than this is not the one being driven
HEADING_WEIGHT_M = 6.0  # a lane that points a radian away counts as this far off
BLEND_M = 3.0
ONWARD_M, STRIDE_M = 80, 2
LANE_STEP_M = 2.0  # a jump of the nearest centre by this much is a lane change
TURN_WITHIN_M = 30


class Guide(NamedTuple):
    line: np.ndarray  # (points, 3) float32, about a metre apart
    command: np.ndarray  # (points,) int8: the Command for a car at each


class _Centres:
    """A map's driving lanes, to be searched by pose."""

    def __init__(self, road_map: RoadMap) -> None:
        lanes = road_map.lanes
        points = sample_lanes(
            lanes, np.ceil(lanes.centres.lengths() / 1.5) * (lanes.kind == LaneKind.DRIVING)
        )
        self.poses = np.stack(
            [points["x"], points["y"], points["z"], np.arctan2(points["sin"], points["cos"])], axis=1
        )
        self.tree = cKDTree(_searchable(self.poses), balanced_tree=False, compact_nodes=False)
        # A last row stands for no lane.
        self.poses = np.pad(self.poses, ((0, 1), (0, 0)))
        self.in_junction = np.append(lanes.junction[points["lane"]] >= 0, False)

    def nearest(self, poses: np.ndarray, within: float = SNAP_M) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For (n, 4) x, y, z and heading: the nearest centre's pose abreast of each, whether there is one
        (else the pose comes back as it is), and whether it is in a junction."""
        distance, index = self.tree.query(_searchable(poses), distance_upper_bound=within)
        centre = self.poses[index].astype(np.float64)
        along = _direction(centre[:, 3])
        centre[:, :2] += along * ((poses - centre)[:, :2] * along).sum(axis=1, keepdims=True)
        found = np.isfinite(distance)
        return np.where(found[:, None], centre, poses), found, self.in_junction[index]


centres_of = once_per_map(_Centres)


def _direction(heading: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(heading), np.sin(heading)], axis=1)


def _searchable(poses: np.ndarray) -> np.ndarray:
    return np.column_stack([poses[:, :2], poses[:, 2] / 2, HEADING_WEIGHT_M * _direction(poses[:, 3])])


def guides_of(road_map: RoadMap, tracks: Sequence[np.ndarray]) -> list[Guide]:
    """For each (rows,) ROW that a driver covered."""
    if not tracks:
        return []
    centres = centres_of(road_map)
    driven, changes = zip(*(_onto_lanes(centres, _by_the_metre(rows)) for rows in tracks), strict=True)
    onward = _go_on(centres, np.array([poses[-1] for poses in driven]))
    routes = [np.concatenate(parts) for parts in zip(driven, onward, strict=True)]
    return [
        Guide(poses[:, :3].astype(np.float32), _commands(centres, poses, np.pad(own, (0, ONWARD_M))))
        for poses, own in zip(routes, changes, strict=True)
    ]


def _by_the_metre(rows: np.ndarray) -> np.ndarray:
    """(points, 4) x, y, z and heading."""
    wanted = np.arange(rows["distance"][0], rows["distance"][-1] + 1e-3)
    columns = rows["x"], rows["y"], rows["z"], np.unwrap(rows["heading"])
    return np.stack([np.interp(wanted, rows["distance"], column) for column in columns], axis=1)


def _onto_lanes(centres: _Centres, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (points, 4) poses moved to the lanes' centres, and (points,) lane changes in metres leftward."""
    centre, found, _ = centres.nearest(poses)
    shift, along = (centre - poses)[:, :2], _direction(poses[:, 3])
    jump = np.diff(along[:, 0] * shift[:, 1] - along[:, 1] * shift[:, 0], append=np.nan)
    moved = np.column_stack(
        [poses[:, :2] + gaussian_filter1d(shift, BLEND_M, axis=0, mode="nearest"), poses[:, 2:]]
    )
    return moved, np.where((np.abs(jump) > LANE_STEP_M) & found & np.roll(found, -1), jump, 0)


def _go_on(centres: _Centres, poses: np.ndarray) -> np.ndarray:
    """(tracks, ONWARD_M, 4): from each pose along the nearest lane, and straight on where there is none."""
    onward = []
    for _ in range(ONWARD_M // STRIDE_M):
        centre, _, _ = centres.nearest(poses)
        stride = np.pad(_direction(centre[:, 3]), ((0, 0), (0, 2)))
        stride[:, :2] += 0.25 * (centre - poses)[:, :2]
        poses = np.column_stack([poses[:, :2], centre[:, 2:]])
        onward += [poses + metres * stride for metres in range(1, STRIDE_M + 1)]
        poses = onward[-1]
    return np.stack(onward, axis=1)


def _commands(centres: _Centres, poses: np.ndarray, changes: np.ndarray) -> np.ndarray:
    _, found, in_junction = centres.nearest(poses)
    heading, index = np.cumsum(wrap(np.diff(poses[:, 3], prepend=0))), np.arange(len(poses))
    ahead, behind = (np.clip(index + way * TURN_WITHIN_M // 2, 0, len(poses) - 1) for way in (1, -1))
    # Where the map does not tell its junctions, any sharp turn is taken for one.
    turn = (heading[ahead] - heading[behind]) * (in_junction | ~found | (not centres.in_junction.any()))
    kinds = {
        Command.LEFT: turn > TURN_RAD,
        Command.RIGHT: turn < -TURN_RAD,
        Command.CHANGE_LEFT: changes > 0,
        Command.CHANGE_RIGHT: changes < 0,
        Command.STRAIGHT: in_junction,
    }
    lead = int(COMMAND_LEAD_M)
    coming = [
        maximum_filter1d(there, lead + 1, mode="constant", origin=-(lead // 2)) for there in kinds.values()
    ]
    return np.select(coming, list(kinds), Command.FOLLOW).astype(np.int8)
