"""The scenes in one .zarr of the prediction data set."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from drive_il.datasets.lyft import motion
from drive_il.datasets.lyft.agents import LABELS, read_tracks, seconds
from drive_il.datasets.lyft.semantic_map import City
from drive_il.datasets.lyft.signals import read_lights
from drive_il.datasets.lyft.zarr import ZarrArray
from drive_il.errors import UserError
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import Scene

SOURCE = "lyft_prediction"
# A centroid moves with the part of a car that is seen. Over the usual 0.4 s, that passes for hard braking.
SMOOTHING_S = 1.0
INTERVAL = ("iu", (2,))
AGENT_ROWS, FACE_ROWS = "agent_index_interval", "traffic_light_faces_index_interval"
FRAMES = {
    "timestamp": ("i", ()),
    AGENT_ROWS: INTERVAL,
    "ego_translation": ("f", (3,)),
    "ego_rotation": ("f", (3, 3)),
}
AGENTS = {
    "centroid": ("f", (2,)),
    "extent": ("f", (3,)),
    "yaw": ("f", ()),
    "velocity": ("f", (2,)),
    "track_id": ("iu", ()),
    "label_probabilities": ("f", (LABELS,)),
}
FACES = {"face_id": ("U", ()), "traffic_light_face_status": ("f", (3,))}


class Recording:
    def __init__(self, folder: Path, city: City | None, notes: list[str]) -> None:
        """`notes` go into every scene."""
        self.folder, self.city, self.notes = folder, city, notes
        self.frames, self.agents = ZarrArray(folder / "frames", FRAMES), ZarrArray(folder / "agents", AGENTS)
        self.faces = None
        if not self.frames.has(FACE_ROWS):
            self.notes = [*notes, f"{folder} is of an early release, without traffic lights."]
        elif city:
            self.frames.require({FACE_ROWS: INTERVAL})
            self.faces = ZarrArray(folder / "traffic_light_faces", FACES)

    def scene(self, record: np.void, split: str | None) -> Scene:
        """Of a row of the array `scenes`."""
        frames = self.frames.read(*record["frame_index_interval"])
        steps = motion.steps_at(seconds(frames), str(self.frames.folder))
        if not motion.plausible(frames["ego_translation"], frames["ego_rotation"].reshape(-1, 9)).all():
            raise UserError(f"{self.frames.folder}: a pose of the ego is not a number, or is off the Earth.")
        if self.city:
            road_map, ground = self.city.road_map, self.city.ground
        else:
            road_map = replace(
                RoadMap.blank(SOURCE), origin=np.rint(frames["ego_translation"][0], dtype=float)
            )
            ground = _no_ground
        agents, frame = _rows_of(self.agents, frames[AGENT_ROWS])
        tracks, left_out = read_tracks(frames, steps, agents, frame, road_map.origin, ground)
        notes = [*self.notes]
        if bad := left_out["damaged"] + left_out["repeated"]:
            notes.append(f"{self.agents.folder}: left out {bad} rows that are not finite, or repeat another.")
        count, lights = int(steps[-1]) + 1, None
        if self.faces and self.city:
            faces, frame = _rows_of(self.faces, frames[FACE_ROWS])
            lights, unmapped = read_lights(
                faces, steps[frame], self.city.faces, (count, len(road_map.signals))
            )
            if unmapped:
                notes.append(f"{self.faces.folder}: the map gives no colour for {unmapped} lit faces.")
        host, start = str(record["host"]), int(frames["timestamp"][0])
        info = {"format": "zarr", "host": host, "clutter_rows": left_out["clutter"], "notes": notes}
        return Scene(
            f"{host}-{start}", SOURCE, count, road_map, tracks, lights, info=info, ego=0, split=split,
            smoothing_s=SMOOTHING_S,
        )  # fmt: skip


def _no_ground(points: np.ndarray) -> np.ndarray:
    return np.full(len(points), np.nan)


def _rows_of(array: ZarrArray, intervals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that the frames' (frames, 2) intervals name, and the frame of each."""
    start, stop = intervals.astype(np.int64).T
    if (start[1:] != stop[:-1]).any() or (stop < start).any():
        raise UserError(f"The frames do not name one run of rows of {array.folder}.")
    return array.read(start[0], stop[-1]), np.repeat(np.arange(len(start)), stop - start)
