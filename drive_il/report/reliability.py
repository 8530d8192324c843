"""Reliability plots: the share of the expert's actions that each interval covers, against what it claims."""

from collections.abc import Mapping
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from drive_il.report.curves import INK, STYLE, svg_uri
from drive_il.report.doubts import UNITS
from drive_il.report.words import DRIVER_COLOUR, EXPERT_COLOUR


def reliability_picture(section: Mapping[str, Any]) -> str:
    """An SVG data URI, from a summary's `uncertainty`."""
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(11, 3.6), layout="constrained")
        for axes, part in zip(figure.subplots(1, 2), UNITS, strict=True):
            axes.plot([0, 1], [0, 1], ":", color=INK, lw=1, label="as claimed")
            for number, (kind, scores) in enumerate(section.get("shifts", {}).items()):
                dashes = "--" if number > 4 else "-"  # the colours repeat
                axes.plot(section["levels"], scores[part]["coverage"], dashes, lw=1.2, label=kind)
            if "unshifted" in section:
                coverage = section["unshifted"][part]["coverage"]
                axes.plot(section["levels"], coverage, "o-", color=DRIVER_COLOUR, lw=2.2, label="unshifted")
            axes.set(title=f"Share of the expert's {part}s within the interval", xlim=(0, 1), ylim=(0, 1))
            axes.set_xlabel("the interval's level", color=EXPERT_COLOUR)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter(PercentFormatter(1))
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
        return svg_uri(figure)
