"""From tracks to demonstrations: every well-observed, moving vehicle becomes a Drive."""

from dataclasses import replace

import numpy as np

from drive_il.compute.device import CPU
from drive_il.compute.kernel import kernel
from drive_il.compute.table import Array
from drive_il.drivers.expert import PATH_POINTS
from drive_il.drivers.human import logged_curvature, trace_path
from drive_il.scene.footage import Footage
from drive_il.scene.scene import STEP_S, Command, Control, Drive, Scene
from drive_il.sim.logs.log import Log
from drive_il.sim.logs.routes import Guide, guides_of
from drive_il.world.boxes import to_local

FOOTAGE_FUTURE_S = np.arange(1, 21) / 4


def demonstrate(scene: Scene, start: float = 0.0, end: float = 1.0) -> Scene:
    """The scene with smooth tracks, and the drives of the drivers between two shares of all."""
    log = Log(scene)
    stints, rows = log.stints_between(start, end), log.motion.rows
    guides = guides_of(scene.road_map, [log.rows_of(stint) for stint in stints])
    states = np.stack([rows[name] for name in ("x", "y", "z", "heading", "speed")], axis=1)
    return replace(
        scene,
        tracks=replace(log.tracks, spans=log.motion.spans, states=states),
        drives=tuple(_drive(log, stint, guide) for stint, guide in zip(stints, guides, strict=True)),
        footage=None,
    )


def _drive(log: Log, stint: np.void, guide: Guide) -> Drive:
    rows = log.rows_of(stint)
    action, path = rows["action"].copy(), np.empty((len(rows), PATH_POINTS, 2), np.float32)
    _label(len(rows), CPU, rows, action, path)
    command = guide.command[(rows["distance"] - rows["distance"][0]).astype(int)]
    control, pace = np.full(len(rows), Control.LOG, np.int8), np.zeros((len(rows), 3), np.float32)
    first_step = int(stint["first_step"])
    return Drive(int(stint["agent"]), guide.line, command, control, action, action, path, pace, first_step)


@kernel(item_us=0.3)
def _label(step: int, rows: Array, actions: Array, paths: Array) -> None:
    row = rows[step]
    trace_path(paths[step], rows, step, row.distance, row.x, row.y, row.heading)
    actions[step, 1] = logged_curvature(paths[step], row)


def labelled_footage(scene: Scene) -> Footage:
    """The scene's footage, with the speed, action, command and future that its ego's track tells."""
    footage = scene.footage
    assert footage is not None
    if footage.action is not None or scene.ego is None:
        return footage
    log, frames = Log(scene), len(footage.time)
    speed, action = np.zeros(frames, np.float32), np.zeros((frames, 2), np.float32)
    labelled, command = np.zeros(frames, bool), np.full(frames, Command.FOLLOW, np.int8)
    future, step = (
        np.zeros((frames, len(FOOTAGE_FUTURE_S), 2), np.float32),
        np.rint(footage.time / STEP_S).astype(int),
    )
    for (agent, first, count), first_row in zip(log.motion.spans, log.motion.first_rows, strict=True):
        if agent == scene.ego:
            rows, within = (
                log.motion.rows[first_row : first_row + count],
                (step >= first) & (step < first + count),
            )
            now = step[within] - first
            speed[within], action[within] = rows["speed"][now], rows["action"][now]
            labelled[within] = (rows["sound"][now] > 0) & (count > 2)
            guide = guides_of(scene.road_map, [rows])[0]
            command[within], future[within] = (
                guide.command[rows["distance"][now].astype(int)],
                future_of(rows, now, FOOTAGE_FUTURE_S),
            )
    return replace(footage, speed=speed, action=action, labelled=labelled, command=command, future=future)


def future_of(rows: np.ndarray, now: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(now, times, 2): where a track leads from each of its rows `now`, as the car sees it there.

    Beyond the log's end it is taken to keep its velocity.
    """
    later, last, here = now[:, None] + times / STEP_S, rows[-1], rows[now, None]
    beyond = np.maximum(later - (len(rows) - 1), 0) * STEP_S * last["speed"]
    dx = np.interp(later, np.arange(len(rows)), rows["x"]) + beyond * np.cos(last["heading"]) - here["x"]
    dy = np.interp(later, np.arange(len(rows)), rows["y"]) + beyond * np.sin(last["heading"]) - here["y"]
    return np.stack(to_local(dx, dy, np.cos(here["heading"]), np.sin(here["heading"])), axis=-1)
