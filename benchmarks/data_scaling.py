"""Time and peak memory of `drive-il convert` on Waymo Motion, at one size and at ten times that."""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from towns import print_header, print_row

from drive_il.datasets.waymo import tfrecord
from drive_il.scene.store import SceneStore

SAMPLES = Path("../shared/data/waymo_motion/uncompressed/scenario")
SCENES_A_SHARD = 100
SCENARIO_ID = b"\x2a\x10"  # field 5, of 16 bytes; the last value of a field is the one that counts


def repeat_waymo(folder, scenes, split="training", samples=SAMPLES):
    """Writes `scenes` Scenario records to `folder/split`: that split's samples in turn, under new ids."""
    faults = tfrecord.Faults()
    shards = sorted((samples / split).glob("*.tfrecord*"))
    if not shards:
        raise SystemExit(f"There are no Scenario records in {samples / split}.")
    (folder / split).mkdir(parents=True)
    # The samples are read again each time round, so that a caller's memory does not grow.
    records = (record for shard in itertools.cycle(shards) for _, record in tfrecord.read(shard, faults))
    for number, record in enumerate(itertools.islice(records, scenes)):
        record += SCENARIO_ID + f"{split[:2]}{number:014x}".encode()
        header = tfrecord.HEADER.pack(len(record), tfrecord.checksum(len(record).to_bytes(8, "little")))
        with (folder / split / f"{split}.tfrecord-{number // SCENES_A_SHARD:05d}").open("ab") as file:
            file.write(header + record + tfrecord.FOOTER.pack(tfrecord.checksum(record)))
    faults.report()
    return folder


def measure(*arguments):
    """Wall seconds, CPU seconds, and the peak MB of the largest process, for a drive-il command."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "drive_il.cli", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output, stderr=output).pid, 0)
        if status:
            output.seek(0)
            raise SystemExit(output.read())
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_mb


def convert(scenes, samples):
    with tempfile.TemporaryDirectory() as name:
        data, store = repeat_waymo(Path(name) / "data", scenes, samples=samples), Path(name) / "store"
        figures = measure("convert", data, store)
        assert len(SceneStore(store)) == scenes
        return [sum(file.stat().st_size for file in top.rglob("*")) / 1e6 for top in (data, store)], figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=250, help="at the smaller size")
    parser.add_argument("--samples", type=Path, default=SAMPLES, help="a folder that holds training/")
    args = parser.parse_args()
    convert(2, args.samples)  # Numba compiles once
    print_header("scenes", "download MB", "store MB", "wall s", "CPU s", "peak MB, largest process")
    rows = []
    for scenes in (args.scenes, 10 * args.scenes):
        sizes, figures = convert(scenes, args.samples)
        print_row(scenes, *(f"{size:.0f}" for size in sizes), *(f"{figure:.1f}" for figure in figures))
        rows.append(figures)
    print_row("ratio", "", "", *(f"{large / small:.2f}×" for small, large in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
