"""Tables as CSV and as LaTeX. Users' text stays text in both."""

import csv
import io
from collections.abc import Iterable, Mapping

from drive_il.progress import printable
from drive_il.report.dashboard.groups import Comparison, Group
from drive_il.report.dashboard.tables import Cell, Column, Table

_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        # In braces, these can be neither a ligature nor an option of the line break before them.
        **{sign: f"{{{sign}}}" for sign in "[]*-`'"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "²": r"\textsuperscript{2}",
    }
)


def as_csv(tables: Iterable[tuple[Comparison, Table]]) -> str:
    """A row for each driver in each test. Tables of one test share their rows."""
    rows: dict[Group, dict[str, str | float]] = {}
    for test, table in tables:
        for group, cells in table.rows.items():
            who = {"driver": group.label, "privileged": str(group.privileged).lower()}
            row = rows.setdefault(group, {"test": test.title, "simulator": test.simulator, **who})
            if table.baseline:
                row["baseline"] = table.baseline.label
            row |= _fields(table, cells)
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    file = io.StringIO()
    lines: list[Iterable[str | float]] = [
        names,
        *([row.get(name, "") for name in names] for row in rows.values()),
    ]
    csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, line) for line in lines)
    return file.getvalue()


def _fields(table: Table, cells: Mapping[str, Cell]) -> dict[str, str | float]:
    """In the units of summary.json."""
    fields: dict[str, str | float] = {}
    for column in (one for one in table.columns if one.key in cells):
        cell, name = cells[column.key], "gap_" * bool(table.baseline) + column.key
        numbers = zip(("", "_low", "_high"), (cell.value, *(cell.interval or ())), strict=False)
        for suffix, number in numbers:
            fields[name + suffix] = float(f"{number / column.scale:.6g}") if column.decimals != 0 else number
        if cell.verdict:
            fields[f"{name}_verdict"] = cell.verdict
    return fields


def _inert(value: str | float) -> str | float:
    """A spreadsheet takes text that starts with one of these signs for a formula, even in quotes."""
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)


def as_latex(tables: Iterable[tuple[Comparison, Table]]) -> str:
    return "% Needs \\usepackage{booktabs}\n" + "\n".join(_latex_table(*pair) for pair in tables)


def _latex_table(test: Comparison, table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    caption = f"{table.title}: {test.title} ({test.venue})."
    if any(cell.interval for cells in table.rows.values() for cell in cells.values()):
        caption += " In brackets, 95% intervals over the test and, where there are several, the seeds."
    if table.baseline:
        caption += " Bold gaps are beyond noise."
    if table.rests_on_one_seed:
        caption += " A dagger marks those that rest on a single seed."
    rows = [
        line(
            [
                _escaped(group.label + " (privileged)" * group.privileged),
                *(_latex_cell(column, cells.get(column.key)) for column in table.columns),
            ]
        )
        for group, cells in table.rows.items()
    ]
    lines = [
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{_escaped(caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}",
        r"\toprule",
        line(["Driver", *(_escaped(column.title) for column in table.columns)]),
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex_cell(column: Column, cell: Cell | None) -> str:
    if cell is None:
        return "--"
    text = column.text(cell.value, signed=bool(cell.verdict))
    if cell.verdict.startswith(("better", "worse")):
        text = rf"\mathbf{{{text}}}" + r"^\dagger" * cell.verdict.endswith("one seed")
    if cell.interval is None:
        return f"${text}$"
    low, high = map(column.text, cell.interval)
    return rf"${text}$ {{\scriptsize $[{low}, {high}]$}}"


def _escaped(text: str) -> str:
    return printable(text).translate(_LATEX)
