"""Small Waymo records with known answers, and ways to read them."""

import json

import numpy as np
import pytest
from waymo_messages import encode

from drive_il.datasets.source import Options
from drive_il.datasets.waymo import sources
from drive_il.errors import UserError

FAR = np.array([-25_000.0, 42_000.0, -160.0])
SOURCES = (
    sources.ScenarioSource(),
    sources.ExampleSource(),
    sources.PerceptionV1Source(),
    sources.PerceptionV2Source(),
    sources.EndToEndSource(),
)


def read_all(path, options=None):
    """The scenes under a path in every format, and the errors' messages."""
    files = sorted(file for file in [path, *path.rglob("*")] if file.is_file())
    scenes, errors = [], []
    for source in SOURCES:
        for part in source.find(files):
            try:
                for scene in source.read(part, options or Options()):
                    scenes.append(scene)
            except UserError as error:
                errors.append(str(error))
    return scenes, errors


def read_sound(path, options=None):
    scenes, errors = read_all(path, options)
    assert errors == []
    return scenes


def expected_files(folder):
    return json.loads((folder / "expected.json").read_text())["files"]


def states_at(scene, step):
    """x, y, z, heading and speed in the source's frame, by agent id."""
    agent, steps = scene.tracks.rows()
    states = scene.tracks.states[steps == step] + [*scene.road_map.origin, 0, 0]
    return {scene.tracks.ids[row]: state for row, state in zip(agent[steps == step], states, strict=True)}


def assert_same_angle(found, wanted):
    assert np.angle(np.exp(1j * (found - wanted))) == pytest.approx(0, abs=1e-3)


def point(x, y, z=0.0):
    return dict(zip("xyz", FAR + [x, y, z], strict=True))  # noqa: RUF005 (an array)


def line(start, end, z=0.0):
    count = round(2 * np.linalg.norm(np.subtract(end, start))) + 1
    return [point(x, y, z) for x, y in np.linspace(start, end, count)]


def crossroads(linked=True, bridge=0.0):
    """Lanes 1 to 3 run east and 4 to 6 north, and 2 crosses 5. 7 is beside 1; 8 is for bikes."""
    ends = {1: [(-40, 0), (-8, 0)], 2: [(-8, 0), (8, 0)], 3: [(8, 0), (40, 0)], 7: [(-40, 3.5), (-8, 3.5)]}
    lanes = {name: {"points": line(*span), "type": 2, "mph": 25} for name, span in ends.items()}
    for name, span in {4: [(0, -40), (0, -8)], 5: [(0, -8), (0, 8)], 6: [(0, 8), (0, 40)]}.items():
        lanes[name] = {"points": line(*span, z=bridge), "type": 2}
    lanes[8] = {"points": line((-50, 0), (-40, 0)), "type": 3}
    if linked:
        for name, exits in {1: [2], 2: [3], 3: [404, 4], 4: [5], 5: [6], 8: [1]}.items():
            lanes[name]["exits"] = exits
        lanes[1]["left"] = [{"id": 7, "first": 0, "last": 64}]
        lanes[7]["right"] = [{"id": 1, "first": 0, "last": 10}]
    return [
        *({"id": name, "lane": lanes[name]} for name in sorted(lanes)),
        {"id": 20, "line": {"type": 7, "points": line((-40, 5.3), (-8, 5.3))}},
        {"id": 21, "edge": {"type": 1, "points": line((-40, -3), (-6, -3))}},
        {"id": 22, "sign": {"lanes": [5] * linked, "position": point(3, -9, bridge)}},
        {"id": 23, "crosswalk": {"points": [point(5, -3), point(7, -3), point(7, 3), point(5, 3)]}},
    ]


def scenario(name="abc", **changes):
    """Five steps of a track that is never seen, a cyclist who is hidden at step 2, and the ego at 10 m/s."""
    box = {"length": 5, "width": 2, "height": 2, "valid": True}
    ego = [
        {**point(step - 30, 0, 1), **box, "heading": 2 * np.pi + 0.1, "vx": 6, "vy": 8} for step in range(5)
    ]
    ego[1]["length"] = 9
    cyclist = [{**point(0, step), "length": 2, "width": 0.5, "valid": step != 2} for step in range(5)]
    fields = {
        "id": name,
        "times": [0.1 * step for step in range(5)],
        "tracks": [
            {"id": 3, "type": 1, "states": [{"z": 7}] * 5},
            {"id": 11, "type": 3, "states": cyclist},
            {"id": 12, "type": 1, "states": ego},
        ],
        "ego": 2,
        "features": crossroads(),
        "moments": [
            {"lights": [{"lane": 2, "state": state, "stop_point": point(-7, 0)}] * (state is not None)}
            for state in (6, 2, 4, None, 0)
        ],
    }
    return encode("Scenario", **fields | changes)
