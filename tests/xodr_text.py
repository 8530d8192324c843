"""Small OpenDRIVE files, written as text."""

import math


def tag(element, /, *children, **attributes):
    listed = "".join(f' {name.rstrip("_")}="{value}"' for name, value in attributes.items())
    return f"<{element}{listed}>{''.join(children)}</{element}>"


def document(*children):
    return tag("OpenDRIVE", tag("header", revMajor=1, revMinor=5), *children)


def cubic(element, a, b=0, c=0, d=0, **start):
    return tag(element, a=a, b=b, c=c, d=d, **start)


def lane(lane_id, *children, type="driving", width=4, before=None, after=None):
    links = [tag(end, id=other) for end, other in (("predecessor", before), ("successor", after)) if other]
    widths = [] if width is None else [cubic("width", width, sOffset=0)]
    return lane_id, tag("lane", tag("link", *links), *widths, *children, id=lane_id, type=type)


def section(*lanes, s=0, centre=""):
    left = tag("left", *(text for lane_id, text in lanes if lane_id > 0))
    right = tag("right", *(text for lane_id, text in lanes if lane_id < 0))
    return tag("laneSection", left, tag("center", tag("lane", centre, id=0, type="none")), right, s=s)


def road(road_id, *children, lanes=None, shape="<line/>", length=100, x=0, y=0, hdg=0, junction=-1, **more):
    plan = tag("planView", tag("geometry", shape, s=0, x=x, y=y, hdg=hdg, length=length))
    lanes = tag("lanes", lanes or section(lane(1), lane(-1)))
    return tag("road", *children, plan, lanes, id=road_id, length=length, junction=junction, **more)


def link(end, target, contact=None):
    """To a road if a contact point is given, else to a junction."""
    if contact:
        return tag(end, elementType="road", elementId=target, contactPoint=contact)
    return tag(end, elementType="junction", elementId=target)


def signal(signal_id, type, s, *children, t=-5, orientation="+", **more):
    return tag("signal", *children, id=signal_id, type=type, s=s, t=t, orientation=orientation, **more)


def crossroads(*top_level, in_junction="", **extras):
    """One-way roads about junction 9. `extras` are more children of the roads, by their names.

    far (x = -110..-10) → near (..0) → straight (..20) → east, or right → south. north → across → south.
    """

    def one_way(name, before, after, **placement):
        links = tag("link", before, after)
        lanes = section(lane(-1, before=-1, after=-1))
        return road(name, links, extras.get(name, ""), lanes=lanes, **placement)

    def connection(incoming, connecting):
        lane_link = tag("laneLink", from_=-1, to=-1)
        return tag(
            "connection", lane_link, incomingRoad=incoming, connectingRoad=connecting, contactPoint="start"
        )

    def through(name, source, target, **placement):
        ends = link("predecessor", source, "end"), link("successor", target, "start")
        return one_way(name, *ends, junction=9, **placement)

    down = -math.pi / 2
    turns = connection("near", "straight"), connection("near", "right"), connection("north", "across")
    return document(
        one_way("far", "", link("successor", "near", "start"), x=-110),
        one_way("near", link("predecessor", "far", "end"), link("successor", 9), x=-10, length=10),
        one_way("north", "", link("successor", 9), x=10, y=110, hdg=down),
        one_way("east", link("predecessor", 9), link("successor", "cut off", "start"), x=20),
        one_way("south", link("predecessor", 9), "", x=10, y=-10, hdg=down),
        through("straight", "near", "east", length=20),
        through("right", "near", "south", length=5 * math.pi, shape=tag("arc", curvature=-0.1)),
        through("across", "north", "south", length=20, x=10, y=10, hdg=down),
        *top_level,
        tag("junction", *turns, in_junction, id=9),
    )
