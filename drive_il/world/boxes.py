"""Geometry of oriented boxes, seen from above. It works on numbers in kernels, and on arrays in NumPy."""

from drive_il.compute.kernel import helper
from drive_il.compute.table import Array, Record

STOREY_M = 2.5  # things further apart in height than this pass over one another


@helper
def to_local(dx: Array, dy: Array, cos: Array, sin: Array) -> tuple[Array, Array]:
    """A displacement as (forward, left) of a heading."""
    return dx * cos + dy * sin, dy * cos - dx * sin


@helper
def boxes_overlap(
    ahead: float, left: float, cos: float, sin: float, size: tuple[float, float], other: tuple[float, float]
) -> bool:
    """Whether a box of `size` (length, width) meets an `other`, whose pose is given in its own frame."""
    along, across = abs(cos), abs(sin)
    back, side = to_local(ahead, left, cos, sin)
    return (
        (2 * abs(ahead) < size[0] + other[0] * along + other[1] * across)
        & (2 * abs(left) < size[1] + other[0] * across + other[1] * along)
        & (2 * abs(back) < other[0] + size[0] * along + size[1] * across)
        & (2 * abs(side) < other[1] + size[0] * across + size[1] * along)
    )


@helper
def touches(x: float, y: float, cos: float, sin: float, body: Record, other: Record) -> bool:
    """Whether `body`, put at this pose, meets `other`: an agent or a prop."""
    if other.z - body.z > STOREY_M or body.z - other.z > max(other.height, STOREY_M):
        return False
    ahead, left = to_local(other.x - x, other.y - y, cos, sin)
    turn_cos, turn_sin = to_local(other.cos, other.sin, cos, sin)
    size = (body.length, body.width)
    return boxes_overlap(ahead, left, turn_cos, turn_sin, size, (other.length, other.width))
