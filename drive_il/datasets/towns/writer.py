"""Writes a planned town as OpenDRIVE.

Signals and objects are added as elements, because scenariogeneration's `add_signal` and `add_object`
renumber them from counters that last as long as the process.
"""

import cmath
from collections import defaultdict
from itertools import count
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from scenariogeneration import xodr

from drive_il.datasets.towns import furniture
from drive_il.datasets.towns.curves import Curve
from drive_il.datasets.towns.lanes import connector_lanes, incoming_lane_id, road_lanes
from drive_il.datasets.towns.network import Connector, Control, Junction, Port, Road, Town

GEO_REFERENCE = "+proj=tmerc +lat_0=0 +lon_0=0 +k=1 +x_0=0 +y_0=0 +datum=WGS84 +units=m +no_defs"


def to_opendrive(town: Town, name: str) -> str:
    root = Element("OpenDRIVE")
    header = SubElement(root, "header", revMajor="1", revMinor="5", name=name)
    SubElement(header, "geoReference").text = GEO_REFERENCE
    root.extend(_Writer(town).elements())
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


class _Writer:
    def __init__(self, town: Town) -> None:
        self.town = town
        self.connectors = {way: junction for junction in town.junctions for way in junction.connectors}
        self.junction_at = {
            port: junction for way, junction in self.connectors.items() for port in (way.source, way.target)
        }
        # One series for everything: CARLA tells a link to a junction from one to a road by the id alone.
        self.new_id = count(1).__next__
        self.ids = {part: self.new_id() for part in (*town.roads, *self.connectors, *town.junctions)}
        self.objects: dict[Road | Connector, list[Element]] = defaultdict(list)
        self.signals: dict[Road | Connector, list[Element]] = defaultdict(list)
        self.controllers: list[Element] = []

    def elements(self) -> list[Element]:
        junctions = [self._junction(junction) for junction in self.town.junctions]
        roads = [self._road(road) for road in self.town.roads]
        connectors = [self._connector(connector) for connector in self.connectors]
        return [*roads, *connectors, *self.controllers, *junctions]

    def _junction(self, junction: Junction) -> Element:
        """Also leaves its signals and crosswalks for the roads that hold them."""
        built = xodr.Junction(f"Junction {self.ids[junction]}", self.ids[junction])
        for way in junction.connectors:
            connection = xodr.Connection(self.ids[way.source.road], self.ids[way], xodr.ContactPoint.start)
            built.add_connection(connection.add_lanelink(incoming_lane_id(way.source, way.source_lane), -1))
        element = built.get_element()
        for sequence, port in enumerate(junction.controlled):
            signal_id = self._add_control(junction, port)
            if junction.control is Control.LIGHT:
                controller_id = self._add_controller(signal_id, sequence)
                SubElement(element, "controller", id=controller_id, type="0", sequence=str(sequence))
        for port in junction.crosswalks:
            way = next(way for way in junction.connectors if way.source == port)
            self.objects[way].append(furniture.crosswalk(self.new_id(), way, self.town.widths))
        return element

    def _add_control(self, junction: Junction, port: Port) -> int:
        signal_id = self.new_id()
        self.signals[port.road].append(
            furniture.control_pole(signal_id, junction.control, port, self.town.widths)
        )
        for way in junction.connectors:
            if way.source == port:
                self.signals[way].append(furniture.control_reference(signal_id))
        return signal_id

    def _add_controller(self, signal_id: int, sequence: int) -> str:
        controller_id = str(self.new_id())
        controller = Element(
            "controller", name=f"ctrl{controller_id}", id=controller_id, sequence=str(sequence)
        )
        SubElement(controller, "control", signalId=str(signal_id), type="")
        self.controllers.append(controller)
        return controller_id

    def _road(self, road: Road) -> Element:
        start, end = Port(road, at_start=True), Port(road, at_start=False)
        built = xodr.Road(self.ids[road], plan_view(road.curve), road_lanes(road, self.town.widths))
        built.add_predecessor(xodr.ElementType.junction, self.ids[self.junction_at[start]])
        built.add_successor(xodr.ElementType.junction, self.ids[self.junction_at[end]])
        if road.speed_signs:
            self.signals[road] += [
                furniture.speed_sign(self.new_id(), port, self.town.widths) for port in (start, end)
            ]
        return self._finish(road, built, road.speed_kmh)

    def _connector(self, way: Connector) -> Element:
        lanes = connector_lanes(way, self.town.widths)
        built = xodr.Road(
            self.ids[way], plan_view(way.curve), lanes, road_type=self.ids[self.connectors[way]]
        )
        for add_link, port in ((built.add_predecessor, way.source), (built.add_successor, way.target)):
            contact = xodr.ContactPoint.start if port.at_start else xodr.ContactPoint.end
            add_link(xodr.ElementType.road, self.ids[port.road], contact)
        return self._finish(way, built, min(way.source.road.speed_kmh, way.target.road.speed_kmh))

    def _finish(self, part: Road | Connector, built: xodr.Road, speed_kmh: int) -> Element:
        built.name = f"Road {built.id}"
        built.add_type(xodr.RoadType.town, speed=speed_kmh, speed_unit="km/h").add_elevation(0, 0, 0, 0, 0)
        element = built.get_element()
        for tag, children in (("objects", self.objects[part]), ("signals", self.signals[part])):
            if children:
                SubElement(element, tag).extend(children)
        return element


def plan_view(curve: Curve) -> xodr.PlanView:
    view = xodr.PlanView(curve.start.point.real, curve.start.point.imag, cmath.phase(curve.start.direction))
    for length, curvature in curve.pieces:
        view.add_geometry(xodr.Arc(curvature, length) if curvature else xodr.Line(length))
    view.adjust_geometries()
    return view
