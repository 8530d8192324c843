"""The whole DAgger loop with a vector policy, in labelled steps a second: ours against imitation's.

    python benchmarks/dagger_speed.py [--towns ../shared/carla/towns] [--threads 2] [OVERRIDE ...]

Both run experiment=vector_dagger in Town01 with regular traffic, on our simulator, sensors and expert. They
run three of its four rounds, to finish in three minutes; `validation.rounds=4 steps=3200` runs all.
"""

import argparse
import json
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

import torch
from peers import PEER_ENVIRONMENT, peer_python

import drive_il
from drive_il.workflows.compose import compose

# Without its dependencies, so that pip fetches no second PyTorch. What it imports is named here.
PEER_PINS = (
    "--no-deps", "imitation==1.0.1", "stable-baselines3==2.2.1", "gymnasium==0.29.1", "datasets==5.0.1",
    "huggingface-sb3==3.0", "huggingface_hub==0.36.2", "Farama-Notifications==0.0.6", "pandas==3.1.2",
    "dill==0.4.1", "fsspec==2026.6.0", "httpx==0.29.0", "httpcore==1.0.9", "jsonpickle==5.0.0",
    "multiprocess==0.70.19", "requests==2.34.2", "wasabi==1.1.3", "xxhash==4.1.0", "certifi",
    "charset-normalizer==3.5.3", "urllib3==2.8.1", "anyio==4.17.0", "h11==0.16.0", "cloudpickle==3.1.2",
)  # fmt: skip
DIFFERENCES = """The same: episodes, sensors, expert, encoder, layers, beta, rounds, batch size and updates.
Where the work differs:
  labels      imitation's seats restart together, so one whose drive has ended repeats its last label.
              That costs no simulation, and is counted for it
  validation  we drive validation episodes and write a checkpoint after each round; imitation does neither
  storing     we store every agent in range; imitation stores observations, in a folder for each drive
  batches     we sense each sample anew, most at a shifted pose or speed, and draw them by weight;
              imitation shuffles the stored rows
  driving     our demonstrator steers with noise; imitation's learner samples its actions
  loss        ours is an absolute error; imitation's is a Gaussian likelihood, with an unused value head
Neither's time includes imports, reading the town, compiling or the test."""


def ours(overrides: list[str], folder: Path) -> dict[str, float]:
    """Its CPU time is a little too long: it includes reading the town, one test episode and the report."""
    drive_il.train(*overrides, budget="smoke", out=folder / "warm")
    began = time.process_time()
    run = drive_il.train(*overrides, "episodes=1", out=folder / "run")
    cpu_seconds, last = time.process_time() - began, run.read("curves")["validation"][-1]
    config = compose("train", ["out=unused", *overrides])
    test = {name: getattr(config, name) for name in ("towns", "test_towns", "episodes")}
    return {
        "labels": last["queries"],
        "repeated": 0,
        "seconds": last["seconds"],
        "cpu_seconds": cpu_seconds,
        "success_rate": drive_il.evaluate(run, out=folder / "test", **test).summary["success_rate"],
        "weights": sum(weights.numel() for weights in drive_il.load_policy(run.path).parameters()),
    }


def theirs(overrides: list[str], threads: int, worlds: int, folder: Path) -> dict[str, float]:
    peer = [peer_python("imitation", PEER_PINS), Path(__file__).resolve().with_name("peer_imitation.py")]
    peer += [sysconfig.get_path("purelib"), str(threads), str(worlds), *overrides]
    environment = {**PEER_ENVIRONMENT, "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": str(threads)}
    folder.mkdir()
    return json.loads(subprocess.check_output(peer, env=environment, cwd=folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("overrides", nargs="*", help="for both sides, such as steps=800")
    parser.add_argument("--towns", type=Path, default=Path("../shared/carla/towns"))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--peer-worlds", type=int, default=16, help="that imitation steps at once, at most")
    options = parser.parse_args()
    if not (options.towns / "Town01.xodr").exists():
        print(f"Skipped: there is no {options.towns / 'Town01.xodr'}.")
        return
    torch.set_num_threads(options.threads)
    overrides = ["experiment=vector_dagger", f"towns={options.towns.resolve()}", "test_towns=Town01"]
    overrides += ["device=cpu", "seed=100", "validation.rounds=3", "steps=2400", *options.overrides]
    with tempfile.TemporaryDirectory() as folder:
        sides = {
            "drive_il": ours(overrides, Path(folder)),
            "imitation": theirs(overrides, options.threads, options.peer_worlds, Path(folder) / "peer"),
        }
    config = compose("train", ["out=unused", *overrides])
    samples = config.steps * config.sampling.batch_size
    print(
        f"{config.validation.rounds} rounds, {config.steps:,} updates of {config.sampling.batch_size}, "
        f"{options.threads} thread(s); success is on {config.episodes} new routes in Town01"
    )
    print("             labels  repeated  samples/label  weights  seconds  labels/s  labels/CPU-s  success")
    for name, side in sides.items():
        labels = side["labels"]
        side["rate"], side["cpu_rate"] = labels / side["seconds"], labels / side["cpu_seconds"]
        print(
            f"{name:9} {labels:9,} {side['repeated']:9,} {samples / labels:14.1f} {side['weights']:8,} "
            f"{side['seconds']:8.1f} {side['rate']:9,.0f} {side['cpu_rate']:13,.0f} "
            f"{side['success_rate']:8.0%}"
        )
    by_clock, by_cpu = (sides["drive_il"][key] / sides["imitation"][key] for key in ("rate", "cpu_rate"))
    print(f"Ratio: {by_clock:.1f} by the clock, {by_cpu:.1f} by CPU time.")
    print(DIFFERENCES)


if __name__ == "__main__":
    main()
