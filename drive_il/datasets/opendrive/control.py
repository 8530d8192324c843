"""Where lights and signs hold the traffic, and the order in which lights take turns."""

import math
from collections.abc import Hashable
from xml.etree.ElementTree import Element

import numpy as np

from drive_il.datasets.opendrive.document import number
from drive_il.datasets.opendrive.network import Network, Spot
from drive_il.datasets.opendrive.signs import Sign
from drive_il.scene.roadmap import SignalKind, Signals, StopLines

APPROACH_M = 25.0

Turn = tuple[float, int]  # sorts the phases of a group


def traffic_control(
    root: Element, network: Network, signs: list[Sign], origin: np.ndarray
) -> tuple[Signals, StopLines]:
    spots = [sign.spots if sign.kind == SignalKind.SPEED else _stops(network, sign) for sign in signs]
    group, phase = _light_phases(root, network, signs, spots)
    signals = Signals(
        kind=np.array([sign.kind for sign in signs], np.int8),
        position=np.array([sign.position - origin for sign in signs], np.float32).reshape(-1, 3),
        heading=np.array([_heading(network, *pair) for pair in zip(signs, spots, strict=True)], np.float32),
        painted=np.array([sign.painted for sign in signs], bool),
        speed=np.array([sign.speed for sign in signs], np.float32),
        group=group,
        phase=phase,
    )
    return signals, _stop_lines(signs, spots)


def _stops(network: Network, sign: Sign) -> list[Spot]:
    """A sign at a junction holds every lane into it from its approach, at the entry."""
    stops: set[Spot] = set()
    for spot in sign.spots:
        inside = network.junction(spot.lane) is not None
        entries = _entries_behind(network, spot.lane) if inside else _entries_ahead(network, spot)
        stops |= {Spot(lane, 0.0) for lane in entries} or {spot}
    return sorted(stops)


def _entries_ahead(network: Network, spot: Spot) -> set[int]:
    entries, seen = set(), {spot.lane}
    pending = [(spot.lane, network.strips[spot.lane].length - spot.distance)]
    while pending:
        lane, to_end = pending.pop()
        for following in network.successors[lane] if to_end <= APPROACH_M else []:
            if network.enters_junction(lane, following):
                entries.add(following)
            elif following not in seen:
                seen.add(following)
                pending.append((following, to_end + network.strips[following].length))
    return entries


def _entries_behind(network: Network, junction_lane: int) -> set[int]:
    entries, seen, pending = set(), {junction_lane}, [junction_lane]
    while pending:
        lane = pending.pop()
        if not network.predecessors[lane]:
            entries.add(lane)
        for before in network.predecessors[lane]:
            if network.enters_junction(before, lane):
                entries |= {i for i in network.successors[before] if network.enters_junction(before, i)}
            elif before not in seen:
                seen.add(before)
                pending.append(before)
    return entries


def _stop_lines(signs: list[Sign], stops: list[list[Spot]]) -> StopLines:
    """One a lane: a light before a stop sign before a yield sign, and a pole before paint."""
    chosen: dict[int, tuple[float, int]] = {}
    for index in sorted(range(len(signs)), key=lambda i: (signs[i].kind, signs[i].painted)):
        if signs[index].kind != SignalKind.SPEED:
            for lane, distance in stops[index]:
                chosen.setdefault(lane, (distance, index))
    lanes = sorted(chosen)
    return StopLines(
        lane=np.array(lanes, np.int32),
        distance=np.array([chosen[lane][0] for lane in lanes], np.float32),
        signal=np.array([chosen[lane][1] for lane in lanes], np.int32),
    )


def _heading(network: Network, sign: Sign, spots: list[Spot]) -> float:
    """That of the nearest traffic which the sign governs."""
    gap, heading = math.inf, sign.heading
    for lane, distance in [] if sign.painted else spots:
        strip = network.strips[lane]
        index = strip.point_index(distance)
        gap, heading = min(
            (gap, heading), (math.dist(strip.points[index], sign.position), strip.headings[index])
        )
    return math.remainder(heading, math.tau)


def _light_phases(
    root: Element, network: Network, signs: list[Sign], stops: list[list[Spot]]
) -> tuple[np.ndarray, np.ndarray]:
    controlled = _controlled_lights(root)
    approaches: dict[Hashable, int] = {}
    groups: dict[Hashable, dict[int, Turn]] = {}
    for index, sign in enumerate(signs):
        if sign.kind != SignalKind.LIGHT:
            continue
        entry = next((lane for lane, _ in stops[index] if network.junction(lane) is not None), None)
        junction = None if entry is None else network.junction(entry)
        if sign.id in controlled:
            listed_by, turn = controlled[sign.id]
            junction = listed_by or junction
        else:
            approach = index if entry is None else _approach(network, entry)
            turn = (math.inf, approaches.setdefault(approach, len(approaches)))
        groups.setdefault(junction or turn, {})[index] = turn
    group, phase = np.full((2, len(signs)), -1, np.int32)
    for group_number, turns in enumerate(groups.values()):
        order = sorted(set(turns.values()))
        group[list(turns)] = group_number
        phase[list(turns)] = [order.index(turn) for turn in turns.values()]
    return group, phase


def _approach(network: Network, entry: int) -> tuple[str, bool]:
    strip = network.strips[(network.predecessors[entry] or [entry])[0]]
    return strip.road.id, strip.forward


def _controlled_lights(root: Element) -> dict[str | None, tuple[str | None, Turn]]:
    """By signal id: the junction that lists its controller, if one does, and the controller's turn."""
    listed = {
        entry.get("id"): (junction.get("id"), entry)
        for junction in root.iterfind("junction")
        for entry in junction.iterfind("controller")
    }
    lights: dict[str | None, tuple[str | None, Turn]] = {}
    for place, controller in enumerate(root.iterfind("controller")):
        junction_id, entry = listed.get(controller.get("id"), (None, controller))
        sequence = number(entry, "sequence", number(controller, "sequence", 0.0))
        for control in controller.iterfind("control"):
            lights.setdefault(control.get("signalId", ""), (junction_id, (sequence, place)))
    return lights
