"""Waymo Scenario records into arrays and into Scenes, beside protobuf's messages walked into numpy.

Both decoders give the states, the map's points, the lane exits and the lights; ours also gives neighbours,
speed limits and stop signs' lanes. Records are in memory, and times are of one core, the best of the rounds.
"""

import argparse
import sys
import time
from pathlib import Path

from google.protobuf.internal import api_implementation
from towns import print_header, print_row

from drive_il.datasets.waymo import tfrecord
from drive_il.datasets.waymo.motion import decode_scenario, scene_of

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from waymo_messages import records_of, walk_scenario

SHARD = Path("../shared/data/waymo_motion/uncompressed/scenario/training/training.tfrecord-00000-of-01000")


def seconds(read, records):
    start = time.process_time()
    for record in records:
        read(record)
    return (time.process_time() - start) / len(records)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shard", nargs="?", type=Path, default=SHARD)
    parser.add_argument("--rounds", type=int, default=20)
    arguments = parser.parse_args()
    records = (list(records_of(arguments.shard)) * 10)[:10]

    def whole_scene(record):
        tfrecord.checksum(record)
        return scene_of(decode_scenario(record), arguments.shard)

    readers = {
        f"protobuf ({api_implementation.Type()}), walked into numpy": walk_scenario,
        "drive_il, bytes to arrays": decode_scenario,
        "drive_il, bytes to a Scene, checksum included": whole_scene,
    }
    rounds = [[seconds(read, records) for read in readers.values()] for _ in range(arguments.rounds)]
    best = list(map(min, zip(*rounds, strict=True)))
    megabytes = sum(map(len, records)) / len(records) / 1e6
    print_header("reader", "ms a scene", "MB/s", "times protobuf's speed")
    for name, taken in zip(readers, best, strict=True):
        print_row(name, f"{1000 * taken:.2f}", f"{megabytes / taken:.0f}", f"{best[0] / taken:.1f}")


if __name__ == "__main__":
    main()
