"""Inverse RL: the weights that it recovers from a known expert, and those of NGSIM's drivers."""

import argparse
import sys
from pathlib import Path

import numpy as np
import torch
from towns import print_header, print_row

import drive_il
from drive_il.compute.device import CPU
from drive_il.datasets.conversion import open_store
from drive_il.datasets.splits import split_scenes
from drive_il.models.candidates import FEATURES, HORIZON_S, MOST_GAINED, SPEEDS, STRIDE, TIMES, Paths
from drive_il.models.policy import Policy
from drive_il.scene.scene import Control
from drive_il.sensors.neighbours import OWN_LANE, Around
from drive_il.sensors.rig import Rig
from drive_il.sim.logs.demonstrations import demonstrate
from drive_il.sim.logs.episode import LogEpisode
from drive_il.sim.logs.log import Log
from drive_il.sim.logs.simulator import LogSimulator
from drive_il.sim.play import play
from drive_il.sim.replay import VIEW, Replay
from drive_il.workflows.compose import compose

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from freeways import WIDTH, freeway
from logs import along_x, log_scene

KNOWN = {
    "speed": 1.0, "speed_difference": -0.5, "acceleration": -1.5,
    "lateral_acceleration": -3.0, "cutting_in": -5.0, "tailgating": -8.0, "collision": -10.0,
}  # fmt: skip
PLAN_STEPS = TIMES * STRIDE
SAMPLES = ("lane1_0400-0415.csv.gz", "first_minute_2hz_smoothed.csv")


def planner(**fixed):
    spec = compose("train", ["policy=irl", "out=unused"]).policy
    return Policy({**spec, "head": {**spec["head"], "fixed": fixed}})


class KnownExpert:
    """Every 5 s it draws a candidate in proportion to exp(reward), and drives it in the simulator."""

    control = Control.POLICY

    def __init__(self, seed):
        self.policy, self.generator = planner(**KNOWN), torch.Generator().manual_seed(seed)
        self.sensors, self.step = self.policy.sensors, 0

    def __call__(self, observation, state, first):
        around, share = Around.of(observation["neighbours"]), self.step % PLAN_STEPS / PLAN_STEPS
        centre, self.step = around.centre[:, OWN_LANE], self.step + 1
        if share == 0:
            chances = self.policy.head.log_probabilities(self.policy.encoder(observation), Paths.of(around))
            choice = chances.exp().multinomial(1, generator=self.generator)[:, 0]
            state = torch.stack([choice // SPEEDS, choice % SPEEDS + MOST_GAINED + 1 - SPEEDS, centre], dim=1)
        lane, change, before = state.unbind(dim=1)
        lane = torch.where((centre - before).abs() > 1, OWN_LANE, lane)  # it has crossed the marker
        steering = around.steering.gather(1, lane.long()[:, None])[:, 0]
        action = torch.stack([2 * change / HORIZON_S * (1 - share), steering], dim=1)
        return action, torch.stack([lane, change, centre], dim=1)


def episodes_of(seed, count):
    """Of 40 s among three lanes of steady traffic."""
    rng, road, episodes = np.random.default_rng(seed), freeway(2500, 2500, 2500), []
    for _ in range(count):
        speeds = rng.uniform(10, 20) + rng.uniform(-2, 2, 3)
        places = np.cumsum(rng.uniform(25, 110, (3, 10)), axis=1)
        cars = [along_x(x, -WIDTH * lane, speeds[lane], steps=401) for lane in range(3) for x in places[lane]]
        log = Log(log_scene(*cars, road_map=road))
        episodes.append(LogEpisode.of(log, log.stints[log.stints["agent"] == 10 * rng.integers(3) + 3], True))
    return episodes


def moments_of(scenes, policy, every):
    """The observations of every so many steps that are followed by a whole plan."""
    replay = Replay(scenes, 4096, CPU)
    moments, parts = np.flatnonzero(replay.moments["step"] % every == 0), []
    for batch in np.array_split(moments, len(moments) // 4096 + 1):
        views = np.zeros(len(batch), VIEW)
        views["moment"] = batch
        replay.show(views)
        parts.append(Rig(policy.training_sensors).observe(replay.world, torch.arange(len(batch))))
    seen = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    return {name: values[seen["future"][:, 0, 0].isfinite()] for name, values in seen.items()}


def learned_from(scenes, every):
    learner = planner(collision=KNOWN["collision"])
    seen = moments_of(scenes, learner, every)
    features = learner.encoder(seen)
    optimizer = torch.optim.LBFGS(learner.parameters(), max_iter=60, line_search_fn="strong_wolfe")

    def surprise():
        optimizer.zero_grad()
        (loss := learner.head.losses(features, seen, {})["surprise"]).backward()
        return loss

    optimizer.step(surprise)
    return learner.head.readable()


def print_recovery(seeds, drives):
    print_header("learned from", *KNOWN, "signs", "order")
    print_row("the expert's own", *KNOWN.values(), "", "")
    for seed in range(seeds):
        episodes = episodes_of(seed, drives)
        drawn, best = (play(LogSimulator, one, episodes) for one in (KnownExpert(seed), planner(**KNOWN)))
        for name, scenes, every in (
            ("its decisions", drawn, PLAN_STEPS),
            ("moments within its plans", drawn, PLAN_STEPS - 7),
            ("one that replans for the best", best, PLAN_STEPS - 7),
        ):
            found = learned_from(scenes, every)
            signs = all(found[key] * KNOWN[key] > 0 for key in KNOWN)
            order = sorted(found, key=found.get, reverse=True) == list(KNOWN)
            print_row(f"{name}, seed {seed}", *(f"{found[key]:.2f}" for key in KNOWN), signs, order)


@torch.no_grad()
def held_out(policy, data):
    """Its surprise and that of a blind guess; then the errors at 5 s: likeliest, best of 3, steady speed."""
    store = open_store(data)
    parts = split_scenes(list(store.entries))["test"]
    seen = moments_of([demonstrate(store[part.scene], part.start, part.end) for part in parts], policy, 10)
    paths, blind = Paths.of(Around.of(seen["neighbours"])), planner()
    errors = paths.errors(seen["future"])[..., -1]
    likeliest = errors.gather(1, policy.head.log_probabilities(policy.encoder(seen), paths).topk(3).indices)
    steady = errors[:, (OWN_LANE + 1) * SPEEDS - 1 - MOST_GAINED]
    surprises = (one.losses(seen, {})["surprise"] for one in (policy, blind))
    return [*surprises, likeliest[:, 0].mean(), likeliest.amin(dim=1).mean(), steady.mean()]


def print_ngsim(out, folder, seeds):
    columns = ("surprise", "of a blind guess", "error at 5 s, m", "best of 3", "at steady speed")
    print_header("data", *FEATURES, *columns, "episodes", "failed", "at fault", "progress")
    for name in SAMPLES:
        for seed in range(seeds):
            data = str(folder / name)
            run = drive_il.train(experiment="irl_ngsim", data=data, seed=seed, out=out / f"{name}-{seed}")
            summary, policy = run.summary, drive_il.load_policy(run.path)
            numbers = (f"{value:.2f}" for value in (*summary["weights"].values(), *held_out(policy, data)))
            shares = (f"{summary[key]:.1%}" for key in ("failure_rate", "at_fault_rate", "route_completion"))
            print_row(f"{name}, seed {seed}", *numbers, summary["episodes"], *shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the runs")
    parser.add_argument("--data", type=Path, default="../shared/data/ngsim/i-80")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--drives", type=int, default=400, help="of the known expert, for each seed")
    args = parser.parse_args()
    print_recovery(args.seeds, args.drives)
    print()
    print_ngsim(args.out, args.data, args.seeds)


if __name__ == "__main__":
    main()
