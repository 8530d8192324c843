"""One-way test tracks, as OpenDRIVE."""

import cmath
from collections.abc import Sequence
from xml.etree import ElementTree

from scenariogeneration import xodr

from drive_il.datasets.opendrive import parse_opendrive
from drive_il.datasets.towns.curves import Curve, Piece, Pose
from drive_il.datasets.towns.lanes import road_lanes
from drive_il.datasets.towns.network import Road, Widths
from drive_il.datasets.towns.writer import plan_view
from drive_il.scene.roadmap import RoadMap

WIDTHS = Widths(lane=3.5, sidewalk=2.5)


def track(name: str, roads: Sequence[Sequence[Piece]], lanes: int, speed_kmh: int) -> RoadMap:
    """It starts at the origin along +x, with its lanes on the right. Several `roads` make a closed loop."""
    root, pose = ElementTree.Element("OpenDRIVE"), Pose(0j, 1 + 0j)
    ElementTree.SubElement(root, "header", revMajor="1", revMinor="5", name=name)
    for number, pieces in enumerate(roads):
        curve = Curve(pose, pose, tuple(pieces))
        view, section = plan_view(curve), road_lanes(Road(curve, lanes, speed_kmh, ring=True), WIDTHS)
        road = xodr.Road(number, view, section).add_type(
            xodr.RoadType.town, speed=speed_kmh, speed_unit="km/h"
        )
        if len(roads) > 1:
            road.add_predecessor(xodr.ElementType.road, (number - 1) % len(roads), xodr.ContactPoint.end)
            road.add_successor(xodr.ElementType.road, (number + 1) % len(roads), xodr.ContactPoint.start)
            for lane in section.lanesections[0].rightlanes:
                lane.add_link("predecessor", lane.lane_id).add_link("successor", lane.lane_id)
        root.append(road.get_element())
        x, y, heading = view.get_end_point()
        pose = Pose(complex(x, y), cmath.rect(1, heading))
    return parse_opendrive(ElementTree.tostring(root, encoding="unicode"), name)
