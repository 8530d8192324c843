"""Which parts of which sources a download holds."""

import hashlib
import importlib
import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from drive_il.datasets.source import Options, Part, Source
from drive_il.errors import UserError
from drive_il.progress import tell
from drive_il.registry import lookup, names
from drive_il.scene.scene import Scene

ADAPTERS = ("pairs", "waymo", "lyft", "ngsim", "camera_logs", "maps")
NAMED_FILES = 3


@dataclass(frozen=True)
class Job:
    """A part, and the source that reads it."""

    name: str  # the source's, in the registry
    source: Source
    part: Part

    def read(self, options: Options, faults: list[str]) -> Iterator[Scene]:
        """The sound scenes. What is wrong with the rest is added to `faults`."""
        try:
            yield from self.source.read(self.part, options)
        except UserError as error:
            faults.append(str(error))
        except OSError as error:
            faults.append(f"{error.filename or self.part.path}: {error.strerror or error}.")


def survey(path: Path, without: Path | None = None, quietly: bool = False) -> list[Job]:
    """The parts under `path`, those of the best format first. It tells of files that no source claims."""
    sources = _sources()
    try:
        path.stat()
        files = list(walk(path, without))
        readable = [file for file in files if file.is_file()]
        jobs = [Job(name, source, part) for name, source in sources for part in source.find(readable)]
    except OSError as error:
        raise UserError(f"{error.filename or path}: {error.strerror or error}.") from error
    if not jobs:
        known = ["a scene store", "a run with episodes", *(source.description for _, source in sources)]
        raise UserError(f"{path} is none of: {'; '.join(known)}.")
    if not quietly:
        _tell_unclaimed(path, files, jobs)
    return jobs


def walk(path: Path, without: Path | None = None, within: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Everything but folders, by name. Links are followed, unless they lead back into the walk."""
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in within and not (without and real == without.resolve()):
        for child in sorted(path.iterdir()):
            yield from walk(child, without, (*within, real))


class Stamps:
    """Tells whether a part's files have changed, by their names, sizes and times."""

    def __init__(self, without: Path | None = None) -> None:
        self._without = without
        self._seen: dict[Path, tuple[str, int]] = {}

    def of(self, part: Part) -> str:
        return short_hash([self._look(path)[0] for path in (part.path, *part.reads)])

    def total_bytes(self) -> int:
        return sum(size for _, size in self._seen.values())

    def _look(self, path: Path) -> tuple[str, int]:
        if path not in self._seen:
            found = ((file, file.stat()) for file in walk(path, self._without) if file.exists())
            facts = [(f.name, s.st_size, s.st_mtime_ns) for f, s in found if stat.S_ISREG(s.st_mode)]
            self._seen[path] = short_hash(facts), sum(size for _, size, _ in facts)
        return self._seen[path]


def short_hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:20]


def _sources() -> list[tuple[str, Source]]:
    for adapter in ADAPTERS:
        importlib.import_module(f"drive_il.datasets.{adapter}")
    sources = [(name, lookup("source", name)()) for name in names("source")]
    return sorted(sources, key=lambda named: named[1].rank)


def _tell_unclaimed(path: Path, files: Sequence[Path], jobs: Sequence[Job]) -> None:
    owned = {owned for job in jobs for owned in (job.part.path, *job.part.reads)}
    claimed = {Path(os.path.abspath(path)) for path in owned}  # noqa: PTH100 (links must stay as they are)
    whole = Path(os.path.abspath(path))  # noqa: PTH100
    relative = (file.relative_to(path) for file in files)
    left = [file for file in relative if claimed.isdisjoint((whole / file, *(whole / file).parents))]
    if left:
        more = f" and {len(left) - NAMED_FILES:,} more" if len(left) > NAMED_FILES else ""
        tell(
            f"Not read, as no source claims them: {', '.join(map(str, left[:NAMED_FILES]))}{more}, in {path}."
        )
