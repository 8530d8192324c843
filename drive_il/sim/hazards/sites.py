"""The places on a map where a hazard can happen, and the lanes that they offer to its actors."""

from dataclasses import dataclass

import numpy as np

from drive_il.scene.geometry import count_off
from drive_il.sim.hazards.ways import GIVING_WAY, Streets, Way, beside
from drive_il.world.roads import FAR, positions
from drive_il.world.routes import TURN_RAD

ROAD_SITE_EVERY_M = 7
OPEN_ROAD_M = 25  # on either side of a road site's mark, without a junction
STRAIGHT_RAD = np.radians(12)
IN_SIGHT_M = 20  # an actor's way runs straight for this long before a junction
LONGEST_JUNCTION_M = 60
CROSSING_M, JOINING_M = 0.75, 2.0  # ways meet where they first come this near
WIDEST_ROAD_M = 30


@dataclass(frozen=True)
class Site:
    own: Way
    other: Way | None = None  # that meets it in a junction
    entry: int = 0  # where the ego enters that junction, in metres after the mark


def candidates(streets: Streets, kind: str) -> np.ndarray:
    """(n, 2) for `site_at`: a lane, and a distance along it or a lane that meets it."""
    lanes = streets.lanes
    if kind == "road":
        lane, rank = count_off(np.ceil(streets.open * lanes["length"] / ROAD_SITE_EVERY_M).astype(int))
        return np.stack([lane, rank * ROAD_SITE_EVERY_M], axis=1)
    lane, rank = count_off(np.diff(lanes["conflicts"])[:, 0] * lanes["lasting"])
    return np.stack([lane, streets.overlaps["other"][lanes["conflicts"][lane, 0] + rank]], axis=1)


def site_at(streets: Streets, kind: str, lane: int, detail: int) -> Site | None:
    if kind == "road":
        return _road_site(streets, streets.way_through(lane).moved(detail))
    ways = _marked_where_they_meet(streets, lane, detail, JOINING_M if kind == "merge" else CROSSING_M)
    return None if ways is None else _junction_site(streets, kind, *ways)


def _road_site(streets: Streets, way: Way) -> Site | None:
    stretch = (-OPEN_ROAD_M, OPEN_ROAD_M)
    if not way.covers(*stretch) or not streets.open[way.between(*stretch)["lane"]].all():
        return None
    return Site(way) if way.bend(*stretch) < STRAIGHT_RAD else None


def _marked_where_they_meet(streets: Streets, lane: int, other: int, near: float) -> tuple[Way, Way] | None:
    ways = streets.way_through(lane), streets.way_through(other)
    ours, theirs = (
        positions(way.between(0, length))
        for way, length in zip(ways, streets.lanes["length"][[lane, other]], strict=True)
    )
    apart = np.linalg.norm(ours[:, None] - theirs, axis=2)
    meeting = np.flatnonzero(apart.min(axis=1) < near)
    if not len(meeting):
        return None
    return ways[0].moved(int(meeting[0])), ways[1].moved(int(apart[meeting[0]].argmin()))


def _passage(streets: Streets, way: Way) -> tuple[int, float, float]:
    """Where a way enters the junction at its mark, its heading there, and how far it turns within."""
    before, after = (
        int(np.argmin([*streets.in_junction(spots), False]))
        for spots in (way.between(-LONGEST_JUNCTION_M, 0)[::-1], way.between(0, LONGEST_JUNCTION_M))
    )
    heading = float(way.at(-before)["heading"][0])
    return -before, heading, float(way.at(after)["heading"][0]) - heading


def _junction_site(streets: Streets, kind: str, own: Way, other: Way) -> Site | None:
    (entry, heading, turn), (their_entry, their_heading, their_turn) = (
        _passage(streets, way) for way in (own, other)
    )
    facing = np.cos(their_heading - heading)
    joined = own.at(20)["lane"][0] in other.between(0, 40)["lane"]
    if other.bend(their_entry - IN_SIGHT_M, their_entry) > 2 * STRAIGHT_RAD:
        return None
    must_yield = streets.has_signal(own.between(entry, 0), GIVING_WAY)
    they_go_on = abs(their_turn) < TURN_RAD and not streets.has_signal(
        other.between(their_entry, 0), GIVING_WAY
    )
    if kind == "junction":
        fits = not joined and not must_yield and abs(turn) < TURN_RAD and abs(facing) < 0.7
    elif kind == "turn":
        fits = not joined and they_go_on and turn * streets.kerb < -TURN_RAD and facing < -0.8
    else:
        minor = own.bend(-30, 10) > other.bend(-30, 10) + 0.05 and turn * streets.kerb > -TURN_RAD
        apart = np.linalg.norm(positions(own.at(-30)) - positions(other.spots), axis=1).min() > 3
        fits = joined and they_go_on and minor and apart and facing > -0.5
    return Site(own, other, entry) if fits else None


def lane_beside(streets: Streets, spots: np.ndarray, side: int, direction: int) -> float | None:
    """How far to the left the next lane on a `side` is, if it runs along all the spots in a `direction`."""
    points, covered = streets.lane_under(beside(spots, side * 2 * spots["half_width"]))
    cos, sin = np.cos(spots["heading"]), np.sin(spots["heading"])
    left = (points["y"] - spots["y"]) * cos - (points["x"] - spots["x"]) * sin
    along = direction * (points["cos"] * cos + points["sin"] * sin) > 0.9
    return float(np.median(left)) if (covered & along).all() and np.ptp(left) < 1 else None


def oncoming_way(streets: Streets, own: Way) -> Way | None:
    """Of the lane next to the ego's at a road site."""
    left = lane_beside(streets, own.between(-OPEN_ROAD_M, OPEN_ROAD_M), -streets.kerb, -1)
    if left is None:
        return None
    place = beside(own.at(0), left)
    way = streets.way_through(int(streets.lane_under(place)[0]["lane"][0]))
    return Way(way.spots, int(np.linalg.norm(positions(way.spots) - place, axis=1).argmin()), way.lanes)


def has_kerb(streets: Streets, spots: np.ndarray) -> bool:
    return not streets.lane_under(beside(spots, streets.kerb * (spots["half_width"] + 1.5)))[1].any()


def way_across(streets: Streets, own: Way) -> Way:
    """From the ego's kerb to beyond the far edge of the road. Its mark is on the ego's way."""
    metres = np.arange(-WIDEST_ROAD_M, WIDEST_ROAD_M + 1)
    spots = np.repeat(own.at(0), len(metres))
    places = beside(spots, -streets.kerb * metres)
    spots["x"], spots["y"], _ = places.T
    spots["heading"] -= streets.kerb * np.pi / 2
    spots["speed"] = FAR
    paved = streets.lane_under(places)[1][WIDEST_ROAD_M:]
    edge = np.flatnonzero(np.append(~paved[:-1] & ~paved[1:], True))[0]
    return Way(spots[: WIDEST_ROAD_M + edge + 2], WIDEST_ROAD_M)
