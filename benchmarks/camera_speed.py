"""Augmented 200×88 training frames per CPU-second: rendering, against JPEG decoding plus albumentations.

    python benchmarks/camera_speed.py [../shared/carla/towns/Town01.xodr]

Both sides run on one thread, in turns, and the peer decodes the very frames that the camera rendered.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from peers import PEER_ENVIRONMENT, peer_python
from PIL import Image

from drive_il.compute.device import CPU
from drive_il.datasets.opendrive import read_opendrive
from drive_il.scene.roadmap import LaneKind, RoadMap
from drive_il.scene.scene import AgentKind
from drive_il.sensors.rig import Rig
from drive_il.world.scenery import sample_lanes
from drive_il.world.state import BODY, World
from drive_il.world.weather import weather_index, weather_names

FRAMES, BATCH, ROUNDS, PASSES = 1024, 128, 5, 3
CARS, PEDESTRIANS = 20, 50  # NoCrash's regular traffic in Town01
PEER_PINS = ("albumentations==2.0.8", "opencv-python-headless==5.1.0.95")
PEER = """
import pathlib, sys, time
import albumentations as A, cv2, numpy as np
cv2.setNumThreads(1)
jpegs = [np.fromfile(path, np.uint8) for path in sorted(pathlib.Path(sys.argv[1]).glob("*.jpg"))]
augment = A.Compose([
    A.RandomBrightnessContrast(p=0.5), A.HueSaturationValue(p=0.3), A.GaussianBlur(p=0.3),
    A.GaussNoise(p=0.3), A.CoarseDropout(p=0.3),
], seed=0)
def run(frames):
    start = time.process_time()
    for jpeg in frames:
        augment(image=cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))
    return len(frames) / (time.process_time() - start)
run(jpegs[:200])
print(run(jpegs * int(sys.argv[2])))
"""


def scatter_traffic(road_map: RoadMap) -> World:
    """A world for each frame, with its own traffic, lights, training weather and appearance."""
    rng, lanes = np.random.default_rng(0), road_map.lanes
    places = sample_lanes(lanes, np.ceil(lanes.centres.lengths()))
    bodies = np.zeros((FRAMES, CARS + 1 + PEDESTRIANS), BODY)
    for group, kind, lane_kind, size in (
        (bodies[:, : CARS + 1], AgentKind.CAR, LaneKind.DRIVING, (4.7, 1.9, 1.5)),
        (bodies[:, CARS + 1 :], AgentKind.PEDESTRIAN, LaneKind.SIDEWALK, (0.5, 0.5, 1.75)),
    ):
        chosen = rng.choice(places[lanes.kind[places["lane"]] == lane_kind], group.shape)
        for name in ("x", "y", "z", "cos", "sin"):
            group[name] = chosen[name]
        group["length"], group["width"], group["height"] = size
        group["kind"], group["speed"], group["look"] = kind, 1, rng.integers(2**31, size=group.shape)
    world = World([road_map], FRAMES, bodies.shape[1], FRAMES, CPU)
    world.bodies.write(slice(None), bodies)
    world.seats["world"][:] = torch.arange(FRAMES)
    world.settings["agents"][:] = bodies.shape[1]
    weathers = [weather_index(name) for name in weather_names("train")]
    world.settings["weather"][:] = torch.from_numpy(rng.choice(weathers, FRAMES))
    world.settings["appearance"][:] = torch.from_numpy(rng.integers(2**31, size=FRAMES))
    world.lights[:] = torch.from_numpy(rng.integers(1, 4, world.lights.shape))
    return world


def render_rate(rig: Rig, world: World) -> float:
    start = time.process_time()
    for seats in torch.arange(FRAMES).split(BATCH) * PASSES:
        rig.observe(world, seats, augment=True)
    return FRAMES * PASSES / (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("map", nargs="?", type=Path, default=Path("../shared/carla/towns/Town01.xodr"))
    path = parser.parse_args().map
    if not path.exists():
        print(f"Skipped: there is no map at {path}.")
        return
    torch.set_num_threads(1)
    python, world = peer_python("albumentations", PEER_PINS), scatter_traffic(read_opendrive(path))
    rig = Rig({"front": {"name": "camera", "width": 200, "height": 88}})
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        for index, frame in enumerate(rig.observe(world)["front"].numpy()):
            Image.fromarray(frame).save(Path(folder) / f"{index}.jpg", quality=90)
        for _ in range(ROUNDS):
            ours.append(render_rate(rig, world))
            command = [python, "-c", PEER, folder, str(PASSES)]
            theirs.append(float(subprocess.check_output(command, env=PEER_ENVIRONMENT, cwd=folder)))
    ratios = np.divide(ours, theirs)
    print(f"{path.stem}, frames per CPU-second, median of {ROUNDS} rounds")
    print(f"  drive_il's camera      {statistics.median(ours):8,.0f}")
    print(f"  JPEG + albumentations  {statistics.median(theirs):8,.0f}")
    print(f"  ratio                  {np.median(ratios):8.2f}  ({ratios.min():.2f} to {ratios.max():.2f})")


if __name__ == "__main__":
    main()
