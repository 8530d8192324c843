"""`drive-il validate`: read every record and picture of a store or a download, and list what is wrong."""

import io
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from drive_il.datasets.source import Options
from drive_il.datasets.sources import store_folder
from drive_il.datasets.survey import Job, Stamps, survey
from drive_il.datasets.workers import in_order, worker_count
from drive_il.errors import UserError
from drive_il.progress import printable, progress_bar
from drive_il.scene.footage import Film
from drive_il.scene.scene import Scene
from drive_il.scene.store import SceneStore

QUIET_S = 3.0
# Sources carry on without a picture or a map, and leave a note. Here that is a fault.
LACKS_A_FILE = re.compile(r"picture .* is missing|^Pictures missing|, so no map")


@dataclass
class Findings:
    scenes: int = 0
    pictures: int = 0
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def check(self, scene: Scene, file: Path) -> None:
        self.scenes += 1
        for film in scene.footage.films if scene.footage else ():
            self.pictures += len(film)
            where = f"{file}, scene {scene.id}, camera {film.camera}"
            self.faults += [f"{where}, {fault}" for fault in _picture_faults(film)]


def validate(path: Path, workers: int | None = None) -> None:
    """Prints each fault and note, and raises UserError if there was a fault."""
    folder = store_folder(path)
    scenes, pictures, faults, told = 0, 0, 0, set()
    with closing(_check_store(folder) if folder else _check_download(path, workers)) as results:
        for found in results:
            scenes, pictures = scenes + found.scenes, pictures + found.pictures
            for kind, lines in (("fault", found.faults), ("note", found.notes)):
                for line in lines:
                    if hash(line) not in told:
                        told.add(hash(line))
                        faults += kind == "fault"
                        print(printable(f"{kind}: {line}"))
    checked = f"Scenes read: {scenes:,}; pictures: {pictures:,}."
    if faults:
        raise UserError(f"{path} has {faults:,} fault{'s' if faults > 1 else ''}. {checked}")
    print(printable(f"{path} is sound. {checked}"))


def _check_store(folder: Path) -> Generator[Findings, None, None]:
    store = SceneStore(folder)
    with progress_bar("validate", len(store), unit=" scenes", delay_s=QUIET_S) as bar:
        for index, entry in enumerate(store.entries):
            found = Findings(notes=list(map(str, entry.info.get("notes", ()))))
            try:
                found.check(store[index], folder / entry.file)
            except UserError as error:
                found.faults.append(str(error))
            yield found
            bar.update()


def _check_download(path: Path, workers: int | None) -> Generator[Findings, None, None]:
    jobs, stamps = survey(path), Stamps()
    for job in jobs:
        stamps.of(job.part)
    results = in_order(_check_part, [(job,) for job in jobs], workers or worker_count(stamps.total_bytes()))
    with closing(results), progress_bar("validate", len(jobs), unit="part", delay_s=QUIET_S) as bar:
        for found in results:
            yield found
            bar.update()


def _check_part(job: Job) -> Findings:
    found, read_faults = Findings(), list[str]()
    for scene in job.read(Options(), read_faults):
        found.check(scene, job.part.path)
        for note in map(str, scene.info.get("notes", ())):
            (found.faults if LACKS_A_FILE.search(note) else found.notes).append(note)
    found.faults += read_faults
    return found


def _picture_faults(film: Film) -> Iterator[str]:
    for picture, frame in enumerate(film.frames):
        try:
            image = Image.open(io.BytesIO(film[picture].tobytes()), formats=("JPEG",))
            if image.size != (film.width, film.height):
                yield f"frame {frame}: the picture is not {film.width}×{film.height}."
            image.draft("L", (1, 1))  # every byte is still decoded, into an eighth of the size
            image.load()
        except (OSError, Image.DecompressionBombError):
            yield f"frame {frame}: the picture is damaged."
