"""`suite=shift`: driving as in training, and driving that differs from it in one way at a time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from drive_il.errors import UserError, unknown
from drive_il.evaluation.hazards import hazard_episodes
from drive_il.evaluation.suites import Purpose, Suite, town_episodes
from drive_il.registry import register
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import Scene
from drive_il.sim.hazards.vocabulary import BUILT_IN, read_hazards
from drive_il.sim.protocol import Episode, Shift
from drive_il.world.boxes import to_local
from drive_il.world.faults import FAULTS

CLEAN = "clean"
KINDS = (CLEAN, "weather", "town", "blurred", "blocked", "moved", "obstacle")
ONSET_STEPS = (40, 120)
IN_SIGHT_M = 20.0  # a frame is shifted while an obstacle is this near, and within 45° of straight ahead


@register("suite", "shift")
def shift_suite(
    familiar: Sequence[RoadMap], road_maps: Sequence[RoadMap], traffic: str, weather: str, episodes: int,
    seed: int, route_length: float, kinds: Any = None,
) -> Suite:  # fmt: skip
    """Episodes take the kinds in turn. All but `town` and `obstacle` share their routes and traffic."""
    wanted = KINDS if kinds is None else [CLEAN, *map(str, kinds if isinstance(kinds, list) else [kinds])]
    for kind in set(wanted) - set(KINDS):
        raise unknown("kind of shift", kind, KINDS)
    chosen, notes = [kind for kind in KINDS if kind in wanted], []
    count = -(-episodes // len(chosen))
    parts = []
    for kind in chosen:
        if kind == "obstacle":
            try:
                hazards = read_hazards(BUILT_IN.with_name("unfamiliar.yaml"))
                plain = hazard_episodes(familiar, count, Purpose.TEST, seed, "train", traffic, hazards)
            except UserError as error:
                notes.append(f"No obstacle was staged. {error}")
                continue
        else:
            towns, sky = road_maps if kind == "town" else familiar, weather if kind == "weather" else "train"
            plain = town_episodes(towns, [traffic], sky, count, Purpose.TEST, seed)
            plain = [replace(one, route_length=route_length, route_turns=1) for one in plain]
        parts.append([_shifted(episode, kind, number) for number, episode in enumerate(plain)])
    homes = ", ".join(road_map.name for road_map in familiar)
    in_turn = [episode for turn in zip(*parts, strict=True) for episode in turn]
    if left_out := [one.condition for one in in_turn[episodes : len(parts)]]:
        notes.append(f"Too few episodes to try: {', '.join(map(str, left_out))}.")
    return Suite(f"Shift from {homes}, {traffic} traffic", in_turn[:episodes], notes)


def _shifted(episode: Episode, kind: str, number: int) -> Episode:
    faults = [name for name, fault in FAULTS.items() if fault.kind == kind]
    onset = int(np.random.default_rng([episode.seed, 8]).integers(*ONSET_STEPS))
    return replace(
        episode, condition=kind, shift=Shift(faults[number % len(faults)], onset) if faults else Shift()
    )


def is_shifted(scene: Scene) -> bool:
    return "shift" in scene.info and scene.info["condition"] != CLEAN


def shifted_steps(scene: Scene) -> np.ndarray:
    """(steps,) bool of its first drive: the camera shows something that training did not."""
    tracks, own = scene.tracks, scene.own_states(0)
    assert tracks is not None
    if not is_shifted(scene) or "cause" not in scene.info:
        return is_shifted(scene) & (np.arange(len(own)) >= scene.info.get("shift", {}).get("onset", 0))
    if scene.info["cause"] not in tracks.ids:
        return np.zeros(len(own), bool)
    x, y = tracks.states[tracks.rows()[0] == tracks.ids.index(scene.info["cause"])][0, :2]
    ahead, left = to_local(x - own[:, 0], y - own[:, 1], np.cos(own[:, 3]), np.sin(own[:, 3]))
    return (np.abs(left) < ahead) & (ahead < IN_SIGHT_M)
