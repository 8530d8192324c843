"""DAgger, SafeDAgger, and cloning with DAgger's labels and updates: Town01 to dense Town02, seed by seed."""

import argparse
import json
import statistics
from pathlib import Path

from runs import run_all
from towns import FOLDER, print_header, print_row

from drive_il.scene.store import SceneStore
from drive_il.workflows.compose import compose


def cloning_like_dagger():
    """Quickstart with as many hours of labels, as many updates, and the same batches, validation and test."""
    dagger = compose("train", ["experiment=dagger", "out=unused"])
    rounds, validation = dagger.validation.rounds, dagger.validation
    return [
        "experiment=quickstart",
        f"hours={dagger.hours + (rounds - 1) * dagger.algorithm['hours']}",
        f"steps={dagger.steps}",
        *(f"sampling.{key}={value}" for key, value in vars(dagger.sampling).items()),
        f"traffic={dagger.traffic}",
        f"validation.traffic={validation.traffic}",
        f"validation.episodes={validation.episodes}",
    ]


def figures(folder, summary):
    last = json.loads((folder / "curves.json").read_text())["validation"][-1]
    demonstrated = sum(entry.seat_steps for entry in SceneStore(folder / "demonstrations").entries)
    return (
        100 * summary["success_rate"],
        summary["driving_score"],
        last.get("queries", demonstrated) / 1000,
        last.get("rollout_collisions", 0),
        summary["minutes"],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the runs")
    parser.add_argument("--folder", type=Path, default=FOLDER, help="of .xodr files")
    parser.add_argument("--jobs", type=int, help="runs at once; by default one for each core")
    args = parser.parse_args()
    methods = {
        "dagger": ["experiment=dagger"],
        "cloning": cloning_like_dagger(),
        "safe_dagger": ["experiment=safe_dagger"],
    }
    commands = {
        f"{method}-{seed}": ["train", *settings, f"towns={args.folder}", f"seed={seed}"]
        for seed in range(3)
        for method, settings in methods.items()
    }
    runs = run_all(args.out, commands, args.jobs)
    print_header(
        "method",
        "success by seed, %",
        "success, %",
        "driving score",
        "thousand labels",
        "collisions in rollouts",
        "minutes",
    )
    for method in methods:
        rows = [figures(args.out / f"{method}-{seed}", runs[f"{method}-{seed}"]) for seed in range(3)]
        means = (f"{statistics.mean(column):.1f}" for column in zip(*rows, strict=True))
        print_row(method, ", ".join(f"{row[0]:.0f}" for row in rows), *means)
    guarded = [runs[f"safe_dagger-{seed}"]["with_fallback"] for seed in range(3)]
    keys = ("success_rate", "takeover_share", "precision", "recall")
    print(
        "\nWith the fallback:",
        ", ".join(f"{key} {statistics.mean(one[key] for one in guarded):.1%}" for key in keys),
    )


if __name__ == "__main__":
    main()
