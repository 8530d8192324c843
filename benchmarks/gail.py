"""GAIL and its variants on held-out drivers, with three seeds. A run has one core, and resumes in `out`."""

import argparse
import sys
from pathlib import Path
from statistics import mean

from runs import run_all, run_sections
from towns import print_header, print_row

import drive_il

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from followers import follower_store

COLUMNS = {
    "collision_rate": ("collisions", ".1%"),
    "failure_rate": ("failures", ".1%"),
    "route_completion": ("progress", ".1%"),
    "speed_ratio": ("speed ratio", ".2f"),
    "position_rwse_5s": ("RWSE at 5 s, m", ".2f"),
    "position_rwse_10s": ("at 10 s", ".2f"),
    "jerk_spread": ("jerk, m/s³", ".2f"),
    "turn_rate_spread": ("turn rate, rad/s", ".3f"),
}
PLANTED_HEADWAYS = (0.8, 2.0)  # s


def train(args, name, *settings):
    commands = {
        f"{name}-{seed}": ["train", *settings, f"seed={seed}", *args.set] for seed in range(args.seeds)
    }
    return list(run_all(args.out, commands, args.jobs).values())


def print_drivers(title, learners):
    """`learners` maps a name to its seeds' summaries. All drove the same episodes."""
    first = next(iter(learners.values()))
    rows = {name: [one["realism"]["driver"] for one in seeds] for name, seeds in learners.items()}
    rows["cloning"] = [one["realism"]["cloning"] for one in first]
    rows |= {name: [first[0]["realism"][name]] for name in ("idm", "humans")}
    keys = [key for key in COLUMNS if key in rows["idm"][0]]
    print(f"\n{title}: {rows['idm'][0]['cars']} cars. {' '.join(first[0]['notes'])}\n")
    print_header("driver", *(COLUMNS[key][0] for key in keys), "failures by seed", "minutes, at most")
    for name, seeds in rows.items():
        cells = (format(mean(one[key] for one in seeds), COLUMNS[key][1]) for key in keys)
        minutes = f"{max(one['minutes'] for one in learners[name]):.1f}" if name in learners else ""
        print_row(name, *cells, ", ".join(f"{one['failure_rate']:.1%}" for one in seeds), minutes)


def pairs(args):
    data = f"data={args.data / 'ngsim/car_following/i80_reextracted_pairs.csv.gz'}"
    print_drivers("I-80 pairs", {"gail": train(args, "pairs", "experiment=gail_ngsim", data)})


def platoons(args):
    for lane, file in (("lane1", "lane1_0400-0415.csv.gz"), ("lane7", "lane7_all_periods.csv.gz")):
        data = f"data={args.data / 'ngsim/i-80' / file}"
        learners = {
            name: train(args, f"{lane}-{name}", f"experiment={name}_ngsim", data)
            for name in ("ps_gail", "rail")
        }
        print_drivers(f"Platoons in I-80's {lane}", learners)


def lanes(args):
    data = f"data={args.data / 'ngsim/i-80/first_minute_2hz_smoothed.csv'}"
    print_drivers("All lanes at 2 Hz", {"gail": train(args, "lanes", "experiment=gail_ngsim", data)})


def waymo(args):
    data = f"data={args.data / 'waymo_motion'}"
    print_drivers("Waymo", {"gail": train(args, "waymo", "experiment=gail_waymo", data)})


def noise(args):
    """`driver=log` follows the humans' smoothed tracks by our dynamics, so it lacks their tracking noise."""
    print()
    print_header("jerk, m/s³", "as logged", "steered along the log", "its RWSE, m")
    for file in (
        "waymo_motion",
        "ngsim/i-80/lane1_0400-0415.csv.gz",
        "ngsim/i-80/first_minute_2hz_smoothed.csv",
    ):
        out = args.out / f"log-{Path(file).stem}"
        scores = drive_il.evaluate("log", "suite=realism", data=args.data / file, out=out).summary["realism"]
        found = (
            scores["humans"]["jerk_spread"],
            scores["driver"]["jerk_spread"],
            scores["driver"]["position_rwse"],
        )
        print_row(file, *(f"{value:.2f}" for value in found))


def followers(folder, **options):
    return folder if folder.exists() else follower_store(folder, scenes=200, seconds=40, **options)


def expert(args):
    data = f"data={followers(args.out / 'followers')}"
    seeds = train(args, "expert", "experiment=gail_ngsim", data, "algorithm.start=scratch")
    print_drivers("From scratch, after IDM", {"gail": seeds})
    low, high = (
        drive_il.evaluate(name, "suite=realism", data, out=args.out / name).summary["driving_score"]
        for name in ("constant_velocity", "log")
    )
    shares = ", ".join(f"{(one['driving_score'] - low) / (high - low):.1%}" for one in seeds)
    print(f"\nOf the way from holding the speed ({low:.1f}) to the expert's score ({high:.1f}): {shares}")


def styles(args):
    data = f"data={followers(args.out / 'two-styles', headways=PLANTED_HEADWAYS)}"
    train(args, "styles", "experiment=info_gail", data)
    print(f"\nMean headways by code, in s, after IDM with {PLANTED_HEADWAYS}, which keeps 2 m more\n")
    print_header("seed", "InfoGAIL", "its clone")
    for seed in range(args.seeds):
        run = args.out / f"styles-{seed}"
        print_row(seed, *(headways(folder, data, args.out) for folder in (run, run / "clone")))


def headways(folder, data, out):
    policy, found = drive_il.load_policy(folder), []
    for code in range(len(PLANTED_HEADWAYS)):
        policy.sensors["style"]["code"] = code
        into = out / "-".join([*folder.relative_to(out).parts, f"code{code}"])
        scores = drive_il.evaluate(policy, "suite=realism", data, episodes=100, out=into).summary["realism"]
        found.append(f"{scores['driver']['headway_mean']:.2f}")
    return ", ".join(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default="../shared/data")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="for every run")
    run_sections(parser, pairs, platoons, lanes, waymo, noise, expert, styles)


if __name__ == "__main__":
    main()
