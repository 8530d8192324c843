"""Pictures of what a policy attends to and believes, for each frame of a replay."""

import math
from typing import Any

import matplotlib
import numpy as np
import torch
from torch.nn import functional

from drive_il.evaluation.causes import why
from drive_il.evaluation.recall import MOST_MOMENTS, Recall, perceived
from drive_il.evaluation.saliency import ACTION, UNCERTAINTY, attribution, visual_backprop
from drive_il.models.beliefs import BINS
from drive_il.models.modular import ModularHead
from drive_il.models.novelty import largest_picture
from drive_il.models.policy import Policy
from drive_il.report.views import as_rgb, sheet
from drive_il.scene.scene import Scene
from drive_il.sensors.impairment import blurred
from drive_il.sim.driver import Observation

BRAKING, MOVING = -1.0, 0.5  # m/s² and m/s: such a frame is explained
# Of the segmentation's classes: all else, road, paint, sidewalk, vehicles, signals, people.
CLASS_COLOURS = np.array(
    [
        (27, 36, 54),
        (110, 116, 130),
        (255, 255, 255),
        (176, 160, 130),
        (64, 140, 255),
        (255, 210, 31),
        (255, 80, 200),
    ],
    np.uint8,
)
PLAN_PIXELS, PIXEL_M, BEHIND_M = (72, 180), 0.25, 3.0  # of the view from above, in which the car heads right
GROUND, IN_VIEW, LANE, HOLD = (18, 24, 38), (36, 47, 70), (110, 116, 130), (255, 210, 31)
VEHICLE, PEDESTRIAN, SOON, CAR = (64, 140, 255), (255, 80, 200), (255, 140, 30), (255, 255, 255)


def readouts(policy: Policy, method: str, scene: Scene, seat: int, steps: range) -> dict[str, Any]:
    """For a clip: a sheet of each picture, and for each frame in which the car brakes, why."""
    recall, drive, speed = Recall(policy, scene, seat), scene.drives[seat], scene.own_states(seat)[:, 4]
    parts = [
        _pictures(policy, method, recall.seen(steps[first : first + MOST_MOMENTS]))
        for first in range(0, len(steps), MOST_MOMENTS)
    ]
    causes = [
        why(recall, step) if drive.action[step, 0] < BRAKING and speed[step] > MOVING else None
        for step in steps
    ]
    return {
        "readouts": [
            sheet(name, np.concatenate([part[name] for part in parts]), lossless=False) for name in parts[0]
        ],
        "whys": [cause and {"sentence": cause.sentence, "place": cause.place} for cause in causes],
    }


def _pictures(policy: Policy, method: str, observation: Observation) -> dict[str, np.ndarray]:
    """By caption: (moments, height, width, 3) uint8."""
    if (part := largest_picture(policy.encoder)) is None:
        return {}
    by, maps = (
        method.replace("_", " "),
        {"What it looks at (VisualBackProp)": visual_backprop(policy, observation)},
    )
    maps[f"What moves its action ({by})"] = attribution(policy, observation, method, ACTION)
    if policy.uncertainty:
        maps[f"What moves its uncertainty ({by})"] = attribution(policy, observation, method, UNCERTAINTY)
    with torch.no_grad():
        features, last = perceived(policy, observation)
        pictures = {
            caption: _overlaid(as_rgb(last[part.reads].numpy()), one) for caption, one in maps.items()
        }
        for name, of in getattr(policy.encoder, "watched", {}).items():
            if hasattr(task := policy.encoder.tasks[name], "read"):
                read = task.read(policy.encoder.parts[of].feature_map(last)).numpy()
                pixels = as_rgb(read) if read.dtype.kind == "f" else CLASS_COLOURS[read]
                # Packing blurs single pixels.
                pictures[f"Its {name}"] = pixels.repeat(4, axis=1).repeat(4, axis=2)
        if isinstance(policy.head, ModularHead):
            caption = "Its occupancy: vehicles blue, people pink, in a second orange, where to stop yellow"
            pictures[caption] = _occupancy(policy.head, features, last)
    return pictures


def _overlaid(pictures: np.ndarray, maps: torch.Tensor) -> np.ndarray:
    smooth = blurred(maps[..., None], 0.006)
    heat = (
        (smooth / (smooth.flatten(1).quantile(0.998, dim=1)[:, None, None, None] + 1e-20))
        .clamp(max=1)
        .numpy()
    )
    glow = matplotlib.colormaps["inferno"](0.3 + 0.7 * heat[..., 0], bytes=True)[..., :3]
    return ((1 - heat) * 0.5 * pictures.mean(axis=3, keepdims=True) + heat * glow).astype(np.uint8)


def _occupancy(head: ModularHead, features: torch.Tensor, observation: Observation) -> np.ndarray:
    """The brighter, the likelier."""
    (percept, motion), decision = head.believe(features, observation), head.decision
    cells = torch.stack(decision.cells(features), dim=2).expand(len(features), -1, -1, -1)
    person, moving = percept.pedestrian[..., None], motion.velocity.norm(dim=2, keepdim=True) > MOVING
    lane = decision.along(percept.path, torch.arange(0, 32, PIXEL_M))
    holds = decision.along(percept.path, decision.ranges(features) + decision.scan.x)
    across = functional.pad(torch.linspace(-1.5, 1.5, 7)[:, None], (1, 0))
    car = torch.cartesian_prod(torch.linspace(-2.1, 2.1, 8), torch.linspace(-0.6, 0.6, 3))
    layers = (
        (LANE, lane, 1.0),
        (HOLD, holds[:, :, None] + across, percept.hold[..., None]),
        (SOON, cells + motion.velocity[:, :, None], percept.occupancy * moving),
        (VEHICLE, cells, percept.occupancy * (1 - person)),
        (PEDESTRIAN, cells, percept.occupancy * person),
        (CAR, car.expand(len(features), -1, -1), 1.0),
    )
    (height, width), count = PLAN_PIXELS, len(features)
    ahead, left = (
        torch.arange(width) * PIXEL_M - BEHIND_M,
        (height / 2 - torch.arange(height)[:, None]) * PIXEL_M,
    )
    reach = decision.ranges(features)[BINS - 1]
    in_view = (left.abs() < decision.scan.half_width * (ahead - decision.scan.x)) & (
        ahead.hypot(left) < reach
    )
    picture = torch.tensor([GROUND, IN_VIEW], dtype=torch.float32)[in_view.long()].expand(count, -1, -1, -1)
    for colour, places, chances in layers:
        column, row = (places[..., 0] + BEHIND_M) / PIXEL_M, height / 2 - places[..., 1] / PIXEL_M
        shown = chances * ((column >= 0) & (column < width) & (row >= 0) & (row < height))
        pixel = (row.long() * width + column.long()).clamp(0, math.prod(PLAN_PIXELS) - 1)
        ink = torch.zeros(count, height * width).scatter_reduce(1, pixel.flatten(1), shown.flatten(1), "amax")
        ink = functional.max_pool2d(ink.view(count, height, width), 3, 1, 1)
        picture = picture.lerp(torch.tensor(colour, dtype=torch.float32), (1.6 * ink[..., None]).clamp(max=1))
    return picture.byte().numpy()
