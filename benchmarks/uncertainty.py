"""`experiment=uncertain`, and what it does with its doubts. A run has one core, and resumes in `out`."""

import argparse

from runs import run_all, run_sections
from towns import print_header, print_row

import drive_il
from drive_il.report import doubts

PREFERENCES = (-1, -0.5, 0, 0.5, 1)
RULES = ("red_light", "stop_infraction", "outside_route_lanes")
HAZARDS = ("suite=hazards", "episodes=160", "expert_speed=30")


def trained(args):
    """Its summary, and the start of a command that evaluates it."""
    summary = run_all(args.out, {"uncertain": ["train", "experiment=uncertain"]})["uncertain"]
    return summary, ["evaluate", f"driver={args.out / 'uncertain'}"]


def print_table(rows):
    print_header(*rows[0])
    for row in rows[1:]:
        print_row(*row)


def shift(args):
    summary, _ = trained(args)
    print_table(doubts.uncertainty_table(summary))
    print_table(doubts.spreads_table(summary["uncertainty"]["unshifted"]))
    print(summary["uncertainty"]["shifted"]["auroc"], f"{summary['minutes']:.1f} minutes")
    for kind, own in summary["conditions"].items():
        guarded = summary["with_fallback"]["conditions"][kind]
        print(
            f"{kind}: completion {own['route_completion']:.1%}; with the fallback "
            f"{guarded['route_completion']:.1%}"
        )


def explanations(args):
    privileged = [
        "train",
        "experiment=town_bc",
        "policy=vector_transformer",
        "demonstrations.hazards=0.7",
        *HAZARDS,
    ]
    run_all(args.out, {"hazards": [*trained(args)[1], *HAZARDS], "privileged": privileged}, args.jobs)
    for name in ("uncertain", "hazards", "privileged"):
        found = drive_il.explain(args.out / name).read("explanations")
        print(name, *doubts.explanation_sentences(found), sep="\n  ")


def preferences(args):
    test = [*trained(args)[1], "episodes=40", "suite.route_length=200", "suite.route_turns=1"]
    runs = run_all(
        args.out, {f"preference{one:+g}": [*test, f"preference={one}"] for one in PREFERENCES}, args.jobs
    )
    print_header(
        "preference", "headway, s", "m/s²", "s a km", "collisions", "other rules broken", "interventions"
    )
    for summary in runs.values():
        ride, broken = summary["ride"], sum(summary["infractions"][kind] for kind in RULES)
        felt = (f"{ride[key]:.2f}" for key in ("headway_s", "acceleration", "seconds_per_km"))
        stepped_in = "{gap} for the gap, {limit} for a limit".format(**ride["envelope"]["interventions"])
        print_row(ride["preference"], *felt, doubts.collisions_in(summary), broken, stepped_in)


def propagation(args):
    tests = {
        "hazards": HAZARDS,
        "dense": ("traffic=dense", "episodes=48", "suite.route_length=200", "suite.route_turns=1"),
    }
    ways = {"": (), "-points": ("point_estimates=true",), "-worst": ("plan=worst",)}
    commands = {test + way: [*trained(args)[1], *tests[test], *ways[way]] for test in tests for way in ways}
    print_header("", "collisions", "km", "success", "driving score", "standing")
    for name, one in run_all(args.out, commands, args.jobs).items():
        shares = f"{one['success_rate']:.0%}", f"{one['driving_score']:.1f}", f"{one['standing_share']:.0%}"
        print_row(name, doubts.collisions_in(one), f"{one['driven_km']:.1f}", *shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    run_sections(parser, shift, explanations, preferences, propagation)


if __name__ == "__main__":
    main()
