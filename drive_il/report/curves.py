"""Learning curves."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from drive_il.report.diagnosis import NAMES, SHARES, WINNING_ACCURACY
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
    with matplotlib.rc_context(STYLE):
        if curves["training"] and "loss" not in curves["training"][0]:
            return svg_uri(_diagnostics(curves))
        figure = Figure(figsize=(11, 3.2), layout="constrained")
        losses, validation = figure.subplots(1, 2, sharex=True)
        _draw_losses(losses, curves["training"])
        _draw_validation(validation, curves["validation"], curves["chosen_step"])
        for axes in (losses, validation):
            axes.set_xlabel("optimiser step", color=EXPERT_COLOUR)
        losses.set_xlim(left=0)
        losses.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        return svg_uri(figure)


def _diagnostics(curves: Mapping[str, Any]) -> Figure:
    points = curves["training"][:: -(-len(curves["training"]) // MAX_POINTS)]
    names = [name for name in points[0] if name != "step"]
    rows = -(-(len(names) + 1) // 4)
    figure = Figure(figsize=(11, 2.3 * rows), layout="constrained")
    panels = [figure.add_subplot(rows, 4, place + 1) for place in range(len(names) + 1)]
    for axes, name in zip(panels, names, strict=False):
        values, title = [point[name] for point in points], NAMES.get(name, name)
        axes.plot(
            [point["step"] for point in points], values, color=DRIVER_COLOUR, marker="." * (len(points) < 20)
        )
        axes.set_title(title[:1].upper() + title[1:])
        if name in SHARES:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        if name == "accuracy":
            axes.set_ylim(0.25, 1)
            axes.axhspan(WINNING_ACCURACY, 1, color="#c2188b", alpha=0.12, lw=0)
        if name == "explained_variance":
            axes.set_ylim(-0.1, 1)
    _draw_validation(panels[-1], curves["validation"], curves["chosen_step"])
    for axes in panels:
        axes.title.set_fontsize(10)
        axes.set_xlim(left=0)
        axes.set_xlabel("iteration", color=EXPERT_COLOUR)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    return figure


def rounds_picture(rounds: Sequence[Mapping[str, Any]]) -> str:
    """An SVG data URI of each round's validation success, against what it had cost by then."""
    success = [100 * one["success_rate"] for one in rounds]
    lows, highs = ([100 * one["intervals"]["success_rate"][end] for one in rounds] for end in (0, 1))
    costs = (
        ("queries", 1000, "the expert's labels", "thousands of labels"),
        ("seconds", 60, "time", "minutes"),
    )
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(11, 3.2), layout="constrained")
        for axes, (key, unit, name, label) in zip(figure.subplots(1, 2, sharey=True), costs, strict=True):
            cost = [one[key] / unit for one in rounds]
            axes.vlines(cost, lows, highs, color=DRIVER_COLOUR, alpha=0.3, lw=6)
            axes.plot(cost, success, "o-", color=DRIVER_COLOUR, lw=2, clip_on=False)
            for number, place in enumerate(zip(cost, success, strict=True)):
                axes.annotate(
                    str(number),
                    place,
                    (7, -12 if place[1] > 15 else 6),
                    textcoords="offset points",
                    color=EXPERT_COLOUR,
                )
            axes.set(title=f"Validation success (%) against {name}, by round", xlim=(0, None), ylim=(0, 102))
            axes.set_xlabel(label, color=EXPERT_COLOUR)
        return svg_uri(figure)


def svg_uri(figure: Figure) -> str:
    """Call it within STYLE."""
    file = io.BytesIO()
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
    key = "error" if any("driving_score" not in one for one in rounds) else "driving_score"
    steps, scores = [one["step"] for one in rounds], [one[key] for one in rounds]
    lows, highs = ([one["intervals"][key][end] for one in rounds] for end in (0, 1))
    axes.vlines(steps, lows, highs, color=DRIVER_COLOUR, alpha=0.3, lw=6, label="95% interval")
    axes.plot(steps, scores, "o-", color=DRIVER_COLOUR, lw=2, clip_on=False)
    axes.axvline(chosen_step, color=INK, ls=":", lw=1.2, label=f"chosen: step {chosen_step:,}")
    if key == "error":
        axes.set_title("Error on the validation frames")
        axes.axhline(1, color=EXPERT_COLOUR, ls="--", lw=1.2, label="predicting the mean")
        axes.set_ylim(bottom=0)
    else:
        axes.set_title("Driving score in validation")
        axes.set_ylim(0, 102)
    axes.legend(loc="best")
