"""The tracks of a perception scene, from the car's poses and the annotated boxes at 5 Hz."""

import numpy as np
from scipy.spatial.transform import Rotation

from drive_il.datasets.lyft import motion
from drive_il.errors import UserError
from drive_il.scene.scene import AgentKind, Tracks

CAR, TRUCK, CYCLIST, PEDESTRIAN = AgentKind
KINDS = {
    "car": CAR,
    "emergency_vehicle": CAR,
    "truck": TRUCK,
    "bus": TRUCK,
    "other_vehicle": TRUCK,
    "bicycle": CYCLIST,
    "motorcycle": CYCLIST,
    "pedestrian": PEDESTRIAN,
    "animal": PEDESTRIAN,
}
STEPS_A_SAMPLE = 2
# The tables' poses are of the road under the rear axle, and the car's tail is about 1.07 m behind that.
AXLE_TO_CENTRE_M = np.array([1.37, 0.0, 0.0])
SMALLEST_M = 0.1


def split_poses(poses: np.ndarray, where: str) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 3) positions and (n, 3, 3) rotations of (n, 7) poses, whose quaternions start with w."""
    if not motion.plausible(poses).all() or (np.linalg.norm(poses[:, 3:], axis=1) < 0.5).any():
        raise UserError(f"{where}: a translation or a rotation is damaged.")
    return poses[:, :3], Rotation.from_quat(poses[:, [4, 5, 6, 3]]).as_matrix()


def build_tracks(
    ids: list[str], kind: np.ndarray, agent: np.ndarray, frame: np.ndarray, pose: np.ndarray,
    size: np.ndarray, time: np.ndarray, steps: np.ndarray,
) -> Tracks:  # fmt: skip
    """From rows sorted by agent and frame: the (rows, 4) x, y, z and yaw, and (rows, 3) sizes.

    `time` and `steps` are by frame. A step between two samples of a track gets their mean, and a gap stays.
    """
    step = steps[frame]
    starts = motion.run_starts(agent, step, STEPS_A_SAMPLE)
    velocity = motion.velocities(pose[:, :2], time[frame], starts)
    as_given = (kind[agent] == PEDESTRIAN) | (agent == 0)  # the ego may reverse briskly, and is never flipped
    yaw = np.where(as_given, pose[:, 3], motion.unflipped(pose[:, 3], velocity, starts))
    states = np.column_stack([pose[:, :3], yaw, np.hypot(*velocity.T)])

    after = np.flatnonzero(~starts & (np.diff(step, prepend=0) == STEPS_A_SAMPLE))
    change = states[after] - states[after - 1]
    change[:, 3] = motion.wrapped(change[:, 3])
    states = np.insert(states, after, states[after] - change / 2, axis=0)
    states[:, 3] = motion.wrapped(states[:, 3])
    sizes = np.maximum(motion.typical_sizes(agent, size, 0.5), SMALLEST_M)
    agent, step = np.insert(agent, after, agent[after]), np.insert(step, after, step[after] - 1)
    return Tracks.of_rows(ids, kind, sizes, agent, step, states)
