import numpy as np
import pytest
import shapely
import torch
from driving import logged, started, straight, town
from hypothesis import given
from hypothesis import strategies as st

from drive_il.drivers.laws import idm, room_for
from drive_il.drivers.manner import Manner
from drive_il.evaluation.blame import shapley_values, share_blame
from drive_il.evaluation.hazards import choose_hazards, hazard_episodes
from drive_il.evaluation.suites import Purpose
from drive_il.models.beliefs import BINS, Decision, Motion, Percept, between, most_likely
from drive_il.models.policy import Policy
from drive_il.scene.scene import PATH_DISTANCES_M
from drive_il.sensors.rig import Rig
from drive_il.sensors.scan import Scan
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.protocol import Episode
from drive_il.workflows.compose import compose

DECISION, SPEED, MANNER = Decision(Scan(40), 40, 3.5), torch.tensor([8.0]), Manner.of(torch.zeros(1))


def belief(metres=None, chance=1.0, rays=slice(19, 21), velocity=(0.0, 0.0), pedestrian=0.0):
    """Of a straight lane, with someone at a range."""
    occupancy, path = torch.zeros(1, 40, BINS), torch.tensor([[(one, 0.0) for one in PATH_DISTANCES_M]])
    if metres:
        occupancy[0, rays] = chance * between(DECISION.place_of(torch.tensor(metres)), BINS)
    kinds, still = torch.full((1, 40), pedestrian), torch.zeros(1, 40, 2)
    return Percept(occupancy, kinds, torch.zeros(1, BINS), path, torch.zeros(1, 8), SPEED), Motion(
        still + torch.tensor(velocity), still
    )


@torch.no_grad()
def acceleration(percept, motion):
    unsafe = DECISION.unsafe(DECISION.threats(percept, motion), SPEED, MANNER)
    return DECISION.act(percept, unsafe, SPEED, MANNER)[0, 0].item()


@given(st.floats(0, 15), st.floats(3, 60), st.floats(0.4, 15))
def test_the_law_is_the_same_on_tensors_and_room_for_is_its_inverse(speed, room, leader_speed):
    wanted = idm(speed, 1e4, 1.1, room, leader_speed)
    as_tensors = (torch.tensor(one, dtype=torch.float64) for one in (speed, 1e4, 1.1, room, leader_speed))
    assert idm(*as_tensors).item() == pytest.approx(wanted)
    assert wanted == -8 or room_for(wanted, speed, 1.1, leader_speed) == pytest.approx(room, rel=1e-4)


@pytest.mark.parametrize(("metres", "leader_speed"), [(22.0, 0.0), (14.0, 6.0), (None, 0.0)])
def test_when_sure_it_brakes_as_the_expert_and_as_point_estimates_would(metres, leader_speed):
    sure = belief(metres, velocity=(leader_speed, 0.0))
    assert acceleration(*sure) == pytest.approx(idm(8, 8, 1.1, (metres or 1e3) - 4.95, leader_speed), abs=0.6)
    assert acceleration(*most_likely(*sure)) == pytest.approx(acceleration(*sure), abs=0.15)  # within a bin


def test_it_slows_for_what_may_be_there_and_point_estimates_do_not():
    unsure = belief(14.0, chance=0.4)
    assert acceleration(*unsure) < -1 and acceleration(*most_likely(*unsure)) == 0
    chance = DECISION.collision_chance(DECISION.threats(*belief(7.0, chance=0.4)), SPEED, 0 * SPEED)
    assert chance.item() == pytest.approx(0.4, abs=0.01)


def test_it_slows_for_a_pedestrian_who_walks_towards_its_lane_and_not_for_one_who_walks_away():
    towards, away = (belief(15.0, rays=slice(24, 25), velocity=(0, vy), pedestrian=1.0) for vy in (1.4, -1.4))
    assert acceleration(*towards) < -2 and acceleration(*away) == 0


def test_its_action_has_the_least_of_its_costs():
    unsafe, tried = (
        DECISION.unsafe(DECISION.threats(*belief(18.0, 0.7)), SPEED, MANNER),
        torch.linspace(-8, 0, 401),
    )
    best = tried[DECISION.cost(unsafe, SPEED, tried[:, None]).argmin()]
    assert acceleration(*belief(18.0, 0.7)) == pytest.approx(best.item(), abs=0.03)


@given(st.floats(6, 40), st.floats(-15, 15), st.floats(-3.1, 3.1))
def test_the_scan_agrees_with_shapely(ahead, left, heading):
    simulator = started(Episode(straight(), 0, log=logged(0, 0, 3.0), route_length=50, route_turns=0))
    bodies = simulator.world.bodies
    for agent, pose in enumerate([(0, 0, 1, 0), (ahead + 0.5, left, np.cos(heading), np.sin(heading))]):
        for name, value in zip(("x", "y", "cos", "sin"), pose, strict=True):
            bodies[name][0, agent] = value
    scan = Rig({"scan": {"name": "scan", "rays": 20}}).observe(simulator.world)["scan"][0].numpy()
    box = shapely.affinity.rotate(
        shapely.box(ahead - 2, left - 1, ahead + 2, left + 1), heading, use_radians=True
    )
    edges = 99 * np.tan(np.radians(50)) * np.linspace(1, -1, 21)
    for ray, one, other in zip(scan, edges, edges[1:], strict=False):
        within = box & shapely.Polygon([(0, 0), (99, one), (99, other)])
        on_middle = box & shapely.LineString([(0, 0), (99, (one + other) / 2)])
        assert (
            (ray[0] < 80) == (not within.is_empty)
            or 0 < within.length < 0.05
            or (within.length and not within.area)
        )
        if not on_middle.is_empty:
            nearest, ahead_of_it = (part.distance(shapely.Point(0, 0)) for part in (within, on_middle))
            assert nearest - 0.01 < ray[0] < ahead_of_it + 0.01
            assert ray[1:3] == pytest.approx([3 * np.cos(heading), 3 * np.sin(heading)], abs=1e-4)


def test_shapley_values_of_known_games():
    assert shapley_values(np.array([0, 0, 0, 0, 0, 1, 1, 1])) == pytest.approx(
        [1 / 6, 1 / 6, 2 / 3]
    )  # gloves
    assert shapley_values(np.array([[1, 3, 6, 8, 1, 3, 6, 8]]))[0] == pytest.approx([2, 5, 0])


def test_the_blame_falls_on_a_perception_that_sees_nothing():
    torch.manual_seed(0)
    small = ["policy.sensors.front.width=32", "policy.sensors.front.height=16", "policy.head.columns=4"]
    blind = Policy(compose("train", ["experiment=town_bc", "policy=modular", "out=.", *small]).policy).eval()
    episodes = hazard_episodes(
        [town(0)], 1, Purpose.VALIDATION, 0, "train", hazards=choose_hazards(kinds="lead_brakes")
    )
    blame = share_blame(blind, EmbeddedSimulator, episodes)
    values = blame["values"]
    assert blame["true_score"] == 100 and sum(values.values()) == pytest.approx(100 - blame["own_score"])
    assert values["perception"] > 20 + max(values["prediction"], values["decision"])
