"""The pictures of `suite=realism`: errors over the horizon, and histograms laid over the humans'."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from drive_il.report import realism_words
from drive_il.report.curves import STYLE, svg_uri
from drive_il.report.words import DRIVER_COLOUR, EXPERT_COLOUR

OTHER_COLOURS = ("#f08c00", "#0c9c8c", "#7048e8", "#c2188b", "#8a4b1f")
SHOWN = (0.005, 0.995)  # the quantiles of the humans and the driver that a histogram spans
LEAST_SHARE = 0.01  # per cent: the foot of a histogram's axis

Scores = Mapping[str, Any]


def realism_section(summary: Scores) -> dict[str, Any]:
    """What `realism.html` shows."""
    drivers = realism_words.drivers(summary)
    with matplotlib.rc_context(STYLE):
        return {
            "names": [name for name, _ in drivers],
            "lines": list(realism_words.lines(summary)),
            "errors": svg_uri(errors_figure(drivers)),
            "histograms": svg_uri(histograms_figure(drivers, summary["realism"]["bins"])),
        }


def errors_figure(drivers: Sequence[tuple[str, Scores]]) -> Figure:
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    for axes, (key, (title, unit, _)) in zip(
        figure.subplots(1, 3), realism_words.ERRORS.items(), strict=True
    ):
        for _, scores, look in _coloured(drivers):
            if key in scores["horizons"]:
                axes.plot([0, *scores["horizons"][key]], clip_on=False, **look)
            for name, (low, high) in scores["intervals"].items():
                if name.startswith(prefix := f"{key}_rwse_"):
                    axes.vlines(int(name[len(prefix) : -1]), low, high, look["color"], alpha=0.3, lw=5)
        axes.set(title=f"RWSE of {title}, {unit}", xlim=(0, None), ylim=(0, max(axes.get_ylim()[1], 0.1)))
        axes.set_xlabel("seconds after the seat was taken", color=EXPERT_COLOUR)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    names = [name for name, _, _ in _coloured(drivers)]
    figure.legend(figure.axes[0].lines, names, loc="outside upper right", ncols=6)
    return figure


def histograms_figure(drivers: Sequence[tuple[str, Scores]], bins: Mapping[str, Sequence[float]]) -> Figure:
    figure = Figure(figsize=(11, 5.6), layout="constrained")
    quantities = realism_words.QUANTITIES.items()
    for axes, (key, (title, unit, _)) in zip(figure.subplots(2, 3).flat, quantities, strict=True):
        first, width, count = bins[key]
        _draw_histograms(axes, drivers, key, first + width * (np.arange(count + 1) - 0.5))
        axes.set_title(f"{title[0].upper()}{title[1:]}, {unit}")
    for axes in figure.axes[::3]:
        axes.set_ylabel("% of the time, in each bin", color=EXPERT_COLOUR)
    names = [drivers[1][0], *(name for name, _, _ in _coloured(drivers))]
    figure.legend(figure.axes[0].patches, names, loc="outside upper right", ncols=6)
    return figure


def _draw_histograms(axes: Axes, drivers: Sequence[tuple[str, Scores]], key: str, edges: np.ndarray) -> None:
    """On a logarithmic axis, since the tails are where drivers differ."""

    def shares(scores: Scores) -> np.ndarray:
        return 100 * np.array(scores["histograms"][key]) / max(sum(scores["histograms"][key]), 1)

    axes.set(yscale="log", ylim=(LEAST_SHARE, 130))
    axes.stairs(shares(drivers[1][1]), edges, fill=True, color=EXPERT_COLOUR, alpha=0.35)
    for _, scores, look in _coloured(drivers):
        axes.stairs(shares(scores), edges, **look | {"lw": 0.75 * look["lw"]})
    ends = [np.searchsorted(shares(scores).cumsum() / 100, SHOWN) for _, scores in drivers[:2]]
    low, high = np.clip([np.min(ends) - 5, np.max(ends) + 6], 0, len(edges) - 1)
    axes.set_xlim(edges[low], edges[high])
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


def _coloured(drivers: Sequence[tuple[str, Scores]]) -> list[tuple[str, Scores, dict[str, Any]]]:
    """All but the humans, with how each is drawn."""
    others = zip(drivers[2:], cycle(OTHER_COLOURS))
    tested = (*drivers[0], {"color": DRIVER_COLOUR, "lw": 2.2, "zorder": 3})
    return [tested, *((*driver, {"color": colour, "lw": 1.5}) for driver, colour in others)]
