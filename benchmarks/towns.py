"""The maps that benchmarks run on."""

import argparse
from pathlib import Path

from drive_il.datasets.opendrive import read_opendrive
from drive_il.datasets.towns import generate_town

CARLA_TOWNS = ["Town01", "Town02", "Town03", "Town04", "Town05", "Town06", "Town10HD"]
GENERATED_TOWNS = ["Generated2000", "Generated2001", "Generated2002"]
FOLDER = Path("../shared/carla/towns")


def town_parser(description, default=(*CARLA_TOWNS, *GENERATED_TOWNS)):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("towns", nargs="*", default=default, help="a map's name, or Generated<seed>")
    parser.add_argument("--folder", type=Path, default=FOLDER, help="of .xodr files")
    return parser


def load_town(name, folder=FOLDER):
    if name.startswith("Generated"):
        return generate_town(int(name.removeprefix("Generated")))
    return read_opendrive(folder / f"{name}.xodr")


def print_header(*columns):
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
