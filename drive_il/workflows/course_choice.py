"""Whose pictures a policy learns from, and so which course it takes."""

from drive_il.datasets.conversion import open_store
from drive_il.errors import UserError
from drive_il.evaluation.tasks import TASKS
from drive_il.models.policy import Policy
from drive_il.scene.store import SceneStore
from drive_il.sim.driver import Driver
from drive_il.training.reels import RecordedSensors
from drive_il.workflows.carla_cameras import require_same_view
from drive_il.workflows.config import TrainConfig
from drive_il.workflows.course import Course
from drive_il.workflows.data import carla_frames, has_camera, has_pictures
from drive_il.workflows.driving import DrivingCourse
from drive_il.workflows.filmed import FilmedCourse
from drive_il.workflows.footage import FootageCourse, footage_options
from drive_il.workflows.setup import in_carla
from drive_il.workflows.task_course import TaskCourse


def choose_pixels(config: TrainConfig, policy: Policy) -> str:
    """A camera is served by the data's own pictures where it has any, unless rendered ones are asked for."""
    data = config.data
    if config.pixels == "recorded" and not (data and has_camera(policy.sensors)):
        raise UserError("pixels=recorded needs data=PATH, and a policy with a camera.")
    if config.pixels == "rendered" or not has_camera(policy.sensors):
        return "rendered"
    if config.pixels == "carla" or (data and carla_frames(data)):
        return "carla"
    if data and (config.pixels == "recorded" or has_pictures(data)):
        return "recorded"
    if in_carla(config):
        return "carla"
    for source in config.mix:
        if carla_frames(source.data) or (data and has_pictures(source.data)):
            raise UserError(
                f"{source.data} has recorded pictures, and {data or 'the simulator'} has none. To render "
                "both, add pixels=rendered."
            )
    return "rendered"


def choose_course(config: TrainConfig, policy: Policy, expert: Driver | None, pixels: str) -> Course:
    if pixels == "rendered":
        in_task = config.suite.get("name") in TASKS and not config.data
        return (TaskCourse if in_task else DrivingCourse)(config, policy, expert)
    sources = [(config.data, 1.0)] if config.data else []
    sources += [(source.data, source.weight) for source in config.mix]
    if pixels == "recorded":
        options = footage_options(policy.training_sensors, config.sampling)
        stores = [(open_store(path, options), weight) for path, weight in sources]
        return FootageCourse(config, policy, stores, pixels)
    RecordedSensors(policy.training_sensors)  # what no store can hold is refused before what one lacks
    stores = [part for path, weight in sources for part in _filmed_in_carla(path, weight, policy)]
    if in_carla(config) and config.pixels != "recorded":
        return FilmedCourse(config, policy, expert)
    if not config.data:
        raise UserError(
            "CARLA's pictures need sim=carla, or data=PATH from `drive-il collect sim=carla policy=NAME`."
        )
    return FootageCourse(config, policy, stores, pixels)


def _filmed_in_carla(path: str, weight: float, policy: Policy) -> list[tuple[SceneStore, float]]:
    """A run has several stores, which share the weight by their frames."""
    stores = carla_frames(path)
    if not stores:
        raise UserError(
            f"{path} holds no frames from CARLA. Record some with `drive-il collect sim=carla policy=NAME`, "
            "or add pixels=rendered to learn from our renderer's pictures."
        )
    for store in stores:
        require_same_view(store, policy.training_sensors)
    frames = [sum(entry.frames for entry in store.entries) for store in stores]
    return [(store, weight * own / sum(frames)) for store, own in zip(stores, frames, strict=True) if own]
