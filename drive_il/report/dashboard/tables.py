"""The dashboard's tables, as values that the page, CSV and LaTeX each set in their own way."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drive_il.report import error_words, realism_words
from drive_il.report.dashboard.groups import PER_EPISODE, Comparison, Group, shared_measures
from drive_il.report.dashboard.intervals import Estimate, gap_between
from drive_il.report.dashboard.results import Result
from drive_il.report.episodes import Outcome
from drive_il.report.page import settings
from drive_il.report.words import INFRACTIONS, LOG_MEASURES

MAX_CATEGORIES = 32  # in logs, every scene is a town
MAX_PAIRS = 1500  # of groups, in a test
_PLACES = ("out", "seed", "device")
_CONTENT = ", its content"


class Column(NamedTuple):
    key: str
    title: str
    scale: float = 1.0  # from the summary's unit to the title's
    decimals: int | None = 1  # None gives three figures

    def text(self, value: float, signed: bool = False) -> str:
        text = error_words.number(value) if self.decimals is None else f"{value:.{self.decimals}f}"
        return text.lstrip("-") if not float(text) else "+" * (signed and value > 0) + text

    def show(self, cell: "Cell") -> str:
        interval = " ({}–{})".format(*map(self.text, cell.interval)) if cell.interval else ""
        return self.text(cell.value) + interval


class Cell(NamedTuple):
    """In its column's unit."""

    value: float
    interval: tuple[float, float] | None = None
    verdict: str = ""  # of a gap


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    columns: Sequence[Column]
    rows: Mapping[Group, Mapping[str, Cell]]
    baseline: Group | None = None

    @property
    def rests_on_one_seed(self) -> bool:
        return any(cell.verdict.endswith("one seed") for row in self.rows.values() for cell in row.values())

    @property
    def extremes(self) -> tuple[float, float]:
        """Of all its values, at least 1 apart, so that a shade never makes much of nothing."""
        values = [cell.value for row in self.rows.values() for cell in row.values()]
        return min(values), max(max(values), min(values) + 1)

    def span(self, column: Column) -> tuple[float, float]:
        """From the least to the greatest of a column's intervals. A table of gaps includes 0."""
        cells = [row[column.key] for row in self.rows.values() if column.key in row]
        ends = [end for cell in cells for end in cell.interval or [cell.value]] + [0.0] * bool(self.baseline)
        return min(ends), max(max(ends), min(ends) + 1e-9)


DRIVING = (
    Column("driving_score", "Driving score"),
    Column("success_rate", "Success, %", 100),
    Column("route_completion", "Route completion, %", 100),
)
OPEN_LOOP = (
    Column("error", "Error, against the mean's", 1, None),
    *(Column(key, error_words.NAMES[key], 1, None) for key in ("curvature_rmse", "acceleration_rmse")),
)
_NAMED = {
    **{key: Column(key, f"{title}, %", 100) for key, title, form in realism_words.RATES if "%" in form},
    **{f"position_rwse_{s}s": Column(f"position_rwse_{s}s", f"RWSE at {s} s, m", 1, None) for s in (5, 10)},
    **{
        f"{key}_kl": Column(f"{key}_kl", f"KL of {one[0]}", 1, 2)
        for key, one in realism_words.QUANTITIES.items()
    },
    **{key: Column(key, title, 1, None) for key, title in error_words.NAMES.items()},
    **{
        key: Column(key, title + ", %", 100) if "%" in form else Column(key, title, 1, None)
        for key, title, form in LOG_MEASURES
    },
    **{column.key: column for column in (*DRIVING, *OPEN_LOOP)},
}
SEEDS, EPISODES, FRAMES = (Column(key, key.title(), 1, 0) for key in ("seeds", "episodes", "frames"))


def column_of(key: str) -> Column:
    column = _NAMED.get(key, Column(key, key.replace("_", " "), 1, None))
    return column._replace(title=column.title[:1].upper() + column.title[1:])


def main_columns(test: Comparison) -> Sequence[Column]:
    return DRIVING if test.simulator else OPEN_LOOP


def _cell(estimate: Estimate, column: Column, verdict: str = "") -> Cell:
    value, low, high = (column.scale * number for number in estimate)
    return Cell(value, (low, high), verdict)


def _cells(measures: Mapping[str, Estimate], columns: Iterable[Column]) -> dict[str, Cell]:
    return {column.key: _cell(measures[column.key], column) for column in columns if column.key in measures}


def _table(
    name: str, title: str, columns: Iterable[Column], rows: Mapping[Group, Mapping[str, Cell]]
) -> Table:
    """Without the rows and the columns that are empty."""
    filled = [column for column in columns if any(column.key in row for row in rows.values())]
    return Table(name, title, filled, {group: row for group, row in rows.items() if row})


def scores_table(test: Comparison) -> Table:
    samples, rows = EPISODES if test.simulator else FRAMES, {}
    for group in test.tested:
        seeds = group.seeds.values()
        count = len({key for seed in seeds for key in seed.drives}) if group.has_episodes else 0
        rows[group] = {
            **({SEEDS.key: Cell(len(seeds))} if group.learned else {}),
            samples.key: Cell(count or max(seed.scored[0].samples for seed in seeds)),
            **_cells(group.measures, main_columns(test)),
        }
    return _table(
        "scores",
        "Scores" if test.simulator else "Open-loop errors",
        [SEEDS, samples, *main_columns(test)],
        rows,
    )


def further_table(test: Comparison) -> Table:
    """Whatever else the summaries give an interval for."""
    main = {column.key for column in main_columns(test)}
    keys = dict.fromkeys(key for group in test.tested for key in group.measures if key not in main)
    columns = list(map(column_of, keys))
    rows = {group: _cells(group.measures, columns) for group in test.tested}
    return _table("measures", "Further measures", columns, rows)


def gap_tables(test: Comparison, wanted: Group | None) -> list[Table]:
    """One for each baseline that the page offers, the default first."""
    groups = [group for group in test.tested if group.has_episodes]
    # A privileged driver is no fair baseline for one that has to see.
    offered = sorted(groups, key=lambda group: (group is not wanted, not group.results, group.privileged))
    tables = [_gaps(groups, baseline) for baseline in offered[: max(1, MAX_PAIRS // max(len(groups), 1))]]
    return [table for table in tables if table.rows]


def _gaps(groups: Sequence[Group], baseline: Group) -> Table:
    rows: dict[Group, dict[str, Cell]] = {}
    for group in groups:
        for column in DRIVING if group is not baseline else ():
            key = column.key
            if gap := gap_between(group.scores[key], baseline.scores[key], PER_EPISODE[key][1], group.units):
                lone = any(one.learned and len(one.seeds) == 1 for one in (group, baseline))
                verdict = gap.verdict + ", on one seed" * (lone and gap.verdict in ("better", "worse"))
                row = rows.setdefault(group, {EPISODES.key: Cell(gap.episodes)})
                row[key] = _cell(gap.estimate, column, verdict)
    title = f"Paired differences from {baseline.label}"
    return Table("gaps", title, [EPISODES._replace(title="Shared episodes"), *DRIVING], rows, baseline)


def breakdown_tables(test: Comparison) -> list[Table]:
    """The main score by each thing that varies between the episodes, and then the infractions."""
    hazards = any("cause" in one.entry.info for one in test.episodes.values())
    logs = any("log" in one.entry.info for one in test.episodes.values())
    facets: dict[str, Callable[[Outcome], str]] = {
        "hazard" if hazards else "source" if logs else "traffic": lambda one: one.entry.info["condition"],
        "town": lambda one: "" if logs else one.entry.map_name,
        "weather": lambda one: one.entry.weather,
    }
    tables = [_breakdown(test, name, facet) for name, facet in facets.items()]
    tables = [table for table in [*tables, _by_condition(test)] if 1 < len(table.columns) <= MAX_CATEGORIES]
    return tables + [table for table in [_infractions(test)] if table.columns]


def _breakdown(test: Comparison, name: str, facet: Callable[[Outcome], str]) -> Table:
    labels = np.array([facet(one) for one in test.episodes.values()], object)
    columns = [Column(label, label) for label in sorted(set(labels))[: MAX_CATEGORIES + 1]]
    rows = {}
    for group in (one for one in test.tested if one.has_episodes and len(columns) > 1):
        driven = np.isfinite(group.scores["driving_score"]).any(axis=0)
        chosen = {column: driven & (labels == column.key) for column in columns}
        rows[group] = {
            column.key: _cell(group.over("driving_score", episodes), column)
            for column, episodes in chosen.items()
            if episodes.any()
        }
    return _table(name, f"Driving score by {name}", columns, rows)


def _by_condition(test: Comparison) -> Table:
    """From the summaries, for the runs that keep no episodes."""
    main, rows = main_columns(test)[0], dict[Group, dict[str, Cell]]()
    for group in (one for one in test.tested if not one.has_episodes):
        seeds = [seed.scored[0].conditions for seed in group.seeds.values()]
        shared = {name: shared_measures([seed.get(name, {}) for seed in seeds]) for name in seeds[0]}
        rows[group] = {name: _cell(one[main.key], main) for name, one in shared.items() if main.key in one}
    names = sorted({name for row in rows.values() for name in row})
    columns = [main._replace(key=name, title=name) for name in names]
    return _table("condition", f"{main.title} by condition", columns, rows)


def _infractions(test: Comparison) -> Table:
    counted: dict[Group, tuple[Counter[str], float]] = {}
    for group in test.tested:
        counts, km = Counter[str](), 0.0
        for seed in group.seeds.values():
            trips = [one.trip for _, one in seed.drives.values()]
            for part in [trip.counts for trip in trips] or [seed.scored[0].infractions]:
                counts.update(part)
            km += sum(trip.driven_m for trip in trips) / 1000 if trips else seed.scored[0].driven_km
        counted[group] = counts, km
    kinds = [kind for kind in INFRACTIONS if any(counts[kind] for counts, _ in counted.values())]
    rows = {
        group: {kind: Cell(10 * counts[kind] / km) for kind in kinds}
        for group, (counts, km) in counted.items()
        if km
    }
    columns = [Column(kind, INFRACTIONS[kind].words, 1, 2) for kind in kinds]
    return _table("infractions", "Infractions per 10 km", columns, rows)


def differing_settings(groups: Sequence[Group]) -> dict[str, list[str]]:
    """Each group's value of the settings in which any two differ. An evaluated policy shows its training."""
    values: list[dict[str, dict[str, None]]] = [{} for _ in groups]
    for group, own in zip(groups, values, strict=True):
        for result, origin in zip(group.results, group.origins, strict=True):
            config = {**origin.config, **{key: result.config.get(key) for key in ("episodes", "pixels")}}
            for key, value in [
                *settings(config),
                *_contents(origin),
                ("release of drive_il", origin.release),
            ]:
                if key not in _PLACES and value != "null":
                    own.setdefault(key, {})[value] = None
    keys = sorted({key for own in values for key in own})
    texts = {key: [" | ".join(own.get(key, ())) for own in values] for key in keys}
    differing = {key: row for key, row in texts.items() if len(set(row)) > 1}
    implied = {key + _CONTENT for key in differing}
    commonest_first = sorted(differing, key=lambda key: "" in differing[key])
    return {key: differing[key] for key in commonest_first if key not in implied}


def _contents(result: Result) -> list[tuple[str, str]]:
    """Checksums, for files that changed under one name."""
    known = [key for key in ("data", "init", "driver") if result.config.get(key) and result.identity.get(key)]
    return [(key + _CONTENT, f"{zlib.crc32(ascii(result.identity[key]).encode()):08x}") for key in known]
