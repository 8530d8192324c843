"""Footage whose pictures tell its labels: a white post stands on the side that the driver steers to."""

import io

import numpy as np
from PIL import Image

from drive_il.scene.footage import Film, Footage
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import Scene
from drive_il.scene.store import SceneStore

WIDTH, HEIGHT = 32, 16
PIXELS_PER_CURVATURE = 240
NO_MAP = RoadMap.blank("no map")


def sensors(*cameras):
    films = {name: {"name": "camera", "width": WIDTH, "height": HEIGHT} for name in cameras or ["front"]}
    return {**films, "speed": {"name": "speed"}, "command": {"name": "command"}}


def post(curvature):
    pixels = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    column = round(WIDTH / 2 - PIXELS_PER_CURVATURE * curvature)
    pixels[:, column - 2 : column + 2] = 255
    return pixels


def curvature_shown(pictures):
    """Of (rows, height, width, 3) pictures of `post`."""
    bright = np.asarray(pictures, float).mean(axis=(1, 3)) > 127
    middle = (bright * (np.arange(WIDTH) + 0.5)).sum(axis=1) / bright.sum(axis=1)
    return (WIDTH / 2 - middle) / PIXELS_PER_CURVATURE


def film(camera, pictures):
    """From pixels by frame."""
    files = [io.BytesIO() for _ in pictures]
    for file, pixels in zip(files, pictures.values(), strict=True):
        Image.fromarray(pixels).save(file, "JPEG", quality=95)
    jpegs = [file.getvalue() for file in files]
    offsets = np.cumsum([0, *map(len, jpegs)])
    frames = np.array(list(pictures), np.int32)
    return Film(camera, WIDTH, HEIGHT, frames, np.frombuffer(b"".join(jpegs), np.uint8), offsets)


def scene(name, frames, first_speed=0, split=None, source="posts", **replaced):
    """The speed counts the frames in hundredths, so that a row tells where it came from."""
    curvature = np.random.default_rng([frames, first_speed]).integers(-12, 13, frames) / PIXELS_PER_CURVATURE
    parts = {
        "time": np.arange(frames) / 10,
        "films": (film("front", dict(enumerate(map(post, curvature)))),),
        "speed": (first_speed + np.arange(frames) / 100).astype(np.float32),
        "action": np.column_stack([np.zeros(frames), curvature]).astype(np.float32),
    }
    return Scene(name, source, frames, NO_MAP, split=split, footage=Footage(**{**parts, **replaced}))


def store(folder, *scenes):
    SceneStore.open_for_writing(folder).append(scenes)
    return SceneStore(folder)


def decoded(jpeg):
    return np.array(Image.open(io.BytesIO(jpeg.tobytes())))
