"""Lights, signs and crosswalks as OpenDRIVE elements, in the form that CARLA reads."""

import math
from xml.etree.ElementTree import Element

from scenariogeneration import xodr

from drive_il.datasets.towns.lanes import incoming_lane_id
from drive_il.datasets.towns.network import CROSSWALK_SPAN, Connector, Control, Port, Widths

POLE_FROM_KERB = 0.7  # m; CARLA moves a pole that stands closer
POLE_FROM_JUNCTION = 0.5  # m
SPEED_SIGN_FROM_JUNCTION = 10.0  # m
NAMES_AND_TYPES = {
    Control.LIGHT: ("Signal_3Light_Post01", "1000001"),
    Control.STOP: ("Sign_Stop", "206"),
    Control.YIELD: ("Sign_Yield", "205"),
}


def control_pole(signal_id: int, control: Control, port: Port, widths: Widths) -> Element:
    """The pole at a junction's entry. It governs no lane itself: its references do."""
    name, kind = NAMES_AND_TYPES[control]
    dynamic = xodr.Dynamic.yes if control is Control.LIGHT else xodr.Dynamic.no
    place = _beside(port, POLE_FROM_JUNCTION, widths)
    signal = xodr.Signal(Type=kind, id=signal_id, name=name, dynamic=dynamic, **place)
    return signal.add_validity(0, 0).get_element()


def control_reference(signal_id: int) -> Element:
    """For the start of a connecting road."""
    return xodr.SignalReference(0, 0, signal_id).add_validity(-1, -1).get_element()


def speed_sign(signal_id: int, port: Port, widths: Widths) -> Element:
    """For the traffic that has just entered a road, on its way to `port`."""
    road, limit = port.road, port.road.speed_kmh
    place = _beside(port, road.curve.length - SPEED_SIGN_FROM_JUNCTION, widths)
    signal = xodr.Signal(
        Type="274", subtype=str(limit), id=signal_id, name=f"Speed_{limit}", value=limit, unit="km/h", **place
    )
    lane_ids = [incoming_lane_id(port, lane) for lane in range(road.lanes)]
    return signal.add_validity(min(lane_ids), max(lane_ids)).get_element()


def crosswalk(object_id: int, connector: Connector, widths: Widths) -> Element:
    """From kerb to kerb across the arm that the connector starts from, as an object of the connector."""
    near, far = CROSSWALK_SPAN
    half = widths.to_kerb(connector.source.road.lanes)
    outline = xodr.Outline()
    for ahead, left in ((near, -half), (far, -half), (far, half), (near, half), (near, -half)):
        outline.add_corner(xodr.CornerLocal(ahead, left, 0, 0))
    centre_line = connector.source_lane * widths.lane
    element = xodr.Object(
        0, centre_line, xodr.ObjectType.crosswalk, "-1", object_id, "Crosswalk"
    ).get_element()
    element.append(outline.get_element())  # CARLA does not look inside the <outlines> of `add_outline`
    return element


def _beside(port: Port, distance: float, widths: Widths) -> dict[str, object]:
    """A signal's place on the sidewalk to the right of the traffic, `distance` metres before the port."""
    offset = widths.to_kerb(port.road.lanes) + POLE_FROM_KERB
    return {
        "s": distance if port.at_start else port.road.curve.length - distance,
        "t": offset if port.at_start else -offset,
        "orientation": xodr.Orientation.negative if port.at_start else xodr.Orientation.positive,
        "hOffset": math.pi if port.at_start else 0,
        "zOffset": 0,
        "country": "OpenDRIVE",
    }
