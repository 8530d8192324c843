"""What reading a download has to say, kept short however large the download is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from drive_il.errors import UserError
from drive_il.progress import printable, tell

SHOWN = 5


@dataclass
class Remarks:
    notes: tuple[str, ...] = ()  # the first few that differ
    further_notes: int = 0
    duplicates: int = 0
    first_duplicate: str = ""

    def note(self, info: dict[str, Any]) -> None:
        self.add(Remarks(tuple(map(str, info.get("notes", ())))))

    def duplicate(self, scene: str, file: object) -> None:
        self.add(Remarks(duplicates=1, first_duplicate=f"{scene} in {file}"))

    def add(self, other: "Remarks") -> None:
        notes = tuple(dict.fromkeys(self.notes + other.notes))
        self.notes = notes[:SHOWN]
        self.further_notes += other.further_notes + len(notes[SHOWN:])
        self.duplicates += other.duplicates
        self.first_duplicate = self.first_duplicate or other.first_duplicate

    def tell(self) -> None:
        for note in self.notes:
            tell(f"Note: {note}")
        if self.further_notes:
            tell(
                f"{self.further_notes:,} more notes are in the scenes' info; `drive-il validate` lists them."
            )
        if self.duplicates:
            tell(
                f"Scenes held twice count once: left out {self.duplicates:,}, such as {self.first_duplicate}."
            )


def refuse_faults(faults: Sequence[str], advice: str = "") -> None:
    lines = list(dict.fromkeys(faults))  # the parts of one file may all meet the same fault
    if len(lines) > SHOWN:
        lines[SHOWN:] = [f"There are {len(lines) - SHOWN:,} more faults, which `drive-il validate` lists."]
    if lines:
        raise UserError("\n".join(map(printable, filter(None, [*lines, advice]))))
