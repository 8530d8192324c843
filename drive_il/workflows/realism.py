"""The table of `suite=realism`: the driver, the humans, IDM with MOBIL and cloning, on the same episodes."""

from typing import Any

from drive_il.evaluation.realism import BINS, human_scores, realism_scores, resampled_units
from drive_il.evaluation.realism_suite import RealismSuite
from drive_il.models.policy import SPEC_FILE, Policy, load_policy
from drive_il.progress import progress_bar
from drive_il.registry import build
from drive_il.runs.folder import Run
from drive_il.scene.store import SceneStore
from drive_il.sim.driver import Driver
from drive_il.sim.play import batches, play
from drive_il.workflows.config import Testing
from drive_il.workflows.experts import ready_to_drive
from drive_il.workflows.setup import simulator_maker


def clone_of(run: Run) -> Policy | None:
    return load_policy(run.clone.policy) if (run.clone.policy / SPEC_FILE).is_file() else None


def compare_with_humans(run: Run, config: Testing, suite: RealismSuite) -> tuple[dict[str, Any], list[str]]:
    """The summary's `realism`, once the driver's episodes are in the run's folder; and notes."""
    episodes, make_simulator = suite.episodes, simulator_maker(config)

    def scores(driver: Driver, description: str) -> dict[str, Any]:
        driver = ready_to_drive(driver, config)
        with progress_bar(description, sum(episode.seats for episode in episodes), 0, unit="drive") as bar:
            played = (play(make_simulator, driver, batch, bar.update) for batch in batches(episodes))
            return realism_scores(episodes, (scene for scenes in played for scene in scenes))

    clone = clone_of(run)
    section = {
        "driver": realism_scores(episodes, SceneStore(run.episodes)),
        "humans": human_scores(episodes),
        "idm": scores(build("driver", {"name": "idm"}), "IDM"),
        **({"cloning": scores(clone, "Cloning")} if clone else {}),
        "beside": {name: scores(driver, "Beside") for name, driver in suite.beside.items()},
        "bins": BINS,
        "resampled": resampled_units(episodes)[0],
    }
    hint = "No cloned policy came with this driver. To compare with one, add suite.beside=[RUN]."
    return section, [] if clone or suite.beside else [hint]
