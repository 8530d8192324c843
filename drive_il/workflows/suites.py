"""Which episodes a config tests on."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from drive_il.datasets.splits import Portion, official_test, split_scenes
from drive_il.errors import UserError, unknown
from drive_il.evaluation import hazards, shift  # noqa: F401  (they register their suites)
from drive_il.evaluation.logs import NothingToDriveError, log_suite
from drive_il.evaluation.realism_suite import realism_suite
from drive_il.evaluation.suites import Purpose, Suite
from drive_il.evaluation.tasks import TASKS
from drive_il.evaluation.traffic import check_traffic
from drive_il.models.policy import Policy
from drive_il.registry import build, register
from drive_il.scene.index import Entry
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import SPLITS
from drive_il.scene.store import SceneStore
from drive_il.sim.driver import Driver, Reckless
from drive_il.workflows.config import Testing
from drive_il.workflows.data import open_logs, require_tracks
from drive_il.workflows.experts import fingerprint, load_driver
from drive_il.workflows.pixels import refuse_strange_pixels
from drive_il.workflows.route_files import published_nocrash
from drive_il.workflows.setup import in_carla, within_seconds
from drive_il.workflows.towns import familiar_towns, testing_towns

OTHERS = ("replay", "react")
ALL_SEATS = 10**6

InLogs = TypeVar("InLogs", bound=Suite)


def make_suite(config: Testing, seed: int, learned_in: Mapping[str, str]) -> Suite:
    """`learned_in` is the driver's, so that what it learned from can be kept out."""
    name = config.suite.get("name")
    if config.routes and name not in ("routes", "nocrash"):
        raise UserError(
            "routes= is what suite=routes and suite=nocrash drive. Add one, or leave routes= out."
        )
    if config.traffic != "auto":
        check_traffic(config.traffic)
    context = {"episodes": min(config.episodes, config.budget.episodes), "seed": seed}
    if name == "routes":
        suite = build("suite", config.suite, config=config, **context)
    elif config.routes:
        suite = published_nocrash(config, **context)
    elif name in TASKS:
        suite = task_suite(config, Purpose.TEST, towns=lambda: testing_towns(config), **context)
    elif name == "logs":
        suite = build("suite", config.suite, data=config.data, learned_in=learned_in, **context)
    elif name == "realism":
        suite = build("suite", config.suite, config=config, learned_in=learned_in, **context)
    else:
        towns = {"road_maps": testing_towns(config), "traffic": config.traffic, "weather": config.weather}
        if name == "shift":
            towns["familiar"] = familiar_towns(config, learned_in)
        suite = build("suite", config.suite, **towns, **context)
        if name == "nocrash" and config.sim.get("name") == "carla":
            hint = (
                "These routes are random. For NoCrash's own, run `drive-il download nocrash` and add routes=."
            )
            suite = replace(suite, notes=[*suite.notes, hint])
    return replace(suite, episodes=within_seconds(suite.episodes, config.budget.episode_seconds))


def task_suite(
    config: Testing, purpose: Purpose, seed: int, episodes: int, towns: Callable[[], Sequence[RoadMap]]
) -> Suite:
    """Most tasks have tracks of their own, and `towns` is asked only by one that has none."""
    if in_carla(config):
        raise UserError(f"suite={config.suite['name']} starts its cars as only the embedded simulator can.")
    maps = {"road_maps": towns()} if config.suite["name"] == "roundabout" else {}
    return build("suite", config.suite, episodes=episodes, seed=seed, purpose=purpose, **maps)


@register("suite", "logs")
def logs(
    data: str | None, learned_in: Mapping[str, str], episodes: int, seed: int, split: str, others: str,
    seconds: float,
) -> Suite:  # fmt: skip
    play = functools.partial(
        log_suite, count=episodes, seed=seed, seconds=seconds, reacting=_reacting(others)
    )
    return _in_logs("logs", data, learned_in, split, play)


@register("suite", "realism")
def realism(
    config: Testing, learned_in: Mapping[str, str], episodes: int, seed: int, split: str, others: str,
    seconds: float, seats: int | str, newcomers: bool | str, beside: Sequence[str],
) -> Suite:  # fmt: skip
    if seats != "all" and not (type(seats) is int and seats > 0):
        raise UserError(f"suite.seats must be a whole number above 0, or all; not {seats}.")
    if newcomers != "auto" and not isinstance(newcomers, bool):
        raise unknown("suite.newcomers", str(newcomers), ("auto", "true", "false"))
    play = functools.partial(
        realism_suite, count=episodes, seed=seed, seconds=seconds, reacting=_reacting(others),
        seats=seats if isinstance(seats, int) else ALL_SEATS,
        newcomers=newcomers if isinstance(newcomers, bool) else None,
    )  # fmt: skip
    drivers = _drivers_beside(config, beside)
    for driver in drivers.values():
        learned_in = {**learned_in, **(driver.learned_in if isinstance(driver, Policy) else {})}
    suite = _in_logs("realism", config.data, learned_in, split, play)
    keys = [str(suite.fingerprint), *(fingerprint(driver, name) for name, driver in drivers.items())]
    return replace(suite, beside=drivers, fingerprint="+".join(keys))


def _drivers_beside(config: Testing, names: Any) -> dict[str, Driver]:
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise UserError(f"suite.beside must be a list such as [runs/one,'runs/2024_01'], not {names}.")
    drivers = {name: load_driver(config, name, "suite.beside") for name in names}
    for name, driver in drivers.items():
        refuse_strange_pixels(config, driver, f"suite.beside={name}")
        if isinstance(driver, Reckless) or name == "mpc":
            raise UserError(f"suite.beside={name} drives only in towns.")
    return drivers


def _reacting(others: str) -> bool:
    if others not in OTHERS:
        raise unknown("suite.others", others, OTHERS)
    return others == "react"


def _in_logs(
    name: str, data: str | None, learned_in: Mapping[str, str], split: str,
    play: Callable[[SceneStore, Sequence[Portion]], InLogs],
) -> InLogs:  # fmt: skip
    if not data:
        raise UserError(f"suite={name} needs data=PATH: a download, or a store.")
    if split not in ("auto", "all", *SPLITS):
        raise unknown("suite.split", split, ("auto", "all", *SPLITS))
    store = open_logs(data)
    require_tracks(store, data)
    entries = list(store.entries)
    portions, notes = _portions(entries, split, learned_in, store.fingerprint(), name == "realism")
    try:
        suite = play(store, portions)
    except NothingToDriveError:
        if split != "auto" or all(portion.is_whole for portion in portions):
            raise
        suite = play(store, [Portion(portion.scene) for portion in portions])
        notes = ["No held-out vehicle can be driven, so these are ones that it learned from. It is no test."]
    return replace(suite, notes=[*suite.notes, *notes])


def _portions(
    entries: list[Entry], split: str, learned_in: Mapping[str, str], fingerprint: str, held_out: bool
) -> tuple[list[Portion], list[str]]:
    """What to drive, and caveats. If `held_out`, only a test split, even of data that is all new."""
    splits, notes = split_scenes(entries), []
    portions: list[Portion] = []
    for source in dict.fromkeys(entry.source for entry in entries):
        own = [index for index, entry in enumerate(entries) if entry.source == source]
        official, prefix = official_test(entries, own), f"logs/{source}/"
        learned = [key.removeprefix(prefix).split("/") for key in learned_in if key.startswith(prefix)]
        unseen = all(part == "train" for part, *_ in learned) if official else not (learned or held_out)
        if split == "auto" and unseen:
            portions += map(Portion, official or own)
            continue
        named = map(Portion, own) if split == "all" else splits["test" if split == "auto" else split]
        portions += [portion for portion in named if entries[portion.scene].source == source]
        if any(key[-1] != fingerprint for key in learned):
            notes.append(f"The policy learned from other files of {source}. Scenes in both are no test.")
        elif learned and split not in ("auto", "test"):
            notes.append(
                f"With suite.split={split}, these include scenes that the policy learned or was chosen on."
            )
    if not all(portion.is_whole for portion in portions):
        notes.append("Scenes that are long, or too few, were split by their drivers, in order of entry.")
    return portions, notes
