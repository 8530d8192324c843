"""Open what `data=` names, with the recorded pictures that a policy needs and no others."""

from pathlib import Path

from drive_il.datasets.conversion import has_cameras, open_store
from drive_il.errors import UserError
from drive_il.runs.folder import Run
from drive_il.scene.store import SceneStore
from drive_il.sim.driver import SensorSpecs


def has_camera(sensors: SensorSpecs) -> bool:
    return any(spec.get("name") == "camera" for spec in sensors.values())


def open_lessons(data: str) -> list[SceneStore]:
    """A download or a store; of a run, its demonstrations and its rollouts. Pictures are left out."""
    run = Run(Path(data))
    folders = [folder for folder in (run.demonstrations, run.rollouts) if run.has("run") and folder.is_dir()]
    return [SceneStore(folder) for folder in folders] or [open_store(data)]


def was_driven_in_towns(store: SceneStore) -> bool:
    return any(entry.seat_steps and "log" not in entry.info for entry in store.entries)


def require_tracks(store: SceneStore, data: str) -> None:
    if not any(entry.track_rows or entry.seat_steps for entry in store.entries):
        recorded = (
            " Its recorded pictures can train a camera policy: try experiment=camera_bc." * has_cameras(data)
        )
        raise UserError(
            f"{data} holds no demonstrations: none of its scenes has a drive or a track.{recorded}"
        )


def source_keys(store: SceneStore) -> dict[str, str]:
    """For a policy's `learned_in`: it tells the sources of the logs, and just which data they were."""
    fingerprint = store.fingerprint()
    return {
        f"logs/{source}/{fingerprint}": source
        for source in dict.fromkeys(entry.source for entry in store.entries)
    }
