"""Car-following laws. Each gives an acceleration, on numbers, in kernels and on tensors alike.

All is in metres and seconds, and a gap is between bumpers.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from drive_il.compute.elementwise import Value, greater, lesser, sqrt, tanh, where
from drive_il.compute.kernel import helper, inline
from drive_il.scene.scene import STEP_S

NO_ONE_M = 1000.0  # the gap where there is no leader
HARDEST_BRAKING, HARDEST_ACCELERATION = 9.0, 5.0
CRUISE_GAIN = 0.4  # 1/s, towards a speed that a law has no term for


class Situation(NamedTuple):
    speed: Value
    gap: Value
    leader_speed: Value
    leader_acceleration: Value
    previous: Value  # its own last command
    limit: Value  # the road's


Values = Sequence[Value]


@helper
def intelligent(now: Situation, values: Values) -> Value:
    """The Intelligent Driver Model (Treiber et al., 2000)."""
    desired_speed, headway, acceleration, braking, jam_gap = (
        values[0],
        values[1],
        values[2],
        values[3],
        values[4],
    )
    closing = (now.speed - now.leader_speed) / (2 * sqrt(acceleration * braking))
    wanted = jam_gap + greater(now.speed * (headway + closing), 0.0)
    crowding = (wanted / greater(now.gap, 0.1)) ** 2 * (now.gap < NO_ONE_M)
    return acceleration * (1 - (now.speed / lesser(now.limit, desired_speed)) ** 4 - crowding)


@helper
def gipps(now: Situation, values: Values) -> Value:
    """Gipps (1981) gives the speed of a reaction time later, and this is the way there."""
    desired_speed, reaction, acceleration, braking = values[0], values[1], values[2], values[3]
    leader_braking, jam_gap = values[4], values[5]
    share = now.speed / lesser(now.limit, desired_speed)
    free = now.speed + 2.5 * acceleration * reaction * (1 - share) * sqrt(0.025 + share)
    room = 2 * (now.gap - jam_gap) - now.speed * reaction + now.leader_speed**2 / leader_braking
    safe = sqrt(greater((braking * reaction) ** 2 + braking * room, 1e-9)) - braking * reaction
    return (lesser(free, safe) - now.speed) / reaction


@helper
def newell(now: Situation, values: Values) -> Value:
    """Newell (2002): the steady acceleration that takes it, in a delay, to a jam gap behind the leader."""
    desired_speed, delay, jam_gap = values[0], values[1], values[2]
    return 2 * (lesser(lesser(now.limit, desired_speed), (now.gap - jam_gap) / delay) - now.speed) / delay


@helper
def optimal_velocity(now: Situation, values: Values) -> Value:
    """Bando et al. (1995), with the speeds of Helbing and Tilch. It can collide."""
    sensitivity, middle_speed, speed_range, steepness, shift = (
        values[0],
        values[1],
        values[2],
        values[3],
        values[4],
    )
    wanted = middle_speed + speed_range * tanh(steepness * now.gap - shift)
    return sensitivity * (lesser(wanted, now.limit) - now.speed)


@helper
def full_velocity_difference(now: Situation, values: Values) -> Value:
    """Jiang et al. (2001)."""
    return optimal_velocity(now, values) - values[5] * (now.speed - now.leader_speed) * (now.gap < NO_ONE_M)


@inline
def _cruising(now: Situation, desired_speed: Value) -> Value:
    return CRUISE_GAIN * (lesser(now.limit, desired_speed) - now.speed)


@helper
def adaptive_cruise(now: Situation, values: Values) -> Value:
    """Helly's linear law."""
    desired_speed, headway, jam_gap, gap_gain, speed_gain = (
        values[0],
        values[1],
        values[2],
        values[3],
        values[4],
    )
    following = gap_gain * (now.gap - jam_gap - headway * now.speed) - speed_gain * (
        now.speed - now.leader_speed
    )
    return lesser(following, _cruising(now, desired_speed))


@helper
def cooperative_cruise(now: Situation, values: Values) -> Value:
    """Ploeg et al. (2011). The leader broadcasts its acceleration."""
    desired_speed, headway, jam_gap, gap_gain, rate_gain = (
        values[0],
        values[1],
        values[2],
        values[3],
        values[4],
    )
    error, rate = (
        now.gap - jam_gap - headway * now.speed,
        now.leader_speed - now.speed - headway * now.previous,
    )
    wanted = gap_gain * error + rate_gain * rate + now.leader_acceleration
    return lesser(now.previous + (wanted - now.previous) * STEP_S / headway, _cruising(now, desired_speed))


@helper
def pid(now: Situation, values: Values) -> Value:
    """A PID controller of the gap's error, which changes its last command and so cannot wind up."""
    desired_speed, headway, jam_gap = values[0], values[1], values[2]
    error, rate = (
        now.gap - jam_gap - headway * now.speed,
        now.leader_speed - now.speed - headway * now.previous,
    )
    change = values[3] * rate + values[4] * error + values[5] * (now.leader_acceleration - now.previous)
    return lesser(now.previous + change * STEP_S, _cruising(now, desired_speed))


@helper
def follower_stopper(now: Situation, values: Values) -> Value:
    """Stern et al. (2018): it keeps `desired_speed`, and gives way smoothly only when it must."""
    desired_speed, closing = lesser(now.limit, values[0]), greater(now.speed - now.leader_speed, 0.0) ** 2
    stop, match, free = 4.5 + closing / 3, 5.25 + closing / 2, 6.0 + closing
    matched = lesser(now.leader_speed, desired_speed)
    slowing = matched * greater((now.gap - stop) / (match - stop), 0.0)
    easing = matched + (desired_speed - matched) * lesser((now.gap - match) / (free - match), 1.0)
    return lesser(greater((where(now.gap < match, slowing, easing) - now.speed) / values[1], -4.5), 1.5)


class Law(NamedTuple):
    function: Callable[[Situation, Values], Value]
    parameters: dict[str, tuple[float, float, float]]  # in its order: the usual, least and greatest value

    @property
    def usual(self) -> dict[str, float]:
        return {name: usual for name, (usual, _, _) in self.parameters.items()}


_SPEED, _JAM = {"desired_speed": (30.0, 1.0, 70.0)}, {"jam_gap": (2.0, 0.1, 12.0)}
_HEADWAY = {"headway": (1.0, 0.1, 5.0)}
_OVM = {
    "sensitivity": (0.85, 0.02, 5.0), "middle_speed": (6.75, 0.5, 30.0), "speed_range": (7.91, 0.5, 40.0),
    "steepness": (0.13, 0.005, 1.0), "shift": (1.57, 0.01, 6.0),
}  # fmt: skip
LAWS = {
    "idm": Law(
        intelligent, _SPEED | _HEADWAY | {"acceleration": (1.0, 0.1, 6.0), "braking": (1.5, 0.1, 6.0)} | _JAM
    ),
    "gipps": Law(
        gipps,
        _SPEED | {"reaction": (2 / 3, 0.2, 3.0), "acceleration": (1.7, 0.1, 6.0), "braking": (3.4, 0.3, 9.0)}
        | {"leader_braking": (3.2, 0.3, 9.0)} | _JAM,
    ),
    "newell": Law(newell, _SPEED | {"delay": (1.25, 0.3, 5.0)} | _JAM),
    "ovm": Law(optimal_velocity, _OVM),
    "fvdm": Law(
        full_velocity_difference, _OVM | {"sensitivity": (0.41, 0.02, 5.0), "matching": (0.5, 0.02, 3.0)}
    ),
    "acc": Law(
        adaptive_cruise,
        _SPEED | _HEADWAY | _JAM | {"gap_gain": (0.3, 0.005, 2.0), "speed_gain": (0.4, 0.02, 3.0)},
    ),
    "cacc": Law(
        cooperative_cruise,
        _SPEED | {"headway": (0.65, 0.2, 5.0)} | _JAM
        | {"gap_gain": (0.2, 0.005, 2.0), "rate_gain": (0.7, 0.02, 3.0)},
    ),
    "pid": Law(
        pid,
        _SPEED | _HEADWAY | _JAM
        | {"proportional": (1.0, 0.01, 3.0), "integral": (0.3, 0.001, 1.0), "derivative": (1.5, 0.02, 4.0)},
    ),
    "follower_stopper": Law(
        follower_stopper, {"desired_speed": (2.5, 0.5, 70.0), "response": (0.3, 0.1, 3.0)}
    ),
}  # fmt: skip
FITTED = tuple(LAWS)[:7]  # the others are controllers, and no models of people
USUAL_IDM = tuple(LAWS["idm"].usual.values())


@inline
def within_reason(acceleration: Value) -> Value:
    return lesser(greater(acceleration, -HARDEST_BRAKING), HARDEST_ACCELERATION)


@inline
def by_law(number: int, now: Situation, values: Values) -> Value:
    """For kernels, which cannot be handed a function. `number` counts the FITTED."""
    if number == 0:
        return intelligent(now, values)
    if number == 1:
        return gipps(now, values)
    if number == 2:
        return newell(now, values)
    if number == 3:
        return optimal_velocity(now, values)
    if number == 4:
        return full_velocity_difference(now, values)
    return adaptive_cruise(now, values) if number == 5 else cooperative_cruise(now, values)
