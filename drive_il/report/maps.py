"""Towns from above: an overview of paths and infractions, and the ground under a replay."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from drive_il.report.episodes import Outcome
from drive_il.report.pictures import webp_uri
from drive_il.report.words import DRIVER_COLOUR, INFRACTIONS
from drive_il.scene.drawing import GROUND, draw_map
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.store import SceneStore
from drive_il.world.scenery import is_logged

MAX_TOWNS = 8
MAX_PATHS = 100  # over all towns: each costs the read of a scene
OVERVIEW_PX = 1300
DPI = 200
SURROUNDINGS_M = 40.0
BACKDROP_PX_PER_M = 10
MAX_BACKDROP_PX = 1600


class TownPainter:
    """Draws a map once, for any number of pictures of it."""

    def __init__(self, road_map: RoadMap) -> None:
        self._figure = Figure(dpi=DPI, facecolor=GROUND)
        self._canvas = FigureCanvasAgg(self._figure)
        self._axes = self._figure.add_axes((0, 0, 1, 1))
        draw_map(self._axes, road_map)
        self._is_logged = is_logged(road_map)
        for signals in self._axes.get_legend_handles_labels()[0]:
            signals.remove()  # they would pass for infractions, or for green lights
        self._axes.set_axis_off()
        self._axes.set_aspect("auto")  # `_paint` keeps the scale itself, to the pixel
        self._corners = np.array([self._axes.get_xlim(), self._axes.get_ylim()]).T

    def backdrop(self, low: np.ndarray, high: np.ndarray) -> dict[str, Any]:
        """The bare map between two (2,) corners, in metres."""
        return self._paint(low, high, min(BACKDROP_PX_PER_M, MAX_BACKDROP_PX / (high - low).max()))

    def overview(self, paths: Sequence[np.ndarray], events: Sequence[Any]) -> str:
        """The map, faded, under (points, 2) paths and infractions' markers."""
        axes = self._axes
        places = np.concatenate([self._corners, *paths])
        if self._is_logged:  # a log's map may be a whole city
            places = np.concatenate([*paths, *([[event["x"], event["y"]]] for event in events)])
            places = np.concatenate([places - SURROUNDINGS_M, places + SURROUNDINGS_M])
        low, high = places.min(axis=0), places.max(axis=0)
        margin = np.maximum(0.02 * (high - low).max(), ((high - low).max() / 2 - (high - low)) / 2)
        added: list[Any] = [
            *axes.fill([0, 1, 1, 0], [0, 0, 1, 1], GROUND, alpha=0.65, transform=axes.transAxes, zorder=1),
            axes.add_collection(LineCollection(paths, colors=DRIVER_COLOUR, linewidths=1.3, alpha=0.4)),
        ]
        for name, kind in reversed(INFRACTIONS.items()):
            x, y = ([event[axis] for event in events if event["kind"] == name] for axis in "xy")
            added.append(axes.scatter(x, y, 120, kind.colour, marker=kind.marker, ec="w", lw=0.8, zorder=3))
        low, high = low - margin, high + margin
        picture = self._paint(low, high, OVERVIEW_PX / (high - low).max())
        for artist in added:
            artist.remove()
        return picture["image"]

    def _paint(self, low: np.ndarray, high: np.ndarray, per_metre: float) -> dict[str, Any]:
        pixels = np.ceil((high - low) * per_metre)
        size = pixels / per_metre
        self._figure.set_size_inches(*((pixels + 0.01) / DPI))  # the canvas rounds down
        self._axes.set(xlim=(low[0], low[0] + size[0]), ylim=(low[1], low[1] + size[1]))
        self._canvas.draw()
        image = webp_uri(np.asarray(self._canvas.buffer_rgba())[..., :3], lossless=False)
        return {"image": image, "corner": low.tolist(), "size": size.tolist()}


class Towns:
    """The pictures of a store's maps."""

    def __init__(self, store: SceneStore) -> None:
        self._store = store
        self.painter = functools.cache(lambda key: TownPainter(store.road_map(key)))

    def overviews(self, outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
        """Of the first MAX_TOWNS towns. Every infraction is marked, but not every path is drawn."""
        by_town: dict[str, list[Outcome]] = {}
        for outcome in outcomes:
            by_town.setdefault(outcome.entry.map_key, []).append(outcome)
        shown = list(by_town.items())[:MAX_TOWNS]
        return [self._overview(key, own, MAX_PATHS // len(shown)) for key, own in shown]

    def _overview(self, key: str, outcomes: Sequence[Outcome], most_paths: int) -> dict[str, Any]:
        # Copies, since a view would keep its whole scene in memory.
        paths = [self._store[one.scene].own_states(one.seat)[:, :2].copy() for one in outcomes[:most_paths]]
        events = [event for one in outcomes for event in one.trip.events]
        return {
            "name": outcomes[0].entry.map_name,
            "image": self.painter(key).overview(paths, events),
            "episodes": len(outcomes),
            "paths": len(paths),
            "kinds": {event["kind"] for event in events},
        }
