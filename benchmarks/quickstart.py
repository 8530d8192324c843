"""Quickstart from the command line, seed by seed, and its blind control.

The first seed starts with an empty kernel cache, so its time includes compilation. Linux only.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from towns import FOLDER, print_header, print_row


def drive_il(out, *arguments):
    """The summary, the minutes taken and the peak memory in GB."""
    command = [sys.executable, "-m", "drive_il.cli", *arguments, f"out={out}"]
    start = time.perf_counter()
    process = subprocess.Popen(
        command, env={**os.environ, "XDG_CACHE_HOME": str(out.parent.resolve() / "cache")}, stdout=sys.stderr
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return (
        json.loads((out / "summary.json").read_text()),
        (time.perf_counter() - start) / 60,
        usage.ru_maxrss * 1024 / 1e9,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder for the runs")
    parser.add_argument("--folder", type=Path, default=FOLDER, help="of .xodr files")
    args = parser.parse_args()
    args.out.mkdir(parents=True)
    towns, rows = f"towns={args.folder}", []
    print_header("seed", "minutes", "peak GB", "success, empty", "success, regular", "driving score, regular")
    for seed in range(3):
        run = args.out / f"seed{seed}"
        regular, minutes, memory = drive_il(run, "train", "experiment=quickstart", towns, f"seed={seed}")
        empty, _, _ = drive_il(
            args.out / f"seed{seed}-empty", "evaluate", f"driver={run}", towns, "traffic=empty"
        )
        rows.append(
            (
                minutes,
                memory,
                100 * empty["success_rate"],
                100 * regular["success_rate"],
                regular["driving_score"],
            )
        )
        print_row(seed, *(f"{value:.1f}" for value in rows[-1]))
    print_row("mean", *(f"{statistics.mean(column):.1f}" for column in zip(*rows, strict=True)))
    blind, _, _ = drive_il(args.out / "blind", "train", "experiment=blind", towns, "traffic=dense")
    print(f"\nBlind, dense: success {blind['success_rate']:.0%}, driving score {blind['driving_score']:.1f}")


if __name__ == "__main__":
    main()
