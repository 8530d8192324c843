"""Functions of s, the distance along a road. Points in the plane are complex numbers, x + iy."""

import math
from collections.abc import Iterable
from xml.etree.ElementTree import Element

import numpy as np

from drive_il.datasets.opendrive.document import MapError, bounded, number

MAX_ROAD_M = 100_000.0
MAX_COORDINATE_M = 1e8
TABLE_STEP_M = 0.1
OVERHANG_M = 50.0  # objects may stand a little beyond the ends of their road

Curve = tuple[np.ndarray, np.ndarray]  # points and headings, about the start of a <geometry>


class Cubics:
    """A chain of a + b ds + c ds² + d ds³ records. It is zero where there are none."""

    def __init__(self, records: Iterable[Element], start_name: str = "s") -> None:
        rows = [[number(record, start_name), *(number(record, c, 0.0) for c in "abcd")] for record in records]
        self.table = np.array(sorted(rows, key=lambda row: row[0])).reshape(-1, 5).T

    def __bool__(self) -> bool:
        return bool(self.table.size)

    def __call__(self, s: np.ndarray) -> np.ndarray:
        if not self.table[1:].any():
            return np.zeros_like(s)
        record = np.searchsorted(self.table[0], s, side="right") - 1
        start, a, b, c, d = self.table.take(np.maximum(record, 0), axis=1)
        ds = np.maximum(s - start, 0.0)
        return a + ds * (b + ds * (c + ds * d))


class ReferenceLine:
    """A road's plan view, tabulated so finely that interpolation is good to a millimetre."""

    def __init__(self, geometries: list[Element]) -> None:
        if not geometries:
            raise MapError("it has no geometry")
        geometries = sorted(geometries, key=lambda geometry: bounded(geometry, "s", MAX_ROAD_M))
        starts = [number(geometry, "s") for geometry in geometries]
        tables = map(_tabulate, geometries, [*starts[1:], math.inf])
        s, points, headings = map(np.concatenate, zip(*tables, strict=True))
        if not (np.abs(points) < 2 * MAX_COORDINATE_M).all() or not np.isfinite(headings).all():
            raise MapError("its geometry runs off to absurd coordinates")
        self.end = float(s[-1])
        before, after = OVERHANG_M * np.exp(1j * headings[[0, -1]])
        self._s = np.concatenate([[s[0] - OVERHANG_M], s, [s[-1] + OVERHANG_M]])
        self._points = np.concatenate([[points[0] - before], points, [points[-1] + after]])
        self._headings = np.unwrap(np.concatenate([headings[:1], headings, headings[-1:]]))

    def __call__(self, s: np.ndarray) -> Curve:
        return np.interp(s, self._s, self._points), np.interp(s, self._s, self._headings)


def _tabulate(geometry: Element, next_start: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """s, points and headings along one <geometry>."""
    start, length = number(geometry, "s"), bounded(geometry, "length", MAX_ROAD_M)
    if length < 0:
        raise MapError(f"<geometry> has a negative length, {length:g}")
    shape = next((child for child in geometry if child.tag in SHAPES), None)
    if shape is None:
        raise MapError(f"the <geometry> at s={start:g} is none of {', '.join(SHAPES)}")
    used = min(length, next_start - start)
    ds = np.linspace(0, used, 2 if shape.tag == "line" else math.ceil(used / TABLE_STEP_M) + 2)
    points, headings = SHAPES[shape.tag](shape, ds, max(length, 1e-9))
    position = complex(bounded(geometry, "x", MAX_COORDINATE_M), bounded(geometry, "y", MAX_COORDINATE_M))
    heading = number(geometry, "hdg")
    return start + ds, position + points * np.exp(1j * heading), heading + headings


def _line(shape: Element, ds: np.ndarray, length: float) -> Curve:
    return ds, np.zeros_like(ds)


def _arc(shape: Element, ds: np.ndarray, length: float) -> Curve:
    return _follow(ds, number(shape, "curvature") * ds)


def _spiral(shape: Element, ds: np.ndarray, length: float) -> Curve:
    first, last = number(shape, "curvStart"), number(shape, "curvEnd")
    return _follow(ds, (first + (last - first) * ds / (2 * length)) * ds)


def _follow(ds: np.ndarray, headings: np.ndarray) -> Curve:
    """Integrates headings as a chain of short arcs."""
    turns = np.diff(headings)
    chords = np.diff(ds) * np.sinc(turns / (2 * np.pi)) * np.exp(1j * (headings[:-1] + turns / 2))
    return np.concatenate([[0], np.cumsum(chords)]), headings


def _poly3(shape: Element, ds: np.ndarray, length: float) -> Curve:
    coefficients = np.array([1j * number(shape, c, 0.0) for c in "dcba"]) + np.array([0, 0, 1, 0])
    u, along = _arc_lengths(coefficients, length, len(ds))
    return _cubic_curve(coefficients, np.interp(ds, along, u))


def _param_poly3(shape: Element, ds: np.ndarray, length: float) -> Curve:
    coefficients = np.array([complex(number(shape, c + "U", 0), number(shape, c + "V", 0)) for c in "dcba"])
    p, along = _arc_lengths(coefficients, length if shape.get("pRange") == "arcLength" else 1.0, len(ds))
    # Scaled so that the curve ends where its parameter does, even if the stated length is a little off.
    return _cubic_curve(coefficients, np.interp(ds * along[-1] / length, along, p))


def _arc_lengths(coefficients: np.ndarray, last: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    parameters = np.linspace(0, last, 2 * count)
    steps = np.abs(np.diff(np.polyval(coefficients, parameters)))
    return parameters, np.concatenate([[0], np.cumsum(steps)])


def _cubic_curve(coefficients: np.ndarray, parameters: np.ndarray) -> Curve:
    tangents = np.polyval(np.polyder(coefficients), parameters)
    return np.polyval(coefficients, parameters), np.angle(tangents)


SHAPES = {"line": _line, "arc": _arc, "spiral": _spiral, "poly3": _poly3, "paramPoly3": _param_poly3}
