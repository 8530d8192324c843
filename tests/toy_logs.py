"""A toy format in two flavours, for testing what is the same for every source."""

import io
import os

import numpy as np
from PIL import Image

from drive_il.datasets.films import FilmMaker
from drive_il.datasets.source import Options, Part
from drive_il.errors import UserError
from drive_il.scene.footage import Footage
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import Scene, Tracks


class ToyLogs:
    """A line is a scene: `id speed [split]`. A speed of `cut` is damage, and `die` ends the process."""

    description, rank, suffix = "a toy log", 0, ".toy"

    def find(self, files):
        return [Part(file) for file in files if file.suffix == self.suffix]

    def read(self, part, options):
        for number, line in enumerate(part.path.read_text().splitlines(), 1):
            name, speed, *split = line.split()
            if speed == "cut":
                raise UserError(f"{part.path}, line {number} is cut short.")
            if speed == "die":
                os._exit(1)
            notes = [f"{part.path}: {name} stands still."] if speed == "0" else []
            fields = {"info": {"format": self.suffix, "notes": notes}, "split": next(iter(split), None)}
            tracks, footage = straight_track(float(speed)), sample_footage(options)
            yield Scene(name, "toy", 30, RoadMap.blank(name), tracks, ego=0, footage=footage, **fields)


class WorseToyLogs(ToyLogs):
    description, rank, suffix = "a lossy toy log", 1, ".lossy"


def straight_track(speed):
    step, states = np.arange(30), np.zeros((30, 5))
    states[:, 0], states[:, 4] = 0.1 * speed * step, speed
    return Tracks.of_rows(["me"], np.array([1]), np.array([[4.5, 2, 1.5]]), 0 * step, step, states)


def sample_footage(options=None):
    options, films = options or Options(), []
    for camera, colour in (("front", "red"), ("left", "blue")):
        if options.wants(camera):
            maker, file = FilmMaker(camera, options), io.BytesIO()
            Image.new("RGB", (32, 16), colour).save(file, "JPEG")
            for frame in range(3):
                maker.add(frame, file.getvalue(), camera)
            films.append(maker.film())
    controls = np.array([[-0.5, 0, 0], [0, 0, 0], [0, 0, 0]], np.float32)
    return Footage(np.arange(3) / 10, tuple(films), controls=controls)


def register_toys(monkeypatch):
    from drive_il import registry

    for name, source in (("toy", ToyLogs), ("lossy_toy", WorseToyLogs)):
        monkeypatch.setitem(registry._parts["source"], name, source)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name != ".lock"}


def flip(folder, place):
    content = bytearray((folder / place.file).read_bytes())
    content[place.offset + place.size // 2] ^= 1
    (folder / place.file).write_bytes(content)
