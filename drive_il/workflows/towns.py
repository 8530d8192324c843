"""Which maps a config names."""

import re
from pathlib import Path
from typing import Any

from drive_il.datasets.opendrive import read_opendrive
from drive_il.datasets.towns import generate_town
from drive_il.errors import UserError
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.store import map_key
from drive_il.workflows.config import Collecting, Testing


def training_towns(config: Collecting) -> list[RoadMap]:
    default = ["Town01"] if config.towns else [f"Generated{seed}" for seed in range(6)]
    return _load(config.towns, config.train_towns or default)


def testing_towns(config: Testing) -> list[RoadMap]:
    if config.map:
        return [read_opendrive(Path(config.map))]
    default = ["Town02"] if config.towns else ["Generated1000", "Generated1001"]
    return _load(config.towns, config.test_towns or default)


def names_by_key(road_maps: list[RoadMap]) -> dict[str, str]:
    return {map_key(road_map): road_map.name for road_map in road_maps}


def _load(folder: str | None, names: Any) -> list[RoadMap]:
    if folder and not Path(folder).is_dir():
        raise UserError(
            f"towns={folder} is not a folder. It should hold .xodr files; for one file, use map=."
        )
    return [
        _town(folder, str(name))
        for name in dict.fromkeys(map(str, names if isinstance(names, list) else [names]))
    ]


def _town(folder: str | None, name: str) -> RoadMap:
    if generated := re.fullmatch(r"Generated(\d{1,9})", name):
        return generate_town(int(generated[1]))
    if not folder:
        raise UserError(
            f"The town {name} needs towns=FOLDER, with {name}.xodr in it; or name a Generated<seed>."
        )
    return read_opendrive(Path(folder) / f"{name.removesuffix('.xodr')}.xodr")
