"""The tasks of reinforcement learning, and their comparisons. A run has one core, and resumes in `out`."""

import argparse
import json

from runs import run_all, run_sections
from towns import print_header, print_row

from drive_il.evaluation.tasks import TASKS

LEARNED = 0.9  # of success in validation


def train(args, name, *settings, seeds=None):
    """The summary of each seed, with its `folder`."""
    commands = {f"{name}-{seed}": ["train", *settings, f"seed={seed}"] for seed in range(seeds or args.seeds)}
    return [{**one, "folder": args.out / key} for key, one in run_all(args.out, commands, args.jobs).items()]


def evaluate(args, name, *settings):
    return run_all(args.out, {name: ["evaluate", *settings]})[name]


def listed(values, form):
    return ", ".join(format(value, form) for value in values)


def print_measures(title, group, drivers):
    keys = list(next(iter(drivers.values()))[0]["task"][group])
    print_header(title, "success", *keys)
    for name, runs in drivers.items():
        success = [run["conditions"].get(group, run)["success_rate"] for run in runs]
        print_row(
            name,
            listed(success, ".0%"),
            *(listed((run["task"][group][key] for run in runs), ".2f") for key in keys),
        )


def tasks(args):
    print_header("task", "episodes", "success", "the expert's", "minutes")
    for task in TASKS:
        (run,) = train(args, task, f"experiment={task}", seeds=1)
        shares = (f"{one['success_rate']:.1%}" for one in (run, run["expert"]))
        print_row(task, run["episodes"], *shares, f"{run['minutes']:.1f}")


def ring(args):
    (learned,) = train(args, "ring", "experiment=ring", seeds=1)
    stopper = evaluate(args, "follower_stopper", "driver=follower_stopper", "suite=ring")
    print_measures(
        "ring", "all", {"humans": [learned["expert"]], "learned": [learned], "FollowerStopper": [stopper]}
    )


def fine_tuning(args):
    (tuned,) = train(args, "fine_tuning", "experiment=fine_tuning", seeds=1)
    test = ("suite=hazards", f"episodes={tuned['episodes']}", "expert_speed=30")
    clone = evaluate(args, "fine_tuning-clone", f"driver={tuned['folder'] / 'clone'}", *test)
    print_header("", "failures", *clone["conditions"], "minutes", "driving score in suite=town")
    for name, run, folder in (("clone", clone, tuned["folder"] / "clone"), ("tuned", tuned, tuned["folder"])):
        town = evaluate(
            args, f"fine_tuning-{name}-town", f"driver={folder}", "episodes=40", "expert_speed=30"
        )
        failures = (
            round((1 - one["success_rate"]) * one["episodes"]) for one in (run, *run["conditions"].values())
        )
        print_row(name, *failures, f"{run['minutes']:.1f}", f"{town['driving_score']:.1f}")


def steps_to_learn(run):
    """Until the first round of validation that is good enough, and how many of the later ones are not."""
    rounds = json.loads((run["folder"] / "curves.json").read_text())["validation"]
    good = [one["success_rate"] >= LEARNED for one in rounds]
    if not any(good):
        return float("inf"), 0
    return rounds[good.index(True)]["agent_steps"], good[good.index(True) :].count(False)


def lane_keeping(args):
    plain = ("algorithm.pretraining=null", "algorithm.dropped=0")
    drivers = {
        "DDPG": train(args, "ddpg", "experiment=ddpg_lane_keeping"),
        "DQN, pre-trained and filtered": train(args, "dqn", "experiment=dqn_lane_keeping"),
        "DQN": train(args, "dqn-plain", "experiment=dqn_lane_keeping", *plain),
    }
    print_measures("lane keeping", "all", drivers)
    for name, runs in drivers.items():
        steps, relapses = zip(*map(steps_to_learn, runs), strict=True)
        print(f"{name}: {listed(steps, ',.0f')} steps to learn, and then {listed(relapses, 'd')} relapses")


def wet_road(args):
    supervised = train(args, "supervised", "experiment=supervised_cruise")
    clones = [
        evaluate(args, f"clone-{seed}", f"driver={run['folder'] / 'clone'}", "suite=cruise")
        for seed, run in enumerate(supervised)
    ]
    pid = evaluate(args, "pid", "driver=pid", "suite=cruise", "+law.headway=1.1", "+law.jam_gap=3")
    drivers = {"supervised actor-critic": supervised, "cloning": clones, "PID": [pid]}
    print_measures("wet road", "wet", drivers | {"PPO": train(args, "cruise", "experiment=cruise", seeds=1)})


def swerving(args):
    drivers = {
        "braking and steering": train(args, "emergency", "experiment=emergency"),
        "braking alone": train(args, "braking", "experiment=emergency", "policy.head.steering=lane"),
    }
    conditions = drivers["braking alone"][0]["conditions"]
    print_header("success", "all", *(f"{name} ({one['episodes']})" for name, one in conditions.items()))
    for name, runs in drivers.items():
        groups = [runs, *([run["conditions"][one] for run in runs] for one in conditions)]
        print_row(name, *(listed((one["success_rate"] for one in group), ".0%") for group in groups))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="of each comparison")
    run_sections(parser, tasks, ring, fine_tuning, lane_keeping, wet_road, swerving)


if __name__ == "__main__":
    main()
