"""The one loop in which a driver drives."""

from collections.abc import Callable, Sequence

import torch

from drive_il.scene.scene import Control
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Driver, State, act, attach
from drive_il.sim.protocol import Episode, Simulator
from drive_il.sim.recorder import Recorder
from drive_il.world.past import PastRing


@torch.no_grad()
def rollout(
    simulator: Simulator,
    driver: Driver,
    episodes: Sequence[Episode],
    recorder: Recorder | None = None,
    on_ended: Callable[[int], object] = lambda seats: None,
    hold: int = 1,
) -> None:
    """Play the episodes side by side to their ends. `on_ended` is told how many seats have just finished.

    Without a recorder, a decision may last `hold` steps. The driver's `hold` then gives the actions.
    """
    simulator.reset(episodes, driver.control)
    attach(driver, simulator)
    world, rig = simulator.world, Rig(driver.sensors)
    world.past = past = PastRing(world)
    seats = world.seats["active"].nonzero()[:, 0]
    actions = torch.zeros((*world.seats.shape, 2), device=world.device)
    first = torch.ones(len(seats), dtype=torch.bool, device=world.device)
    state: State = None
    if recorder:
        recorder.note_world(seats)
    while len(seats):
        observation = rig.observe(world, seats)
        if driver.control != Control.POLICY:
            observation |= {name: simulator.labels[name][seats] for name in ("action", "pace")}
            observation["seat"] = seats
        chosen, state = act(driver, observation, state, first)
        actions[seats] = chosen
        if recorder:
            recorder.note_actions(seats, chosen, getattr(driver, "sharing", None))
            if gauges := getattr(driver, "gauges", None):
                recorder.note_gauges(seats, gauges)
        for held in range(hold):
            if held:
                actions[seats] = driver.hold(world, seats, chosen)  # type: ignore[attr-defined]
            simulator.step(actions)
            past.note()
        if recorder:
            recorder.note_world(seats)
        going_on = world.seats["active"][seats] > 0
        if not going_on.all():
            on_ended(len(seats) - int(going_on.sum()))
            seats, state = seats[going_on], None if state is None else state[going_on]
        first = first.new_zeros(len(seats))
