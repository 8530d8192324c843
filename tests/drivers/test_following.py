import math

import pytest
import torch
from driving import eastbound, logged, straight
from hypothesis import given
from hypothesis import strategies as st

from drive_il.drivers.following import LAWS, NO_ONE_M, Situation
from drive_il.errors import UserError
from drive_il.evaluation.scores import trips_of
from drive_il.evaluation.suites import Purpose
from drive_il.evaluation.tasks.highway import cruise
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.idm import DRIVERS
from drive_il.sim.play import play


def by(law, speed, gap, leader_speed, previous=0.0, **changed):
    values = list((LAWS[law].usual | changed).values())
    return LAWS[law].function(Situation(speed, gap, leader_speed, 0.0, previous, NO_ONE_M), values)


FAST = '<type s="0" type="motorway"><speed max="120" unit="km/h"/></type>'
STEADY_GAPS = {  # at 8 m/s, from each paper's closed form
    "idm": (2 + 8) / math.sqrt(1 - (8 / 30) ** 4),
    "gipps": 2 + 1.5 * 8 * 2 / 3 + 8**2 / 2 * (1 / 3.4 - 1 / 3.2),
    "newell": 2 + 1.25 * 8,
    "ovm": (math.atanh((8 - 6.75) / 7.91) + 1.57) / 0.13,
    "fvdm": (math.atanh((8 - 6.75) / 7.91) + 1.57) / 0.13,
    "acc": 2 + 8,
    "cacc": 2 + 0.65 * 8,
    "pid": 2 + 8,
}


@pytest.mark.parametrize("law", STEADY_GAPS)
def test_each_law_settles_at_its_steady_gap_in_the_simulator(law):
    gap = STEADY_GAPS[law]
    assert by(law, 8.0, gap, 8.0) == pytest.approx(0, abs=1e-9) and by(law, 8.0, gap - 1, 8.0) < 0
    episode = eastbound(straight(FAST), log=logged(50, -2, 8.0), step_limit=300)
    (scene,) = play(EmbeddedSimulator, DRIVERS[law](), [episode])
    own = scene.own_states(0)
    assert 50 + 0.8 * (len(own) - 1) - own[-1, 0] - (4.9 + 4) / 2 == pytest.approx(gap, abs=0.8)


@pytest.mark.parametrize("law", ["cacc", "pid"])
def test_a_law_that_is_told_its_leaders_braking_stops_behind_a_replayed_one(law):
    episodes = cruise(4, 0, Purpose.VALIDATION).episodes
    scenes = play(EmbeddedSimulator, DRIVERS[law](headway=1.1, jam_gap=3), episodes)
    assert [trip.events for trip in trips_of(scene.info for scene in scenes)] == [[]] * 4


@given(st.sampled_from(list(LAWS)), st.floats(0, 35), st.floats(0.1, 100), st.floats(0, 35), st.floats(-3, 3))
def test_a_law_is_the_same_on_tensors_and_never_likes_less_room(law, speed, gap, leader_speed, previous):
    wanted = by(law, speed, gap, leader_speed, previous)
    tensors = (torch.tensor([one], dtype=torch.float64) for one in (speed, gap, leader_speed, previous))
    assert (
        by(law, *tensors).item() == pytest.approx(wanted)
        and by(law, speed, gap + 1, leader_speed, previous) >= wanted
    )


def test_follower_stopper_commands_the_published_speeds():
    def commanded(gap, speed=2.0):
        return speed + 3 * by("follower_stopper", speed, gap, 2.0, desired_speed=4.0, response=3.0)

    assert [commanded(gap) for gap in (4.0, 4.875, 5.25, 5.625, 6.0, 30.0)] == pytest.approx(
        [0, 1, 2, 3, 4, 4]
    )
    assert commanded(4.5 + 3**2 / (2 * 1.5), speed=5.0) == pytest.approx(0)


@pytest.mark.parametrize(
    ("settings", "message"), [({"headway": 0}, "above 0"), ({"hedway": 1}, "Did you mean 'headway'")]
)
def test_a_wrong_parameter_is_refused(settings, message):
    with pytest.raises(UserError, match=message):
        DRIVERS["acc"](**settings)
