import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from driving import CAMERA, eastbound, logged, straight, town

from drive_il.evaluation import saliency
from drive_il.evaluation.causes import hard_brakes, scripted_causes, why
from drive_il.evaluation.hazards import choose_hazards, hazard_episodes
from drive_il.evaluation.recall import Recall
from drive_il.evaluation.scores import trips_of
from drive_il.evaluation.shift import KINDS, shift_suite, shifted_steps
from drive_il.evaluation.suites import Purpose
from drive_il.models.policy import Policy
from drive_il.scene.scene import Control
from drive_il.sim.driver import Expert, FunctionDriver, Reckless
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.idm import Idm
from drive_il.sim.play import play
from drive_il.sim.protocol import Episode, Shift
from drive_il.world.faults import FAULTS


class KnownPolicy:
    """Its reasons are known: it is IDM."""

    sensors, window, control = Idm.sensors, 1, Control.POLICY

    def perceive(self, observation, state, steps):
        return observation["neighbours"], None

    def head(self, features, observation):
        return Idm()(observation, None, torch.ones(len(features), dtype=bool))[0]


def test_a_hard_brake_is_put_down_to_the_scripted_cause_among_other_road_users():
    hazards = choose_hazards(kinds="hidden_pedestrian")
    episodes = hazard_episodes([town(0)], 2, Purpose.VALIDATION, 0, "train", "regular", hazards)
    scenes = play(EmbeddedSimulator, Idm(), [replace(one, step_limit=300) for one in episodes])
    brakes = [(scene, step) for scene in scenes for step in hard_brakes(scene, 0)]
    assert brakes
    for scene, step in brakes:
        cause = why(Recall(KnownPolicy(), scene, 0), step)
        assert {cause.agent} == scripted_causes(scene) == {scene.info["cause"]}
        assert (
            cause.sentence.startswith("Braked for the pedestrian ")
            and "m ahead; without them it" in cause.sentence
        )


def test_a_light_is_named_and_a_bend_is_no_one_s_fault():
    (scene,) = play(EmbeddedSimulator, Idm(), [Episode(town(0), 1, route_length=600, step_limit=900)])
    recall, braking = Recall(KnownPolicy(), scene, 0), np.flatnonzero(scene.drives[0].action[:, 0] < -1)
    causes = {" ".join(why(recall, step).sentence.split()[2:5]) for step in braking[::5]}
    assert (
        {"the red light", "no road user"} <= causes <= {"the red light", "the yellow light", "no road user"}
    )


def test_saliency_finds_the_pixels_that_a_policy_learned_to_read():
    torch.manual_seed(0)
    sensors = {
        "front": {**CAMERA, "width": 32, "height": 16},
        "speed": {"name": "speed"},
        "command": {"name": "command"},
    }
    part = {"name": "convolutions", "layers": [[8, 3, 2], [8, 3, 2]], "hidden": [16]}
    encoder, head = {"name": "joined", "parts": {"front": part}}, {"name": "regression", "hidden": []}
    policy = Policy({"sensors": sensors, "encoder": encoder, "head": head})

    def batch(count):
        picture, level = (
            torch.randint(60, 160, (count, 16, 32, 3), dtype=torch.uint8),
            torch.randint(2, (count,)),
        )
        picture[:, 4:8, 20:24] = (255 * level)[:, None, None, None].byte()
        action = (2 * level[:, None] - 1) * torch.tensor([2, 0.04])
        return {"front": picture, "speed": torch.ones(count, 1), "command": torch.zeros(count, dtype=int)}, {
            "action": action
        }

    optimizer = torch.optim.AdamW(policy.parameters(), 0.01, weight_decay=1.0)
    for _ in range(120):
        sum(policy.losses(*batch(32)).values()).backward()
        optimizer.step()
        optimizer.zero_grad()
    observation = batch(8)[0]
    for method in saliency.METHODS:
        maps = saliency.attribution(policy.eval(), observation, method, saliency.ACTION)
        assert maps[:, 4:8, 20:24].mean() > 2.5 * maps.mean(), method
    check = saliency.checks(policy, [observation], saliency.METHODS[0])[saliency.METHODS[0]]
    assert (
        check["moved_by_top"] > 3 * check["moved_by_random"]
        and check["correlation_with_random_weights"] < 0.8
    )


def test_a_fault_begins_at_its_step_and_is_rendered_again_just_as_it_was_seen():
    plain, shown = eastbound(straight(), log=logged(60, -2), step_limit=6), []
    episodes = [replace(plain, shift=Shift(fault, 3)) for fault in (None, *FAULTS)]

    def look(observation):
        shown.append(observation["front"])
        return torch.zeros(len(episodes), 2)

    driver = FunctionDriver(look, {"front": CAMERA})
    scenes = play(EmbeddedSimulator, driver, episodes)
    assert all((frames == frames[0]).all() for frames in shown[:3])
    assert not any(torch.equal(*pair) for pair in itertools.combinations(shown[3], 2))
    stand_in = KnownPolicy()
    stand_in.sensors = driver.sensors
    for number, scene in enumerate(scenes):
        assert torch.equal(Recall(stand_in, scene, 0).seen(range(6))["front"], torch.stack(shown)[:, number])


def test_the_shifts_differ_from_clean_in_one_way_each_and_the_expert_gets_past_an_obstacle():
    episodes = shift_suite([town(0)], [town(1)], "empty", "test", 7, 0, 100.0).episodes
    clean, weather, other_town, *faulty, obstacle = episodes
    assert [one.group for one in episodes] == list(KINDS)
    assert replace(weather, weather=clean.weather, condition="clean") == clean != weather
    assert replace(other_town, road_map=town(0), condition="clean") == clean != other_town
    assert all(replace(one, shift=Shift(), condition="clean") == clean and one.shift.fault for one in faulty)
    (passed,), (hit,) = (play(EmbeddedSimulator, driver, [obstacle]) for driver in (Expert(), Reckless()))
    assert trips_of([passed.info])[0].success and 10 < shifted_steps(passed).sum() < passed.steps - 50
    assert [event["kind"] for event in hit.info["trips"][0]["events"]][:1] == ["collisions_layout"]
    with pytest.raises(Exception, match="Did you mean 'blurred'"):
        shift_suite([town(0)], [town(1)], "empty", "test", 7, 0, 100.0, "blured")
