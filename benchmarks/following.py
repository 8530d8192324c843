"""Calibrated and learned car following on the re-extracted I-80 pairs, and intent on US-101."""

import argparse
import time
from pathlib import Path
from statistics import mean

import numpy as np
from runs import run_all, run_sections
from towns import print_header, print_row

import drive_il
from drive_il.calibration.laws import Fitter
from drive_il.calibration.pairs import Pairs, drives_in
from drive_il.drivers.following import FITTED
from drive_il.report.fit_words import fit_tables
from drive_il.scene.store import SceneStore
from drive_il.sim.logs.log import Log

PAIRS, CHANGERS = "ngsim/car_following/i80_reextracted_pairs.csv.gz", "ngsim/us-101/lane_changers_370.csv.gz"
TIMED_DRIVERS = 1000
SCARCE = (2, 8)  # training pairs


def print_fits(args, name, file, **settings):
    run = drive_il.calibrate(data=args.data / file, out=args.out / name, **settings)
    for heading, rows in fit_tables(run.read("calibration")).items():
        print(heading)
        print_header(*rows[0])
        for row in rows[1:]:
            print_row(*row)


def laws(args):
    print_fits(args, "laws", PAIRS)


def intent(args):
    print_fits(args, "intent", CHANGERS, models="intent")


def speed(args):
    """The sample's pairs are taken in turn, each copy with memory of its own."""
    drives = [rows for scene in drive_il.read(args.data / PAIRS) for _, rows in drives_in(Log(scene), 8)]
    pairs = Pairs.of(
        [drives[at % len(drives)] for at in range(TIMED_DRIVERS)], list(map(str, range(TIMED_DRIVERS)))
    )
    print_header(
        "law",
        f"seconds for {len(pairs)} drivers of {pairs.spans[:, 1].mean() / 10:.0f} s",
        "of that, their own fits",
    )
    for law in FITTED:
        fitter = Fitter(law)
        fitter.errors(pairs[:1], fitter.usual)
        began = time.perf_counter()
        pull, between = fitter.best_pull(pairs, pooled := fitter.pooled(pairs)), time.perf_counter()
        fitter.each(pairs, pooled, pull)
        print_row(law, *(f"{time.perf_counter() - start:.1f}" for start in (began, between)))


def scarce_store(args, count, seed):
    """All held-out pairs, and so many others, drawn by the seed."""
    if not (folder := args.out / f"pairs{count}-{seed}").exists():
        scenes = list(drive_il.read(args.data / PAIRS))
        training = [scene for scene in scenes if scene.split == "train"]
        chosen = [training[at] for at in np.random.default_rng(seed).permutation(len(training))[:count]]
        SceneStore.open_for_writing(folder).append(
            chosen + [scene for scene in scenes if scene.split != "train"]
        )
    return folder


def networks(args):
    pinn, plain = ["experiment=following_pinn"], ["experiment=following_pinn", "policy.head.trust=1"]
    cases = [(count, *one) for count in (*SCARCE, "all") for one in (("physics", pinn), ("plain", plain))]
    print_header("pairs", "network", "collisions", "RWSE at 10 s, m", "by seed")
    for count, name, settings in [*cases, ("all", "lstm", ["experiment=following_lstm"])]:
        data = [
            args.data / PAIRS if count == "all" else scarce_store(args, count, seed)
            for seed in range(args.seeds)
        ]
        commands = {
            f"{name}{count}-{seed}": ["train", *settings, f"data={one}", f"seed={seed}", "episodes=200"]
            for seed, one in enumerate(data)
        }
        runs = [one["realism"] for one in run_all(args.out, commands, args.jobs).values()]
        errors = [one["driver"]["position_rwse_10s"] for one in runs]
        collisions = mean(one["driver"]["collision_rate"] for one in runs)
        print_row(
            count, name, f"{collisions:.1%}", f"{mean(errors):.2f}", ", ".join(f"{one:.2f}" for one in errors)
        )
    print_row(
        "",
        "the textbook IDM",
        f"{runs[0]['idm']['collision_rate']:.1%}",
        f"{runs[0]['idm']['position_rwse_10s']:.2f}",
        "",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default="../shared/data")
    parser.add_argument("--seeds", type=int, default=3)
    run_sections(parser, laws, speed, networks, intent)


if __name__ == "__main__":
    main()
