"""What the report calls things, and the sentences that it draws from the scores."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Kind(NamedTuple):
    words: str
    colour: str
    marker: str  # matplotlib's
    glyph: str  # the same shape as text, for a legend


INFRACTIONS = {  # the gravest first
    "collisions_pedestrian": Kind("Hit a pedestrian", "#c2188b", "P", "✚"),
    "collisions_vehicle": Kind("Hit a vehicle", "#e02d2d", "o", "●"),
    "collisions_layout": Kind("Hit a fixed object", "#8a4b1f", "s", "■"),
    "red_light": Kind("Ran a red light", "#f08c00", "^", "▲"),
    "stop_infraction": Kind("Ran a stop sign", "#c9a400", "v", "▼"),
    "route_dev": Kind("Left the route", "#7048e8", "D", "◆"),
    "vehicle_blocked": Kind("Stood for three minutes", "#1c2330", "s", "■"),
    "route_timeout": Kind("Ran out of time", "#3f8f2f", "X", "✖"),
    "outside_route_lanes": Kind("Drove outside its lanes", "#0c9c8c", "D", "◆"),
}
ENDINGS = {
    "arrived": "Arrived",
    "passed": "Missed the goal",
    "deviated": INFRACTIONS["route_dev"].words,
    "blocked": INFRACTIONS["vehicle_blocked"].words,
    "timed_out": INFRACTIONS["route_timeout"].words,
    "cut_short": "Cut short by the budget",
}
COMMANDS = ("Follow the lane", "Turn left", "Turn right", "Go straight", "Change left", "Change right")
DRIVER_COLOUR, EXPERT_COLOUR = "#1f6feb", "#7d8796"

MOSTLY = 0.5
STALLED_ENOUGH = 0.25  # below this, the standing is put down to lights and queues


def standstill_sentence(scores: Mapping[str, Any]) -> str | None:
    """Only for a driver that stood for most of the time, and for much of it without cause."""
    standing, stalled = scores["standing_share"], scores["stalled_share"]
    if standing <= MOSTLY or stalled < STALLED_ENOUGH:
        return None
    return (
        f"This driver mostly stood still: it stood for {standing:.0%} of the time, and for {stalled:.0%} of "
        "the time the expert would have moved off. A car that does not move commits few infractions, so "
        "look at route completion first."
    )
