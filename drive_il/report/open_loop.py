"""`report.html` for recorded frames: how far a policy's actions were from the driver's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from drive_il.report import error_words, words
from drive_il.report.curves import INK, STYLE, curves_picture, svg_uri
from drive_il.report.page import write_page
from drive_il.report.pictures import data_uri
from drive_il.runs.folder import Run
from drive_il.runs.predictions import read_predictions

MAX_TRACES = 8
MAX_TRACE_FRAMES = 1000


class Steering(NamedTuple):
    """In the log's own units if every frame has them, and else as curvature."""

    key: str  # in the summary and the predictions
    unit: str
    logged: np.ndarray  # (frames,)
    predicted: np.ndarray


def write_open_loop_report(run: Run) -> None:
    """Write `run.report` from the run's folder alone."""
    predictions = read_predictions(run)
    own = np.isfinite(predictions["predicted_steering"]).all()
    key, unit = ("steering", "in the log's units") if own else ("curvature", "1/m, left is positive")
    steering = Steering(key, unit, predictions[key], predictions[f"predicted_{key}"])
    write_page(
        run,
        "open_loop.html",
        errors=error_words,
        summary=run.summary,
        curves=curves_picture(run.read("curves")) if run.has("curves") else None,
        steering=steering,
        traces=_traces(predictions, steering),
        max_traces=MAX_TRACES,
        worst=_frames(predictions, steering, "worst"),
        samples=_frames(predictions, steering, "sample"),
    )


def _traces(predictions: Mapping[str, np.ndarray], steering: Steering) -> str:
    """An SVG data URI of stretches from the worst to the best."""
    stretch = predictions["stretch"]
    errors = np.sqrt(np.bincount(stretch, (steering.predicted - steering.logged) ** 2) / np.bincount(stretch))
    ranks = np.linspace(0, len(errors) - 1, min(len(errors), MAX_TRACES)).round().astype(int)
    columns = min(len(ranks), 2)
    lines = -(-len(ranks) // columns)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(11, 0.6 + 1.9 * lines), layout="constrained")
        panels = figure.subplots(lines, columns, sharey=True, squeeze=False).flatten()
        for axes, number in zip(panels, np.argsort(-errors)[ranks], strict=False):
            rows = np.flatnonzero(stretch == number)
            rows = rows[:: -(-len(rows) // MAX_TRACE_FRAMES)]
            time, marker = predictions["time"][rows], "." if len(rows) < 20 else ""
            axes.plot(time, steering.logged[rows], color=INK, marker=marker, label="logged")
            axes.plot(
                time,
                steering.predicted[rows],
                color=words.DRIVER_COLOUR,
                lw=2,
                marker=marker,
                label="predicted",
            )
            axes.set_title(f"{predictions['scene'][rows[0]]:.40}", size=9, weight="normal")
            axes.set_title(f"RMSE {errors[number]:.3g}", loc="right", size=9)
        for axes in panels[len(ranks) :]:
            axes.remove()
        figure.legend(handles=panels[0].lines, loc="outside upper right", ncols=2)
        figure.supxlabel("seconds into the scene", size=10, color=words.EXPERT_COLOUR)
        figure.supylabel(steering.key, size=10, color=words.EXPERT_COLOUR)
        return svg_uri(figure)


def _frames(predictions: Mapping[str, np.ndarray], steering: Steering, shown: str) -> list[dict[str, Any]]:
    rows = np.flatnonzero(predictions["shown"] == shown)
    if shown == "worst":
        rows = rows[np.argsort(-np.abs(steering.predicted - steering.logged)[rows])]
    return [
        {
            "picture": data_uri(predictions["picture"][row], "image/png"),
            "scene": predictions["scene"][row],
            "frame": predictions["frame"][row],
            "logged": steering.logged[row],
            "predicted": steering.predicted[row],
        }
        for row in rows
    ]
