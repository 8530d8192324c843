"""The suites that `routes=` names: which of a file's routes are driven, and on which maps."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from drive_il.errors import UserError, unknown
from drive_il.evaluation.benchmarks import benchmark_of
from drive_il.evaluation.route_files import ListedRoute, RouteFile, read_routes
from drive_il.evaluation.route_suites import Placed, Venue, nocrash_grid, routes_suite
from drive_il.evaluation.suites import Suite
from drive_il.evaluation.traffic import NOCRASH_COUNTS
from drive_il.registry import register
from drive_il.workflows.config import Testing
from drive_il.workflows.towns import testing_towns

_TOWN = re.compile(r"Town\d\d(?:HD)?")


@register("suite", "routes")
def routes(
    config: Testing, episodes: int, seed: int, benchmark: str = "auto", ids: Any = None, repetitions: int = 1
) -> Suite:
    if not config.routes:
        raise UserError("suite=routes needs routes=FILE.xml.")
    if not isinstance(repetitions, int):
        raise UserError(f"suite.repetitions must be a whole number, not {repetitions}.")
    file = read_routes(Path(config.routes))
    chosen, known = benchmark_of(file, str(benchmark)), {route.id for route in file.routes}
    wanted = known if ids is None else set(_names(ids))
    for name in sorted(wanted - known):
        raise unknown(f"route of {file.path.name}", name, sorted(known)[:40])
    placed = _place(config, [(file, route) for route in file.routes if route.id in wanted], episodes)
    return routes_suite(placed, chosen, _venue(config), config.traffic, config.weather, repetitions, seed)


def published_nocrash(config: Testing, episodes: int, seed: int) -> Suite:
    """`routes` is one town's file, or a folder with a `nocrash_<town>.xml` for each."""
    paths = [path := Path(config.routes or "")]
    if path.is_dir():
        paths = [path / f"nocrash_{town}.xml" for town in NOCRASH_COUNTS]
        if not all(one.is_file() for one in paths):
            names = " and ".join(one.name for one in paths)
            raise UserError(f"{path} should hold {names}. Fetch them with `drive-il download nocrash`.")
    listed = [(file, route) for file in map(read_routes, paths) for route in file.routes]
    placed = _place(config, listed, len(listed))
    return nocrash_grid(placed, _venue(config), config.traffic, config.weather, episodes, seed)


def _names(value: Any) -> list[str]:
    return [str(name) for name in (value if isinstance(value, list) else [value])]


def _place(config: Testing, listed: list[tuple[RouteFile, ListedRoute]], most: int) -> list[Placed]:
    """`map` and `test_towns` choose among the towns, and only the chosen routes' towns are loaded."""
    asked = (
        [Path(config.map).stem]
        if config.map
        else None
        if config.test_towns is None
        else _names(config.test_towns)
    )
    towns = [_town_of(file, route, asked) for file, route in listed]
    if config.map and len(set(towns)) == 1:  # the map's file may have any name
        asked = towns
    loaded_as = {name.removesuffix("_Opt"): name for name in (towns if asked is None else asked)}
    named = [
        (pair, loaded_as.get(town.removesuffix("_Opt"))) for pair, town in zip(listed, towns, strict=True)
    ]
    kept = [(pair, name) for pair, name in named if name][:most]
    if not kept:
        there = f" The routes are in {', '.join(dict.fromkeys(towns))}." if towns else ""
        raise UserError(f"None of the routes of {config.routes} is chosen.{there}")
    names = list(dict.fromkeys(name for _, name in kept))
    road_maps = dict(
        zip(names, testing_towns(config if config.map else replace(config, test_towns=names)), strict=True)
    )
    return [Placed(*pair, road_maps[name]) for pair, name in kept]


def _town_of(file: RouteFile, route: ListedRoute, asked: list[str] | None) -> str:
    """NoCrash's files name their town only in their own name, or their folder's."""
    in_path = _TOWN.findall(f"{file.path.absolute().parent.name}/{file.path.name}")
    if town := route.town or (in_path[-1] if in_path else asked[0] if asked and len(asked) == 1 else None):
        return town
    raise UserError(
        f"{file.path}, route {route.id}: it names no town. Add test_towns=NAME, or map=FILE.xodr."
    )


def _venue(config: Testing) -> Venue:
    managed, rules = config.sim.get("traffic_manager"), config.traffic_driver or "drive_il's own rules"
    return Venue(config.sim.get("name") == "carla", "CARLA's Traffic Manager" if managed else rules)
