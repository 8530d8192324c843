import signal
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from driving import town
from followers import follower_store
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import drive_il
from drive_il.algorithms.experience import explore
from drive_il.algorithms.off_policy import OffPolicy
from drive_il.algorithms.rl import FORBIDDEN, Reinforcement
from drive_il.models.controls import ControlsHead, of_leader
from drive_il.models.policy import Policy
from drive_il.sensors.neighbours import Neighbours
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.protocol import Episode
from drive_il.workflows.compose import compose

SMALL = ["device=cpu", "steps=2", "hours=0.02", "validation.rounds=1", "validation.episodes=1", "episodes=8"]
SMOKE = [
    "device=cpu",
    "budget=smoke",
    "budget.steps=4",
    "budget.rounds=2",
    "budget.hours=0.005",
    "budget.episodes=2",
]


@pytest.mark.parametrize(
    "settings",
    [
        "lane_keeping algorithm.iterations=12 algorithm.drives=32",
        "dqn_lane_keeping algorithm.iterations=2 algorithm.pretraining.actions=3000 "
        "algorithm.pretraining.steps=400",
        "ddpg_lane_keeping algorithm.iterations=5",
    ],
    ids=["ppo", "dqn", "ddpg"],
)
def test_it_learns_to_keep_its_lane(tmp_path, settings):
    run = drive_il.train(*f"experiment={settings}".split(), *SMALL, out=tmp_path)
    assert (
        run.summary["driving_score"] > 70
    )  # without steering it leaves the road at the first bend, and gets 20


def test_a_supervisor_keeps_an_untrained_actor_from_crashing_and_teaches_it(tmp_path):
    settings = [
        "experiment=lane_keeping",
        *SMALL,
        "algorithm.iterations=8",
        "algorithm.drives=8",
        "algorithm.seconds=10",
    ]
    guides = {"none": [], "supervisor": ["algorithm.guide=supervisor", "algorithm.pull=1"]}
    alone, guided = (drive_il.train(*settings, *guides[name], out=tmp_path / name) for name in guides)
    first_crashes = [run.read("curves")["training"][0]["crash_rate"] for run in (alone, guided)]
    assert (
        first_crashes[1] < 0.7 * first_crashes[0]
        and guided.summary["driving_score"] > alone.summary["driving_score"]
    )


def test_any_clone_can_be_fine_tuned_and_a_pull_holds_it_near(tmp_path):
    towns = ["train_towns=Generated0", "test_towns=Generated0", "suite=town", "budget.episode_seconds=2"]
    settings = [
        "experiment=fine_tuning",
        *SMOKE,
        *towns,
        "demonstrations.hazards=0",
        "algorithm.update.learning_rate=0.002",
    ]
    moved = []
    for pull in (0, 100):
        run = drive_il.train(*settings, f"algorithm.pull={pull}", out=tmp_path / str(pull))
        seen = next(
            iter(
                torch.utils.data.DataLoader(
                    drive_il.SceneDataset(run.demonstrations, drive_il.load_policy(run).sensors), 64
                )
            )
        )[0]
        tuned, clone = (drive_il.load_policy(one)(seen)[0] for one in (run, run.clone))
        moved.append((tuned - clone)[:, 0].abs().mean())
    assert 0 < moved[1] < 0.5 * moved[0]


@pytest.mark.parametrize(
    ("experiment", "kind"), [("supervised_cruise", Reinforcement), ("dqn_lane_keeping", OffPolicy)]
)
def test_an_interrupted_run_ends_as_an_undisturbed_one(tmp_path, monkeypatch, experiment, kind):
    settings = [f"experiment={experiment}", *SMOKE, "budget.episode_seconds=2"]
    settings += ["algorithm.actions=60", "algorithm.pretraining={actions:100,steps:3}"] * (kind is OffPolicy)
    whole, step, taken = drive_il.train(*settings, out=tmp_path / "whole"), kind.training_step, []

    def failing_once(self, batch):
        taken.append(self.global_step)
        if len(taken) == 4:
            signal.raise_signal(signal.SIGINT)
        return step(self, batch)

    monkeypatch.setattr(kind, "training_step", failing_once)
    with pytest.raises(KeyboardInterrupt):
        drive_il.train(*settings, out=tmp_path / "cut")
    resumed = drive_il.train(*settings, out=tmp_path / "cut")
    assert taken == [0, 1, 2, 3, 2, 3]
    assert drive_il.load_policy(resumed).fingerprint() == drive_il.load_policy(whole).fingerprint()


def test_the_filtered_replay_drops_the_worst_episodes_whole():
    from drive_il.algorithms.sb3 import FilteredReplay

    replay = FilteredReplay(999, spaces.Box(0, 99, (1,)), spaces.Discrete(2), n_envs=2, dropped=0.2)
    for worth in np.random.default_rng(0).permutation(100).reshape(50, 2):
        for done in (False, True):
            replay.add(worth[:, None], worth[:, None], np.zeros(2), worth, np.full(2, done), [{}, {}])
    kept = replay.rewards[: replay.size(), 0]
    assert (
        (kept[::2] == kept[1::2]).all()
        and 70 < len(kept) / 2 < 90
        and (kept < 10).sum() <= 2
        and (kept >= 40).sum() == 120
    )


@given(st.sampled_from(["nudge", "wheel"]), st.floats(-1, 1), st.floats(-1, 1), st.floats(0, 30))
def test_a_choice_is_found_again_from_its_action(steering, pedal, wheel, speed):
    head, seen = (
        ControlsHead(1, {"neighbours": Neighbours()}, steering=steering),
        {"neighbours": torch.full((1, 32), 0.02)},
    )
    seen["neighbours"][0, 0] = speed
    action = head.act_on(torch.tensor([[pedal, wheel]]), seen, None)[0]
    assert (
        head.choice_of(action, seen)[0].tolist() == pytest.approx([pedal, wheel], abs=1e-3)
        and -8 <= action[0, 0] <= 3
    )


def test_physics_teaches_a_network_the_braking_that_its_few_drives_never_show(tmp_path):
    data, brakings = follower_store(tmp_path / "logs", scenes=5), []
    for trust in (0.7, 1):
        settings = [
            f"policy.head.trust={trust}",
            "suite=logs",
            "steps=200",
            "episodes=1",
            "validation.episodes=1",
            "device=cpu",
        ]
        head = drive_il.load_policy(
            drive_il.train("experiment=following_pinn", *settings, data=data, out=tmp_path / str(trust))
        ).head
        brakings.append(head.layers(of_leader(*torch.tensor([[[1.0]], [[0.7]], [[0.0]]])), None).item())
        assert head.values()[1].item() == pytest.approx(1.2, rel=0.2)
    assert brakings[0] < -0.8 and abs(brakings[0] + 1) < abs(brakings[1] + 1)


@pytest.mark.parametrize(
    "name", ["cruise", "overtaking", "roundabout", "emergency", "ring", "following_lstm"]
)
def test_every_experiment_s_parts_fit_together(name):
    config = compose("train", [f"experiment={name}", "out=.", "data=."])
    policy = Policy(config.policy)
    if name != "following_lstm":
        Reinforcement.check(config.algorithm, policy)
        assert config.suite["name"] == name and "neighbours" in policy.training_sensors
    assert bool(policy.memory) == (name == "following_lstm")


def test_running_a_red_light_ends_a_drive():
    torch.manual_seed(0)
    settings = [
        "experiment=cruise",
        "policy.head.pedals=null",
        "policy.head.steering=nudge",
        "policy.head.grip=0.01",
    ]
    heedless = Policy(compose("train", [*settings, "out=unused"]).policy).eval()
    episodes = [Episode(town(0), seed, 0, route_length=500, step_limit=500) for seed in range(6)]
    free, held = (
        explore(EmbeddedSimulator, heedless, episodes, 5, None, kinds) for kinds in ((), FORBIDDEN[-1:])
    )
    assert held.off_road.sum() > 0 == free.off_road.sum() and len(held) < len(free)


def test_episodes_are_drawn_by_their_odds():
    run = SimpleNamespace(job=SimpleNamespace(seed=0), pool=[SimpleNamespace(seats=1)] * 4, drives=1)
    drawn = []
    for run.global_step in range(1000):
        drawn += Reinforcement.drawn(run, np.array([1, 1, 1, 7.0])).tolist()
    assert np.bincount(drawn) / 1000 == pytest.approx([0.1, 0.1, 0.1, 0.7], abs=0.04)
