"""The tables of a calibration, for the report and the terminal. The first row of each is its titles."""

from collections.abc import Mapping
from typing import Any

ERRORS = {
    "usual": "textbook",
    "pooled": "pooled fit",
    "later_usual": "later half: textbook",
    "later_pooled": "pooled",
    "later_own": "own fit",
}
INTENT = {
    "macro_f1": ("macro-F1", "{:.3f}"),
    "caught": ("changes caught", "{:.0%}"),
    "lead_s": ("median lead", "{:.1f} s"),
    "false_alarms_per_hour": ("false alarms an hour", "{:.0f}"),
}


def fit_tables(calibration: Mapping[str, Any]) -> dict[str, list[list[str]]]:
    """By heading."""
    tables, laws, best = {}, calibration["laws"], calibration["best"]
    if laws:
        counts = calibration["pairs"]
        heading = (
            f"The gap's error in metres on {counts['test']} held-out pairs, "
            f"after fitting to {counts['train']}"
        )
        tables[heading] = [["law", *ERRORS.values(), "collisions"]] + [
            [law, *(_error(fit, key) for key in ERRORS), f"{fit['collision_rate']:.1%}"]
            for law, fit in laws.items()
        ]
    for law in sorted(laws, key=lambda law: law != best):
        tables[f"The parameters of {law}" + ", the best fit that seldom collides" * (law == best)] = [
            ["", "pooled", "10% of drivers", "50%", "90%"],
            *(
                [name, *(f"{one:.3g}" for one in (value, *laws[law]["spread"][name]))]
                for name, value in laws[law]["pooled"].items()
            ),
        ]
    if intent := calibration["intent"]:
        rows = [
            [
                who,
                *(
                    "" if intent[who][key] is None else form.format(intent[who][key])
                    for key, (_, form) in INTENT.items()
                ),
            ]
            for who in ("classifier", "extrapolation")
        ]
        titles = ["", *(title for title, _ in INTENT.values())]
        tables[f"Intent, on held-out drivers who change lanes {intent['changes']} times"] = [titles, *rows]
    return tables


def _error(fit: Mapping[str, Any], key: str) -> str:
    return "{:.2f} ({:.1f}–{:.1f})".format(fit["errors"][key], *fit["intervals"][key])
