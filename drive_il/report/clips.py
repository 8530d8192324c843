"""A few seconds of one episode, as the data that the page's player draws."""

from collections.abc import Callable
from typing import Any

import numpy as np

from drive_il.report.episodes import Pick
from drive_il.report.maps import TownPainter
from drive_il.report.views import Views
from drive_il.report.words import GAUGES
from drive_il.scene.drawing import AGENTS, STOP_LINE_M
from drive_il.scene.geometry import directions, points_along
from drive_il.scene.roadmap import SignalKind
from drive_il.scene.scene import STEP_S, AgentKind, Scene
from drive_il.world.boxes import STOREY_M
from drive_il.world.referee import STANDING_SPEED

CLIP_STEPS = 120
LEAD_STEPS = 90  # of them, before the moment that the clip is about
REACH_M = 32.0  # from the car to each side of the top-down view
MAX_AGENTS = 100  # in a frame, the nearest first
SLOW_KINDS = ("vehicle_blocked", "route_timeout")  # called long after whatever went wrong

ReadOut = Callable[[Scene, int, range], dict[str, Any]]  # more for a clip, given its seat and steps


def make_clip(
    pick: Pick, scene: Scene, views: Views, painter: TownPainter, read_out: ReadOut | None = None
) -> dict[str, Any]:
    """Lists by frame, in metres about the map's origin, seconds and radians."""
    seat = pick.outcome.seat
    drive, own = scene.drives[seat], scene.own_states(seat)
    moment, caption = pick.about or _key_moment(pick, own)
    first = max(min(moment - LEAD_STEPS, len(own) - CLIP_STEPS), 0)
    steps, sheets = views.film(scene, seat, range(first, min(first + CLIP_STEPS, len(own))))
    shown = own[steps]
    low, high = shown[:, :2].min(axis=0) - REACH_M, shown[:, :2].max(axis=0) + REACH_M
    assert scene.tracks is not None
    return {
        "frameSeconds": steps.step * STEP_S,
        "times": _rounded(np.array(steps) * STEP_S, 1),
        "keyFrame": min((moment - first) // steps.step, len(steps) - 1),
        "caption": caption,
        "spot": pick.event and [pick.event["x"], pick.event["y"]],
        "views": sheets,
        "backdrop": painter.backdrop(low, high),
        "reach": REACH_M,
        "route": _rounded(drive.route[:, :2], 1),
        "car": _rounded(shown[:, [0, 1, 3]], 2),
        "carSize": _rounded(scene.tracks.size[drive.agent, :2], 2),
        "speed": _rounded(shown[:, 4], 2),
        "command": drive.command[steps].tolist(),
        "action": _rounded(drive.action[steps], 4),
        "label": _rounded(drive.label[steps], 4),
        "lights": _lights(scene, steps, low, high),
        "gauges": _gauges(scene, seat, steps),
        **_others(scene, drive.agent, steps, shown),
        **(read_out(scene, seat, steps) if read_out else {}),
    }


def _gauges(scene: Scene, seat: int, steps: range) -> list[dict[str, Any]]:
    """Traces of what the driver told of itself."""
    return [
        {**trace, "values": _rounded(scale * scene.gauge(name, seat)[steps], 3)}
        for name, (scale, trace) in GAUGES.items()
        if name in scene.info.get("gauges", ())
    ]


def _key_moment(pick: Pick, own: np.ndarray) -> tuple[int, str]:
    """The step that the clip is about, and what happens at it."""
    if pick.event and pick.event["kind"] not in SLOW_KINDS:
        return pick.event["step"], pick.title
    if pick.outcome.trip.success:
        turning = np.abs(np.diff(np.unwrap(own[:, 3]), prepend=own[0, 3]))
        turning[:-3000] = 0  # the last five minutes: on the ring, the driver has the car by then
        return int(turning.argmax()), "Sharpest turn"
    moving = np.flatnonzero(own[:, 4] >= STANDING_SPEED)
    if not len(moving):
        return 0, "Stood from the start"
    if moving[-1] < len(own) - 1:
        return int(moving[-1]) + 1, "Stopped for good"
    return len(own) - 1, pick.title


def _others(scene: Scene, seated: int, steps: range, own: np.ndarray) -> dict[str, Any]:
    """`cast` has a length, width and colour for each agent; `agents` has its index, x, y and heading."""
    tracks = scene.tracks
    assert tracks is not None
    agent, step = tracks.rows()
    rows = np.flatnonzero((step >= steps.start) & (step < steps.stop) & (agent != seated))
    cast: dict[int, int] = {}
    frames = []
    for now, car in zip(steps, own, strict=True):
        present = rows[step[rows] == now]
        apart = np.abs(tracks.states[present, :3] - car[:3])
        distance = apart[:, :2].max(axis=1)
        # Traffic on another level would seem to drive through the car. A slope's is still shown.
        near = (distance < REACH_M + 5) & (apart[:, 2] < STOREY_M + 0.1 * distance)
        nearest = present[near][distance[near].argsort()[:MAX_AGENTS]]
        poses = zip(agent[nearest].tolist(), _rounded(tracks.states[nearest][:, [0, 1, 3]], 2), strict=True)
        frames.append([[cast.setdefault(one, len(cast)), *pose] for one, pose in poses])
    looks = [[*_rounded(tracks.size[one, :2], 2), AGENTS[AgentKind(tracks.kind[one])]] for one in cast]
    return {"cast": looks, "agents": frames}


def _lights(scene: Scene, steps: range, low: np.ndarray, high: np.ndarray) -> list[dict[str, Any]]:
    """The stop lines of lights between two corners: a pose, a width, and a digit of Light for each frame."""
    if scene.lights is None:
        return []
    lanes, stops = scene.road_map.lanes, scene.road_map.stop_lines
    columns = np.column_stack([lanes.centres.points[:, :2], directions(lanes.centres), lanes.width])
    at = points_along(lanes.centres, stops.lane, stops.distance, columns)
    middles = at[:, :2] - STOP_LINE_M / 2 * at[:, 2:4]
    poses = np.column_stack([middles, np.arctan2(at[:, 3], at[:, 2])])
    is_light = scene.road_map.signals.kind[stops.signal] == SignalKind.LIGHT
    return [
        {
            "pose": _rounded(poses[line], 2),
            "width": _rounded(at[line, 4], 2),
            "states": "".join(map(str, scene.lights[steps, stops.signal[line]])),
        }
        for line in np.flatnonzero(is_light & ((low < middles) & (middles < high)).all(axis=1))
    ]


def _rounded(values: np.ndarray, decimals: int) -> Any:
    return np.asarray(values, np.float64).round(decimals).tolist()
