"""Small downloads in Lyft's formats."""

import json
import struct

import numcodecs
import numpy as np

from drive_il.datasets.source import Options

SCENE = [("frame_index_interval", "<i8", (2,)), ("host", "<U16"), ("start_time", "<i8"), ("end_time", "<i8")]
FACE_ROWS = ("traffic_light_faces_index_interval", "<i8", (2,))
FRAME = [
    ("timestamp", "<i8"), ("agent_index_interval", "<i8", (2,)), FACE_ROWS,
    ("ego_translation", "<f8", (3,)), ("ego_rotation", "<f8", (3, 3)),
]  # fmt: skip
AGENT = [
    ("centroid", "<f8", (2,)), ("extent", "<f4", (3,)), ("yaw", "<f4"), ("velocity", "<f4", (2,)),
    ("track_id", "<u8"), ("label_probabilities", "<f4", (17,)),
]  # fmt: skip
FACE = [("face_id", "<U16"), ("traffic_light_id", "<U16"), ("traffic_light_face_status", "<f4", (3,))]
UNKNOWN, CAR, BUS, PEDESTRIAN = 1, 3, 6, 14
START_NS = 1_571_846_881_502_692_276
# East, north and up at latitude and longitude 0, so a shape's own coordinates are the world's.
WORLD_TO_ECEF = [[0, 0, 1, 6378137], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]]


def read_all(source, path, options=None):
    parts = source.find(sorted(file for file in path.rglob("*") if file.is_file()))
    return [scene for part in parts for scene in source.read(part, options or Options())]


def track(scene, name):
    """Its steps, and its states in the source's frame."""
    agent, step = scene.tracks.rows()
    own = agent == scene.tracks.ids.index(name)
    return step[own], scene.tracks.states[own] + np.r_[scene.road_map.origin, 0, 0]


def write_array(folder, rows, chunk=16, codec=None):
    codec = codec or numcodecs.Blosc()
    folder.mkdir(parents=True, exist_ok=True)
    header = {"chunks": [chunk], "shape": [len(rows)], "dtype": rows.dtype.descr, "filters": None}
    (folder / ".zarray").write_text(json.dumps({**header, "compressor": codec.get_config()}))
    padded = np.concatenate([rows, np.zeros(-len(rows) % chunk, rows.dtype)])
    for number in range(len(padded) // chunk):
        (folder / str(number)).write_bytes(codec.encode(padded[number * chunk :][:chunk].tobytes()))


def agent(track_id, xy, yaw=0.0, velocity=(0, 0), label=CAR, extent=(4.5, 1.9, 1.6)):
    return xy, extent, yaw, velocity, track_id, np.eye(17)[label]


def write_zarr(folder, scenes=1, steps=range(10), agents=None, lit=None, ego_z=0.0, early=False):
    """The ego drives east at 10 m/s. `agents` and `lit` give a step's rows and the ids of its lit faces."""
    scene_rows, frames, agent_rows, faces = [], [], [], []
    for scene in range(scenes):
        scene_rows.append(((len(frames), len(frames) + len(steps)), "host-a001", 0, 0))
        for step in steps:
            first_agent, first_face = len(agent_rows), len(faces)
            agent_rows += agents(step) if agents else [agent(1, (step, 4))]
            faces += [(face, "light", (1, 0, 0)) for face in (lit(step) if lit else [])] * 2
            faces.append(("red", "light", (0, 0, 1)))
            intervals = [(first_agent, len(agent_rows)), (first_face, len(faces))][: 1 if early else 2]
            frames.append((START_NS + (scene * 250 + step) * 10**8, *intervals, (step, 0, ego_z), np.eye(3)))
    write_array(folder / "scenes", np.array(scene_rows, SCENE))
    write_array(folder / "frames", np.array(frames, [f for f in FRAME if not early or f != FACE_ROWS]))
    write_array(folder / "agents", np.array(agent_rows, AGENT))
    if not early:
        write_array(folder / "traffic_light_faces", np.array(faces, FACE))
    return folder


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def ids(number, *names):
    return b"".join(field(number, field(1, name.encode())) for name in names)


def packed(number, values):
    return field(number, b"".join(map(varint, values)))


def shape(first, points):
    steps = np.diff(np.rint(np.reshape(points, (-1, 3)) * 100).astype(int), axis=0, prepend=0)
    zigzag = np.where(steps < 0, -2 * steps - 1, 2 * steps)
    return b"".join(packed(first + axis, column) for axis, column in enumerate(zigzag.T.tolist()))


def element(name, kind, body):
    return field(2, ids(1, name) + field(2, field(kind, body)))


def boundary(points, dividers=(), changes_cm=()):
    return shape(1, points) + packed(4, dividers) + packed(5, changes_cm)


def lane(name, start, end, more=b"", left=((), ()), right=((), ()), points=2):
    """Straight and 3.5 m wide. `left` and `right` are dividers and their changes."""
    dx, dy, _ = np.subtract(end, start)
    aside = np.array([-dy, dx, 0]) * 1.75 / np.hypot(dx, dy)
    lines = np.linspace(start, end, points) + aside, np.linspace(start, end, points + 1) - aside
    return element(name, 3, field(3, boundary(lines[0], *left)) + field(4, boundary(lines[1], *right)) + more)


def control(name, kind, points=(), body=b""):
    return element(name, 4, field(kind, body) + shape(3, points))


def write_map(root, *elements):
    (root / "semantic_map").mkdir(parents=True, exist_ok=True)
    (root / "semantic_map" / "semantic_map.pb").write_bytes(b"".join(elements))
    (root / "meta.json").write_text(json.dumps({"world_to_ecef": WORLD_TO_ECEF}))


def city(streets=85, blocks=50):
    """As large as the real map: two lanes a block, a segment for them, and a light every other block."""
    for street in range(streets):
        for block in range(blocks):
            name, x, y = f"{street}_{block}", 30 * block, 40 * street
            lit = block % 2 == 0 and street < 34
            for side, dividers in enumerate([(5, 12), (6, 5)]):
                more = ids(1, f"s{name}") + ids(5, f"{street}_{block + 1}_{side}") * (block + 1 < blocks)
                more += ids(6 + side, f"{name}_{1 - side}") + ids(8, f"g{name}", f"r{name}") * lit
                ends = (x, y + 3.5 * side, 0), (x + 30, y + 3.5 * side, 0)
                yield lane(f"{name}_{side}", *ends, more, (dividers[:1], ()), (dividers[1:], ()), points=20)
            yield element(f"s{name}", 1, field(9, 11.0))
            if lit:
                yield control(f"g{name}", 13, [(x + 30, y - 3, 5)])
                yield control(f"r{name}", 11, [(x + 30, y - 3, 5.3)])
                yield control(
                    f"w{name}", 16, [(x, y - 2, 0), (x + 3, y - 2, 0), (x + 3, y + 6, 0), (x, y + 6, 0)]
                )
