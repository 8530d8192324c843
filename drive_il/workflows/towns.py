"""Which maps a config names."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from drive_il.datasets.opendrive import read_opendrive
from drive_il.datasets.towns import GENERATED_NAME, generate_town
from drive_il.errors import UserError
from drive_il.runs.folder import Run
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.store import map_key
from drive_il.sim.carla.settings import listed
from drive_il.workflows.config import LOG_SUITES, Collecting, Common, Testing
from drive_il.workflows.setup import carla_supervisor, in_carla
from drive_il.world.weather import weather_names


def check_servers(config: Common) -> None:
    """Before a policy is built or a town is loaded, since those take seconds."""
    if not in_carla(config) or Run(Path(config.out)).report.exists():
        return
    names = []
    if isinstance(config, Testing):
        if (
            config.pixels == "recorded" or config.suite.get("name") in LOG_SUITES
        ):  # nothing is driven in CARLA
            return
        if not (config.map or config.routes):
            names += _testing_names(config)
    if isinstance(config, Collecting) and not getattr(config, "data", None):
        names += _training_names(config)
    carla_supervisor(config).check((), _served(config, names))


def training_towns(config: Collecting) -> list[RoadMap]:
    return _load(config, _training_names(config))


def testing_towns(config: Testing) -> list[RoadMap]:
    if config.map:
        if config.test_towns is not None:
            raise UserError("Give map= or test_towns=, not both.")
        return [read_opendrive(Path(config.map))]
    return _load(config, _testing_names(config))


def familiar_towns(config: Testing, learned_in: Mapping[str, str]) -> list[RoadMap]:
    """Those that a driver learned in. One that never learned is given the default training towns."""
    learned = {key: name for key, name in learned_in.items() if not key.startswith("logs/")}
    if learned_in and not learned:
        raise UserError("This suite starts from the driver's training towns, and it learned from logs alone.")
    road_maps = _load(config, list(dict.fromkeys(learned.values())) or _default_training_names(config))
    for key, name in names_by_key(road_maps).items():
        if learned and key not in learned:
            raise UserError(f"The driver learned in another {name} than this. Name its folder with towns=.")
    return road_maps


def refuse_test_weather(weathers: Iterable[str], source: str) -> None:
    if held_out := sorted(set(weathers) & set(weather_names("test"))):
        raise UserError(f"{source}: {held_out[0]} is kept for testing, and may not be learned from.")


def names_by_key(road_maps: list[RoadMap]) -> dict[str, str]:
    """Keyed by content alone, so that a town is known again under another file name."""
    return {map_key(replace(road_map, name="")): road_map.name for road_map in road_maps}


def _training_names(config: Collecting) -> list[str]:
    return _names(_default_training_names(config) if config.train_towns is None else config.train_towns)


def _default_training_names(config: Common) -> list[str]:
    return ["Town01"] if config.towns or in_carla(config) else [f"Generated{seed}" for seed in range(6)]


def _testing_names(config: Testing) -> list[str]:
    default = ["Town02"] if config.towns or in_carla(config) else ["Generated1000", "Generated1001"]
    return _names(default if config.test_towns is None else config.test_towns)


def _names(value: Any) -> list[str]:
    return list(dict.fromkeys(map(str, listed(value))))


def _served(config: Common, names: list[str]) -> list[str]:
    """Those that come from a CARLA server."""
    wanted = in_carla(config) and not config.towns
    return [name for name in names if wanted and not GENERATED_NAME.fullmatch(name)]


def _load(config: Common, names: list[str]) -> list[RoadMap]:
    folder = config.towns
    if not names:
        raise UserError("A list of towns needs at least one.")
    if folder and not Path(folder).is_dir():
        raise UserError(
            f"towns={folder} is not a folder. It should hold .xodr files; for one file, use map=."
        )
    served = _served(config, names)
    fetched = dict(zip(served, carla_supervisor(config).towns(served), strict=True)) if served else {}
    return [fetched.get(name) or _town(folder, name) for name in names]


# A notebook's next run then finds its towns, and their routes and scenery, ready.
_generated = functools.lru_cache(maxsize=8)(generate_town)


def _town(folder: str | None, name: str) -> RoadMap:
    if generated := GENERATED_NAME.fullmatch(name):
        return _generated(int(generated[1]))
    if not folder:
        raise UserError(
            f"The town {name} needs towns=FOLDER, with {name}.xodr in it; or name a Generated<seed>."
        )
    return read_opendrive(Path(folder) / f"{name.removesuffix('.xodr')}.xodr")
