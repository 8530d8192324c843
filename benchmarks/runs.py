"""Run `drive-il` commands side by side, each on one core of its own."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from peers import PEER_ENVIRONMENT


def run_one(out, *arguments):
    """Its summary, with `minutes`. A run that has finished before gives the time that it took then."""
    timing, start = out.with_name(f"{out.name}.minutes"), time.perf_counter()
    out.parent.mkdir(parents=True, exist_ok=True)
    if not timing.exists():
        command = [sys.executable, "-m", "drive_il.cli", *arguments, "device=cpu", f"out={out}"]
        with out.with_name(f"{out.name}.log").open("w") as log:
            subprocess.run(command, env=PEER_ENVIRONMENT, stdout=log, stderr=log, check=True)
        timing.write_text(str((time.perf_counter() - start) / 60))
    return {**json.loads((out / "summary.json").read_text()), "minutes": float(timing.read_text())}


def run_all(folder, commands, jobs=None):
    """`commands` maps a run's name to its arguments, and the result maps it to its summary."""
    with ThreadPoolExecutor(jobs or len(os.sched_getaffinity(0))) as pool:
        summaries = pool.map(lambda name: run_one(folder / name, *commands[name]), commands)
        return dict(zip(commands, summaries, strict=True))


def run_sections(parser, *sections):
    """Call those that the command line chooses, with its arguments."""
    named = {section.__name__: section for section in sections}
    parser.add_argument("out", type=Path, help="a folder for the runs")
    parser.add_argument("--only", nargs="+", choices=named, default=named)
    parser.add_argument("--jobs", type=int, help="runs at once; by default one for each core")
    args = parser.parse_args()
    for name in args.only:
        named[name](args)
