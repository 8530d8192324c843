"""Logs of a known expert: cars that follow a leader who surges and slows, by IDM worked out here."""

import numpy as np
from freeways import freeway

from drive_il.scene.scene import STEP_S, Scene, Tracks
from drive_il.scene.store import SceneStore

LENGTH = 4.5
SPLITS = ("train", "train", "train", "validation", "test")


def follower_store(folder, scenes=20, seconds=20, headways=(1.2,)):
    """Followers take the `headways` in turn. Each starts at any gap, so it shows how it gets to its own."""
    rng, steps = np.random.default_rng(0), round(seconds / STEP_S)
    headway, time = np.resize(headways, scenes), np.arange(steps)[:, None] * STEP_S
    waves = [np.sin(time * rng.uniform(0.15, 0.5, scenes) + rng.uniform(0, 7, scenes)) for _ in range(2)]
    speed, x = np.zeros((2, 2, steps, scenes))
    speed[1] = rng.uniform(7, 13, scenes) + 2.2 * sum(waves)
    x[1] = 100 + np.cumsum(speed[1], axis=0) * STEP_S
    speed[0, 0] = speed[1, 0] + rng.uniform(-1, 1, scenes)
    x[0, 0] = x[1, 0] - LENGTH - 2 - speed[0, 0] * rng.uniform(0.6, 2.4, scenes)
    for now in range(steps - 1):
        own, gap = speed[0, now], x[1, now] - x[0, now] - LENGTH
        wanted = 2 + (own * headway + own * (own - speed[1, now]) / (2 * np.sqrt(1.5 * 2))).clip(min=0)
        acceleration = (1.5 * (1 - (own / 30) ** 4 - (wanted / gap) ** 2)).clip(min=-3)
        speed[0, now + 1] = (own + acceleration * STEP_S).clip(min=0)
        x[0, now + 1] = x[0, now] + (own + speed[0, now + 1]) / 2 * STEP_S
    road, store, made = freeway(400 + 40 * seconds), SceneStore.open_for_writing(folder), []
    for index in range(scenes):
        states = np.zeros((2, steps, 5))
        states[..., 0], states[..., 4] = x[..., index], speed[..., index]
        ids, rows = [f"follower{index}", "leader"], (np.repeat([0, 1], steps), np.tile(np.arange(steps), 2))
        tracks = Tracks.of_rows(
            ids, np.ones(2), np.tile([LENGTH, 1.8, 1.5], (2, 1)), *rows, states.reshape(-1, 5)
        )
        info = {"drivers": ids[:1], "exact_split": True, "headway": float(headway[index])}
        made.append(Scene(str(index), "followers", steps, road, tracks, info=info, split=SPLITS[index % 5]))
    store.append(made)
    return folder
