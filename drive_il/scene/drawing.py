"""Maps and tracks drawn from above with matplotlib, in metres about the map's origin."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.typing import ColorType

from drive_il.scene.geometry import directions, points_along, ribbons
from drive_il.scene.roadmap import LaneKind, Lanes, MarkingKind, Markings, Polylines, RoadMap, SignalKind
from drive_il.scene.scene import STEP_S, AgentKind, Scene

GROUND = "#f3f2ec"
WHITE, YELLOW, KERB = "#f7f7f4", "#f0c750", "#a9a79f"
SURFACES = {  # in the order of painting
    LaneKind.MEDIAN: "#c3d0b4",
    LaneKind.SIDEWALK: "#d9d6cc",
    LaneKind.SHOULDER: "#858a92",
    LaneKind.PARKING: "#7c828b",
    LaneKind.DRIVING: "#686e78",
}
SIGNALS = {  # label, marker, colour
    SignalKind.LIGHT: ("traffic light", "o", "#2fae66"),
    SignalKind.STOP: ("stop", "8", "#d6453d"),
    SignalKind.YIELD: ("yield", "v", "#f08c2e"),
    SignalKind.SPEED: ("speed limit", "s", "#4a86c5"),
}
AGENTS = {
    AgentKind.CAR: "#6cc3f5",
    AgentKind.TRUCK: "#a58cf0",
    AgentKind.CYCLIST: "#43d1b0",
    AgentKind.PEDESTRIAN: "#e0569b",
}
SEAT = "#ff8a1f"
EDGE = "#2b2e33"
CLEAR_PATHS_M = 16_000.0  # paths that add up to more are drawn faintly
DASH_M = 3.0
STOP_LINE_M = 0.6
BELOW_PLOTS = 0.4  # a zorder under matplotlib's defaults, and over the axes' background


def draw_map(axes: Axes, road_map: RoadMap) -> None:
    """Draws beneath whatever else is plotted, and fits the view. Signals carry labels for a legend."""
    _draw_surfaces(axes, road_map.lanes)
    crossings = [road_map.crossings[index][:, :2] for index in range(len(road_map.crossings))]
    _fill(axes, crossings, [(1.0, 1.0, 1.0, 0.4)], outline=0)
    _draw_markings(axes, road_map.markings)
    if road_map.kerbs_bound_road:  # the road is wider than its lanes, and these alone show how wide
        lines = road_map.markings.lines
        edges = [
            lines[int(line)][:, :2] for line in np.flatnonzero(road_map.markings.kind == MarkingKind.KERB)
        ]
        axes.add_collection(LineCollection(edges, colors=EDGE, linewidths=0.6, zorder=BELOW_PLOTS))
    _draw_stop_lines(axes, road_map)
    for kind, (label, marker, colour) in SIGNALS.items():
        x, y, _ = road_map.signals.position[road_map.signals.kind == kind].T
        if len(x):
            axes.scatter(x, y, 14, colour, marker=marker, lw=0.4, ec="white", label=label, zorder=BELOW_PLOTS)
    axes.set_facecolor(GROUND)
    axes.set_aspect("equal")
    axes.margins(0.03)
    axes.autoscale_view()


def draw_tracks(axes: Axes, scene: Scene, step: int) -> None:
    """Each agent's path, coloured by kind, and the boxes of those present at `step`. Egos stand out."""
    if scene.tracks is None:
        return
    tracks, owner = scene.tracks, scene.tracks.spans[:, 0]
    paths = np.split(tracks.states[:, :2], np.cumsum(tracks.spans[:, 2]))
    agent, steps = tracks.rows()
    now = np.flatnonzero(steps == step)
    boxes = _boxes(tracks.states[now], tracks.size[agent[now]])
    egos = [drive.agent for drive in scene.drives] + ([] if scene.ego is None else [scene.ego])
    is_ego = np.isin(np.arange(len(tracks.ids)), egos)
    travelled = max(float(np.abs(tracks.states[:, 4]).sum()) * STEP_S, 1.0)
    faint = float(np.clip(CLEAR_PATHS_M / travelled, 0.015, 0.9))
    layers = [
        (k.name.lower(), colour, 0.7, faint, (tracks.kind == k) & ~is_ego) for k, colour in AGENTS.items()
    ]
    for label, colour, width, alpha, chosen in [*layers, ("ego", SEAT, 1.6, 1.0, is_ego)]:
        if lines := [paths[span] for span in np.flatnonzero(chosen[owner])]:
            axes.add_collection(LineCollection(lines, colors=colour, linewidths=width, alpha=alpha))
            present = list(boxes[chosen[agent[now]]])
            axes.add_collection(PolyCollection(present, fc=colour, ec=EDGE, lw=0.3, zorder=3, label=label))
    axes.autoscale_view()


def _boxes(states: np.ndarray, size: np.ndarray) -> np.ndarray:
    """(boxes, 5, 2) outlines that come to a point at the front, from Tracks' states and sizes."""
    outline = np.array([-0.5 - 0.5j, 0.35 - 0.5j, 0.5, 0.35 + 0.5j, -0.5 + 0.5j])
    corners = (outline.real * size[:, :1] + 1j * outline.imag * size[:, 1:2]) * np.exp(1j * states[:, 3:4])
    return states[:, None, :2] + np.stack([corners.real, corners.imag], axis=-1)


def _fill(axes: Axes, outlines: list[np.ndarray], colours: list[ColorType], outline: float) -> None:
    """An outline in points hides the seams between shapes, and keeps thin ones visible from afar."""
    shapes = PolyCollection(outlines, facecolors=colours, edgecolors="face", lw=outline, zorder=BELOW_PLOTS)
    axes.add_collection(shapes)


def _draw_surfaces(axes: Axes, lanes: Lanes) -> None:
    outlines = ribbons(lanes.centres, lanes.width)
    for kind, colour in SURFACES.items():
        _fill(axes, [outlines[lane] for lane in np.flatnonzero(lanes.kind == kind)], [colour], outline=0.4)


def _draw_markings(axes: Axes, markings: Markings) -> None:
    lines = markings.lines
    colours = np.where(markings.kind == MarkingKind.KERB, KERB, np.where(markings.yellow, YELLOW, WHITE))
    broken = markings.kind == MarkingKind.BROKEN
    outlines, whole = ribbons(lines, markings.width[lines.owners()]), np.flatnonzero(~broken)
    _fill(axes, [outlines[line] for line in whole], colours[whole].tolist(), outline=0.15)

    counts = np.ceil(lines.lengths() / (2 * DASH_M)).astype(int) * broken
    line = np.repeat(np.arange(len(lines)), counts)
    start = 2 * DASH_M * (np.arange(len(line)) - (np.cumsum(counts) - counts)[line])
    ends = [points_along(lines, line, start + shift, lines.points) for shift in (0, DASH_M)]
    dashes = Polylines.of(list(np.stack(ends, axis=1)))
    _fill(axes, ribbons(dashes, markings.width[line].repeat(2)), colours[line].tolist(), outline=0.15)


def _draw_stop_lines(axes: Axes, road_map: RoadMap) -> None:
    lanes, stops = road_map.lanes, road_map.stop_lines
    columns = np.column_stack([lanes.centres.points, directions(lanes.centres), lanes.width])
    at = points_along(lanes.centres, stops.lane, stops.distance, columns)
    behind = at[:, :3] - STOP_LINE_M * np.pad(at[:, 3:5], [(0, 0), (0, 1)])
    bars = Polylines.of(list(np.stack([behind, at[:, :3]], axis=1)))
    colours: list[ColorType] = [SIGNALS[kind][2] for kind in road_map.signals.kind[stops.signal]]
    _fill(axes, ribbons(bars, at[:, 5].repeat(2)), colours, outline=0.3)
