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
    "off_road": Kind("Left the road", "#8a4b1f", "s", "■"),
    "collisions_not_at_fault": Kind("Was hit, not at fault", "#7048e8", "X", "✖"),
    "red_light": Kind("Ran a red light", "#f08c00", "^", "▲"),
    "stop_infraction": Kind("Ran a stop sign", "#c9a400", "v", "▼"),
    "route_dev": Kind("Left the route", "#7048e8", "D", "◆"),
    "vehicle_blocked": Kind("Stood for too long", "#1c2330", "s", "■"),
    "route_timeout": Kind("Ran out of time", "#3f8f2f", "X", "✖"),
    "outside_route_lanes": Kind("Drove outside its lanes", "#0c9c8c", "D", "◆"),
    "yield_emergency_vehicle_infractions": Kind("Did not yield to an emergency vehicle", "#1f6feb", "P", "✚"),
    "scenario_timeouts": Kind("Ran out of time in a scenario", "#3f8f2f", "s", "■"),
    "min_speed_infractions": Kind("Minimum speed", "#7d8796", "v", "▼"),
}
ENDINGS = {
    "arrived": "Arrived",
    "passed": "Missed the goal",
    "deviated": INFRACTIONS["route_dev"].words,
    "blocked": INFRACTIONS["vehicle_blocked"].words,
    "timed_out": INFRACTIONS["route_timeout"].words,
    "cut_short": "Cut short by the budget",
    "log_ended": "Failed",
}
COMMANDS = ("Follow the lane", "Turn left", "Turn right", "Go straight", "Change left", "Change right")
LIGHT_COLOURS = ("#9aa0a8", "#22d36b", "#ffd21f", "#ff3030")  # off, green, yellow, red
# An axis spans at least `least`, and stops at `most`, so that one wild value cannot flatten the rest.
TRACES: tuple[dict[str, Any], ...] = (
    {"title": "Speed", "unit": "km/h", "decimals": 0, "least": [0, 30], "most": 400},
    {"title": "Acceleration", "unit": "m/s²", "decimals": 1, "least": [-2, 2], "most": 8},
    {"title": "Curvature, left is up", "unit": "/m", "decimals": 3, "least": [-0.03, 0.03], "most": 0.25},
)
# By the name of a drive's gauge: the factor on its values, and its trace.
GAUGES: dict[str, tuple[float, dict[str, Any]]] = {
    name: (scale, {"title": title, "unit": unit, "decimals": decimals, "least": [0, least], "most": most})
    for name, scale, title, unit, decimals, least, most in (
        ("aleatoric_acceleration", 1, "Aleatoric spread", "m/s²", 2, 1, 8),
        ("epistemic_acceleration", 1, "Epistemic spread", "m/s²", 2, 1, 8),
        ("doubt", 1, "Doubt", "", 1, 3, 30),
        ("alarm", 1, "Alarm: 1 slows, 2 stops", "", 0, 2, 2),
        ("collision", 100, "Chance of collision", "%", 0, 20, 100),
    )
}
# What is measured in logs: a key of the summary, its name, and the format of its value.
LOG_MEASURES = (
    ("failure_rate", "failed: collision or off the road", "{:.1%}"),
    ("at_fault_rate", "collision at fault", "{:.1%}"),
    ("off_road_rate", "off the road", "{:.1%}"),
    ("route_completion", "progress, of the human's", "{:.1%}"),
    ("comfort_rate", "comfortable", "{:.1%}"),
    ("distance_from_path_m", "distance from the human's path, m", "{:.2f}"),
    ("distance_from_human_m", "distance from the human, m", "{:.2f}"),
    ("ade_m", "open loop: ADE over 3 s, m", "{:.2f}"),
    ("fde_m", "open loop: FDE at 3 s, m", "{:.2f}"),
    ("acceleration_mae", "open loop: acceleration error, m/s²", "{:.2f}"),
    ("curvature_mae", "open loop: curvature error, 1/m", "{:.4f}"),
)
DRIVER_COLOUR, EXPERT_COLOUR = "#1f6feb", "#7d8796"

MOSTLY = 0.5
STALLED_ENOUGH = 0.25  # below this, the standing is put down to lights and queues


def is_in_logs(summary: Mapping[str, Any]) -> bool:
    return "failure_rate" in summary


def driver_name(summary: Mapping[str, Any]) -> str:
    return summary["driver"] + " (privileged)" * bool(summary.get("privileged"))


def view_caption(sheet: Mapping[str, Any], is_input: bool) -> str:
    if not is_input:
        return "A default camera, not the driver's input"
    return f"The policy's own view: {sheet['name']}, {sheet['width']} × {sheet['height']} pixels"


def compared(summary: Mapping[str, Any]) -> list[tuple[str, Mapping[str, Any]]]:
    """The name and the scores of each driver that drove the same episodes, the tested one first."""
    names = {
        "with_fallback": fallback_name(summary.get("with_fallback", {})),
        "expert": "log" if is_in_logs(summary) else "expert",
        "constant_velocity": "constant_velocity",
    }
    return [
        (driver_name(summary), summary),
        *((name, summary[key]) for key, name in names.items() if key in summary),
    ]


def fallback_name(scores: Mapping[str, Any]) -> str:
    return "slowing at its alarm" if "slowed_share" in scores else "with the expert as fallback"


def fallback_sentence(scores: Mapping[str, Any]) -> str:
    if "slowed_share" in scores:
        return (
            f"With the fallback, the alarm slowed the car for {scores['slowed_share']:.1%} of the time, and "
            f"stopped it for {scores['stopped_share']:.1%}."
        )
    precision, recall = (
        "undefined" if scores[key] is None else f"{scores[key]:.0%}" for key in ("precision", "recall")
    )
    return (
        f"With the fallback, the expert drove {scores['takeover_share']:.1%} of the time "
        f"({scores['queries']:,} queries). The alarm's precision was {precision}, and its recall {recall}."
    )


def learning_sentence(last_round: Mapping[str, Any]) -> str:
    return (
        f"Learning took {last_round['queries']:,} of the expert's labels, and "
        f"{last_round['rollout_steps']:,} steps of rollouts with {last_round['rollout_collisions']:,} "
        f"collisions. In the last round the expert drove {last_round['takeover_share']:.1%} of the time."
    )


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
