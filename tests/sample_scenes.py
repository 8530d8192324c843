"""Small scenes of random numbers."""

import numpy as np
from xodr_text import crossroads, signal, tag

from drive_il.datasets.opendrive import parse_opendrive
from drive_il.scene.scene import Drive, Scene, Tracks


def sample_map(name="crossroads"):
    return parse_opendrive(crossroads(near=tag("signals", signal(1, 1000001, 9))), name)


def sample_scene(road_map, seed=0, steps=6, ids=("ego", "walker"), **fields):
    """A seated car that is there throughout, and a pedestrian seen at steps 0, 3 and 4."""
    rng = np.random.default_rng(seed)

    def noise(*shape):
        return rng.normal(size=shape).astype(np.float32)

    def codes(*shape):
        return rng.integers(4, size=shape, dtype=np.int8)

    tracks = Tracks(
        ids=ids,
        kind=np.array([1, 4], np.int8),
        size=np.array([[4.5, 2, 1.5], [0.5, 0.5, 1.8]], np.float32),
        look=np.array([3, 9], np.int32),
        spans=np.array([[0, 0, steps], [1, 0, 1], [1, 3, 2]], np.int32),
        states=noise(5, steps + 3).T,  # not contiguous, as a slice of a simulator's buffer is not
    )
    drive = Drive(
        agent=0,
        route=noise(7, 3),
        command=codes(steps),
        control=codes(steps),
        action=noise(steps, 2),
        label=noise(steps, 2),
        path=noise(steps, 8, 2),
        pace=noise(steps, 3),
    )
    lights = codes(steps, len(road_map.signals))
    fields = {"id": f"scene {seed}", "source": "test", **fields}
    return Scene(steps=steps, road_map=road_map, tracks=tracks, lights=lights, drives=(drive,), **fields)
