"""The dashboard's page."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from drive_il.errors import UserError
from drive_il.report.dashboard import tables
from drive_il.report.dashboard.exports import as_csv, as_latex
from drive_il.report.dashboard.groups import Comparison, Group
from drive_il.report.dashboard.replays import Film, Replay, Studio
from drive_il.report.dashboard.results import Result
from drive_il.report.episodes import Outcome, Pick
from drive_il.report.templating import template_named
from drive_il.report.words import EXPERT_COLOUR
from drive_il.runs.folder import RUN_FILE, Run

SIGNATURE = '<meta name="generator" content="drive_il dashboard">'  # only such a page is replaced unasked
PALETTE = (
    "#1f6feb", "#f08c00", "#0c9c8c", "#c2188b", "#7048e8", "#5c940d",
    "#e02d2d", "#15aabf", "#8a4b1f", "#c9a400", "#364fc7", "#f06595",
)  # fmt: skip
MAX_GRID_CELLS = 25_000  # in a test
_ROUTINE = ("The expert keeps", "The driver sees")  # notes that must not crowd out a warning
_NO_CURVES = ("episodes", "frames", "stretches")

# The pieces of a run's shell command for one episode, to be joined by its number; None if it has none.
Again = Callable[[Result], Sequence[str] | None]


@dataclass(frozen=True)
class Tabled:
    """A test with its tables."""

    test: Comparison
    scores: tables.Table
    gaps: Sequence[tables.Table]
    others: Sequence[tables.Table]

    @classmethod
    def of(cls, test: Comparison, baselines: Sequence[Group]) -> "Tabled":
        wanted = next((group for group in baselines if group in test.groups), None)
        further = [table for table in [tables.further_table(test)] if table.columns]
        others = [*tables.breakdown_tables(test), *further]
        return cls(test, tables.scores_table(test), tables.gap_tables(test, wanted), others)

    @property
    def exported(self) -> list[tables.Table]:
        return [self.scores, *self.gaps[:1], *(table for table in self.others if table.name == "measures")]


def render(
    title: str, file: Path, results: Sequence[Result], tests: Sequence[Tabled], replays: Sequence[Replay],
    studio: Studio, again: Again, live: bool,
) -> tuple[str, list[str]]:  # fmt: skip
    """The page that is to lie at `file`, and why any replay could not be made."""
    films: dict[Replay, list[Film]] = {}
    problems = []
    for replay in replays:
        try:
            films[replay] = studio.for_page(replay)
        except UserError as error:
            problems.append(f"A replay is left out: {error}")
    by_run = {one.run: one for one in results}
    numbers = {replay.drives[0].pick.outcome: number for number, replay in enumerate(films)}
    colours = {group: colour for one in tests for group, colour in _colours(one.test).items()}
    grids = [_grid(one.test, by_run, numbers, again) for one in tests]
    page = template_named("dashboard.html").render(
        title=title,
        signature=SIGNATURE,
        results=results,
        by_run=by_run,
        links={one: _link(one.run.report, file) for one in results if one.run.report.is_file()},
        tests=tests,
        colours=colours,
        films=films,
        problems=list(dict.fromkeys(problems)),
        grids=grids,
        notes=[_notes(one.test) for one in tests],
        main_columns=tables.main_columns,
        differing=tables.differing_settings,
        exports=lambda test, table: {"csv": as_csv([(test, table)]), "tex": as_latex([(test, table)])},
        data={
            "live": live,
            "tests": [
                {"grid": grid, "curves": _curves(one.test, colours)}
                for one, grid in zip(tests, grids, strict=True)
            ],
        },
    )
    return page, problems


def _link(report: Path, page: Path) -> str:
    return "./" + quote(os.fsencode(Path(os.path.relpath(report, page.parent)).as_posix()))


def _colours(test: Comparison) -> dict[Group, str]:
    """In the order of the runs' paths, so that a group keeps its colour as the scores come in."""
    own = sorted((group for group in test.groups if group.results), key=lambda one: one.results[0].name)
    colours = dict.fromkeys(test.groups, EXPERT_COLOUR)
    return colours | {group: PALETTE[index % len(PALETTE)] for index, group in enumerate(own)}


def _notes(test: Comparison) -> list[tuple[str, str]]:
    """Each caveat once, with the groups that it is about unless that is all of them."""
    groups = [group for group in test.tested if group.results]
    about: dict[str, dict[str, None]] = {}
    for group in groups:
        for note in (note for result in group.results for note in result.notes):
            about.setdefault(note, {})[group.label] = None
        if len({one.release for one in group.origins}) > 1:
            about.setdefault("These seeds come from different releases of drive_il.", {})[group.label] = None
        if test.episodes and not group.has_episodes:
            about.setdefault("The episodes are not at hand, so nothing is paired.", {})[group.label] = None
    remarks = list(test.remarks)
    driven = [np.isfinite(group.scores["driving_score"]) for group in groups if group.has_episodes]
    if not all(one.all() for one in driven):
        remarks.append("Not every run drove the same episodes. Compare them by the paired differences.")
    if len(groups) > 1 and groups[0].results[0].command == "report":
        remarks.append("Imported results keep no episodes, so nothing shows that their routes were the same.")
    notes = [("", remark) for remark in remarks]
    for note in sorted(about, key=lambda note: note.startswith(_ROUTINE)):
        labels = list(about[note])
        named = ", ".join(labels) if len(labels) <= 4 else f"{len(labels)} of {len(groups)} groups"
        notes.append((named * (len(labels) < len(groups)), note))
    return notes


def _curves(test: Comparison, colours: Mapping[Group, str]) -> dict[str, Any]:
    """For each section, by the title of a quantity, a line for each run."""
    sections: dict[str, dict[str, list]] = {"validation": {}, "training": {}}
    for group in test.groups:
        for origin in dict.fromkeys(group.origins):
            for section, series in origin.curves.items():
                for key in (key for key in series if key not in _NO_CURVES):
                    column = tables.column_of(key)
                    points = [(step, round(column.scale * value, 6)) for step, value in series[key]]
                    line = {"group": group.label, "run": origin.name, "colour": colours[group]}
                    sections[section].setdefault(column.title, []).append({**line, "points": points})
    return sections


def _grid(
    test: Comparison, by_run: Mapping[Run, Result], replays: Mapping[Outcome, int],
    again: Again,
) -> dict[str, Any]:  # fmt: skip
    """A row for each run and a column for each episode, the hardest first."""
    rows = [
        (group, by_run[scored.run])
        for group in test.tested
        for seed in group.seeds.values()
        for scored in seed.scored
        if group.results and by_run[scored.run].outcomes
    ]
    lost = dict.fromkeys(test.episodes, 0.0)
    for _, result in rows:
        for key, one in result.outcomes.items():
            lost[key] += 100 - one.trip.driving_score + (not one.flawless)
    replayed = {key for _, result in rows for key, one in result.outcomes.items() if one in replays}
    ordered = sorted(lost, key=lambda key: -lost[key])
    most = MAX_GRID_CELLS // max(len(rows), 1)
    keys = [key for place, key in enumerate(ordered) if place < most or key in replayed]
    return {
        "episodes": [_where(test.episodes[key]) for key in keys],
        "cut": len(ordered) - len(keys),
        "failures": sum(not one.flawless for _, result in rows for one in result.outcomes.values()),
        "rows": [
            {
                "group": group.label,
                "run": result.name,
                "again": _command(result, again),
                "cells": [_grid_cell(result.outcomes.get(key), replays) for key in keys],
            }
            for group, result in rows
        ],
    }


def _command(result: Result, again: Again) -> Sequence[str] | None:
    with result.noting(result.run.path / RUN_FILE):
        return again(result)
    return None


def _where(outcome: Outcome) -> str:
    entry, info = outcome.entry, outcome.entry.info
    if "log" in info:
        return f"{info['condition']} · scene {info['log']} · vehicle {info['agent']}"
    route = f", route {info['route']}" if "route" in info else ""
    return f"{entry.map_name}{route} · {info['condition']} · {entry.weather}"


def _grid_cell(outcome: Outcome | None, replays: Mapping[Outcome, int]) -> Any:
    """None if it was not driven, 0 if it was flawless; else episode, score, kind, title and replay."""
    if outcome is None or outcome.flawless:
        return outcome and 0
    event, score = outcome.gravest, round(outcome.trip.driving_score, 1)
    return (
        outcome.scene + 1,
        score,
        event["kind"] if event else "",
        Pick(outcome, event).title,
        replays.get(outcome),
    )
