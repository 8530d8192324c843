"""Why did it brake? The moment is rendered again without each road user, and with the light green."""

import math
from typing import NamedTuple

import numpy as np
import torch

from drive_il.evaluation.recall import MOST_MOMENTS, Recall, decided
from drive_il.scene.roadmap import Light, SignalKind
from drive_il.scene.scene import STEP_S, AgentKind, Scene
from drive_il.sensors.atlas import stop_line_table
from drive_il.sim.driver import feasible
from drive_il.sim.envelope import REASONS
from drive_il.world.boxes import to_local

HARD_BRAKING = 3.0  # m/s², as the car really slowed
FROM_SPEED = 2.0  # m/s
APART_STEPS = 20  # closer than this, two hard brakes are one
COMMANDED_STEPS = 4  # the brakes lag: the command is looked for this far back
REACH_M, SAME_JUNCTION_M = 50.0, 10.0
LEAST_EFFECT = 0.5  # m/s²
STEADY = 0.5  # m/s²: less than this is holding speed


class Suspect(NamedTuple):
    words: str  # such as "the pedestrian 9 m ahead"
    change: str  # such as "without them"
    place: tuple[float, float] | None = None  # on the map
    agents: tuple[int, ...] = ()  # of the tracks
    signals: tuple[int, ...] = ()


class Cause(NamedTuple):
    sentence: str
    agent: str | None = None  # its track's id, if it is one road user
    place: tuple[float, float] | None = None


def hard_brakes(scene: Scene, seat: int) -> list[int]:
    """The step of the command that began each. A crash is no brake."""
    speed, commanded = scene.own_states(seat)[:, 4], scene.drives[seat].action[:, 0]
    hard = np.flatnonzero((np.diff(speed) < -HARD_BRAKING * STEP_S) & (speed[:-1] > FROM_SPEED))
    hard = hard[commanded[hard] < -STEADY]
    firsts = hard[np.diff(hard, prepend=-APART_STEPS - 1) > APART_STEPS]
    since = (firsts - COMMANDED_STEPS).clip(min=0)
    return [int(low + commanded[low : first + 1].argmin()) for low, first in zip(since, firsts, strict=True)]


def actors_of(scene: Scene) -> dict[str, int]:
    """The kind of each of a hazard's actors, by its id. They are the last agents of their world."""
    if scene.tracks is None or "cause" not in scene.info:
        return {}
    kinds = zip(scene.tracks.ids, scene.tracks.kind.tolist(), strict=True)
    return {name: kind for name, kind in kinds if int(name) >= int(scene.info["cause"])}


def scripted_causes(scene: Scene) -> set[str]:
    """The ids of a hazard's first actor, and of the actors of its kind that come with it."""
    actors = actors_of(scene)
    return {name for name, kind in actors.items() if kind == actors.get(scene.info["cause"])}


@torch.no_grad()
def why(recall: Recall, step: int) -> Cause:
    """The one whose absence would have raised the acceleration most, or else all of them together."""
    scene, gauged = recall.scene, recall.scene.info.get("gauges", ())
    suspects = [*_light(scene, recall.seat, step), *_road_users(scene, recall.seat, step)][: MOST_MOMENTS - 2]
    everyone = tuple(agent for one in suspects for agent in one.agents)
    cases = [Suspect("", ""), *suspects, Suspect("several road users", "without them", None, everyone)]
    world, window = recall.stage([step] * len(cases)), recall.policy.window
    assert scene.tracks is not None
    for number, case in enumerate(cases):
        rows = slice(number * window, (number + 1) * window)
        gone = torch.isin(world.bodies["look"][rows], torch.from_numpy(scene.tracks.look[list(case.agents)]))
        gone.scatter_(1, world.seats["agent"][rows, None].long(), False)
        world.bodies["kind"][rows].masked_fill_(gone, 0)
        world.lights[rows, list(case.signals)] = int(Light.GREEN)
    own, *others = feasible(decided(recall.policy, recall.look()))[:, 0].tolist()
    for reason, words in zip(REASONS, ("keep a safe gap", "keep to the limit"), strict=True):
        name = f"envelope_{reason}"
        if own > -HARD_BRAKING and name in gauged and scene.gauge(name, recall.seat)[step]:
            return Cause(f"The envelope braked, to {words}.")
    best = (
        int(np.argmax(others[:-1])) if suspects and max(others[:-1]) > own + LEAST_EFFECT else len(suspects)
    )
    if others[best] <= own + LEAST_EFFECT:
        return Cause("Braked for no road user or light: a bend, a sign, or something else in its view.")
    case, instead = cases[1 + best], others[best]
    outcome = "sped up" if instead > STEADY else "held speed" if instead > -STEADY else "braked less"
    agent = scene.tracks.ids[case.agents[0]] if case.place and case.agents else None
    return Cause(f"Braked for {case.words}; {case.change} it would have {outcome}.", agent, case.place)


def _road_users(scene: Scene, seat: int, step: int) -> list[Suspect]:
    """The nearest first."""
    tracks, drive, (x, y, _, heading, _) = scene.tracks, scene.drives[seat], scene.own_states(seat)[step]
    assert tracks is not None
    agents, steps = tracks.rows()
    rows = np.flatnonzero((steps == drive.first_step + step) & (agents != drive.agent))
    places = tracks.states[rows, :2]
    ahead, left = to_local(places[:, 0] - x, places[:, 1] - y, math.cos(heading), math.sin(heading))
    suspects = []
    for at in np.hypot(ahead, left).argsort():
        agent, away = int(agents[rows[at]]), math.hypot(ahead[at], left[at])
        kind = "obstacle" if tracks.look[agent] < 0 else AgentKind(tracks.kind[agent]).name.lower()
        side = "left" if left[at] > 0 else "right"
        way = (
            "ahead"
            if ahead[at] > abs(left[at])
            else "behind"
            if -ahead[at] > abs(left[at])
            else f"to the {side}"
        )
        change = "without them" if kind in ("pedestrian", "cyclist") else f"without that {kind}"
        if away < REACH_M:
            suspects.append(
                Suspect(f"the {kind} {away:.0f} m {way}", change, tuple(places[at].tolist()), (agent,))
            )
    return suspects


def _light(scene: Scene, seat: int, step: int) -> list[Suspect]:
    """The next junction's, unless they are green. Its lanes may have one each."""
    if scene.lights is None:
        return []
    lines, (x, y, _, heading, _) = stop_line_table(scene.road_map), scene.own_states(seat)[step]
    cos, sin, lights = (
        math.cos(heading),
        math.sin(heading),
        scene.lights[scene.drives[seat].first_step + step],
    )
    ahead, left = to_local(lines["x"] - x, lines["y"] - y, cos, sin)
    facing = (lines["kind"] == SignalKind.LIGHT) & (lines["cos"] * cos + lines["sin"] * sin > 0.5)
    holding = facing & np.isin(lights[lines["signal"]], (Light.YELLOW, Light.RED))
    holding &= (ahead > 0) & (ahead < REACH_M) & (np.abs(left) < SAME_JUNCTION_M + ahead / 2)
    if not holding.any():
        return []
    nearest = np.where(holding, np.hypot(ahead, left), np.inf).argmin()
    signals, line = lines["signal"][holding & (ahead < ahead[nearest] + SAME_JUNCTION_M)], lines[nearest]
    words = f"the {Light(lights[line['signal']]).name.lower()} light {ahead[nearest]:.0f} m ahead"
    return [Suspect(words, "on green", (float(line["x"]), float(line["y"])), (), tuple(signals.tolist()))]
