"""Lights and signs with their stop lines, and what the lights show in a scene.

A log says which faces (bulbs) are lit, and only the map knows a face's colour and its lanes. One Signal
stands for all the faces that hold a lane, so lanes under different arrows have different Signals.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from drive_il.datasets.lyft.elements import LIGHT, STOP_LINE, Control, Elements, Lane
from drive_il.scene.roadmap import Lanes, Light, SignalKind, Signals, StopLines

SIGNS = {7: SignalKind.STOP, 8: SignalKind.YIELD}
# Plain, left, right, upper left, upper right and U-turn faces. Flashing ones give no colour.
COLOURS = {
    **dict.fromkeys((11, 30, 32, 38, 41, 44), Light.RED),
    **dict.fromkeys((12, 36, 37, 39, 42, 45), Light.YELLOW),
    **dict.fromkeys((13, 31, 33, 40, 43, 46), Light.GREEN),
}
LIT_ABOVE = 0.5

Faces = dict[str, tuple[Light, list[int]]]  # by id: the colour, and the signals that it is part of


class Hold(NamedTuple):
    """What holds a lane's traffic."""

    kind: SignalKind
    controls: tuple[str, ...]  # the faces of a light, or the sign


def build_signals(
    lanes: list[Lane], built: Lanes, elements: Elements, origin: np.ndarray
) -> tuple[Signals, StopLines, Faces]:
    colours = {
        name: COLOURS[control.kind] for name, control in elements.controls.items() if control.kind in COLOURS
    }
    held = _held_lanes([_hold(lane, elements.controls, colours) for lane in lanes], built)
    faces: Faces = {name: (colour, []) for name, colour in colours.items()}
    poses, lines = [], []
    for signal, (hold, numbers) in enumerate(held.items()):
        before, end = built.centres[numbers[0]][-2:]
        shape = elements.controls[hold.controls[0]].points
        x, y, _ = shape.mean(axis=0) - origin if len(shape) else end
        poses.append((x, y, end[2], np.arctan2(end[1] - before[1], end[0] - before[0])))
        for number in numbers:
            painted = [line - origin for line in _painted_lines(lanes[number], elements)]
            lines.append((number, _stop_distance(built.centres[number], painted), signal))
        for name in faces.keys() & hold.controls:
            faces[name][1].append(signal)
    pose, line, count = np.reshape(poses, (-1, 4)).astype(np.float32), np.reshape(lines, (-1, 3)), len(held)
    signals = Signals(
        kind=np.array([hold.kind for hold in held], np.int8),
        position=pose[:, :3].copy(),
        heading=pose[:, 3].copy(),
        painted=np.zeros(count, bool),
        speed=np.zeros(count, np.float32),
        group=np.full(count, -1, np.int32),
        phase=np.full(count, -1, np.int32),
    )
    stop_lines = StopLines(
        line[:, 0].astype(np.int32), line[:, 1].astype(np.float32), line[:, 2].astype(np.int32)
    )
    return signals, stop_lines, faces


def read_lights(
    rows: np.ndarray, step: np.ndarray, faces: Faces, shape: tuple[int, int]
) -> tuple[np.ndarray, int]:
    """(steps, signals) int8 from the rows of traffic_light_faces, and how many lit faces the map lacks.

    As in l5kit, red beats yellow, and yellow beats green.
    """
    lit = rows["traffic_light_face_status"][:, 0] > LIT_ABOVE
    names, face = np.unique(rows["face_id"][lit], return_inverse=True)
    lights, step = np.zeros(shape, np.int8), step[lit]
    for number, name in enumerate(names.tolist()):
        if name in faces:
            colour, signals = faces[name]
            cells = np.ix_(step[face == number], np.array(signals, int))
            lights[cells] = np.maximum(lights[cells], colour)
    return lights, len(set(names.tolist()) - faces.keys())


def _hold(lane: Lane, controls: dict[str, Control], colours: dict[str, Light]) -> Hold | None:
    """The faces that a lane lists, else all faces of the lights that it lists, else its sign."""
    listed = [(name, controls[name]) for name in lane.controls if name in controls]
    members = [face for _, control in listed if control.kind == LIGHT for face in control.members]
    if faces := (colours.keys() & lane.controls or colours.keys() & members):
        return Hold(SignalKind.LIGHT, tuple(sorted(faces)))
    signs = (
        Hold(kind, (name,))
        for sign, kind in SIGNS.items()
        for name, control in listed
        if control.kind == sign
    )
    return next(signs, None)


def _held_lanes(holds: list[Hold | None], lanes: Lanes) -> dict[Hold, list[int]]:
    """A lane in a junction that repeats the controls of the lane into it gets no stop line at the way out."""
    passed = set()
    for before, after in lanes.links[lanes.junction[lanes.links[:, 1]] >= 0].tolist():
        first, second = holds[before], holds[after]
        if first and second and set(first.controls) & set(second.controls):
            passed.add(after)
    held = defaultdict(list)
    for number, hold in enumerate(holds):
        if hold and number not in passed:
            held[hold].append(number)
    return held


def _painted_lines(lane: Lane, elements: Elements) -> list[np.ndarray]:
    """The lane's stop lines, but for those that serve only a crosswalk."""
    controls = [elements.controls[name] for name in lane.controls if name in elements.controls]
    return [
        control.points
        for control in controls
        if control.kind == STOP_LINE and len(control.points) and _for_signal(control, elements.controls)
    ]


def _for_signal(line: Control, controls: dict[str, Control]) -> bool:
    served = {controls[name].kind for name in line.members if name in controls}
    return not served or not served.isdisjoint({LIGHT, *SIGNS, *COLOURS})


def _stop_distance(centre: np.ndarray, painted: list[np.ndarray]) -> float:
    """How far along the (points, 3) centre it first crosses a painted line, or else ends."""
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(centre[:, :2], axis=0), axis=1))]
    distances = [along[-1]]
    for line in painted:
        (dx, dy, _), offset = line[-1] - line[0], centre - line[0]
        side = dx * offset[:, 1] - dy * offset[:, 0]
        for point in np.flatnonzero((side[:-1] < 0) != (side[1:] < 0)):
            share = side[point] / (side[point] - side[point + 1])
            distances.append(along[point] + share * (along[point + 1] - along[point]))
    return min(distances)
