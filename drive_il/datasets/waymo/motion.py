"""Motion scenes, from a Scenario message or from the arrays of a tf.Example."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drive_il.datasets.peek import DOUBLE, VARINT
from drive_il.datasets.waymo.agents import Boxes, check_steps, tracks_of
from drive_il.datasets.waymo.bulk import XYZ, decode_features, decode_states
from drive_il.datasets.waymo.features import Features, LightStates
from drive_il.datasets.waymo.maps import road_map_of
from drive_il.datasets.waymo.recognition import split_of
from drive_il.datasets.waymo.signals import colours_of
from drive_il.datasets.wire import Messages
from drive_il.scene.scene import Scene


@dataclass(frozen=True)
class Motion:
    """One record, decoded."""

    id: str
    format: str
    steps: int
    current_step: int
    boxes: Boxes
    features: Features
    lights: LightStates
    to_predict: list[str]  # the ids of agents
    of_interest: list[str]
    losses: tuple[str, ...] = ()  # what the format had no room for


def decode_scenario(record: bytes) -> Motion:
    scenario = Messages.of(record)
    steps, name = int(scenario.each(1, DOUBLE).sizes.sum()) // 8, "".join(scenario.each(5).texts())
    if not name:
        raise ValueError("it is not a Scenario, for it has no id")
    check_steps(steps)
    ego, current = scenario.table((6, VARINT), (10, VARINT), dtype=np.int64)[0].tolist()
    boxes = _boxes(scenario.each(2), steps, ego)
    to_predict = scenario.each(11).integer(1).tolist()
    return Motion(
        id=name,
        format="Scenario",
        steps=steps,
        current_step=current,
        boxes=boxes,
        features=decode_features(scenario.each(8)),
        lights=_lights(scenario.each(7), steps),
        to_predict=[boxes.ids[row] for row in to_predict if 0 <= row < len(boxes.ids)],
        of_interest=list(map(str, scenario.integers(4).tolist())),
    )


def _boxes(tracks: Messages, steps: int, ego: int) -> Boxes:
    ids, types = tracks.table((1, VARINT), (2, VARINT), dtype=np.int64).T
    names = list(map(str, ids.tolist()))
    return Boxes(names, types, ego if names else None, *decode_states(tracks, steps))


def _lights(moments: Messages, steps: int) -> LightStates:
    if len(moments) > steps:
        raise ValueError(f"it has lights for {len(moments)} steps, and times for {steps}")
    states = moments.each(1)
    lane, state = states.table((1, VARINT), (2, VARINT), dtype=np.int64).T
    return LightStates(states.owners, lane, state, states.one(3).table(*XYZ))


def scene_of(motion: Motion, path: Path) -> Scene:
    origin = motion.boxes.origin()
    tracks, ego = tracks_of(motion.boxes, origin)
    road_map = road_map_of(motion.id, motion.features, origin, motion.lights)
    info = {
        "format": motion.format,
        "current_step": motion.current_step,
        "to_predict": motion.to_predict,
        "of_interest": motion.of_interest,
    }
    losses = list(motion.losses)
    if unseen := len(motion.boxes.ids) - len(tracks.ids):
        losses.append(f"{unseen} tracks are never seen, and are left out")
    if losses:
        info["notes"] = [f"{path.name}, scene {motion.id}: {loss}." for loss in losses]
    return Scene(
        id=motion.id,
        source="waymo_motion",
        steps=motion.steps,
        road_map=road_map,
        tracks=tracks if tracks.ids else None,
        lights=colours_of(motion.lights, motion.steps, len(road_map.signals)),
        info=info,
        ego=ego,
        split=split_of(path),
    )
