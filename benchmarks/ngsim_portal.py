"""Time and peak memory of `drive-il convert` on a portal CSV of the full size, made by repeating the sample.

Memory is the sum over the process tree, read from /proc, so this runs on Linux.
"""

import argparse
import csv
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from towns import print_header, print_row

from drive_il.scene.store import SceneStore

FOLDER = Path("../shared/data/ngsim/portal")
CHUNK_ROWS = 200_000
ID_SHIFT, FRAME_SHIFT, REPEATS_A_RECORDING = 2000, 100, 200
# What each repeat adds to Vehicle_ID and Frame_ID, and to the start of its recording in ms.
REPEATS = {
    "exact": lambda n: (0 * n, 0 * n, 0 * n),
    # Recordings of a real size, of up to 1.5 M rows.
    "shifted": lambda n: (
        n * ID_SHIFT,
        n % REPEATS_A_RECORDING * FRAME_SHIFT,
        n // REPEATS_A_RECORDING * 10**7,
    ),
    "one-recording": lambda n: (n * ID_SHIFT, n * FRAME_SHIFT, 0 * n),
    "many-recordings": lambda n: (n * ID_SHIFT, 0 * n, n * 10**7),
}


def quoted(cells):
    return ",".join(f'"{cell}"' if "," in cell else cell for cell in cells)


def write_portal(sample, path, rows, shifts):
    """In an order that scatters every track over the whole file."""
    with sample.open(encoding="utf-8-sig", newline="") as file:
        header, *lines = csv.reader(file)
    vehicle, frame, clock = (np.array([int(line[at].replace(",", "")) for line in lines]) for at in (0, 1, 3))
    total, rest = (pa.array([quoted(line[part]) + end for line in lines]) for part, end in
                   ((slice(2, 3), ""), (slice(4, None), "\r\n")))  # fmt: skip
    stride = next(n for n in range(int(0.618 * rows), 2 * rows) if math.gcd(n, rows) == 1)
    with path.open("wb") as file:
        file.write((",".join(header) + "\r\n").encode("utf-8-sig"))
        for first in range(0, rows, CHUNK_ROWS):
            repeat, row = np.divmod(
                np.arange(first, min(first + CHUNK_ROWS, rows)) * stride % rows, len(lines)
            )
            ids, frames, start = shifts(repeat)
            numbers = vehicle[row] + ids, frame[row] + frames, clock[row] + 100 * frames + start
            texts = [pc.cast(pa.array(column), pa.string()) for column in numbers]
            joined = pc.binary_join_element_wise(*texts[:2], total.take(row), texts[2], rest.take(row), ",")
            file.write(joined.buffers()[2][: pc.sum(pc.binary_length(joined)).as_py()])


def tree_bytes(pid):
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        children = [
            c for task in Path(f"/proc/{pid}/task").glob("*/children") for c in task.read_text().split()
        ]
    except OSError:  # it has just ended
        return 0
    own = sum(int(line.split()[1]) * 1024 for line in status.splitlines() if line.startswith("VmRSS"))
    return own + sum(map(tree_bytes, children))


def convert(source, store):
    """Seconds, and peak bytes."""
    command = [Path(sys.executable).with_name("drive-il"), "convert", source, store]
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        while process.poll() is None:
            peak = max(peak, tree_bytes(process.pid))
            time.sleep(0.02)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
    return time.perf_counter() - start, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_200_000, 12_000_000])
    parser.add_argument("--repeats", nargs="+", choices=REPEATS, default=["exact", "shifted"])
    parser.add_argument("--sample", type=Path, default=next(FOLDER.glob("Next_Generation*.csv"), None))
    arguments = parser.parse_args()
    if arguments.sample is None:
        parser.error(f"no portal CSV in {FOLDER}: give one with --sample")
    print_header("repeats", "rows", "CSV MB", "scenes", "seconds", "peak MB")
    for repeats in arguments.repeats:
        for rows in arguments.rows:
            with tempfile.TemporaryDirectory() as folder:
                source, store = Path(folder, "portal.csv"), Path(folder, "store")
                write_portal(arguments.sample, source, rows, REPEATS[repeats])
                seconds, peak = convert(source, store)
                size, scenes = source.stat().st_size // 10**6, len(SceneStore(store))
                print_row(repeats, f"{rows:,}", size, scenes, f"{seconds:.1f}", peak // 10**6)


if __name__ == "__main__":
    main()
