"""Downloads into scene stores: where the user says, or in a cache."""

import hashlib
import inspect
import marshal
import os
import shutil
import tempfile
from array import array
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import platformdirs

from drive_il.datasets.journal import JOURNAL, LOCK, REQUEST, Journal, Outcome, claim
from drive_il.datasets.remarks import Remarks, refuse_faults
from drive_il.datasets.source import Options
from drive_il.datasets.sources import store_folder
from drive_il.datasets.survey import Job, Stamps, short_hash, survey
from drive_il.datasets.workers import in_order, worker_count
from drive_il.errors import UserError
from drive_il.progress import progress_bar, tell
from drive_il.scene.index import MANIFEST, Entry
from drive_il.scene.scene import Scene
from drive_il.scene.store import SceneStore

CACHE_VARIABLE = "DRIVE_IL_CACHE"
SPOOL_PREFIX = ".spool-"


@dataclass(frozen=True)
class Subset:
    split: str | None = None
    source: str | None = None
    scenes: int | None = None  # the first so many

    def wants(self, scene: Scene) -> bool:
        return self.split in (None, scene.split) and self.source in (None, scene.source)


ALL_CAMERAS, NO_CAMERAS, ALL_SCENES = Options(), Options(cameras=()), Subset()


@dataclass(frozen=True)
class _Task:
    job: Job
    position: int  # among all the download's parts
    key: str  # it stays the same when the part's file is replaced
    file: str  # from the download's root
    stamp: str


def open_store(path: str | Path, options: Options = NO_CAMERAS) -> SceneStore:
    """A store or a run's episodes as they are. Anything else is converted once, into the cache."""
    path = Path(path).expanduser()
    if folder := store_folder(path):
        return SceneStore(folder)
    tasks, size = _plan(path, cache_folder())
    request = {"data": str(path.resolve()), **asdict(options)}
    key = short_hash([request, [(task.key, task.stamp) for task in tasks], _readers_hash(tasks)])
    out = cache_folder() / key
    with claim(out, request, wait=True) as journal:
        if not journal.outcomes:
            tell(f"Converting {path} once, into {out}.")
        return _complete(tasks, out, journal, options, ALL_SCENES, worker_count(size))


def has_cameras(path: str | Path) -> bool:
    """Whether a store holds recorded pictures, or a download is in a format that has them."""
    path = Path(path).expanduser()
    if folder := store_folder(path):
        return any(entry.cameras for entry in SceneStore(folder).entries)
    return any(getattr(job.source, "has_cameras", True) for job in survey(path, cache_folder(), quietly=True))


def cache_folder() -> Path:
    return (
        Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("drive_il")).expanduser()
        / "stores"
    )


def convert(
    path: str | Path,
    out: str | Path,
    options: Options = ALL_CAMERAS,
    subset: Subset = ALL_SCENES,
    workers: int | None = None,
) -> SceneStore:
    """Converts what `out` still lacks. Damage raises UserError, once all the rest is stored."""
    path, out = Path(path).expanduser(), Path(out).expanduser()
    if store_folder(path):
        raise UserError(f"{path} holds a scene store already, which every command reads as it is.")
    if out.resolve() == path.resolve():
        raise UserError(f"{out} is the download itself. Give the store a folder of its own.")
    tasks, size = _plan(path, out)
    request = {"data": str(path.resolve()), **asdict(options), **asdict(subset)}
    with claim(out, request, wait=False) as journal:
        _drop_changed(out, journal, tasks, _root(path))
        store = _complete(tasks, out, journal, options, subset, workers or worker_count(size))
        if not store and not any(
            out.glob("records-*")
        ):  # nothing is lost, and the folder is free for a better try
            for name in (MANIFEST, JOURNAL, REQUEST):
                (out / name).unlink()
            wanted = " ".join(f"--{key} {value}" for key, value in asdict(subset).items() if value)
            raise UserError(f"{path} holds no scene{wanted and f' for {wanted}'}. See `drive-il inspect`.")
    return store


def _plan(path: Path, without: Path) -> tuple[list[_Task], int]:
    """The tasks, and the bytes that they read."""
    stamps, tasks, root = Stamps(without), [], _root(path)
    for position, job in enumerate(survey(root if path.is_dir() else root / path.name, without)):
        file = os.path.relpath(job.part.path, root)
        key = short_hash([job.name, file, job.part.detail])
        tasks.append(_Task(job, position, key, file, stamps.of(job.part)))
    return tasks, stamps.total_bytes()


def _root(path: Path) -> Path:
    return (path if path.is_dir() else path.parent).resolve()


def _readers_hash(tasks: Sequence[_Task]) -> str:
    package = Path(__file__).parents[1]
    files = sorted(file for folder in ("datasets", "scene") for file in (package / folder).rglob("*.py"))
    digest = hashlib.sha256()
    for kind in dict.fromkeys(type(task.job.source) for task in tasks):
        if file := getattr(inspect.getmodule(kind), "__file__", None):
            files.append(Path(file))
        else:  # it was defined in a notebook
            for _, method in inspect.getmembers(kind, inspect.isfunction):
                digest.update(marshal.dumps(method.__code__.replace(co_filename=""), 2))
    for file in filter(Path.is_file, files):
        digest.update(file.read_bytes())
    return digest.hexdigest()


def _complete(
    tasks: Sequence[_Task], out: Path, journal: Journal, options: Options, subset: Subset, workers: int
) -> SceneStore:
    store = SceneStore.open_for_writing(out, beside=(REQUEST, JOURNAL, LOCK))
    sound = {key for key, outcome in journal.outcomes.items() if outcome.sound}
    pending, faults = [task for task in tasks if task.key not in sound], []
    if pending or _spools(out):
        # The spool is removed last, so one that is still there tells of a run that did not end.
        with _spool(out) as spool:
            merger = _Merger(store, tasks, subset.scenes)
            work = [(task.job, options, subset, spool / str(task.position)) for task in pending]
            with (
                progress_bar("convert", len(tasks), len(tasks) - len(pending), "part") as bar,
                closing(in_order(_convert_part, work, workers)) as results,
            ):
                for task in pending:
                    if merger.room == 0:
                        break
                    folder, found = next(results)
                    remarks = merger.take(task, SceneStore(folder))
                    journal.add(Outcome(task.key, task.job.name, task.file, task.stamp, not found, remarks))
                    shutil.rmtree(folder)
                    faults += found
                    bar.set_postfix(scenes=len(store), refresh=False)
                    bar.update()
            merger.restore_order()
    remarks = Remarks()
    for outcome in journal.outcomes.values():
        remarks.add(outcome.remarks)
    remarks.tell()
    refuse_faults(faults, f"Sound scenes kept in {out}: {len(store):,}. Mend the above, and run this again.")
    return SceneStore(out)


def _convert_part(job: Job, options: Options, subset: Subset, folder: Path) -> tuple[Path, list[str]]:
    """Into a store of its own, so that no process holds more than a scene."""
    faults: list[str] = []
    scenes = filter(subset.wants, job.read(options, faults))
    SceneStore.open_for_writing(folder).append(scenes)
    return folder, faults


def _drop_changed(out: Path, journal: Journal, tasks: Sequence[_Task], root: Path) -> None:
    """A cut file may have given half a scene, so what came from a file that has changed is read again."""
    sources, current = {task.job.name for task in tasks}, {(task.key, task.stamp) for task in tasks}
    changed = {
        done.part
        for done in journal.outcomes.values()
        if (done.part, done.stamp) not in current and done.source in sources and (root / done.file).exists()
    }
    if changed:
        store = SceneStore.open_for_writing(out)
        store.keep(index for index, entry in enumerate(store.entries) if entry.part not in changed)
        journal.forget(changed)


def _spools(out: Path) -> list[Path]:
    return [folder for folder in out.iterdir() if folder.name.startswith(SPOOL_PREFIX)]


@contextmanager
def _spool(out: Path) -> Iterator[Path]:
    """A new folder each time, as the workers of a killed run may still be writing to theirs."""
    yield Path(tempfile.mkdtemp(prefix=SPOOL_PREFIX, dir=out))
    for folder in _spools(out):
        shutil.rmtree(folder, ignore_errors=True)


class _Merger:
    """Adds parts to the store, so that it holds each scene once, from the first part that has it."""

    def __init__(self, store: SceneStore, tasks: Sequence[_Task], limit: int | None) -> None:
        self.store, self.limit = store, limit
        self._first_part: dict[int, int] = {}  # by the scene's hash, which takes less memory than its name
        self._scenes, self._parts = array("q"), array("q")
        positions = {task.key: task.position for task in tasks}
        for entry in store.entries:
            self._count(entry, positions.get(entry.part, -1))

    @property
    def room(self) -> int | None:
        return None if self.limit is None else max(0, self.limit - len(self._first_part))

    def take(self, task: _Task, part: SceneStore) -> Remarks:
        remarks = Remarks()
        self.store.copy_from(part, islice(self._new_entries(task, part, remarks), self.room))
        return remarks

    def restore_order(self) -> None:
        """A mended part comes late. This makes the store what a sound download would have given."""
        order = np.argsort(self._parts, kind="stable")
        order = order[np.sort(np.unique(np.array(self._scenes)[order], return_index=True)[1])]
        if not np.array_equal(order, np.arange(len(self.store))):
            self.store.keep(order.tolist())

    def _new_entries(self, task: _Task, part: SceneStore, remarks: Remarks) -> Iterator[Entry]:
        met: set[int] = set()
        for entry in part.entries:
            scene = hash((entry.source, entry.id))
            first = self._first_part.get(scene)
            if scene in met or (first is not None and first < task.position):
                remarks.duplicate(entry.id, task.job.part.path)
                continue
            met.add(scene)
            remarks.note(entry.info)
            if first != task.position:  # else an earlier run has stored it
                self._count(entry, task.position)
                yield replace(entry, part=task.key)

    def _count(self, entry: Entry, position: int) -> None:
        scene = hash((entry.source, entry.id))
        self._first_part[scene] = min(position, self._first_part.get(scene, position))
        self._scenes.append(scene)
        self._parts.append(position)
