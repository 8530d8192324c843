"""A small CNN on a Udacity log, seed by seed, against predicting the mean; and the loader's speed."""

import argparse
import statistics
import time
from dataclasses import replace
from pathlib import Path

import torch
from quickstart import drive_il
from towns import print_header, print_row

from drive_il.datasets.conversion import open_store
from drive_il.datasets.stretches import split_frames
from drive_il.training.frames import FrameBatches, Supply
from drive_il.training.reels import RecordedSensors, reels_of
from drive_il.workflows.compose import compose
from drive_il.workflows.footage import footage_options

SECONDS = 2.0  # of each measurement of the loader


def frames_a_second(make_frames):
    """`make_frames(number)` returns how many it made. The first call is not timed."""
    make_frames(0)
    start, frames, number = time.perf_counter(), 0, 0
    while (elapsed := time.perf_counter() - start) < SECONDS:
        number += 1
        frames += make_frames(number)
    return f"{frames / elapsed:,.0f}"


def print_loader(data):
    config = compose("train", ["experiment=camera_bc", f"data={data}", "out=unused"])
    sensors = RecordedSensors(config.policy["sensors"])
    store, shape = open_store(data, footage_options(config.policy["sensors"])), sensors.shapes["front"]
    supply = Supply(store, split_frames(store.entries)["train"])

    def decode(_):
        return sum(
            len(reel.pictures("front", shape)) for reel in reels_of(store, supply.stretches, ["front"])
        )

    print_header(f"{shape[1]}×{shape[0]}, {torch.get_num_threads()} threads", "frames a second")
    print_row("from the store to pixels", frames_a_second(decode))
    for name, window, augment in (
        ("plain", 1, False),
        ("augmented", 1, True),
        ("augmented, in eights", 8, True),
    ):
        sampling = replace(config.sampling, augment=augment)
        batches = FrameBatches([supply], sensors, window, sampling, 0, torch.device("cpu"))
        speed = frames_a_second(lambda number, batches=batches: len(batches[number][1]["action"]))
        print_row(f"batches from the pool, {name}", speed)


def print_training(data, out, seeds):
    print_header(
        "seed", "minutes", "steering RMSE", "the mean's", "speed and command's", "ratio to the mean's"
    )
    ratios = []
    for seed in range(seeds):
        arguments = "train", "experiment=camera_bc", f"data={data}", f"seed={seed}"
        summary, minutes, _ = drive_il(out / f"seed{seed}", *arguments)
        errors = [scores["steering_rmse"] for scores in (summary, *summary["baselines"].values())]
        ratios.append(errors[0] / errors[1])
        print_row(seed, f"{minutes:.1f}", *(f"{error:.4f}" for error in errors), f"{ratios[-1]:.3f}")
    print_row("mean", "", "", "", "", f"{statistics.mean(ratios):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "out", type=Path, nargs="?", help="a new folder for the runs; without it, the loader only"
    )
    parser.add_argument("--data", type=Path, default=Path("../shared/data/udacity/track1"))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    print_loader(args.data)
    if args.out:
        args.out.mkdir(parents=True)
        print()
        print_training(args.data, args.out, args.seeds)


if __name__ == "__main__":
    main()
