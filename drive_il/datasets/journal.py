"""The folder of a conversion: what was asked for, and which parts are done."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from drive_il.datasets.remarks import Remarks
from drive_il.errors import UserError
from drive_il.files import PARTIAL_SUFFIX, read_versioned, write_atomically, write_versioned
from drive_il.progress import tell
from drive_il.scene.codec import from_tree
from drive_il.scene.index import reading

VERSION = 1
REQUEST, JOURNAL, LOCK = "conversion.json", "parts.jsonl", ".lock"


@dataclass(frozen=True)
class Outcome:
    """Of converting one part."""

    part: str
    source: str
    file: str  # from the download's root
    stamp: str
    sound: bool
    remarks: Remarks


class Journal:
    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL
        with reading(self.path):
            *lines, unfinished = self.path.read_bytes().split(b"\n") if self.path.exists() else [b""]
            outcomes = [from_tree(Outcome, json.loads(line), {}) for line in lines]
        self.outcomes: dict[str, Outcome] = {outcome.part: outcome for outcome in outcomes}
        if unfinished:
            self.forget(())

    def add(self, outcome: Outcome) -> None:
        if self.outcomes.get(outcome.part) != outcome:
            self.outcomes[outcome.part] = outcome
            with self.path.open("a") as file:
                file.write(_line(outcome))

    def forget(self, parts: Iterable[str]) -> None:
        for part in parts:
            del self.outcomes[part]
        write_atomically(self.path, "".join(map(_line, self.outcomes.values())))


@contextmanager
def claim(folder: Path, request: dict[str, Any], wait: bool) -> Iterator[Journal]:
    """Locks the folder for this conversion. One that holds anything else is refused untouched."""
    request = json.loads(json.dumps(request))
    _refuse_another(folder, request)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        if not wait:
            raise UserError(f"{folder} is in use by another drive-il command.") from error
        tell(f"Waiting for another command to finish converting into {folder}.")
        lock.acquire()
    try:
        _refuse_another(folder, request)  # one may have come and gone since the first look
        if not (folder / REQUEST).exists():
            write_versioned(folder / REQUEST, VERSION, request)
        yield Journal(folder)
    finally:
        lock.release()


def _refuse_another(folder: Path, request: dict[str, Any]) -> None:
    advice = "Nothing was changed; choose another folder."
    if folder.is_file():
        raise UserError(f"{folder} is a file, not a folder. {advice}")
    names = {file.name for file in folder.iterdir()} if folder.exists() else set()
    if REQUEST in names:
        found = read_versioned(folder / REQUEST, VERSION)
        for key, wanted in request.items():
            if found.get(key) != wanted:
                was, now = ("not given" if value is None else value for value in (found.get(key), wanted))
                raise UserError(
                    f"{folder} holds another conversion: {key} was {was} and is now {now}. {advice}"
                )
    elif names - {LOCK, REQUEST + PARTIAL_SUFFIX}:
        raise UserError(f"{folder} holds files that are not a conversion. {advice}")


def _line(outcome: Outcome) -> str:
    return json.dumps(asdict(outcome)) + "\n"
