"""Freeways laid out by hand, as a log's map has them."""

from dataclasses import replace

import numpy as np

from drive_il.scene.roadmap import Lanes, Polylines, RoadMap

WIDTH = 3.6


def map_of(lines, links=(), left=None, right=None, limit=0.0, junction=None):
    """Driving lanes along lines of complex points."""
    centres = Polylines.of([np.column_stack([line.real, line.imag, 0 * line.real]) for line in lines])
    points, none = np.ones(len(centres.points), np.float32), [-1] * len(lines)
    lanes = Lanes(
        tuple(map(str, range(len(lines)))),
        centres,
        WIDTH * points,
        limit * points,
        np.zeros(len(lines), np.int8),
        *(np.int32(column or none) for column in (junction, left, right)),
        np.int32(links).reshape(-1, 2),
    )
    return replace(RoadMap.blank("freeway"), lanes=lanes, kerbs_bound_road=False)


def freeway(*lengths, **options):
    """Lanes of these lengths along +x from x = 0. The first is at y = 0, and the others to its right."""
    lines = [np.linspace(0, length, 41) - 1j * WIDTH * lane for lane, length in enumerate(lengths)]
    count = len(lengths)
    return map_of(lines, left=list(range(-1, count - 1)), right=[*range(1, count), -1], **options)
