"""A driver as a config wants it to drive: for a passenger, within the envelope, and watching its doubts."""

from dataclasses import dataclass

from drive_il.algorithms.gates import Alarm
from drive_il.errors import UserError, unknown
from drive_il.models.policy import Policy
from drive_il.models.watchful import PLANS, Watchful
from drive_il.sim.driver import Driver
from drive_il.sim.envelope import Enveloped
from drive_il.workflows.config import Testing
from drive_il.workflows.experts import ready_to_drive
from drive_il.workflows.passenger import fit_preference


@dataclass(frozen=True)
class Seating:
    config: Testing
    preference: float | None

    @classmethod
    def of(cls, config: Testing, driver: Driver) -> "Seating":
        """Refuse what this driver cannot do, before anything is written."""
        policy = driver if isinstance(driver, Policy) else None
        if config.plan not in PLANS:
            raise unknown("plan", config.plan, PLANS)
        if config.plan != "own" and not (policy and policy.uncertainty):
            raise UserError("plan= needs a policy with an uncertainty, as from experiment=uncertain.")
        if config.point_estimates and not (policy and hasattr(policy.head, "point_estimates")):
            raise UserError("point_estimates=true needs a modular policy, as from policy=modular.")
        if config.preference is not None and not (policy and "preference" in policy.sensors):
            raise UserError(
                "preference= needs a policy with the sensor `preference`, such as policy=modular."
            )
        if config.fallback and policy is None:
            raise UserError("fallback=true needs a trained policy as the driver.")
        if config.fallback and policy and not policy.uncertainty:
            Alarm(policy)
        return cls(config, None if config.preference is None else fit_preference(config.preference))

    @property
    def enveloped(self) -> bool:
        return self.preference is not None if self.config.envelope is None else self.config.envelope

    def adjusted(self, driver: Driver) -> Driver:
        """A policy's copy, on its device and with the settings that lie within it."""
        driver = ready_to_drive(driver, self.config)
        if isinstance(driver, Policy):
            if self.preference is not None:
                driver.sensors = {
                    **driver.sensors,
                    "preference": {"name": "preference", "value": self.preference},
                }
            for part in driver.modules():
                if self.config.point_estimates and hasattr(part, "point_estimates"):
                    part.point_estimates = True  # type: ignore[assignment]
        return driver

    def seated(self, adjusted: Driver, fallback: bool = False) -> Driver:
        if isinstance(adjusted, Policy) and adjusted.uncertainty:
            adjusted = Watchful(adjusted, self.config.plan, fallback)
        return Enveloped(adjusted) if self.enveloped else adjusted
