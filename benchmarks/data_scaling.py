"""Time and peak memory of converting and training on Waymo Motion, at one size and at ten times that."""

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
STEPS_A_SCENE = 2  # 70% of scenes are learned from, with about 750 moments each, in batches of 256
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


def convert_and_train(scenes, samples):
    """The figures of `measure` for each. Training takes one pass over the demonstrations."""
    with tempfile.TemporaryDirectory() as name:
        data, store = repeat_waymo(Path(name) / "data", scenes, samples=samples), Path(name) / "store"
        converting = measure("convert", data, store)
        assert len(SceneStore(store)) == scenes
        brief = (f"steps={STEPS_A_SCENE * scenes}", "episodes=10", "validation.episodes=10")
        return (
            *converting,
            *measure("train", "experiment=log_bc", f"data={store}", *brief, f"out={name}/run"),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=130, help="at the smaller size")
    parser.add_argument("--samples", type=Path, default=SAMPLES, help="a folder that holds training/")
    args = parser.parse_args()
    convert_and_train(10, args.samples)  # Numba compiles once
    print_header(
        "scenes",
        *(f"{command}: {figure}" for command in ("convert", "train") for figure in ("s", "CPU s", "MB")),
    )
    rows = []
    for scenes in (args.scenes, 10 * args.scenes):
        rows.append(convert_and_train(scenes, args.samples))
        print_row(scenes, *(f"{figure:.0f}" for figure in rows[-1]))
    print_row("ratio", *(f"{large / small:.2f}×" for small, large in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
