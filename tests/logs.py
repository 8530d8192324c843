"""Logs whose motion is known in closed form."""

from dataclasses import replace

import numpy as np
from driving import straight

from drive_il.datasets.splits import Portion
from drive_il.evaluation.scores import trips_of
from drive_il.scene.scene import AgentKind, Scene, Tracks
from drive_il.sim.logs.episode import LogEpisode
from drive_il.sim.logs.log import Log
from drive_il.sim.logs.simulator import LogSimulator
from drive_il.sim.play import play

CAR = (4.0, 2.0, 1.5)
WHOLE = [Portion(0)]


def along_x(x, y, speed, acceleration=0.0, steps=80):
    """(steps, 5) states of a car that stays at rest once it has stopped."""
    time = np.minimum(np.arange(steps) / 10, -speed / acceleration if acceleration < 0 else np.inf)
    zeros = np.zeros(steps)
    return np.stack(
        [x + speed * time + acceleration * time**2 / 2, y + zeros, zeros, zeros, speed + acceleration * time],
        axis=1,
    )


def log_scene(*tracks, road_map=None, first_steps=None, kinds=None, **fields):
    """A scene of (steps, 5) states, in which rows of NaN are gaps."""
    first_steps = first_steps or [0] * len(tracks)
    agent = np.repeat(np.arange(len(tracks)), list(map(len, tracks)))
    step = np.concatenate(
        [first + np.arange(len(states)) for first, states in zip(first_steps, tracks, strict=True)]
    )
    states = np.concatenate(tracks)
    seen = np.isfinite(states).all(axis=1)
    ids, kinds = (
        [f"car{index}" for index in range(len(tracks))],
        np.array(kinds or [AgentKind.CAR] * len(tracks)),
    )
    joined = Tracks.of_rows(ids, kinds, np.tile(CAR, (len(ids), 1)), agent[seen], step[seen], states[seen])
    fields = {"id": "log", "source": "made_up", **fields}
    return Scene(steps=int(step.max()) + 1, road_map=road_map or straight(), tracks=joined, **fields)


def seat_first(scene, **options):
    """The episode in which agent 0 gives up its seat."""
    log = Log(scene)
    return replace(LogEpisode.of(log, log.stints[log.stints["agent"] == 0][:1]), **options)


def drive_log(driver, scene, **options):
    """The verdict, and the recording."""
    (recording,) = play(LogSimulator, driver, [seat_first(scene, **options)])
    return trips_of([recording.info])[0], recording
