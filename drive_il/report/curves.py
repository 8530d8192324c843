"""Learning curves."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from drive_il.report.pictures import data_uri
from drive_il.report.words import DRIVER_COLOUR, EXPERT_COLOUR

MAX_POINTS = 500
INK = "#1c2330"
STYLE: Any = {
    "text.parse_math": False,  # a plugin may call a loss anything
    "svg.fonttype": "none",
    "svg.hashsalt": "drive_il",
    "font.sans-serif": ["Helvetica Neue", "Arial", "DejaVu Sans"],
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c5cbd5",
    "axes.grid": True,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.prop_cycle": cycler("color", ["#f08c00", "#0c9c8c", "#7048e8", "#c2188b", "#8a4b1f"]),
    "grid.color": "#eceff3",
    "xtick.color": EXPERT_COLOUR,
    "ytick.color": EXPERT_COLOUR,
    "legend.frameon": False,
}


def curves_picture(curves: Mapping[str, Any]) -> str:
    """An SVG data URI of what `curves.json` holds."""
    file = io.BytesIO()
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(11, 3.2), layout="constrained")
        losses, validation = figure.subplots(1, 2, sharex=True)
        _draw_losses(losses, curves["training"])
        _draw_validation(validation, curves["validation"], curves["chosen_step"])
        for axes in (losses, validation):
            axes.set_xlabel("optimiser step", color=EXPERT_COLOUR)
        losses.set_xlim(left=0)
        losses.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return data_uri(file.getvalue(), "image/svg+xml")


def _draw_losses(axes: Axes, points: Sequence[Mapping[str, float]]) -> None:
    axes.set_title("Training losses")
    if not points:
        return
    points = points[:: -(-len(points) // MAX_POINTS)]
    steps, names = [point["step"] for point in points], [name for name in points[0] if name != "step"]
    for name in names:
        look: dict[str, Any] = (
            {"color": INK, "lw": 2, "label": "total"} if name == "loss" else {"label": name}
        )
        axes.plot(steps, [point[name] for point in points], marker="." if len(points) < 20 else "", **look)
    if all(point[name] > 0 for point in points for name in names):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1)


def _draw_validation(axes: Axes, rounds: Sequence[Mapping[str, Any]], chosen_step: int) -> None:
    axes.set_title("Driving score in the training towns")
    steps, scores = [one["step"] for one in rounds], [one["driving_score"] for one in rounds]
    lows, highs = ([one["intervals"]["driving_score"][end] for one in rounds] for end in (0, 1))
    axes.vlines(steps, lows, highs, color=DRIVER_COLOUR, alpha=0.3, lw=6, label="95% interval")
    axes.plot(steps, scores, "o-", color=DRIVER_COLOUR, lw=2, clip_on=False)
    axes.axvline(chosen_step, color=INK, ls=":", lw=1.2, label=f"chosen: step {chosen_step:,}")
    axes.set_ylim(0, 102)
    axes.legend(loc="best")
