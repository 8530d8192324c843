from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from driving import CAMERA, drive, eastbound, logged, started, straight, town

from drive_il.datasets.towns import generate_town
from drive_il.errors import UserError
from drive_il.scene.scene import Control
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Expert, FunctionDriver, NoisyExpert
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.play import play
from drive_il.sim.protocol import Episode


def content(scene):
    return [asdict(scene.tracks), scene.lights, [asdict(drive) for drive in scene.drives], scene.info]


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_episodes_are_identical_at_any_batch_size_and_thread_count(threads):
    episodes = [
        Episode(town(seed % 2), seed, 40 + 20 * seed, 100, seats=1 + seed % 3, step_limit=900)
        for seed in range(5)
    ]
    threads(1)
    alone = [play(EmbeddedSimulator, NoisyExpert([episode], 0.2), [episode])[0] for episode in episodes]
    threads(3)
    together = play(EmbeddedSimulator, NoisyExpert(episodes[::-1], 0.2), episodes[::-1])[::-1]
    np.testing.assert_equal([content(scene) for scene in together], [content(scene) for scene in alone])
    assert not np.array_equal(alone[0].tracks.states[:50], alone[2].tracks.states[:50])


def test_a_world_that_is_reset_forgets_its_last_episode():
    first, second = Episode(town(0), 1, 90, 150, seats=2), Episode(town(1), 2, 40, 30)
    used, fresh = started(first, second), started(second)
    drive(used, steps=200)
    used.reset([second], worlds=[0])
    np.testing.assert_array_equal(drive(used, steps=400), drive(fresh, steps=400))
    assert used.world.settings["step"].tolist() == [400, 600]


def test_two_seats_in_one_world_with_two_cameras_and_a_stateful_driver():
    class Counting:
        """Its state is its seat and its age, which it checks against what it is shown."""

        control = Control.RULE

        def __init__(self):
            self.sensors = {"front": CAMERA, "rear": {**CAMERA, "yaw": 180, "width": 48}}
            self.ages, self.views = {}, []

        def __call__(self, observation, state, first):
            assert first.tolist() == [state is None] * len(first)
            state = torch.tensor([[0, 0], [1, 0]]) if state is None else state
            self.ages |= dict(state.tolist())
            self.views.append(observation)
            return observation["action"], state + torch.tensor([0, 1])

    driver = Counting()
    (scene,) = play(EmbeddedSimulator, driver, [Episode(town(0), 3, 20, 20, seats=2)])
    steps = [drive.steps for drive in scene.drives]
    assert steps[0] != steps[1] and [driver.ages[seat] + 1 for seat in (0, 1)] == steps
    assert [trip["ending"] for trip in scene.info["trips"]] == ["arrived"] * 2
    front, rear = driver.views[0]["front"], driver.views[0]["rear"]
    assert (front.shape, rear.shape) == ((2, 32, 64, 3), (2, 32, 48, 3))
    assert not torch.equal(front[0], front[1]) and not torch.equal(front[:, :, 8:56], rear)


@pytest.mark.parametrize("count", [32, pytest.param(256, marks=pytest.mark.long)])
def test_one_batch_mixes_many_maps(count):
    episodes = [
        Episode(generate_town(seed, 2), seed, 10, 10, route_length=120, route_turns=1)
        for seed in range(count)
    ]
    simulator, rig = started(*episodes), Rig({"front": CAMERA})
    pictures = rig.observe(simulator.world)["front"]
    drive(simulator)
    trips = simulator.verdicts()[0]
    assert len({episode.road_map.driving_length for episode in episodes}) == count
    assert (trips["to_goal"] < 2).all() and not trips["counts"][:, :3].any()
    for index in (0, count // 2, count - 1):
        alone = started(episodes[index])
        assert torch.equal(rig.observe(alone.world)["front"][0], pictures[index])
        drive(alone)
        assert alone.verdicts()[0][0] == trips[index]


def test_a_logged_agent_comes_and_goes_as_its_track_says():
    log = logged(200, 2, speed=3, first=5, steps=10)
    simulator = started(replace(eastbound(straight()), log=log))
    seen = []
    for _ in range(20):
        seen.append(simulator.world.bodies.read((0, 1)))
        simulator.step(torch.zeros(1, 2))
    seen = np.array(seen)
    assert np.flatnonzero(seen["kind"]).tolist() == list(range(5, 15))
    np.testing.assert_array_equal(seen["x"][5:15], log.states[:, 0])


def test_a_step_tells_terminated_from_truncated_once():
    episode = eastbound(straight())
    simulator = started(episode, replace(episode, step_limit=30))
    results = [simulator.step(simulator.labels["action"]) for _ in range(600)]
    terminated, truncated = (torch.stack(flags) for flags in zip(*results, strict=True))
    assert terminated.sum(dim=0).tolist() == [1, 0]
    assert truncated.nonzero().tolist() == [[29, 1]]


def test_a_policy_is_not_shown_the_experts_label():
    shown = set()

    def coast(observation):
        shown.update(observation)
        return torch.zeros(1, 2)

    play(
        EmbeddedSimulator,
        FunctionDriver(coast, {"speed": {"name": "speed"}}),
        [Episode(town(0), 0, step_limit=2)],
    )
    assert shown == {"speed"}


def test_mistakes_are_named():
    with pytest.raises(UserError, match=r"shape \(2,\)"):
        play(EmbeddedSimulator, FunctionDriver(lambda observation: [1, 0], {}), [Episode(town(0), 0)])
    with pytest.raises(UserError, match="has room for"):
        play(EmbeddedSimulator, Expert(), [Episode(straight(), 0, vehicles=500)])
