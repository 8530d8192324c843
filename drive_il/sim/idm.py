"""IDM and the other car-following laws as drivers, with MOBIL's lane changes (Kesting et al., 2007)."""

import hashlib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch

from drive_il.drivers.following import LAWS, Situation, within_reason
from drive_il.errors import UserError, unknown
from drive_il.files import read_versioned
from drive_il.registry import register
from drive_il.runs.folder import Run
from drive_il.scene.scene import Control
from drive_il.sensors.neighbours import LEFT_LANE, NONE, OWN_LANE, RIGHT_LANE, Around
from drive_il.sim.driver import Observation, SensorSpecs, State
from drive_il.world.dynamics import MAX_BRAKING

LAW_VERSION = 1  # of a calibrated law's file
# Changes to the left and to the right start by turns, this far apart, so that two cars never take one gap.
TURN_STEPS = 10
SETTLED_M = 0.7  # from its lane's centre, before it thinks of another change
PULLING_OUT_M = 6.0  # the room that it needs to steer around a leader at rest
_OWN = slice(OWN_LANE, OWN_LANE + 1)


class Mobil(NamedTuple):
    politeness: float = 0.5  # the weight of the followers' gain, against its own
    threshold: float = 0.1  # the gain in m/s² that is worth a change; math.inf keeps it in its lane
    safe_braking: float = 4.0  # the most that a change may ask of anyone
    right_bias: float = 0.0  # added to the gain of a change to the right, and taken from one to the left


class Follower:
    """`settings` are parameters of its `law`, in metres and seconds, and fields of Mobil."""

    law = "idm"
    sensors: SensorSpecs = {"neighbours": {"name": "neighbours"}}  # noqa: RUF012
    control = Control.POLICY
    key: str | None = None  # of the calibration that it comes from

    def __init__(self, **settings: float) -> None:
        usual = LAWS[self.law].usual
        for name, value in settings.items():
            if name not in (*usual, *Mobil._fields):
                raise unknown(f"setting of the driver '{self.law}':", name, [*usual, *Mobil._fields])
            positive = name in usual or name == "safe_braking"
            if not isinstance(value, int | float) or math.isnan(value) or (positive and not value > 0):
                raise UserError(
                    f"The driver '{self.law}': {name} must be {'above 0' if positive else 'a number'}, "
                    f"not {value!r}."
                )
        self.values = torch.tensor([[float(settings.get(name, value)) for name, value in usual.items()]])
        self.mobil = Mobil(**{name: value for name, value in settings.items() if name not in usual})

    def __call__(
        self, observation: Observation, state: State, first: torch.Tensor
    ) -> tuple[torch.Tensor, State]:
        """A row's state: the change under way (-1 left, 1 right), where its lane was, and its command."""
        around, self.values = Around.of(observation["neighbours"]), self.values.to(first.device)
        centre = around.centre[:, _OWN]
        change, centre_before, previous = (
            centre.new_zeros((len(first), 3)) if state is None else state
        ).split(1, dim=1)
        arrived = (centre - centre_before).abs() > 1  # the nearest lane is another now
        change, previous = change * ~(arrived | first[:, None]), previous * ~first[:, None]
        values = (
            self.values[observation["lot"] % len(self.values)] if "lot" in observation else self.values
        ).split(1, 1)

        def law(
            speed: torch.Tensor, gap: torch.Tensor, leader_speed: Any, leader_acceleration: Any = 0.0
        ) -> torch.Tensor:
            now = Situation(speed, gap, leader_speed + 0 * gap, leader_acceleration, previous, around.limit)
            return LAWS[self.law].function(now, values)

        following = law(around.speed, around.leader_gap, around.leader_speed, around.leader_acceleration)
        ending = law(around.speed, around.end_gap, 0.0)
        in_lane = torch.where(around.end_gap < NONE, following.minimum(ending), following)
        change = self._mobil(around, in_lane, change, law) if around.exists[:, ::2].any() else 0 * change
        lane = (OWN_LANE + change).long()
        acceleration = within_reason(in_lane.gather(1, lane).minimum(following[:, _OWN])).clamp(
            min=-MAX_BRAKING
        )
        action = torch.cat([acceleration, around.steering.gather(1, lane)], 1)
        return action, torch.cat(
            [change, centre, acceleration.where(around.speed > 0, acceleration.relu())], 1
        )

    def _mobil(self, around: Around, own: torch.Tensor, change: torch.Tensor, law: Any) -> torch.Tensor:
        """The (rows, 1) `change` to make now, given the car's `own` (rows, 3) acceleration in each lane."""
        (politeness, threshold, safe_braking, right_bias), speed, gap = (
            self.mobil,
            around.follower_speed,
            around.follower_gap,
        )
        behind_it = law(speed, gap, around.speed)
        without_it = law(speed, gap + around.length + around.leader_gap, around.leader_speed)
        followed = gap < NONE
        burden = (without_it - behind_it).clamp(max=MAX_BRAKING) * followed
        safe = (around.exists > 0) & (own >= -safe_braking) & ((behind_it >= -safe_braking) | ~followed)
        safe &= (around.leader_gap > 0) & (gap > 0)  # some laws brake only mildly, even for an overlap

        gain = own - own[:, _OWN] + politeness * (burden[:, _OWN] - burden) - threshold
        gain[:, LEFT_LANE] -= right_bias
        gain[:, RIGHT_LANE] += right_bias
        gain = gain.masked_fill(~safe, -math.inf)
        gain[:, OWN_LANE] = 0
        best, lane = gain.max(dim=1, keepdim=True)
        its_turn = around.step % (2 * TURN_STEPS) == TURN_STEPS * (lane == RIGHT_LANE)
        room = around.leader_gap[:, _OWN] + 2 * around.leader_speed[:, _OWN]
        ready = (change == 0) & (around.centre[:, _OWN].abs() < SETTLED_M) & (room > PULLING_OUT_M)
        change = torch.where(ready & its_turn & (best > 0), lane - OWN_LANE, change)
        return change * safe.gather(1, (OWN_LANE + change).long())


def _following(law: str) -> type[Follower]:
    return type(law.title().replace("_", ""), (Follower,), {"law": law, "__module__": __name__})


DRIVERS = {law: _following(law) for law in LAWS}
Idm = DRIVERS["idm"]
register("driver", "idm")(Idm)
register("driver", "gipps")(DRIVERS["gipps"])
register("driver", "newell")(DRIVERS["newell"])
register("driver", "ovm")(DRIVERS["ovm"])
register("driver", "fvdm")(DRIVERS["fvdm"])
register("driver", "acc")(DRIVERS["acc"])
register("driver", "cacc")(DRIVERS["cacc"])
register("driver", "pid")(DRIVERS["pid"])
register("driver", "follower_stopper")(DRIVERS["follower_stopper"])


def law_file(run: Path, law: str) -> Path:
    return run / "laws" / f"{law}.json"


def is_calibrated(path: Path) -> bool:
    return Run(path).has("calibration") or (path.suffix == ".json" and path.is_file())


def calibrated(path: Path, varied: bool) -> Follower:
    """From a law's file, or the best of a run of `calibrate`. If `varied`, each car is one of its drivers."""
    if path.is_dir():
        if (best := Run(path).read("calibration").get("best")) not in LAWS:
            raise UserError(f"{path} fitted no car-following law.")
        path = law_file(path, best)
    fit: Mapping[str, Any] = read_versioned(path, LAW_VERSION)
    try:
        driver, names = DRIVERS[fit["law"]](**fit["pooled"]), LAWS[fit["law"]].parameters
        if varied:
            driver.values = torch.tensor([fit["drivers"][name] for name in names], dtype=torch.float32).T
            driver.sensors = {**driver.sensors, "lot": {"name": "lot"}}
        if not (driver.values.ndim == 2 and len(driver.values) and (driver.values > 0).all()):
            raise ValueError("its drivers' parameters must be above 0")
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged, or is no law from `drive-il calibrate` ({error}).") from error
    driver.key = hashlib.sha256(path.read_bytes()).hexdigest()
    return driver
