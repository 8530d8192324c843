"""`log_bc` on Waymo's validation split beside its baselines, and `driver=log` on every split."""

import argparse
import statistics
from pathlib import Path

from runs import run_all
from towns import print_header, print_row

SHARES = ("failure_rate", "at_fault_rate", "off_road_rate", "route_completion", "comfort_rate")
METRES = ("distance_from_path_m", "ade_m", "fde_m")


def print_scores(name, runs, minutes=""):
    def mean(key):
        return statistics.mean(run[key] for run in runs)

    cells = [*(f"{mean(key):.1%}" for key in SHARES), *(f"{mean(key):.2f}" for key in METRES)]
    print_row(name, runs[0]["episodes"], *cells, minutes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the runs")
    parser.add_argument("--data", default="../shared/data/waymo_motion")
    parser.add_argument("--jobs", type=int, help="runs at once; by default one for each core")
    args = parser.parse_args()
    data, seeds = f"data={args.data}", [f"seed{seed}" for seed in range(3)]
    commands = {name: ["train", "experiment=log_bc", data, f"seed={seed}"] for seed, name in enumerate(seeds)}
    commands["log"] = ["evaluate", "driver=log", "suite=logs", "suite.split=all", "episodes=5000", data]
    runs = run_all(args.out, commands, args.jobs)
    shares = ("failed", "at fault", "off road", "progress", "comfortable")
    print_header("driver", "episodes", *shares, "from path, m", "ADE, m", "FDE, m", "minutes")
    for seed, name in enumerate(seeds):
        print_scores(f"`log_bc`, seed {seed}", [runs[name]], f"{runs[name]['minutes']:.1f}")
    print_scores("`log_bc`, mean", [runs[name] for name in seeds])
    print_scores("`constant_velocity`", [runs["seed0"]["constant_velocity"]])
    print_scores("`log`", [runs["seed0"]["expert"]])
    print_scores("`log`, all splits", [runs["log"]])
    print(f"\nLeft out of validation: {runs['seed0']['left_out']}; of all splits: {runs['log']['left_out']}")


if __name__ == "__main__":
    main()
