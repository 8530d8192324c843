"""The table of `suite=realism`, for the terminal and the report."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from drive_il.report.words import driver_name

Scores = Mapping[str, Any]

# A name, a unit and a format.
ERRORS = {
    "position": ("position", "m", "{:.2f}"),
    "lane_offset": ("lane offset", "m", "{:.2f}"),
    "speed": ("speed", "m/s", "{:.2f}"),
}
QUANTITIES = {
    "speed": ("speed", "m/s", "{:.1f}"),
    "acceleration": ("acceleration", "m/s²", "{:.2f}"),
    "jerk": ("jerk", "m/s³", "{:.2f}"),
    "turn_rate": ("turn rate", "rad/s", "{:.3f}"),
    "headway": ("headway", "s", "{:.2f}"),
    "inverse_ttc": ("inverse TTC", "1/s", "{:.2f}"),
}
RATES = (
    ("collision_rate", "collision, of cars", "{:.1%}"),
    ("at_fault_rate", "collision at fault", "{:.1%}"),
    ("off_road_rate", "off the road", "{:.1%}"),
    ("hard_braking_rate", "hard braking, of time", "{:.2%}"),
    ("lane_change_rate", "lane changes a car", "{:.2f}"),
    ("speed_ratio", "speed, of the humans'", "{:.1%}"),
    ("route_completion", "progress", "{:.1%}"),
)


class Line(NamedTuple):
    title: str
    cells: list[tuple[str, str]]  # for each driver, the value and its interval; none in a heading


def drivers(summary: Scores) -> list[tuple[str, Scores]]:
    """The name and the scores of each, the tested one first and the humans second."""
    realism, names = summary["realism"], {"humans": "humans", "idm": "IDM+MOBIL", "cloning": "cloning"}
    return [
        (driver_name(summary), realism["driver"]),
        *((name, realism[key]) for key, name in names.items() if key in realism),
        *realism["beside"].items(),
    ]


def lines(summary: Scores) -> Iterator[Line]:
    compared = [scores for _, scores in drivers(summary)]

    def line(key: str, title: str, form: str) -> Line:
        return Line(title, [_cell(scores, key, form) for scores in compared])

    yield Line("Events", [])
    yield from (line(*rate) for rate in RATES)
    for key, (name, unit, form) in ERRORS.items():
        prefix = f"{key}_rwse_"
        if horizons := [one.removeprefix(prefix) for one in compared[0] if one.startswith(prefix)]:
            yield Line(f"RWSE of {name}, {unit}", [])
            yield from (line(prefix + horizon, f"at {horizon[:-1]} s", form) for horizon in horizons)
    yield Line("KL from the humans", [])
    yield from (line(f"{key}_kl", name, "{:.2f}") for key, (name, _, _) in QUANTITIES.items())
    yield Line("Mean ± spread", [])
    for key, (name, unit, form) in QUANTITIES.items():
        yield Line(f"{name}, {unit}", [(_mean_and_spread(scores, key, form), "") for scores in compared])


def _cell(scores: Scores, key: str, form: str) -> tuple[str, str]:
    if key not in scores:
        return "–", ""
    return form.format(scores[key]), "–".join(map(form.format, scores["intervals"][key]))


def _mean_and_spread(scores: Scores, key: str, form: str) -> str:
    if f"{key}_mean" not in scores:
        return "–"
    mean = float(form.format(scores[f"{key}_mean"])) + 0.0  # which drops the sign of a zero
    return f"{form.format(mean)}±{form.format(scores[f'{key}_spread'])}"
