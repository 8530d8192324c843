"""Drive a suite into a run's folder, beside the baselines, and write the summary and the report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from drive_il.algorithms.gates import ObservedAlarm, SharedWheel
from drive_il.evaluation.doubt import doubt_scores, fallback_scores
from drive_il.evaluation.fallback import alarm_scores
from drive_il.evaluation.likeness import closed_loop_likeness, open_loop_errors
from drive_il.evaluation.logs import LogSuite, pinned
from drive_il.evaluation.realism_suite import RealismSuite
from drive_il.evaluation.result_writing import write_results
from drive_il.evaluation.ride import ride_scores
from drive_il.evaluation.suites import Suite, summarise
from drive_il.evaluation.tasks.measures import task_scores
from drive_il.models.policy import Policy
from drive_il.report.page import write_report
from drive_il.runs.folder import Run
from drive_il.scene.store import SceneStore
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import ConstantVelocity, Driver, Expert, Human
from drive_il.sim.play import SERVER_FAILURE, batches, play, play_into
from drive_il.sim.protocol import Episode
from drive_il.sim.teachers import Teacher
from drive_il.workflows.config import Testing
from drive_il.workflows.data import has_camera
from drive_il.workflows.pixels import pixels_note
from drive_il.workflows.realism import compare_with_humans
from drive_il.workflows.seating import Seating
from drive_il.workflows.setup import in_carla, shown_pixels, simulator_maker
from drive_il.workflows.towns import names_by_key
from drive_il.workflows.traffic import traffic_notes


def towns_of(suite: Suite) -> dict[str, str]:
    if isinstance(suite, LogSuite):
        return {}
    return names_by_key(list(dict.fromkeys(episode.road_map for episode in suite.episodes)))


def score_into(run: Run, config: Testing, driver: Driver, name: str, suite: Suite, teacher: Teacher) -> None:
    """Do whatever is not yet done of the episodes, the summary and the report. `teacher` is the fallback."""
    if not run.has("summary"):
        seating = Seating.of(config, driver)
        driver = seating.adjusted(driver)
        summary = {"driver": name, **_scores(run.episodes, config, seating.seated(driver), suite, "Driving")}
        if isinstance(suite, RealismSuite):
            summary["realism"], notes = compare_with_humans(run, config, suite)
            summary["notes"] += notes
        else:
            summary |= _baselines(run, config, driver, suite)
        if isinstance(driver, Policy) and driver.uncertainty:
            tails, preference = driver.uncertainty.tails.cpu().numpy(), seating.preference or 0.0
            summary["uncertainty"] = doubt_scores(SceneStore(run.episodes), tails, preference)
            summary["uncertainty"]["thresholds"] = driver.uncertainty.alarm.thresholds.tolist()
        if seating.enveloped or "preference" in driver.sensors:
            summary["ride"] = {"preference": seating.preference, **ride_scores(SceneStore(run.episodes))}
        if config.fallback:
            assert isinstance(driver, Policy)
            summary["with_fallback"] = _with_fallback(run, seating, driver, suite, teacher)
        summary["privileged"] = Rig(seating.seated(driver).sensors).privileged
        if isinstance(driver, Policy) and hasattr(driver.head, "readable"):
            summary["weights"] = driver.head.readable()
        summary["notes"] += _caveats(seating, driver, suite)
        for key, whose in (("expert", "The expert's"), ("with_fallback", "The fallback's")):
            if failed := summary.get(key, {}).get("server_failures"):
                summary["notes"].append(
                    f"{whose} scores lack {len(failed)} episodes, on which the server failed."
                )
        if has_camera(driver.sensors) and shown_pixels(config) == "carla":
            summary["pixels"] = "carla"
        elif has_camera(driver.sensors) and in_carla(config):
            summary["notes"].append("The driver was shown our renderer's pictures, and not CARLA's.")
            if suite.benchmark:
                summary["benchmark"]["official"] = False
        if suite.benchmark:
            summary["benchmark"]["official"] &= not config.traffic_driver
            if summary["benchmark"]["official"]:
                summary["suite"] = suite.title.replace("-style", "", 1)
            write_results(run.leaderboard_results, suite.episodes, SceneStore(run.episodes), summary)
        run.write("summary", summary)
    if not run.report.exists():
        write_report(run)


def _with_fallback(
    run: Run, seating: Seating, policy: Policy, suite: Suite, teacher: Teacher
) -> dict[str, Any]:
    slowing = policy.monitor is None
    guarded = seating.seated(
        policy if slowing else SharedWheel(policy, teacher, ObservedAlarm(policy), 0), True
    )
    store = _drive(run.fallback_episodes, seating.config, guarded, suite.episodes, "With fallback")
    own = fallback_scores(store) if policy.monitor is None else alarm_scores(store, policy.monitor.tolerance)
    return {**_summarise(suite, store), **own}


def _baselines(run: Run, config: Testing, driver: Driver, suite: Suite) -> dict[str, Any]:
    in_logs, scores = isinstance(suite, LogSuite), {}
    if not isinstance(driver, Expert):
        expert, name = (Human(), "Log") if in_logs else (Expert(), "Expert")
        scores["expert"] = _scores(run.expert_episodes, config, expert, suite, name)
    if in_logs and not isinstance(driver, ConstantVelocity):
        folder = run.constant_velocity_episodes
        scores["constant_velocity"] = _scores(folder, config, ConstantVelocity(), suite, "Constant velocity")
    return scores


def _scores(folder: Path, config: Testing, driver: Driver, suite: Suite, description: str) -> dict[str, Any]:
    store = _drive(folder, config, driver, suite.episodes, description)
    scores = _summarise(suite, store)
    if suite.episodes[0].layout:
        scores["task"] = task_scores(store, config.suite["name"], suite.sections.get("ring"))
    if isinstance(suite, LogSuite):
        along, make_simulator = pinned(suite.episodes), simulator_maker(config)
        watched = (scene for batch in batches(along) for scene in play(make_simulator, driver, batch))
        likeness = closed_loop_likeness(suite.episodes, store, suite.units)
        for part in (likeness, open_loop_errors(along, watched, suite.units)):
            scores |= {**part, "intervals": scores["intervals"] | part["intervals"]}
        scores["left_out"] = dict(suite.left_out)
    return scores


def _summarise(suite: Suite, store: SceneStore) -> dict[str, Any]:
    """An episode on which the server failed is named, and has no part in the scores."""
    played, failures, notes = [], [], []
    for number, (episode, entry) in enumerate(zip(suite.episodes, store.entries, strict=True), start=1):
        if SERVER_FAILURE in entry.info:
            name = f"route {episode.itinerary.id}" if episode.itinerary else f"episode {number}"
            failures.append({"episode": number, "scene": entry.id, "cause": entry.info[SERVER_FAILURE]})
            notes.append(
                f"The server failed on {name} ({episode.group}), which is left out of the scores: "
                f"{entry.info[SERVER_FAILURE]}."
            )
        else:
            played.append(episode)
    scores = summarise(replace(suite, episodes=played), store)
    if served := [entry for entry in store.entries if "carla" in entry.info]:
        bare = dict.fromkeys(entry.map_name for entry in served if not entry.info["carla"]["scenery"])
        notes += [f"{name} was built from OpenDRIVE, so in CARLA it has no scenery." for name in bare]
        if unspawned := sum(entry.info["carla"]["unspawned"] for entry in served):
            notes.append(
                f"CARLA found no room for {unspawned} of {sum(one.agents for one in played)} road users."
            )
        unlit = {entry.map_name: entry.info["carla"]["unlit"] for entry in served}
        notes += [
            f"CARLA showed no colour for {count} of the traffic lights of {name}, so those were not judged."
            for name, count in unlit.items()
            if count
        ]
        versions = sorted({entry.info["carla"]["version"] for entry in served})
        scores |= {"carla_versions": versions, "server_failures": failures}
        if "benchmark" in scores and (failures or bare):
            scores["benchmark"]["official"] = False
            notes.append("So this is no published benchmark's score.")
    return {**scores, "notes": scores["notes"] + notes}


def _drive(
    folder: Path, config: Testing, driver: Driver, episodes: Sequence[Episode], description: str
) -> SceneStore:
    store = SceneStore.open_for_writing(folder)
    play_into(store, simulator_maker(config), lambda batch: driver, episodes, description)
    return store


def _caveats(seating: Seating, driver: Driver, suite: Suite) -> list[str]:
    config = seating.config
    learned_in = driver.learned_in if isinstance(driver, Policy) else {}
    meant_as_new = [one for one in suite.episodes if one.condition == "town" or not (one.shift or one.layout)]
    seen = [learned_in[key] for key in towns_of(replace(suite, episodes=meant_as_new)) if key in learned_in]
    notes = [f"The policy was trained in {town}, so this is no test of a new town." for town in seen]
    if privileged := Rig(driver.sensors).privileged:
        notes.append(f"The driver sees privileged state, through: {', '.join(privileged)}.")
    if seating.enveloped:
        notes.append("The envelope had the last word on acceleration, and it reads true states.")
    if strange := pixels_note(config, driver):
        notes.append(strange)
    elif isinstance(suite, LogSuite) and has_camera(driver.sensors):
        notes.append("The driver's pictures were rendered from the logs' maps and tracks, and not recorded.")
    if config.sim.get("traffic_manager") and not suite.benchmark:  # a benchmark's notes say so already
        notes.append("The traffic was steered by CARLA's Traffic Manager.")
    if config.expert_speed and not isinstance(suite, LogSuite):
        notes.append(f"The expert keeps under {config.expert_speed:g} km/h.")
    return notes + traffic_notes(config, suite.episodes)
