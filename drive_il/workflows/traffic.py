"""`traffic_driver=`: who drives the background vehicles, if not their rules or their logs."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from drive_il.compute.device import pick_device
from drive_il.errors import UserError
from drive_il.models.policy import Policy, load_policy
from drive_il.registry import build, names
from drive_il.scene.scene import Control
from drive_il.sim.driver import Driver
from drive_il.sim.idm import calibrated, is_calibrated
from drive_il.sim.logs.episode import LogEpisode
from drive_il.sim.protocol import Episode, Simulator
from drive_il.sim.traffic.logs import drivable_traffic
from drive_il.sim.traffic.simulator import WithTraffic
from drive_il.workflows.config import Common


def traffic_maker(config: Common) -> Callable[[Simulator, Sequence[Episode]], Simulator]:
    """What gives a simulator that was made for some episodes the config's traffic."""
    driver = _traffic_driver(config)
    return functools.partial(WithTraffic, driver=driver) if driver else lambda simulator, episodes: simulator


def traffic_fingerprint(config: Common) -> str | None:
    driver = _traffic_driver(config)
    return (
        driver.fingerprint() if isinstance(driver, Policy) else getattr(driver, "key", None) or _name(config)
    )


def traffic_notes(config: Common, episodes: Sequence[Episode]) -> list[str]:
    if not (name := _name(config)):
        return []
    if any(drivable_traffic(one) if isinstance(one, LogEpisode) else one.vehicles for one in episodes):
        return [f"The background vehicles were driven by {name}, so the scores compare only in that traffic."]
    return [f"These episodes have no background vehicle for traffic_driver={name} to drive."]


def _name(config: Common) -> str | None:
    return getattr(config, "traffic_driver", None)


def _traffic_driver(config: Common) -> Driver | None:
    if not (name := _name(config)):
        return None
    if config.sim.get("traffic_manager"):
        raise UserError(
            "traffic_driver= and sim.traffic_manager would both drive the traffic. Leave one out."
        )
    if name in names("driver"):
        driver = build("driver", {"name": name})
        if driver.control != Control.POLICY or hasattr(driver, "attach"):
            raise UserError(
                f"traffic_driver={name} needs more than its sensors. Name a run's folder, or idm."
            )
        return driver
    if not Path(name).exists():
        raise UserError(f"traffic_driver={name} is neither a run's folder nor a driver such as idm.")
    if is_calibrated(Path(name)):
        return calibrated(Path(name), varied=True)
    policy = load_policy(name)
    if policy.pixels != "rendered" and any(spec["name"] == "camera" for spec in policy.sensors.values()):
        raise UserError(
            f"traffic_driver={name} learned from {policy.pixels} pictures; traffic sees rendered ones."
        )
    return policy.to(pick_device(config.device)).eval()
