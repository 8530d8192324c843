"""One picture of any scene: the road from above, what the cameras saw, and how the car was driven."""

import io
import math
from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from PIL import Image

from drive_il.errors import UserError
from drive_il.progress import printable
from drive_il.scene.drawing import SEAT, draw_map, draw_tracks
from drive_il.scene.footage import Film, Footage
from drive_il.scene.scene import STEP_S, Scene, Tracks

WIDTH_IN = 11.0
MARGIN_M = 30.0  # around the tracks, on a map that is cropped to them
CITY_M = 1000.0  # a larger map is cropped
THIN = 5.0  # a view that is so many times as long as wide is cut into strips
MAX_STRIPS = 4
COLUMNS, MAX_ROWS = 4, 3  # of pictures
MAX_DOTS = 300_000

Panel = tuple[float, Callable[[SubFigure], None]]  # its height in inches, and what draws it


def scene_figure(scene: Scene) -> Figure:
    panels = _road_panels(scene) + (_footage_panels(scene.footage, scene.id) if scene.footage else [])
    heights = [height for height, _ in panels] or [1.0]
    figure = Figure(figsize=(WIDTH_IN, sum(heights) + 0.4), layout="constrained")
    for place, (_, draw) in zip(
        figure.subfigures(len(heights), squeeze=False, height_ratios=heights).flat, panels, strict=False
    ):
        draw(place)
    on_map = scene.road_map.name not in scene.id and "map" in scene.has
    facts = [scene.source, scene.split, f"{scene.steps * STEP_S:.1f} s" if scene.steps else None]
    title = f"{scene.id}{f' in {scene.road_map.name}' if on_map else ''} ({', '.join(filter(None, facts))})"
    figure.suptitle(printable(title), parse_math=False)
    return figure


def view_of(scene: Scene) -> np.ndarray | None:
    """(2, 2) the low and high corners to show, in metres about the map's origin."""
    road = np.concatenate([scene.road_map.lanes.centres.points, scene.road_map.markings.lines.points])[:, :2]
    driven = scene.tracks.states[:, :2] if scene.tracks else road[:0]
    points = np.concatenate([road, driven])
    if not len(points):
        return None
    view = _bounds(points, max(4.0, 0.01 * float(np.ptp(points, axis=0).min())))
    if len(driven) and np.ptp(view, axis=0).max() > CITY_M:
        return np.clip(_bounds(driven, MARGIN_M), *view)
    return view


def _bounds(points: np.ndarray, margin: float) -> np.ndarray:
    return np.array([points.min(axis=0) - margin, points.max(axis=0) + margin], float)


def _road_panels(scene: Scene) -> list[Panel]:
    view = view_of(scene)
    if view is None:
        return []
    length, breadth = view[1] - view[0]
    strips = min(MAX_STRIPS, math.ceil(length / breadth / THIN))
    height = min((WIDTH_IN - 0.8) * breadth * strips / length, 6.5 if scene.footage else 9.5)
    panels: list[Panel] = [(strips * (height + 0.35) + 0.7, partial(_draw_road, scene, view, strips))]
    if strips > 1 and scene.tracks and len(scene.tracks.states):
        panels.append((3.6, partial(_draw_flow, scene.tracks)))
    return panels


def _draw_road(scene: Scene, view: np.ndarray, strips: int, place: SubFigure) -> None:
    cuts, step = np.linspace(view[0, 0], view[1, 0], strips + 1), _moment(scene)
    for strip, axes in enumerate(place.subplots(strips, squeeze=False).flat):
        draw_map(axes, scene.road_map)
        draw_tracks(axes, scene, step)
        axes.set(
            xlim=cuts[strip : strip + 2], ylim=view[:, 1], ylabel=_axis_name("y", scene.road_map.origin[1])
        )
        axes.spines[:].set_visible(False)
    axes.set_xlabel(_axis_name("x", scene.road_map.origin[0]))
    handles, labels = axes.get_legend_handles_labels()
    if handles:
        title = f"boxes at {step * STEP_S:.1f} s" if scene.tracks else None
        place.legend(
            handles,
            labels,
            loc="outside lower center",
            ncols=len(labels),
            frameon=False,
            markerscale=1.8,
            title=title,
        )


def _moment(scene: Scene) -> int:
    """The step with most agents in it."""
    return int(np.bincount(scene.tracks.rows()[1], minlength=1).argmax()) if scene.tracks else 0


def _axis_name(name: str, origin: float) -> str:
    return f"{name} {-origin:+.0f} (m)" if round(origin) else f"{name} (m)"


def _draw_flow(tracks: Tracks, place: SubFigure) -> None:
    """Along a straight road, place against time shows queues and the waves in them."""
    every = math.ceil(len(tracks.states) / MAX_DOTS)
    time, states = tracks.rows()[1][::every] * STEP_S, tracks.states[::every]
    axes = place.subplots()
    dots = axes.scatter(time, states[:, 0], 1.0, np.abs(states[:, 4]), lw=0, vmin=0, rasterized=True)
    dots.set_clim(0, max(1.0, float(np.percentile(np.abs(states[:, 4]), 99))))
    place.colorbar(dots, ax=axes, label="speed (m/s)", pad=0.01)
    _plain(axes, xlabel="time (s)", ylabel="x (m)")


def _footage_panels(footage: Footage, scene_id: str) -> list[Panel]:
    panels: list[Panel] = []
    if shots := _shots(footage):
        rows = math.ceil(len(shots) / COLUMNS)
        shape = max(film.height / film.width for film, _ in shots)
        row_in = min(shape, 1.2) * WIDTH_IN / COLUMNS + 0.35
        panels.append((rows * row_in, partial(_draw_shots, footage, shots, rows, scene_id)))
    if curves := _curves(footage):
        panels.append((1.5 * len(curves) + 0.4, partial(_draw_curves, footage.time, curves)))
    return panels


def _shots(footage: Footage) -> list[tuple[Film, int]]:
    """The front camera through the scene, and then the first picture of each other camera."""
    films = sorted((film for film in footage.films if len(film)), key=lambda film: film.camera != "front")
    if not films:
        return []
    others = [(film, 0) for film in films[1 : (MAX_ROWS - 1) * COLUMNS + 1]]
    count = min(len(films[0]), COLUMNS + -len(others) % COLUMNS)
    return [(films[0], int(picture)) for picture in np.linspace(0, len(films[0]) - 1, count)] + others


def _draw_shots(
    footage: Footage, shots: list[tuple[Film, int]], rows: int, scene_id: str, place: SubFigure
) -> None:
    for number, (film, picture) in enumerate(shots):
        try:
            image = Image.open(io.BytesIO(film[picture].tobytes()), formats=("JPEG",))
            image.thumbnail((640, 640))
            image.load()
        except (OSError, Image.DecompressionBombError) as error:
            raise UserError(
                f"The scene {scene_id}: picture {picture} of the camera {film.camera} is damaged."
            ) from error
        axes = place.add_subplot(rows, min(COLUMNS, len(shots)), number + 1)
        axes.imshow(image)
        axes.set_axis_off()
        title = f"{printable(film.camera)}, {footage.time[film.frames[picture]]:.1f} s"
        axes.set_title(title, fontsize=9, parse_math=False)


def _curves(footage: Footage) -> dict[str, np.ndarray]:
    curves = {}
    if footage.controls is not None:
        curves["steering, as logged"] = footage.controls[:, 0]
    elif footage.action is not None:
        known = True if footage.labelled is None else footage.labelled
        curves["curvature (1/m)"] = np.where(known, footage.action[:, 1], np.nan)
    if footage.speed is not None:
        curves["speed (m/s)"] = footage.speed
    return curves


def _draw_curves(time: np.ndarray, curves: dict[str, np.ndarray], place: SubFigure) -> None:
    rows = place.subplots(len(curves), sharex=True, squeeze=False)[:, 0]
    for axes, (name, values) in zip(rows, curves.items(), strict=True):
        axes.axhline(0, color="0.8", lw=0.6)
        axes.plot(time, values, color=SEAT, lw=1.0, marker="." if len(time) < 100 else "")
        _plain(axes, ylabel=name)
    rows[-1].set_xlabel("time (s)")


def _plain(axes: Axes, **labels: str) -> None:
    axes.set(**labels)
    axes.spines[["top", "right"]].set_visible(False)
