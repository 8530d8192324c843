"""A run's test, with a row of plain values for each drive."""

from typing import Any

from drive_il.errors import UserError
from drive_il.report.episodes import Outcome, outcomes_of
from drive_il.runs.folder import Run
from drive_il.scene.store import SceneStore


def driven(run: Run) -> tuple[SceneStore, list[Outcome]]:
    if not (run.has("summary") and run.episodes.is_dir()):
        raise UserError(f"{run.path} holds no finished test by driving.")
    store = SceneStore(run.episodes)
    return store, outcomes_of(store)


def episode_rows(run: Run) -> list[dict[str, Any]]:
    outcomes = driven(run)[1]
    kinds = dict.fromkeys(kind for one in outcomes for kind in one.trip.counts)
    return [
        {
            "episode": one.number,
            "scene": one.entry.id,
            "map": one.entry.map_name,
            "condition": one.entry.info["condition"],
            "weather": one.entry.weather,
            "ending": one.trip.ending,
            "success": one.trip.success,
            "driving_score": one.trip.driving_score,
            "route_completion": one.trip.route_completion,
            "route_length_m": one.trip.route_length_m,
            "driven_m": one.trip.driven_m,
            "duration_s": one.trip.duration_s,
            **{kind: one.trip.counts.get(kind, 0) for kind in kinds},
        }
        for one in outcomes
    ]
