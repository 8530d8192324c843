"""The records that drawing reads: faces, and the things that are made of them."""

from enum import IntEnum

import numpy as np

from drive_il.compute.table import record
from drive_il.sensors.materials import Material, Tag

f32, i32, u8 = np.float32, np.int32, np.uint8

FAR_M = 140.0  # no scenery is drawn beyond this
PATCH_M = 20.0
DETAIL_FOCAL_PX = 80.0  # reaches are given for this focal length, and grow with a longer one


class Style(IntEnum):
    """Bits of a face's `style`."""

    THIN = 1  # at least one pixel wide, along its first edge
    PAINT = 2  # lies on the ground, and has no depth of its own
    WINDOWS = 4
    SPRITE = 8  # faces the camera: corner 0 is its middle, and corner 1 holds its width and height
    UNSHADED = 16
    LAMP = 32  # a lit sprite, which glows and shows only from the front


class Layer(IntEnum):
    """The channels of the bird's-eye view."""

    ROAD = 0
    MARKINGS = 1
    CROSSINGS = 2
    STOP_SIGN = 3  # stop lines of signs and of lights that are off; the next three follow `Light`
    GREEN_LIGHT = 4
    YELLOW_LIGHT = 5
    RED_LIGHT = 6
    VEHICLES = 7
    PEDESTRIANS = 8
    EGO = 9


# A convex quadrilateral in its thing's frame: x forward, y left, z up, in units of the thing's size.
FACE = record(
    corners=(f32, (4, 3)),
    normal=(f32, 3),
    offset=f32,  # it is seen from where normal · place > offset
    reach=f32,  # metres; 0 if only the bird's-eye view draws it
    material=u8,
    choices=u8,  # a mask: the thing's look picks among this many further materials
    look_shift=u8,  # with its bits from this one on
    tag=u8,
    style=u8,
    stencil=u8,  # 0 for none
    layer=np.int8,  # Layer, or -1
)

# A prop, a signal or a patch of ground. Its faces are sorted by falling reach.
THING = record(
    x=f32, y=f32, z=f32,
    radius=f32,  # holds it, seen from above
    reach=f32,
    cos=f32, sin=f32, length=f32, width=f32, height=f32,
    first=i32, count=i32,  # faces
    look=i32,
    signal=i32,  # if not -1, its faces lie `count` further on for each step of this signal's Light
)  # fmt: skip


def make_faces(
    corners: np.ndarray, material: Material | np.ndarray, tag: Tag, reach: float = FAR_M, *, style: int = 0,
    one_sided: bool = True, **fields: int,
) -> np.ndarray:  # fmt: skip
    """FACEs from (n, 4, 3) corners, counter-clockwise as seen. A two-sided face is lit as level ground is."""
    corners = np.reshape(corners, (-1, 4, 3))
    faces = np.zeros(len(corners), FACE)
    faces["corners"], faces["normal"], faces["offset"] = corners, (0, 0, 1), -np.inf
    if one_sided:
        normal = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
        faces["normal"] = normal / np.maximum(np.linalg.norm(normal, axis=1, keepdims=True), 1e-12)
        faces["offset"] = (faces["normal"] * corners.mean(axis=1)).sum(axis=1)
    values = {"material": material, "tag": tag, "reach": reach, "style": style, "layer": -1, **fields}
    for name, value in values.items():
        faces[name] = value
    return faces


def join_faces(*parts: np.ndarray) -> np.ndarray:
    return np.concatenate([np.zeros(0, FACE), *parts], dtype=FACE)


def group_into_patches(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Group the ground's faces into THINGs, so that one test can cull many. Returns them reordered too."""
    # As (2, 4, n), because NumPy is slow to reduce over a short last axis.
    xy = np.ascontiguousarray(faces["corners"][..., :2].T)
    column, row = (xy.mean(axis=1) // PATCH_M).astype(np.int64)
    cells = column + row * 2**24
    order = np.lexsort((-faces["reach"], cells))
    faces, xy = faces.take(order), xy.take(order, axis=2)
    _, first, count = np.unique(cells[order], return_index=True, return_counts=True)
    low = np.minimum.reduceat(xy.min(axis=1), first, axis=1)
    middle = (low + np.maximum.reduceat(xy.max(axis=1), first, axis=1)) / 2
    shift = middle.repeat(count, axis=1)
    xy -= shift[:, None]
    faces["corners"][..., :2] = xy.T
    faces["offset"] -= faces["normal"][:, 0] * shift[0] + faces["normal"][:, 1] * shift[1]
    things = np.zeros(len(first), THING)
    things["x"], things["y"] = middle
    things["radius"] = np.maximum.reduceat(np.linalg.norm(xy, axis=0).max(axis=0), first)
    things["cos"] = things["length"] = things["width"] = things["height"] = 1
    things["first"], things["count"], things["signal"] = first, count, -1
    things["reach"] = faces["reach"][first]
    return faces, things
