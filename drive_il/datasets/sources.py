"""Scenes from whatever a path holds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import overload

from drive_il.datasets.remarks import Remarks, refuse_faults
from drive_il.datasets.source import Options
from drive_il.datasets.survey import survey
from drive_il.errors import UserError
from drive_il.inline import ShownInline
from drive_il.scene.index import MANIFEST
from drive_il.scene.scene import Scene
from drive_il.scene.store import SceneStore

EPISODES = "episodes"


def read(path: str | Path) -> Sequence[Scene]:
    """The scenes of a download, a store, a run folder or OpenDRIVE maps, each read when it is asked for."""
    path = Path(path).expanduser()
    folder = store_folder(path)
    return SceneStore(folder) if folder else Download(path)


def store_folder(path: Path) -> Path | None:
    """`path` if it is a store, or its episodes if it is a run."""
    try:
        return next((folder for folder in (path, path / EPISODES) if (folder / MANIFEST).is_file()), None)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from error


class Download(Sequence[Scene], ShownInline):
    """Logs read in place. An index reads as far as that scene, and `len` reads everything once.

    Reaching the end raises UserError if anything was damaged, after all the sound scenes were given.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._jobs = path, survey(path)
        self._places: list[
            tuple[int, int]
        ] = []  # of the scenes found so far: the job, and which of its scenes
        self._seen: set[tuple[str, str]] = set()
        self._faults: list[str] = []
        self._scanner = self._scan()
        self._scanned = False
        self._latest: tuple[int, Scene] | None = None
        self._cursor: tuple[int, int, Iterator[Scene]] | None = None  # a job, its next scene, and its reader

    def __len__(self) -> int:
        while self._reach(len(self._places)):
            pass
        return len(self._places)

    def __bool__(self) -> bool:
        return self._reach(0)

    @overload
    def __getitem__(self, index: int) -> Scene: ...
    @overload
    def __getitem__(self, index: slice) -> list[Scene]: ...
    def __getitem__(self, index: int | slice) -> Scene | list[Scene]:
        if isinstance(index, slice):
            if index.start is None and index.step is None and (index.stop or 0) > 0:
                return list(islice(self, index.stop))
            return [self[i] for i in range(len(self))[index]]
        index = index if index >= 0 else range(len(self))[index]
        if not self._reach(index):
            raise IndexError(f"{self.path} holds {len(self._places)} scenes")
        if self._latest is None or self._latest[0] != index:
            self._latest = index, self._read_again(*self._places[index])
        return self._latest[1]

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Download, (self.path,)

    def __repr__(self) -> str:
        return f"<Download of {', '.join(dict.fromkeys(job.name for job in self._jobs))} at {self.path}>"

    def _reach(self, index: int) -> bool:
        while index >= len(self._places) and not self._scanned:
            if scene := next(self._scanner, None):
                self._latest = len(self._places) - 1, scene
            elif not self._scanned:  # it was interrupted, as in a notebook
                self._places, self._seen, self._faults, self._scanner = [], set(), [], self._scan()
        if index >= len(self._places):
            refuse_faults(self._faults)
        return index < len(self._places)

    def _scan(self) -> Iterator[Scene]:
        remarks = Remarks()
        for number, job in enumerate(self._jobs):
            for position, scene in enumerate(job.read(Options(), self._faults)):
                if (scene.source, scene.id) in self._seen:
                    remarks.duplicate(scene.id, job.part.path)
                    continue
                self._seen.add((scene.source, scene.id))
                self._places.append((number, position))
                told = len(remarks.notes)
                remarks.note(scene.info)
                Remarks(remarks.notes[told:]).tell()
                yield scene
        self._scanned = True
        replace(remarks, notes=()).tell()

    def _read_again(self, number: int, position: int) -> Scene:
        cursor, self._cursor = self._cursor, None
        if cursor is None or cursor[0] != number or cursor[1] > position:
            cursor = number, 0, self._jobs[number].read(Options(), [])
        scene = next(islice(cursor[2], position - cursor[1], None), None)
        if scene is None:
            raise UserError(f"{self._jobs[number].part.path} has changed since it was first read.")
        self._cursor = number, position + 1, cursor[2]
        return scene
