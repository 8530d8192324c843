"""The XML of an OpenDRIVE file, and the numbers in it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

METRES_PER_SECOND = {"m/s": 1.0, "km/h": 1 / 3.6, "mph": 0.44704}
MAX_SPEED = 300.0


class MapError(Exception):
    """What is wrong with a map. The reader adds the file's name."""


@contextmanager
def blame_road(road_id: str | None) -> Iterator[None]:
    try:
        yield
    except MapError as error:
        raise MapError(f"road {road_id}: {error}") from error


def parse_document(text: str | bytes) -> Element:
    """The root element, with namespaces taken off every tag."""
    if not text.strip():
        raise MapError("the file is empty")
    try:
        root = ElementTree.fromstring(text)
    except DefusedXmlException as error:
        raise MapError("the file declares XML entities, which are not allowed") from error
    except (ParseError, LookupError, ValueError) as error:
        raise MapError(f"the file is cut short or is not XML ({error})") from error
    if root.tag.startswith("{"):
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
    if root.tag != "OpenDRIVE":
        raise MapError(f"this is not OpenDRIVE: its root element is <{root.tag[:40]}>")
    return root


def number(element: Element, name: str, default: float | None = None) -> float:
    """A finite attribute, which is required unless it has a default."""
    text = element.get(name)
    if not text:
        if default is None:
            raise MapError(f"<{element.tag}> has no {name}")
        return default
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise MapError(f"<{element.tag}> has {name}={text[:40]!r}, which is not a finite number")
    return value


def bounded(element: Element, name: str, limit: float, default: float | None = None) -> float:
    value = number(element, name, default)
    if abs(value) > limit:
        raise MapError(f"<{element.tag}> has {name}={value:g}, beyond the limit of {limit:g}")
    return value


def integer(element: Element, name: str) -> int:
    value = number(element, name)
    if not value.is_integer():
        raise MapError(f"<{element.tag}> has {name}={value:g}, which is not a whole number")
    return int(value)


def speed(element: Element, name: str, default_unit: str) -> float:
    """In m/s, or NaN where the element sets no limit."""
    if element.get(name) in ("no limit", "undefined"):
        return math.nan
    unit = element.get("unit") or default_unit
    if unit not in METRES_PER_SECOND:
        raise MapError(f"<{element.tag}> gives a speed in {unit[:40]!r}, not in m/s, km/h or mph")
    value = bounded(element, name, MAX_SPEED / METRES_PER_SECOND[unit], 0.0)
    return value * METRES_PER_SECOND[unit] if value > 0 else math.nan
