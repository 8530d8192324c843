"""Suites: which episodes a driver is scored on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import cycle, islice, product
from typing import Any

import numpy as np

from drive_il.errors import UserError
from drive_il.evaluation.scores import Trip, score, trips_of
from drive_il.evaluation.traffic import DENSITIES, traffic_counts
from drive_il.registry import register
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.store import SceneStore
from drive_il.sim.protocol import Episode
from drive_il.world.network import network_of
from drive_il.world.weather import weather_names


class Purpose(IntEnum):
    """Each draws episodes from seeds of its own, so that no test episode is ever trained or chosen on."""

    DEMONSTRATION = 0
    VALIDATION = 1
    TEST = 2
    PRACTICE = 3  # a learner's own driving, in DAgger


@dataclass(frozen=True)
class Suite:
    title: str
    episodes: Sequence[Episode]
    notes: Sequence[str] = ()  # caveats, for the summary
    fingerprint: str | None = None  # of the files that it was made from, besides maps
    benchmark: Mapping[str, Any] = field(default_factory=dict)  # for the summary, if it follows one
    units: np.ndarray | None = None  # (seats,) what intervals resample, where drives are not independent
    sections: Mapping[str, Any] = field(default_factory=dict)  # more for the summary


def town_episodes(
    road_maps: Sequence[RoadMap],
    traffic: Sequence[str],
    weather: str,
    count: int,
    purpose: Purpose,
    seed: int,
) -> list[Episode]:
    """Episodes that take maps, traffic and weathers in turn. More of them only adds to the end."""
    conditions = cycle(product(weather_names(weather), traffic, road_maps))
    episodes = []
    for index, (name, density, road_map) in enumerate(islice(conditions, count)):
        episode_seed = int(np.random.default_rng([purpose, seed, index]).integers(2**52))
        episodes.append(
            Episode(road_map, episode_seed, *traffic_counts(road_map, density), name, condition=density)
        )
    return episodes


@register("suite", "town")
def town(
    road_maps: Sequence[RoadMap],
    traffic: str,
    weather: str,
    episodes: int,
    seed: int,
    route_length: float,
    route_turns: int,
) -> Suite:
    """Random routes in one density of traffic."""
    chosen = town_episodes(road_maps, [traffic], weather, episodes, Purpose.TEST, seed)
    names = ", ".join(road_map.name for road_map in road_maps)
    routed = [replace(episode, route_length=route_length, route_turns=route_turns) for episode in chosen]
    return Suite(f"{names}, {traffic} traffic, {weather} weather", routed)


@register("suite", "nocrash")
def nocrash(
    road_maps: Sequence[RoadMap], traffic: str, weather: str, episodes: int, seed: int, **routes: Any
) -> Suite:
    """The same routes in empty, regular and dense traffic: `episodes` of each, whatever `traffic` says."""
    parts = [town(road_maps, density, weather, episodes, seed, **routes) for density in DENSITIES]
    names = ", ".join(road_map.name for road_map in road_maps)
    return Suite(
        f"NoCrash-style: {names}, {weather} weather", [episode for part in parts for episode in part.episodes]
    )


def only_episode(suite: Suite, number: int) -> Suite:
    """`number` counts from 1."""
    count = len(suite.episodes)
    if number > count:
        raise UserError(f"episode={number} is past the end of the suite, which has {count}.")
    return replace(
        suite,
        title=f"{suite.title}; episode {number} of {count} alone",
        episodes=suite.episodes[number - 1 : number],
        benchmark=suite.benchmark and {**suite.benchmark, "official": False},
    )


def summarise(suite: Suite, store: SceneStore) -> dict[str, Any]:
    """The scores of the suite's episodes in `store`, in all and by condition, with caveats."""
    trips = trips_of(entry.info for entry in store.entries)
    seated = [episode for episode in suite.episodes for _ in range(episode.seats)]
    by_condition: dict[str, list[int]] = {}
    for number, episode in enumerate(seated):
        by_condition.setdefault(episode.group, []).append(number)

    def scores(numbers: list[int]) -> dict[str, Any]:
        own = score(
            [trips[number] for number in numbers], None if suite.units is None else suite.units[numbers]
        )
        return own | {"episodes": round(sum(1 / seated[number].seats for number in numbers))}

    benchmark = dict(suite.benchmark)
    if benchmark and any(trip.ending == "cut_short" for trip in trips):
        benchmark["official"] = False
    return {
        "suite": suite.title,
        **({"benchmark": benchmark} if benchmark else {}),
        **suite.sections,
        "simulator": store.entries[0].source,
        **scores(list(range(len(trips)))),
        "conditions": {name: scores(group) for name, group in by_condition.items()},
        "notes": [*suite.notes, *_caveats(seated, trips)],
    }


def _caveats(episodes: Sequence[Episode], trips: Sequence[Trip]) -> list[str]:
    notes = []
    if cut := sum(trip.ending == "cut_short" for trip in trips):
        notes.append(f"The budget cut {cut} of {len(trips)} episodes short, so these scores mean nothing.")
    short = sum(
        trip.turns < episode.route_turns or trip.route_length_m < episode.route_length - 0.01
        for episode, trip in zip(episodes, trips, strict=True)
    )
    if short:
        wanted = f"{episodes[0].route_length:g} m and {episodes[0].route_turns} turns"
        notes.append(f"{short} of {len(trips)} routes fall short of {wanted}: the map offers none better.")
    peopled = dict.fromkeys(episode.road_map for episode in episodes if episode.pedestrians)
    notes += [
        f"{road_map.name} has no sidewalks, so it has no pedestrians."
        for road_map in peopled
        if not network_of(road_map)["lanes"]["walkable"].any()
    ]
    return notes
