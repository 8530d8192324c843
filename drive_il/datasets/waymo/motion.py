"""Motion scenes, from a Scenario message or from the arrays of a tf.Example."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drive_il.datasets.waymo.agents import Boxes, check_steps, tracks_of
from drive_il.datasets.waymo.features import XYZ, Features, LightStates, decode_features
from drive_il.datasets.waymo.maps import road_map_of
from drive_il.datasets.waymo.peek import DOUBLE, FLOAT, VARINT
from drive_il.datasets.waymo.recognition import split_of
from drive_il.datasets.waymo.signals import colours_of
from drive_il.datasets.waymo.wire import Messages
from drive_il.scene.scene import Scene

STATE = ((2, DOUBLE), (3, DOUBLE), (4, DOUBLE), *((number, FLOAT) for number in range(5, 11)), (11, VARINT))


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
    steps, name = int(scenario.each(1, DOUBLE).sizes.sum()) // 8, scenario.one(5).texts()[0]
    if not name:
        raise ValueError("it is not a Scenario, for it has no id")
    check_steps(steps)
    boxes = _boxes(scenario, steps)
    to_predict = scenario.each(11).integer(1).tolist()
    return Motion(
        id=name,
        format="Scenario",
        steps=steps,
        current_step=int(scenario.integer(10)[0]),
        boxes=boxes,
        features=decode_features(scenario.each(8)),
        lights=_lights(scenario.each(7), steps),
        to_predict=[boxes.ids[row] for row in to_predict if 0 <= row < len(boxes.ids)],
        of_interest=list(map(str, scenario.integers(4)[0].tolist())),
    )


def _boxes(scenario: Messages, steps: int) -> Boxes:
    tracks = scenario.each(2)
    states = tracks.each(3)
    if (np.bincount(states.owners, minlength=len(tracks)) != steps).any():
        raise ValueError(f"a track does not have one state for each of the {steps} steps")
    table = states.table(*STATE)
    valid = np.flatnonzero(table[:, -1] != 0)
    agent = states.owners[valid]
    ids, types = tracks.table((1, VARINT), (2, VARINT)).T
    ego = scenario.integers(6)[0].tolist()
    names = [str(int(number)) for number in ids.tolist()]
    return Boxes(
        names, types, ego[-1] if ego else None, agent, valid - agent * steps, table.take(valid, 0)[:, :-1]
    )


def _lights(moments: Messages, steps: int) -> LightStates:
    if len(moments) > steps:
        raise ValueError(f"it has lights for {len(moments)} steps, and times for {steps}")
    states = moments.each(1)
    return LightStates(states.owners, states.integer(1), states.integer(2), states.one(3).table(*XYZ))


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
