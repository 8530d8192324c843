"""The report of `calibrate`."""

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from drive_il.files import read_versioned
from drive_il.report.curves import INK, STYLE, svg_uri
from drive_il.report.fit_words import fit_tables
from drive_il.report.page import write_page
from drive_il.report.words import DRIVER_COLOUR
from drive_il.runs.folder import Run
from drive_il.sim.idm import LAW_VERSION, law_file


def write_fits_report(run: Run) -> None:
    calibration = run.read("calibration")
    spread = calibration["best"] and _spread_picture(run, calibration["best"])
    write_page(run, "fits.html", calibration=calibration, tables=fit_tables(calibration), spread=spread)


def _spread_picture(run: Run, law: str) -> str:
    fit = read_versioned(law_file(run.path, law), LAW_VERSION)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(11, 2.4), layout="constrained")
        for axes, (name, values) in zip(
            figure.subplots(1, len(fit["drivers"])), fit["drivers"].items(), strict=True
        ):
            low, high = np.quantile(values, [0.01, 0.99]) * [0.98, 1.02]
            axes.hist(values, 20, range=(low, high), color=DRIVER_COLOUR, alpha=0.7)
            axes.axvline(fit["pooled"][name], color=INK, ls=":")
            axes.set(title=name, yticks=[])
            axes.xaxis.set_major_locator(MaxNLocator(3))
        return svg_uri(figure)
