"""Read tables of text in blocks, as people save them: plain, gzipped or zipped, with any usual separator."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from drive_il.datasets.source import Part
from drive_il.datasets.table_layout import COMMA_SPACE, SPACES, Layout, find_layout, key
from drive_il.errors import UserError

BLOCK_CHARACTERS = 1 << 22
MAX_LINE_CHARACTERS = 1 << 16
HEAD_LINES = 200
EMPTY = ["", "NA", "NaN", "nan", "NULL", "null"]
PICTURES = (".jpg", ".jpeg", ".png")  # not worth opening: a log has thousands beside it
# zipfile raises RuntimeError for a password, and its subclass NotImplementedError for an unknown method.
UNREADABLE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError)


@dataclass(frozen=True)
class Block:
    """Some rows of a table, by column number."""

    table: "Table"
    lines: np.ndarray  # (rows,) each row's line in the file, from 1
    cells: dict[int, pa.Array]

    def error(self, row: int, column: int, cause: str) -> UserError:
        """`cause` goes on from "the cell", as in "is negative"."""
        cell, names = self.cells[column][row].as_py(), self.table.layout.names
        name = ascii(names[column]) if column < len(names) else f"column {column + 1}"
        what = f"{name} is empty" if not cell else f"{cell[:80]!r} in {name} {cause}"
        return UserError(f"{self.table}, line {self.lines[row]}: {what}.")

    def require(self, good: np.ndarray, column: int, cause: str) -> None:
        if not good.all():
            raise self.error(int(good.argmin()), column, cause)

    def texts(self, column: int) -> list[str]:
        return self.cells[column].to_pylist()

    def numbers(self, column: int, allow_empty: bool = False) -> np.ndarray:
        """(rows,) float64, finite; NaN for an empty cell, if those are allowed."""
        text = _plain_numbers(self.cells[column], self.table.layout.decimal)
        empty = _flags(pc.is_in(text, pa.array(EMPTY))) if allow_empty else np.zeros(len(text), bool)
        if empty.any():
            text = pc.if_else(empty, "nan", text)
        try:
            values = pc.cast(text, pa.float64()).to_numpy()
        except pa.ArrowInvalid as error:
            good = pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
            row = int((_flags(good) | empty).argmin())
            raise self.error(row, column, "is not a number") from error
        self.require(np.isfinite(values) | empty, column, "is not a number")
        return values


@dataclass(frozen=True)
class Table:
    path: Path
    member: str | None  # of a zip
    layout: Layout

    def __str__(self) -> str:
        return _label(self.path, self.member)

    def has(self, *names: str) -> bool:
        return not set(map(key, names)).isdisjoint(self.layout.keys)

    def column(self, *names: str) -> int | None:
        """The column with one of these names, whatever its case, spaces and punctuation."""
        keys = set(map(key, names))
        found = [at for at, name in enumerate(self.layout.keys) if name in keys]
        if len(found) > 1:
            raise UserError(f"{self}: columns {found[0] + 1} and {found[1] + 1} are both {names[0]}.")
        return found[0] if found else None

    def blocks(self, columns: Iterable[int]) -> Iterator[Block]:
        """Every row that is not blank. A table without any is refused."""
        if self.layout.doubt:
            raise UserError(f"{self}, {self.layout.doubt}. Save all numbers with a decimal point.")
        wanted, line, rows = sorted(set(columns)), self.layout.skipped + 1, 0
        try:
            with _open_text(self.path, self.member) as file:
                for _ in range(self.layout.skipped):
                    file.readline()
                while text := file.read(BLOCK_CHARACTERS):
                    rest = file.readline(MAX_LINE_CHARACTERS)
                    if len(rest) == MAX_LINE_CHARACTERS:
                        raise _too_long(str(self), line + text.count("\n"))
                    block, line = self._parse(text + rest, line, wanted)
                    rows += len(block.lines)
                    if len(block.lines):
                        yield block
        except UNREADABLE as error:
            raise UserError(f"{self} is cut or damaged after line {line - 1}: {error}.") from error
        if not rows:
            raise UserError(f"{self} has no rows.")

    def whole(self, columns: Iterable[int]) -> Block:
        blocks = list(self.blocks(columns))
        cells = {at: pa.concat_arrays([block.cells[at] for block in blocks]) for at in blocks[0].cells}
        return Block(self, np.concatenate([block.lines for block in blocks]), cells)

    def _parse(self, text: str, first_line: int, columns: list[int]) -> tuple[Block, int]:
        """The rows of some whole lines, and the number of the line after them."""
        text, delimiter = _with_one_delimiter(text, self.layout)
        content, names = text.encode(), [str(at) for at in range(self.layout.width)]
        odd: list[Any] = []

        def set_aside(row: Any) -> str:
            odd.append(row)
            return "error" if row.text.strip(f' \t"{delimiter}') else "skip"

        try:
            table = csv.read_csv(
                pa.BufferReader(content),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
                csv.ParseOptions(
                    delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=set_aside
                ),
                csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=[names[at] for at in columns],
                ),
            )
        except pa.ArrowInvalid as error:
            raise self._misshapen(odd, first_line, error) from error
        count = len(table) + len(odd)
        lines = first_line + np.delete(np.arange(count), [row.number - 1 for row in odd])
        cells = {at: pc.ascii_trim_whitespace(table[names[at]].combine_chunks()) for at in columns}
        filled = np.any([pc.binary_length(column).to_numpy() > 0 for column in cells.values()], axis=0)
        if not filled.all():
            lines, cells = lines[filled], {at: column.filter(filled) for at, column in cells.items()}
        return Block(self, lines, cells), first_line + count

    def _misshapen(self, odd: list[Any], first_line: int, error: Exception) -> UserError:
        if not odd:
            return UserError(f"{self} cannot be read from line {first_line} on: {error}.")
        row = odd[-1]
        cause = "It is cut, or a separator is missing"
        if row.actual_columns > row.expected_columns:
            cause = "A separator within a number or a path needs quotes; decimal commas are ambiguous without"
        return UserError(
            f"{self}, line {first_line + row.number - 1} has {row.actual_columns} fields, "
            f"not {row.expected_columns}. {cause}."
        )


def open_table(part: Part, known: Collection[str] = ()) -> Table:
    """The table of a part from `find_tables`, or of `Part(path)`. `known` names help to find the header."""
    label, lines = _label(part.path, part.detail), list[str]()
    try:
        with _open_text(part.path, part.detail) as file:
            while len(lines) < HEAD_LINES and (line := file.readline(MAX_LINE_CHARACTERS)):
                if "\0" in line:
                    raise UserError(f"{label} is not UTF-8 text. Save it as CSV in UTF-8.")
                if len(line) == MAX_LINE_CHARACTERS:
                    raise _too_long(label, len(lines) + 1)
                lines.append(line.removesuffix("\n"))
    except UNREADABLE as error:
        raise UserError(
            f"{label} cannot be read{f' after line {len(lines)}' if lines else ''}: {error}."
        ) from error
    layout = find_layout(lines, known)
    if not layout.first_row:
        raise UserError(f"{label} has no rows of numbers.")
    return Table(part.path, part.detail, layout)


def find_tables(
    files: Sequence[Path], claims: Callable[[Table], bool], known: Collection[str] = (), usual_name: str = ""
) -> list[Part]:
    """A part for each table that `claims` accepts, among the files and within zips.

    A file that cannot be opened is a part if the regular expression `usual_name` matches its whole name,
    so that reading it says what is wrong.
    """
    parts = []
    for part in (Part(path, member) for path in files for member in _members(path)):
        try:
            if claims(open_table(part, known)):
                parts.append(part)
        except UserError:
            if re.fullmatch(usual_name, Path(part.detail or part.path).name, re.IGNORECASE):
                parts.append(part)
    return parts


def _label(path: Path, member: str | None) -> str:
    return str(path) if member is None else f"{path} ({member!r})"


def _too_long(label: str, line: int) -> UserError:
    return UserError(f"{label}, line {line} is longer than {MAX_LINE_CHARACTERS} characters.")


def _members(path: Path) -> Sequence[str | None]:
    """What may be a table: the files in a zip, or None for the file itself."""
    if path.name.lower().endswith(PICTURES):
        return []
    try:
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                return [None]
            names = zipfile.ZipFile(file).namelist()
    except UNREADABLE:
        return [None]  # opening it as a table gives the cause
    return [name for name in names if not name.lower().endswith(("/", *PICTURES)) and "__MACOSX/" not in name]


@contextmanager
def _open_text(path: Path, member: str | None) -> Iterator[IO[str]]:
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("rb"))
        if member is not None:
            file = stack.enter_context(zipfile.ZipFile(file).open(member))
        if file.peek(4).startswith(b"PK\3\4"):
            nested = "it is a zip within a zip, so unpack the outer one"
            raise zipfile.BadZipFile(
                nested if member else "it is a zip without its end, as a cut download is"
            )
        if file.peek(2).startswith(b"\x1f\x8b"):
            file = gzip.GzipFile(fileobj=file)
        yield stack.enter_context(io.TextIOWrapper(file, "utf-8-sig", errors="replace"))


def _with_one_delimiter(text: str, layout: Layout) -> tuple[str, str]:
    if layout.header:  # files that were joined repeat it
        text = text.replace(layout.header + "\n", "\n")
    if layout.separator == SPACES:
        return "\n".join(map("\t".join, map(str.split, text.split("\n")))) or "\n", "\t"
    if layout.separator == COMMA_SPACE:
        return text.replace(COMMA_SPACE, "\t"), "\t"
    if layout.padded_quotes:
        text = text.replace(f'{layout.separator} "', f'{layout.separator}"')
    return text, layout.separator


def _plain_numbers(text: pa.Array, decimal: str) -> pa.Array:
    """Without thousands separators, and with a decimal point. What is no number stays none."""
    content = (text.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    if not content.isascii():
        text = pc.replace_substring(text, "−", "-")
    for mark in ("," if decimal == "." else ".", "\u00a0", "\u202f"):
        if mark.encode() in content:
            grouped = rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{decimal}]\d*)?$"
            text = pc.if_else(
                pc.match_substring_regex(text, grouped), pc.replace_substring(text, mark, ""), text
            )
    return text if decimal == "." else pc.replace_substring(text, ",", ".")


def _flags(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)
