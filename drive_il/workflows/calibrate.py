"""`calibrate`: fit car-following laws, and the intent to change lanes, to the drivers of any logs."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from drive_il.calibration.fits import calibrate_law
from drive_il.calibration.intent import Track, fit_intent, intent_scores, tracks_in
from drive_il.calibration.pairs import Pairs, drives_in
from drive_il.datasets.splits import Portion, split_scenes
from drive_il.drivers.following import FITTED, LAWS
from drive_il.errors import UserError, unknown
from drive_il.files import read_versioned, write_versioned
from drive_il.models.weights import save_weights
from drive_il.progress import progress_bar
from drive_il.report.fits import write_fits_report
from drive_il.runs.folder import Run, claim
from drive_il.scene.scene import SPLITS
from drive_il.scene.store import SceneStore
from drive_il.sim.idm import LAW_VERSION, law_file
from drive_il.sim.logs.log import Log
from drive_il.workflows.again import slug
from drive_il.workflows.config import CalibrateConfig
from drive_il.workflows.data import open_logs, require_tracks

INTENT = "intent"
LEAST_CHANGES = 30  # to learn from
MOST_STEPS = 5_000_000  # of each kind in each split: further scenes would change no fit, and fill the memory


def calibrate(config: CalibrateConfig) -> Run:
    wanted = [*FITTED, INTENT] if config.models is None else list(map(str, np.atleast_1d(config.models)))
    for name in set(wanted) - {*FITTED, INTENT}:
        raise unknown("model", name, [*FITTED, INTENT])
    store = open_logs(config.data)
    require_tracks(store, config.data)
    path = Path(config.out or Path("runs") / f"calibrate-{slug(Path(config.data).name.partition('.')[0])}")
    identity = {"data": store.fingerprint(), "models": wanted, "seconds": config.seconds, "seed": config.seed}
    found = None if Run(path).report.exists() else _gather(store, config, wanted)
    with claim(path, "calibrate", asdict(config), identity) as run:
        if found:
            run.write("calibration", _fit(run, config, wanted, *found))
            write_fits_report(run)
    return run


def _gather(
    store: SceneStore, config: CalibrateConfig, wanted: list[str]
) -> tuple[dict[str, Pairs], dict[str, list[Track]], list[str]]:
    """By split: the pairs, if laws can be fitted, and the tracks, if intent can. With notes."""
    portions: dict[int, list[tuple[str, Portion]]] = defaultdict(list)
    for split, parts in split_scenes(list(store.entries)).items():
        for portion in parts:
            portions[portion.scene].append((split, portion))
    drives: dict[str, list[tuple[np.ndarray, str]]] = defaultdict(list)
    tracks: dict[str, list[Track]] = defaultdict(list)
    steps = dict.fromkeys(SPLITS, 0)
    with progress_bar("Finding drives", len(portions), unit="scene", delay_s=2) as bar:
        for index in np.random.default_rng(0).permutation(list(portions)).tolist():
            bar.update()
            wanting = [(split, portion) for split, portion in portions[index] if steps[split] < MOST_STEPS]
            if not (wanting and store.entries[index].track_rows):
                continue
            log = Log(scene := store.scene(index, cameras=()))
            following = drives_in(log, config.seconds) if wanted != [INTENT] else []
            changing = tracks_in(scene) if INTENT in wanted else []
            for split, portion in wanting:
                own = set(log.stints_between(portion.start, portion.end)["agent"].tolist())
                named = [
                    (rows, f"{scene.id}/{log.tracks.ids[agent]}") for agent, rows in following if agent in own
                ]
                drives[split] += named
                tracks[split] += (moved := [track for agent, track in changing if agent in own])
                steps[split] += max(
                    sum(len(rows) for rows, _ in named), sum(len(one.labels) for one in moved)
                )
    drives["train"] += drives.pop("validation", [])  # no law has anything to choose by them
    counts, changes = (
        [len(drives[split]) for split in ("train", "test")],
        sum(len(t.changes) for t in tracks["train"]),
    )
    lacks = {}
    if wanted != [INTENT] and not all(counts):
        lacks["laws"] = (
            f"{counts[0]} training and {counts[1]} held-out drivers "
            f"follow one leader for {config.seconds:g} s, "
            "and a law needs both."
        )
    if INTENT in wanted and (changes < LEAST_CHANGES or not all(tracks[split] for split in SPLITS)):
        lacks[INTENT] = (
            f"Intent needs {LEAST_CHANGES} lane changes to learn from, and held-out drivers. "
            f"There are {changes}."
        )
    if lacks and (config.models is not None or len(lacks) == 2):
        raise UserError(f"{config.data}: {' '.join(lacks.values())}")
    pairs = {split: Pairs.of(*zip(*own, strict=True)) for split, own in drives.items() if all(counts)}
    notes = [
        *lacks.values(),
        *["Only a random part of the scenes was read."] * (max(steps.values()) >= MOST_STEPS),
    ]
    return pairs, tracks if INTENT in wanted and INTENT not in lacks else {}, notes


def _fit(
    run: Run, config: CalibrateConfig, wanted: list[str], pairs: dict[str, Pairs],
    tracks: dict[str, list[Track]],
    notes: list[str],
) -> dict[str, Any]:  # fmt: skip
    laws, result = [name for name in wanted if name != INTENT and pairs], {}
    with progress_bar("Fitting", len(laws) + bool(tracks), unit="model") as bar:
        for law in laws:
            if not (file := law_file(run.path, law)).exists():
                write_versioned(file, LAW_VERSION, calibrate_law(law, pairs["train"], pairs["test"]))
            result[law] = {
                key: value for key, value in read_versioned(file, LAW_VERSION).items() if key != "drivers"
            }
            bar.update()
        intent = None
        if tracks:
            model = fit_intent(tracks["train"], tracks["validation"], config.seed)
            save_weights(model, run.path / INTENT / f"{INTENT}.json", LAW_VERSION, {})
            intent = intent_scores(model, tracks["test"])
            bar.update()
    return {
        "pairs": {split: len(own) for split, own in pairs.items()},
        "best": min(result, key=lambda law: _merit(result[law]), default=None),
        "laws": result,
        "intent": intent,
        "notes": notes + [note for law, fit in result.items() for note in _at_bounds(law, fit["pooled"])],
    }


def _at_bounds(law: str, pooled: dict[str, float]) -> list[str]:
    bounds = LAWS[law].parameters
    names = [
        name for name, value in pooled.items() if not 1.05 * bounds[name][1] < value < bounds[name][2] / 1.05
    ]
    return [f"At a bound, so not determined by these data: {', '.join(names)} of {law}."] * bool(names)


def _merit(fit: dict[str, Any]) -> tuple[bool, float]:
    """The least is best. A law that collides is of no use as traffic, however well it fits."""
    return fit["training_collision_rate"] > 0.01, fit["training_error"]
