"""Traffic stepping against libsumo: the same town, the same number of cars, one core, turn by turn.

Both sides follow, change lanes, and obey lights and rights of way at 0.1 s. Ours also steers each car with
a bicycle model. Neither has pedestrians or sensors here.
"""

import statistics
import subprocess
import time
from pathlib import Path

import torch
from peers import PEER_ENVIRONMENT, peer_python
from towns import load_town, print_header, print_row, town_parser

from drive_il.evaluation.traffic import traffic_counts
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.protocol import Episode

SUMO = ["eclipse-sumo==1.28.0", "libsumo==1.28.0", "sumo-data==1.28.0"]
WARM_UP_STEPS, TIMED_STEPS, REPEATS = 200, 2000, 3


def ours(road_map, cars, worlds, seed):
    episodes = [Episode(road_map, seed * worlds + world, cars, seats=0) for world in range(worlds)]
    simulator, actions = EmbeddedSimulator(episodes), torch.zeros(worlds, 2)
    simulator.reset(episodes)
    for step in range(WARM_UP_STEPS + TIMED_STEPS):
        if step == WARM_UP_STEPS:
            start = time.process_time()
        simulator.step(actions)
    return int((simulator.world.bodies["kind"] > 0).sum()) * TIMED_STEPS / (time.process_time() - start)


def sumo(path, cars, seed):
    script = Path(__file__).with_name("peer_libsumo.py")
    command = [peer_python("libsumo", SUMO), script, path.resolve(), cars, WARM_UP_STEPS, TIMED_STEPS, seed]
    rate, present = subprocess.check_output(list(map(str, command)), env=PEER_ENVIRONMENT, text=True).split()[
        -2:
    ]
    return float(rate), float(present)


def main():
    args = town_parser(__doc__, default=["Town01", "Town05", "Town10HD"]).parse_args()
    torch.set_num_threads(1)
    print_header("town", "cars (in SUMO)", "libsumo", "one world", "ratio", "16 worlds", "ratio")
    for name in args.towns:
        road_map = load_town(name, args.folder)
        cars = traffic_counts(road_map, "dense")[0]
        runs = [
            (
                *sumo(args.folder / f"{name}.xodr", cars, seed),
                ours(road_map, cars, 1, seed),
                ours(road_map, cars, 16, seed),
            )
            for seed in range(REPEATS)
        ]
        peer, present, *rates = zip(*runs, strict=True)
        cells = [f"{cars} ({statistics.mean(present):.0f})", f"{statistics.median(peer) / 1e6:.2f} M"]
        for rate in rates:
            ratios = sorted(a / b for a, b in zip(rate, peer, strict=True))
            spread = f"{statistics.median(ratios):.1f}× ({ratios[0]:.1f}–{ratios[-1]:.1f})"
            cells += [f"{statistics.median(rate) / 1e6:.2f} M", spread]
        print_row(name, *cells)


if __name__ == "__main__":
    main()
