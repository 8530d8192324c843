import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from xodr_text import document, lane, road, section

from drive_il.envs import make_sb3, to_shares, to_units
from drive_il.errors import UserError
from drive_il.sim.driver import FunctionDriver
from drive_il.sim.rollout import rollout

TOWN, LOGS = "DriveIL/Town-v0", "DriveIL/Logs-v0"
SENSORS = {
    "front": {"name": "camera", "width": 32, "height": 16},
    "depth": {"name": "camera", "width": 8, "height": 8, "mode": "depth"},
    "above": {"name": "birdseye", "size": 32, "past": 2},
    **{name: {"name": name} for name in ("vectors", "route", "speed", "command")},
}


@pytest.fixture(scope="module")
def places(small_towns, highway):
    return {TOWN: {"towns": small_towns, "names": ["Small1", "Small2"]}, LOGS: {"data": highway}}


@pytest.fixture(scope="module")
def straight(tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "straight.xodr"
    path.write_text(document(road(1, lanes=section(lane(1), lane(-1)), length=400)))
    return {"map": path, "traffic": "empty", "route_length": 100, "route_turns": 0}


def episode(env, act, seed=0):
    """The sum of its rewards, its steps, whether it was terminated and truncated, and its last info."""
    (_, info), rewards, ends = env.reset(seed=seed), [], [False]
    while not any(ends):
        _, reward, *ends, info = env.step(act(info["expert_action"]))
        rewards.append(reward)
    return sum(rewards), len(rewards), ends, info


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [TOWN, LOGS])
def test_gymnasium_s_checker_has_nothing_to_say(name, places):
    check_env(gymnasium.make(name, sensors=SENSORS, render_mode="rgb_array", **places[name]).unwrapped)


@pytest.mark.parametrize(
    ("name", "mode"), [(TOWN, "NextStep"), (TOWN, "SameStep"), (LOGS, "NextStep"), (LOGS, "Disabled")]
)
def test_the_vector_environment_equals_single_ones_under_gymnasium_s_own_autoreset(name, mode, places):
    settings = {"sensors": SENSORS, "seconds": 4, "repeat": 7, **places[name]}
    ours = gymnasium.make_vec(name, 3, autoreset_mode=mode, **settings)
    theirs = gymnasium.make_vec(name, 3, "sync", {"autoreset_mode": mode}, **settings)
    ours.reset(seed=99)  # what a world has played before leaves no trace
    ours.step(ours.action_space.sample())
    results, rng, endings = [(ours.reset(seed=5), theirs.reset(seed=5))], np.random.default_rng(0), set()
    for step in range(25):
        actions = np.float32(rng.uniform([0.5, -1], [1, 1], (3, 2)) * [[1, 1], [1, 0.3], [0, 0]])
        results.append((ours.step(actions), theirs.step(actions)))
        ended = results[-1][0][2] | results[-1][0][3]
        endings.add((step, ended.sum()))
        if mode == "Disabled" and ended.any():
            results.append(tuple(env.reset(options={"reset_mask": ended}) for env in (ours, theirs)))
    assert all(data_equivalence(*pair, exact=True) for pair in results)
    assert sum(0 < count < 3 for _, count in endings) >= 3  # worlds began anew beside others that went on


def test_a_driver_sees_what_it_sees_in_a_test(places):
    env, seen = gymnasium.make(TOWN, sensors=SENSORS, seconds=3, **places[TOWN]), []
    venue, action = env.unwrapped._worlds.venue, np.float32([0.5, 0.02])

    def driver(observation):
        seen.append({name: values[0].numpy().copy() for name, values in observation.items()})
        return to_units(action)[None]

    rollout(venue.make_simulator(1), FunctionDriver(driver, SENSORS), [venue.draw(np.random.default_rng(3))])
    ours = [env.reset(seed=3)[0], *(env.step(action)[0] for _ in range(29))]
    np.testing.assert_equal(ours, seen)


def test_the_reward_is_the_progress_and_arriving_terminates(straight):
    env = gymnasium.make(TOWN, **straight)
    total, _, ends, info = episode(env, lambda advice: advice)
    assert (ends, info["ending"]) == ([True, False], "arrived")
    assert total == pytest.approx(info["route_length_m"] / 10, abs=0.21)  # the goal has a radius of 2 m
    with pytest.raises(ResetNeeded):
        env.step(np.zeros(2))


def test_running_out_of_time_truncates(straight, highway):
    env = gymnasium.make(TOWN, seconds=2.5, repeat=10, **straight)
    assert episode(env, np.zeros_like)[:3] == (0, 3, [False, True])
    total, steps, ends, info = episode(gymnasium.make(LOGS, data=highway, seconds=5), np.zeros_like)
    assert (steps, ends, info["ending"]) == (50, [False, True], "log_ended")
    assert total == pytest.approx(0.1 * 15 * 5, abs=0.05)


def test_a_collision_terminates_and_costs_its_penalty(highway):
    env = gymnasium.make(LOGS, data=highway, penalties={"collisions_vehicle": 7}, repeat=10)
    total, _, ends, info = episode(env, lambda advice: [1, 0])
    assert (ends, info["ending"]) == ([True, False], "collisions_vehicle")
    assert total == pytest.approx(info["progress_m"] / 10 - 7)


def test_actions_are_shares_of_the_limits():
    units = np.float32([[3.5, -0.25], [-4, 0.125], [0, 0]])
    np.testing.assert_allclose(to_shares(units), [[1, -1], [-0.5, 0.5], [0, 0]])
    np.testing.assert_allclose(to_units(to_shares(units)), units)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trafic": "dense"}, "Did you mean 'traffic'"),
        ({"penalties": {"redlight": 1}}, "Did you mean 'red_light'"),
        ({"repeat": 0}, "repeat must be"),
        ({"seconds": 0}, "seconds must be"),
        ({"names": "Small1"}, "not both"),
    ],
)
def test_a_wrong_setting_is_named(settings, message, straight):
    with pytest.raises(UserError, match=message):
        gymnasium.make(TOWN, **straight | settings)


def test_stable_baselines_learns_to_follow_a_lane(straight):
    baselines = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.env_checker import check_env
    from stable_baselines3.common.evaluation import evaluate_policy

    sensors = {"route": {"name": "route", "points": 2, "behind": 0}, "speed": {"name": "speed"}}
    settings = {"sensors": sensors, "seconds": 8, "repeat": 3, **straight}
    with pytest.warns(UserWarning, match="unconventional shape"):  # of the route, which it flattens
        check_env(gymnasium.make(TOWN, **settings))
    env = make_sb3(TOWN, 16, **settings)
    with torch.random.fork_rng():
        learner = baselines.PPO(
            "MultiInputPolicy", env, learning_rate=2e-3, n_steps=40, batch_size=160, n_epochs=4, gamma=0.9,
            policy_kwargs={"log_std_init": -1.5, "net_arch": [32]}, seed=0, device="cpu",
        )  # fmt: skip
        before = evaluate_policy(learner, env, 16)[0]
        after = evaluate_policy(learner.learn(15_000), env, 16)[0]
    print(before, after)
    assert before < 1 and after > 4  # 40 m within the lane
