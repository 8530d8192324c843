"""The cross-section of a generated road: its lanes, kerbs and paint."""

from scenariogeneration import xodr

from drive_il.datasets.towns.network import SHOULDER_WIDTH, Connector, Port, Road, Widths

LINE_WIDTH = 0.15  # m, of paint and kerbstones
KERB_HEIGHT = 0.15  # m


def incoming_lane_id(port: Port, lane: int) -> int:
    """OpenDRIVE's id for a lane on the side of the road that leads into the junction."""
    return lane + 1 if port.at_start else -lane - 1


def road_lanes(road: Road, widths: Widths) -> xodr.Lanes:
    right = _roadside(road.lanes, widths)
    if road.ring:
        return _section(_mark(xodr.RoadMarkType.none), [_shoulder()], right)
    single = xodr.RoadMarkType.solid if road.solid_centre else xodr.RoadMarkType.broken
    centre = _mark(xodr.RoadMarkType.solid_solid if road.lanes > 1 else single, xodr.RoadMarkColor.yellow)
    return _section(centre, _roadside(road.lanes, widths), right)


def connector_lanes(connector: Connector, widths: Widths) -> xodr.Lanes:
    right = _roadside(1, widths) if connector.sidewalk else [_driving_lane(widths, outermost=True)]
    for offset, lane in enumerate(right):
        lane.add_link("predecessor", incoming_lane_id(connector.source, connector.source_lane + offset))
        lane.add_link("successor", -incoming_lane_id(connector.target, connector.target_lane + offset))
    return _section(_mark(xodr.RoadMarkType.none), _left_of(connector, widths), right)


def _left_of(connector: Connector, widths: Widths) -> list[xodr.Lane]:
    """A roundabout's inner kerb, or paving for the gaps that the lanes of a wide junction leave."""
    source, target = connector.source.road, connector.target.road
    if source.ring and target.ring:
        return [_shoulder().add_link("predecessor", 1).add_link("successor", 1)]
    if connector.sidewalk and max(source.lanes, target.lanes) > 1:
        # A cubic from the one road's half width to the other's, a little short so as to miss the far kerb.
        start = source.lanes * widths.lane - SHOULDER_WIDTH
        growth = (target.lanes - source.lanes) * widths.lane
        length = connector.curve.length
        paving = xodr.Lane(
            xodr.LaneType.shoulder, a=start, c=3 * growth / length**2, d=-2 * growth / length**3
        )
        return [paving.add_roadmark(_mark(xodr.RoadMarkType.none))]
    return []


def _section(centre: xodr.RoadMark, left: list[xodr.Lane], right: list[xodr.Lane]) -> xodr.Lanes:
    section = xodr.LaneSection(0, xodr.Lane().add_roadmark(centre))
    for lane in left:
        section.add_left_lane(lane)
    for lane in right:
        section.add_right_lane(lane)
    return xodr.Lanes().add_laneoffset(xodr.LaneOffset()).add_lanesection(section)


def _roadside(lanes: int, widths: Widths) -> list[xodr.Lane]:
    """One side of a road, from the centre line outwards."""
    driving = [_driving_lane(widths, outermost=lane == lanes - 1) for lane in range(lanes)]
    sidewalk = xodr.Lane(xodr.LaneType.sidewalk, a=widths.sidewalk).add_height(KERB_HEIGHT)
    return [*driving, _shoulder(), sidewalk.add_roadmark(_mark(xodr.RoadMarkType.none))]


def _driving_lane(widths: Widths, outermost: bool) -> xodr.Lane:
    divider = _mark(xodr.RoadMarkType.broken, change=xodr.LaneChange.both)
    return xodr.Lane(a=widths.lane).add_roadmark(_mark(xodr.RoadMarkType.none) if outermost else divider)


def _shoulder() -> xodr.Lane:
    return xodr.Lane(xodr.LaneType.shoulder, a=SHOULDER_WIDTH).add_roadmark(_mark(xodr.RoadMarkType.curb))


def _mark(
    kind: xodr.RoadMarkType,
    color: xodr.RoadMarkColor = xodr.RoadMarkColor.white,
    change: xodr.LaneChange = xodr.LaneChange.none,
) -> xodr.RoadMark:
    width = 0 if kind is xodr.RoadMarkType.none else LINE_WIDTH
    return xodr.RoadMark(kind, width, color=color, laneChange=change)
