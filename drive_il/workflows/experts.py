"""Which driver or teacher a config names."""

import copy
import uuid
from pathlib import Path

from drive_il.compute.device import pick_device
from drive_il.drivers.following import LAWS
from drive_il.errors import UserError
from drive_il.models.policy import Policy, load_policy
from drive_il.registry import build, names
from drive_il.sim.driver import Driver
from drive_il.sim.idm import DRIVERS, Follower, calibrated, is_calibrated
from drive_il.sim.mpc import MpcTeacher  # noqa: F401  (it registers itself)
from drive_il.sim.teachers import DriverTeacher, Taught, Teacher
from drive_il.workflows.config import Common
from drive_il.workflows.pixels import refuse_strange_pixels
from drive_il.workflows.setup import top_speed


def load_driver(config: Common, name: str, key: str = "driver") -> Driver:
    if (law := getattr(config, "law", {}) if key == "driver" else {}) and name not in DRIVERS:
        raise UserError(f"law.{min(law)}= is for a driver that is one of: {', '.join(DRIVERS)}.")
    for setting, (_, least, most) in LAWS[name].parameters.items() if law else ():
        if isinstance(value := law.get(setting), int | float) and not least <= value <= most:
            raise UserError(f"law.{setting} of {name} must be from {least:g} to {most:g}, not {value}.")
    if name in names("driver"):
        return build("driver", {**law, "name": name})
    if is_calibrated(Path(name)):
        return calibrated(Path(name), varied=False)
    if name in names("teacher"):
        return Taught(load_teacher(config, key, name)[0])
    return _saved_policy(key, name, {*names("driver"), *names("teacher")})


def load_teacher(config: Common, key: str, name: str, given: Driver | None = None) -> tuple[Teacher, str]:
    """The teacher that the setting `key` names, or else that is `given`; and its fingerprint."""
    if given is None and name in names("teacher"):
        return build("teacher", {"name": name}, top_speed=top_speed(config)), name
    if isinstance(given, Taught):
        return given.teacher, fingerprint(given, name)
    driver = given or _saved_policy(key, name, set(names("teacher")))
    if isinstance(driver, Policy) and driver.pixels == "recorded":
        raise UserError(
            f"{key}={name} learned from recorded pictures, so it cannot teach from rendered ones."
        )
    refuse_strange_pixels(config, driver, f"{key}={name}")
    return DriverTeacher(ready_to_drive(driver, config)), fingerprint(driver, name)


def _saved_policy(key: str, name: str, others: set[str]) -> Policy:
    if not Path(name).exists():
        raise UserError(f"{key}={name} is neither a run's folder nor one of: {', '.join(sorted(others))}.")
    return load_policy(name)


def fingerprint(driver: Driver, name: str) -> str:
    """Nothing tells one function from another, so their runs never resume."""
    if isinstance(driver, Policy):
        return driver.fingerprint()
    if isinstance(driver, Follower) and driver.key:
        return driver.key
    return name if name in (*names("driver"), *names("teacher")) else uuid.uuid4().hex


def ready_to_drive(driver: Driver, config: Common) -> Driver:
    """A policy is copied, so that the caller's stays on its device and in its mode."""
    return (
        copy.deepcopy(driver).to(pick_device(config.device)).eval() if isinstance(driver, Policy) else driver
    )
