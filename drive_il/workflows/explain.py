"""`explain`: why a run's policy braked, what it looked at and which module failed it, into its report."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from drive_il.compute.device import keep_freed_memory
from drive_il.errors import UserError, unknown
from drive_il.evaluation import saliency
from drive_il.evaluation.blame import share_blame
from drive_il.evaluation.causes import actors_of, hard_brakes, scripted_causes, why
from drive_il.evaluation.recall import Recall
from drive_il.evaluation.suites import only_episode
from drive_il.models.modular import ModularHead
from drive_il.models.novelty import largest_picture
from drive_il.models.policy import Policy, load_policy
from drive_il.progress import progress_bar
from drive_il.report.episodes import Outcome, outcomes_of, pick_failures
from drive_il.report.page import write_report
from drive_il.report.readouts import readouts
from drive_il.runs.folder import Run, locked
from drive_il.scene.store import SceneStore
from drive_il.workflows.config import TrainConfig
from drive_il.workflows.driving import TEST_SEED
from drive_il.workflows.repeat import stored_config
from drive_il.workflows.seating import Seating
from drive_il.workflows.setup import simulator_maker
from drive_il.workflows.suites import make_suite

Item = TypeVar("Item")

PLACES = ("towns", "map", "routes", "suite.file", "traffic_driver")
MOST_EPISODES = 300  # whose brakes are explained
CHECKED_EPISODES, CHECKED_FRAMES = 16, 8


def explain(
    path: str | os.PathLike, *overrides: str, method: str = saliency.METHODS[0], failures: int = 8
) -> Run:
    """Write `explanations.json`, and the report anew. `overrides` say where maps have moved to.

    `method` is Captum's for saliency. So many `failures` are driven again, to share the blame.
    """
    run = Run(Path(path).expanduser())
    if method not in saliency.METHODS:
        raise unknown("method", method, saliency.METHODS)
    if failures not in range(1001):
        raise UserError(f"The number of failures must be from 0 to 1000, not {failures}.")
    if not run.has("summary"):
        raise UserError(f"{run.path} holds no finished run of train or evaluate.")
    if run.summary.get("pixels") in ("recorded", "carla"):
        raise UserError(
            f"{run.path} was tested on {run.summary['pixels']} pictures, which cannot be rendered again."
        )
    policy, store = load_policy(run.path), SceneStore(run.episodes)
    for key in {override.partition("=")[0] for override in overrides} - set(PLACES):
        raise UserError(
            f"`drive-il explain` takes only where files have moved to ({', '.join(PLACES)}), not '{key}'."
        )
    config = stored_config(run, [f"out={run.path}", "device=cpu", *overrides], "explain")
    seating = Seating(config, run.summary.get("ride", {}).get("preference"))
    policy = seating.adjusted(policy).requires_grad_(False)  # type: ignore[attr-defined]
    keep_freed_memory()
    with locked(run.path):
        outcomes = [one for one in outcomes_of(store) if one.entry.seat_steps]
        notes = [f"Brakes were explained in {MOST_EPISODES} of the episodes."] * (
            len(outcomes) > MOST_EPISODES
        )
        if config.plan != "own":
            notes.append(f"These explain the policy's own action. It drove with plan={config.plan}.")
        blame, lack = _blame(run, policy, seating, outcomes, failures)
        explanations = {
            "brakes": _brakes(policy, store, _spread(outcomes, MOST_EPISODES)),
            "saliency": _checks(policy, store, _spread(outcomes, CHECKED_EPISODES), method),
            "blame": blame,
            "notes": notes + lack,
        }
        run.write("explanations", explanations)
        write_report(run, functools.partial(readouts, policy, method))
    return run


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    """By lot, since suites take their kinds in turn."""
    return [items[at] for at in sorted(np.random.default_rng(0).permutation(len(items))[:count])]


def _brakes(policy: Policy, store: SceneStore, outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    brakes = []
    with progress_bar("Explaining", len(outcomes), unit="drive") as bar:
        for one in outcomes:
            scene = store[one.scene]
            steps, scripted = hard_brakes(scene, one.seat), scripted_causes(scene)
            recall = Recall(policy, scene, one.seat) if steps else None
            for step, cause in ((step, why(recall, step)) for step in steps if recall):
                where = {"episode": one.number, "condition": scene.info.get("condition", ""), "step": step}
                named = cause.agent in scripted if "cause" in scene.info else None
                by_actor = cause.agent in actors_of(scene)
                brakes.append(
                    {
                        **where,
                        "sentence": cause.sentence,
                        "agent": cause.agent,
                        "scripted": named,
                        "by_actor": by_actor,
                    }
                )
            bar.update()
    return brakes


def _checks(policy: Policy, store: SceneStore, outcomes: Sequence[Outcome], method: str) -> dict[str, Any]:
    if largest_picture(policy.encoder) is None:
        return {}
    recalls = [Recall(policy, store[one.scene], one.seat) for one in outcomes]
    steps = [
        np.linspace(0, one.scene.drives[one.seat].steps - 1, CHECKED_FRAMES).astype(int) for one in recalls
    ]
    return saliency.checks(policy, list(map(Recall.seen, recalls, steps)), method)


def _blame(
    run: Run, policy: Policy, seating: Seating, outcomes: Sequence[Outcome], count: int
) -> tuple[dict[str, Any] | None, list[str]]:
    """Or else a note on why there is none."""
    config = seating.config
    if not isinstance(policy.head, ModularHead):
        return None, ["Only a modular policy's failures can be shared among modules."]
    if run.summary["simulator"] != "embedded" or "log" in outcomes[0].entry.info:
        return None, ["Failures are shared among modules only in the embedded simulator's towns."]
    failed = [pick.outcome for pick in pick_failures([one for one in outcomes if not one.trip.success])][
        :count
    ]
    if not failed:
        return None, ["There was no failure to share among its modules."] * bool(count)
    suite = make_suite(
        config, TEST_SEED if isinstance(config, TrainConfig) else config.seed, policy.learned_in
    )
    if number := getattr(config, "episode", None):
        suite = only_episode(suite, number)
    if [episode.name for episode in suite.episodes] != [
        entry.id for entry in SceneStore(run.episodes).entries
    ]:
        raise UserError(
            f"The episodes of {run.path} cannot be made again. If its maps have moved, add towns=."
        )
    episodes = [suite.episodes[one.scene] for one in failed]
    blame = share_blame(policy, simulator_maker(config), episodes, seating.seated)
    return {**blame, "episodes": [one.number for one in failed]}, []
