"""Runs sorted by the test that they took, and within a test into groups of seeds."""

import functools
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from drive_il.evaluation.realism import ENOUGH_SCENES
from drive_il.report.dashboard.intervals import Estimate, mean_of, mean_of_summaries, share_of
from drive_il.report.dashboard.recipes import Recipes, key_of_test, seed_of, setting_of
from drive_il.report.dashboard.results import ALL_SEEING, Result, Scored
from drive_il.report.episodes import Outcome
from drive_il.report.error_words import BASELINES

# What each episode scores, and the most that it can.
PER_EPISODE = {
    "driving_score": ("driving_score", 100.0),
    "success_rate": ("success", 1.0),
    "route_completion": ("route_completion", 1.0),
}


@dataclass(eq=False)
class Seed:
    """One trained policy, or one rule driver, with all its runs of a test."""

    scored: list[Scored] = field(default_factory=list)
    drives: dict[tuple, tuple[Scored, Outcome]] = field(default_factory=dict)

    def add(self, scored: Scored, outcomes: Mapping[tuple, Outcome]) -> bool:
        """An episode counts once. False if the run brings nothing new."""
        new = {key: (scored, one) for key, one in outcomes.items() if key not in self.drives}
        if new or not self.scored:
            self.scored.append(scored)
        self.drives |= new
        return scored in self.scored


@dataclass(eq=False)
class Group:
    label: str = ""
    results: list[Result] = field(default_factory=list)  # finished or not; a reference has none
    origins: list[Result] = field(default_factory=list)  # for each result, the run that trained its policy
    seeds: dict[Any, Seed] = field(default_factory=dict)
    privileged: bool = False
    keys: Sequence[tuple] = ()  # of the test's episodes
    units: np.ndarray | None = None  # (episodes,) alike for those that are not independent

    @property
    def learned(self) -> bool:
        return any(one.weights or one.command == "train" for one in self.results)

    @property
    def has_episodes(self) -> bool:
        return bool(self.seeds) and all(seed.drives for seed in self.seeds.values())

    @functools.cached_property
    def scores(self) -> dict[str, np.ndarray]:
        """(seeds, episodes) for each of PER_EPISODE, NaN where it was not driven."""
        trips = [
            [seed.drives[key][1].trip if key in seed.drives else None for key in self.keys]
            for seed in self.seeds.values()
        ]
        return {
            measure: np.array([[getattr(trip, name, np.nan) for trip in row] for row in trips], float)
            for measure, (name, _) in PER_EPISODE.items()
        }

    @functools.cached_property
    def measures(self) -> dict[str, Estimate]:
        """A single run's are its summary's, so that the dashboard and its report agree."""
        firsts = [seed.scored[0].measures for seed in self.seeds.values()]
        measures = shared_measures(firsts)
        if self.has_episodes and sum(len(seed.scored) for seed in self.seeds.values()) > 1:
            measures |= {measure: self.over(measure, slice(None)) for measure in PER_EPISODE}
        return measures

    def over(self, measure: str, episodes: np.ndarray | slice) -> Estimate:
        scores, units = (
            self.scores[measure][:, episodes],
            None if self.units is None else self.units[episodes],
        )
        if measure == "success_rate":
            return share_of(scores, units)
        return mean_of(scores, PER_EPISODE[measure][1], units)


@dataclass(eq=False)
class Comparison:
    """The drivers that took one test."""

    title: str
    simulator: str  # none, for recorded frames
    setting: str
    groups: list[Group] = field(default_factory=list)  # the best first, then references, then the untested
    episodes: dict[tuple, Outcome] = field(default_factory=dict)  # some drive of each
    remarks: list[str] = field(default_factory=list)

    @property
    def venue(self) -> str:
        return (
            f"{self.simulator} simulator" if self.simulator else "open loop" if self.tested else "no scores"
        )

    @property
    def tested(self) -> list[Group]:
        return [group for group in self.groups if group.seeds]


def shared_measures(seeds: Sequence[Mapping[str, Estimate]]) -> dict[str, Estimate]:
    """Of those that every seed has. None of them is ever negative, and a rate is at most 1."""
    measures = {}
    for key in [key for first in seeds[:1] for key in first if all(key in seed for seed in seeds)]:
        value, low, high = mean_of_summaries([seed[key] for seed in seeds])
        top = PER_EPISODE[key][1] if key in PER_EPISODE else 1.0 if key.endswith("_rate") else np.inf
        measures[key] = Estimate(value, max(low, min(value, 0.0)), min(high, max(value, top)))
    return measures


def compare(results: Sequence[Result]) -> list[Comparison]:
    """The tests, the one with the most runs first."""
    recipes, tests = Recipes(results), dict[tuple, Comparison]()
    members: dict[Comparison, list[Result]] = {}
    for result in sorted(results, key=lambda one: one.scored is None):
        setting = setting_of(result)
        if result.scored:
            test = tests.setdefault(key_of_test(result), Comparison(result.suite, result.simulator, setting))
        elif result.command in ("train", "evaluate"):
            awaited = Comparison(
                f"Not yet tested: suite={result.identity.get('suite', {}).get('name')}", "", setting
            )
            test = next((one for one in members if one.setting == setting), awaited)
        else:
            continue
        members.setdefault(test, []).append(result)
    for test, own in members.items():
        _fill(test, own, recipes)
    ordered = sorted(members, key=lambda test: (not test.tested, -len(members[test])))
    names = [f"{test.title} {test.simulator}" for test in ordered]
    for test, name, unique in zip(ordered, names, _distinct(names), strict=True):
        test.title += unique.removeprefix(name)
        if names.count(name) > 1:
            test.remarks.append("Another test here has this name, but other maps, files, settings or limits.")
    return ordered


def _fill(test: Comparison, results: Sequence[Result], recipes: Recipes) -> None:
    groups: dict[tuple[str, int], Group] = {}
    weights: dict[tuple[str, str], list[str]] = {}
    for result in results:
        recipe, origin = recipes.recipe(result), recipes.origin(result)
        seed, rerun = seed_of(origin), 0
        if result.scored:  # other weights from one recipe and seed are no new seed: the code may have changed
            known = weights.setdefault((recipe, seed), [])
            known += [result.weights] * (result.weights not in known)
            rerun = known.index(result.weights)
        group = groups.setdefault((recipe, rerun), Group())
        group.results.append(result)
        group.origins.append(origin)
        group.privileged |= result.privileged
        test.episodes |= result.outcomes
        if rerun:
            test.remarks.append(
                f"{result.name} has another run's settings and seed, but other weights, so it stands apart."
            )
        if result.scored and not group.seeds.setdefault(seed, Seed()).add(result.scored, result.outcomes):
            test.remarks.append(f"{result.name} repeats another run's driver and episodes, which count once.")
    references, units = _references(test, results), _units(list(test.episodes.values()))
    for group in (*groups.values(), *references):
        group.keys, group.units, group.label = list(test.episodes), units, group.label or _label(group)
        if len({frozenset(seed.drives) for seed in group.seeds.values()}) > 1:
            test.remarks.append(f"The seeds of {group.label} did not all drive the same episodes.")
    references += [clones for clones in map(_clones_of, groups.values()) if clones.seeds]
    test.groups = sorted([*groups.values(), *references], key=_rank)
    for group, label in zip(test.groups, _distinct([group.label for group in test.groups]), strict=True):
        group.label = label


def _units(episodes: Sequence[Outcome]) -> np.ndarray | None:
    """In logs, each episode's scene; or where those are few, its driver."""
    facts = [(one.entry.info, one.seat) for one in episodes]
    if not all("log" in info for info, _ in facts):
        return None
    by_scene = len({info["log"] for info, _ in facts}) >= ENOUGH_SCENES
    names = [
        f"{info['log']} {by_scene or info.get('agents', [info.get('agent')])[seat]}" for info, seat in facts
    ]
    return np.unique(names, return_inverse=True)[1]


def _clones_of(group: Group) -> Group:
    pairs = zip(group.results, group.origins, strict=True)
    seeds = {seed_of(origin): Seed([one.clone]) for one, origin in pairs if one.clone}
    return Group(f"{group.label}, before GAIL", seeds=seeds, privileged=group.privileged)


def _references(test: Comparison, results: Sequence[Result]) -> list[Group]:
    """The drivers that the runs were tested beside. Each episode of theirs is read once."""
    groups: dict[tuple[str, Any], Group] = {}
    for result in results:
        for name, scored in result.references.items():
            speed = result.identity.get("expert_speed") if name == "expert" else None
            label = BASELINES.get(name, name) + (f" at {speed} km/h".replace(".0 ", " ") if speed else "")
            fresh = Group(label, seeds={"": Seed()}, privileged=name in (*ALL_SEEING, "log", "IDM+MOBIL"))
            seed = groups.setdefault((name, str(speed)), fresh).seeds[""]
            if not seed.scored or not result.outcomes.keys() <= seed.drives.keys():
                outcomes: Mapping[tuple, Outcome] = {}
                with result.noting(scored.folder):
                    outcomes = scored.outcomes if result.outcomes else {}
                seed.add(scored, outcomes)
    return list(groups.values())


def _rank(group: Group) -> tuple:
    score, error = (group.measures.get(key, Estimate(0, 0, 0)).value for key in ("driving_score", "error"))
    return not group.seeds, not group.results, -score, error


def _label(group: Group) -> str:
    """What the runs' names share once the seeds are taken out of them."""
    if len(group.results) == 1:
        return group.results[0].name
    stems = Counter[str]()
    for result, origin in zip(group.results, group.origins, strict=True):
        seed = re.escape(seed_of(origin) or str(result.identity.get("seed")))
        named = re.sub(rf"(^|[-_,./ ])seed[-_=]?{seed}(?!\d)", "", result.name)
        stem = named if named != result.name else re.sub(rf"(^|[-_,./ ]s?){seed}$", "", named)
        stems[stem.strip("-_,./ ") or result.run.path.parent.name] += 1
    stem, count = stems.most_common(1)[0]
    return stem if count > 1 else f"{group.results[0].name} and {len(group.results) - 1} more"


def _distinct(names: Iterable[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        tries = (f"{name} ({number})" if number > 1 else name for number in range(1, len(taken) + 2))
        taken[next(one for one in tries if one not in taken)] = None
    return list(taken)


def name_runs(results: Sequence[Result]) -> Path:
    """Each by its path from the folder that holds them all, which is returned."""
    paths = [Path(os.path.normpath(one.run)) for one in results]
    root = Path(os.path.commonpath([path.parent for path in paths]))
    for result, path in zip(results, paths, strict=True):
        result.name = path.relative_to(root).as_posix()
    return root
