"""Simulated seconds per CPU-second through `gymnasium.make`, against highway-env, on one core.

Resets are included. Ours drives the expert's action among 20 other cars, as many as `highway-fast-v0` has,
and 50 pedestrians. highway-env observes once a simulated second, which is our `repeat=10`.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import gymnasium
import torch
from peers import PEER_ENVIRONMENT, peer_python
from towns import print_header, print_row

import drive_il.envs  # noqa: F401  (it registers the environments)
from drive_il.datasets.towns import town_opendrive
from drive_il.scene.scene import STEP_S

HIGHWAY = ["highway-env==1.12.2"]
CAMERA = {"front": {"name": "camera"}, "speed": {"name": "speed"}, "command": {"name": "command"}}


def per_second(work, budget):
    """Calls of `work` per CPU-second, once it has been compiled."""
    work()
    calls, start = 0, time.process_time()
    while time.process_time() - start < budget:
        work()
        calls += 1
    return calls / (time.process_time() - start)


def ours(name, worlds, budget, **settings):
    """Steps, and resets of all worlds, per CPU-second."""
    env = gymnasium.make(name, **settings) if worlds == 1 else gymnasium.make_vec(name, worlds, **settings)
    info = env.reset(seed=0)[1]

    def step():
        nonlocal info
        _, _, terminated, truncated, info = env.step(info["expert_action"])
        if worlds == 1 and (terminated or truncated):
            info = env.reset()[1]

    return per_second(step, budget), per_second(env.reset, budget / 4)


def highway(name, budget):
    command = [
        peer_python("highway", HIGHWAY),
        Path(__file__).with_name("peer_highway.py"),
        name,
        str(budget),
    ]
    return float(subprocess.check_output(command, env=PEER_ENVIRONMENT, text=True).split()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="of CPU for each row")
    parser.add_argument("--data", type=Path, help="logs, for a row of DriveIL/Logs-v0")
    args = parser.parse_args()
    torch.set_num_threads(1)
    peers = {name: highway(name, args.seconds) for name in ("highway-fast-v0", "highway-v0")}
    print_header(
        "environment", "µs a step", "ms a reset", "simulated s per s", *(f"× {name}" for name in peers)
    )
    for name, rate in peers.items():
        print_row(name, f"{1e6 / rate:,.0f}", "", f"{rate:.1f}", "", "")
    with tempfile.TemporaryDirectory() as folder:
        town = Path(folder) / "Town01.xodr"  # the name gives it NoCrash's counts of road users
        town.write_text(town_opendrive(0))
        cases = [
            ("one world", "Town", 1, {"map": town}),
            ("one world, repeat=10", "Town", 1, {"map": town, "repeat": 10}),
            ("one world, camera", "Town", 1, {"map": town, "sensors": CAMERA}),
            ("64 worlds", "Town", 64, {"map": town}),
            *[("one world in logs", "Logs", 1, {"data": args.data})] * bool(args.data),
        ]
        for title, place, worlds, settings in cases:
            steps, resets = ours(f"DriveIL/{place}-v0", worlds, args.seconds, **settings)
            rate = steps * worlds * settings.get("repeat", 1) * STEP_S
            times = f"{1e6 / steps:,.0f}", f"{1e3 / resets:.1f}"
            print_row(title, *times, f"{rate:,.0f}", *(f"{rate / peer:.1f}" for peer in peers.values()))


if __name__ == "__main__":
    main()
