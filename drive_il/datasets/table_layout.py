"""Work out from a table's first lines how it is written: separator, header and decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

SPACES = " "  # any run of them
COMMA_SPACE = ", "  # where a bare comma is the decimal mark
NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 may be a thousand or about one
POINT = re.compile(r"[-+]?\d*\.\d+")
COMMA = re.compile(r"[-+]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    padded_quotes: bool  # a space stands between a separator and a quote
    header: str | None  # the line itself
    names: tuple[str, ...]  # as written; empty without a header
    skipped: int  # lines above the first row
    width: int  # fields in a row
    first_row: tuple[str, ...]  # without empty fields at its end
    decimal: str
    doubt: str | None  # why the decimal mark cannot be told, starting with the line

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(key, self.names))


def key(name: str) -> str:
    """What is left of a column's name without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def find_layout(lines: list[str], known: Collection[str]) -> Layout:
    """`known` are names that mark a line as the header, where several lines of text top the table."""
    separator = _separator([line for line in lines if line.strip()])
    rows = [_split(line, separator) for line in lines]
    usual = _usual_width(rows)
    start = next((at for at, row in enumerate(rows) if _is_data(row, usual)), len(rows))
    above = [_split(line, "," if separator == COMMA_SPACE else separator) for line in lines[:start]]
    header = _header(above, usual, set(map(key, known)))
    names = () if header is None else _trimmed(above[header])
    skipped = start if header is None else header + 1
    body = {number: row for number, row in enumerate(rows[skipped:], skipped + 1) if any(row)}
    width = _usual_width(list(body.values()))
    first_row = _trimmed(next(iter(body.values()), []))
    if header is not None and (width < len(names) or len(first_row) > len(above[header])):
        width = len(above[header])
    padded = any(f'{separator} "' in line for line in lines)
    header_line = None if header is None else lines[header]
    return Layout(separator, padded, header_line, names, skipped, width, first_row, *_decimal_mark(body))


def _separator(lines: list[str]) -> str:
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    numeric = [line for line in unquoted[-20:] if re.search(r"\d", line)] or unquoted
    for separator in "\t;,":
        if 2 * sum(separator in line for line in numeric) > len(numeric):
            break
    else:
        return SPACES
    if separator != ",":
        return separator
    for spaced in (COMMA_SPACE, SPACES):
        cells = [cell for line in numeric for cell in _split(line, spaced) if "," in cell]
        if cells and all(map(COMMA.fullmatch, cells)) and spaced in numeric[-1].strip():
            return spaced
    return ","


def _split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        line, separator = "\t".join(line.split()), "\t"
    elif separator == COMMA_SPACE:
        line, separator = line.replace(COMMA_SPACE, "\t"), "\t"
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _trimmed(row: list[str]) -> tuple[str, ...]:
    return tuple(row[: max((at + 1 for at, cell in enumerate(row) if cell), default=0)])


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _is_wide(row: list[str], width: int) -> bool:
    return 2 * sum(map(bool, row)) > width


def _is_data(row: list[str], width: int) -> bool:
    numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in row)
    return numbers > 1 or (numbers == 1 and sum(map(bool, row)) > 2 and _is_wide(row, width))


def _header(above: list[list[str]], width: int, known: set[str]) -> int | None:
    """The line with the most known names, or else the last one that is as wide as a row."""
    scores = [
        (sum(key(cell) in known for cell in row), at)
        for at, row in enumerate(above)
        if _is_wide(row, width) or known.intersection(map(key, row))
    ]
    return max(scores)[1] if scores else None


def _decimal_mark(rows: dict[int, list[str]]) -> tuple[str, str | None]:
    cells = [(line, cell) for line, row in rows.items() for cell in row if NUMBER.fullmatch(cell)]
    plain = [(line, cell) for line, cell in cells if not EITHER_MARK.fullmatch(cell)]
    point = next((found for found in plain if POINT.fullmatch(found[1])), None)
    comma = next((found for found in plain if COMMA.fullmatch(found[1])), None)
    if point and comma:
        return ".", "line {}: '{}' has a decimal comma, but line {} has '{}'".format(*comma, *point)
    if comma:
        return ",", None
    either = next((found for found in cells if "," in found[1]), None)
    if either and not any("." in cell or cell.count(",") > 1 for _, cell in cells):
        return ".", "line {}: the comma in '{}' may mark decimals or thousands".format(*either)
    return ".", None
