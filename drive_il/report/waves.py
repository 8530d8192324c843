"""The ring road's diagrams: time against space, and flow against density."""

import io
from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drive_il.evaluation.tasks.measures import around_ring, flow_and_density
from drive_il.report.curves import INK, STYLE
from drive_il.report.pictures import data_uri
from drive_il.report.words import DRIVER_COLOUR, EXPERT_COLOUR
from drive_il.scene.scene import STEP_S, Scene

EVERY_STEPS = 4


def waves_picture(scenes: Mapping[str, Scene], ring: Mapping[str, Any]) -> str:
    """A PNG data URI, of a scene for each title and the summary's `ring`. The first has automated cars."""
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(11, 2.5 * len(scenes) + 0.4), layout="constrained")
        grid = figure.add_gridspec(len(scenes), 2, width_ratios=(2.6, 1))
        flows, top_speed = (
            figure.add_subplot(grid[:, 1]),
            max(around_ring(one)[1].max() for one in scenes.values()),
        )
        for row, ((title, scene), colour) in enumerate(
            zip(scenes.items(), (DRIVER_COLOUR, "#f08c00"), strict=False)
        ):
            axes, (turns, speeds) = figure.add_subplot(grid[row, 0]), around_ring(scene)
            places = turns * ring["length_m"]
            dots = _draw_cars(
                axes, places, speeds, top_speed, [drive.agent for drive in scene.drives] * (row == 0), ring
            )
            axes.set(
                title=title,
                ylabel="metres round the ring",
                xlim=(0, scene.steps * STEP_S),
                ylim=(0, ring["length_m"]),
            )
            measured = slice(min(round(ring["measured_from_s"] / STEP_S), scene.steps // 2), None)
            flow, density = flow_and_density(turns[:, measured], speeds[:, measured], ring["length_m"])
            flows.scatter(density, flow, 14, colour, alpha=0.7, linewidths=0, label=title)
        axes.set_xlabel("seconds", color=EXPERT_COLOUR)
        figure.colorbar(dots, ax=figure.axes[1:], label="m/s", pad=0.01, aspect=40)
        flows.set(title="Cars an hour, once settled", xlim=(0, None), ylim=(0, None))
        flows.set_xlabel("cars a kilometre", color=EXPERT_COLOUR)
        flows.legend(loc="lower left")
        figure.savefig(file := io.BytesIO(), format="png", dpi=130)
    return data_uri(file.getvalue(), "image/png")


def _draw_cars(
    axes: Axes,
    places: np.ndarray,
    speeds: np.ndarray,
    top_speed: float,
    automated: list[int],
    ring: Mapping[str, Any],
) -> Any:
    seconds = np.broadcast_to(np.arange(places.shape[1]) * STEP_S, places.shape)
    shown = [values[:, ::EVERY_STEPS] for values in (seconds, places, speeds)]
    dots = axes.scatter(shown[0], shown[1], 2, shown[2], cmap="RdYlGn", vmin=0, vmax=top_speed, linewidths=0)
    if automated:
        later = shown[0][0] >= ring["handover_s"]
        when, where = (values[automated][:, later] for values in shown[:2])
        axes.scatter(when, where, 1.5, INK, linewidths=0)
        axes.axvline(ring["handover_s"], color=INK, ls=":")
    axes.grid(False)
    return dots
