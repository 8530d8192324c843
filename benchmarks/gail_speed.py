"""The whole GAIL loop on NGSIM, learning included, in agent-steps a second: ours against imitation's.

python benchmarks/gail_speed.py [--data FILE] [--threads 2] [OVERRIDE ...]
"""

import argparse
import json
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import torch
from dagger_speed import PEER_PINS
from peers import PEER_ENVIRONMENT, peer_python

import drive_il

DIFFERENCES = """The same: simulator, sensors, episodes, dense layers, and the number and size of all updates.
imitation has no recurrent policy. Its seats restart together, and the steps of those that have crashed or
ended count for it; ours count only until then. Neither's time includes imports, reading or compiling."""


def ours(overrides, out):
    """Of the second of two rounds."""
    run = drive_il.train(*overrides, "algorithm.iterations=24", "validation.rounds=2", out=out)
    first, last = run.read("curves")["validation"]
    return {key: last[key] - first[key] for key in ("agent_steps", "loop_seconds")}


def theirs(overrides, threads, folder):
    peer = [peer_python("imitation", PEER_PINS), Path(__file__).resolve().with_name("peer_gail.py")]
    peer += [sysconfig.get_path("purelib"), str(threads), *overrides, "algorithm.iterations=6"]
    environment = {**PEER_ENVIRONMENT, "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": str(threads)}
    return json.loads(subprocess.check_output(peer, env=environment, cwd=folder).splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("overrides", nargs="*", help="for both sides, such as algorithm.drives=512")
    parser.add_argument("--data", type=Path, default=Path("../shared/data/ngsim/i-80/lane1_0400-0415.csv.gz"))
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    common = [
        "experiment=gail_ngsim",
        f"data={options.data.resolve()}",
        "device=cpu",
        "steps=300",
        "episodes=2",
    ]
    common += ["validation.episodes=2", *options.overrides]
    with tempfile.TemporaryDirectory() as folder:
        sides = {
            "drive_il, with memory": ours(common, Path(folder) / "memory"),
            "drive_il": ours([*common, "policy=kuefler"], Path(folder) / "plain"),
            "imitation": theirs([*common, "policy=kuefler"], options.threads, folder),
        }
    rates = {name: side["agent_steps"] / side["loop_seconds"] for name, side in sides.items()}
    for name, rate in rates.items():
        print(f"{name:22} {rate:9,.0f} agent-steps a second, {rate / rates['imitation']:.1f}×")
    live = sides["imitation"]["live_steps"] / sides["imitation"]["agent_steps"]
    print(f"Of imitation's steps, {live:.0%} are of seats that still drive.", DIFFERENCES, sep="\n")


if __name__ == "__main__":
    main()
