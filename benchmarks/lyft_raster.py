"""Lyft training samples with a 224×224 raster, per CPU-second: our batches against l5kit's EgoDataset.

    python benchmarks/lyft_raster.py [../shared/data/lyft_prediction] [--zarr scenes/sample.zarr]

Both sides run on one thread, in turns, on the first scene, with the same map, framing and no history.
"""

import argparse
import statistics
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from peers import PEER_ENVIRONMENT, peer_python

import drive_il
from drive_il.compute.device import CPU
from drive_il.sim.logs.demonstrations import demonstrate
from drive_il.training.batches import Batches, Lesson
from drive_il.training.sampling import Sampling

SIZE, RESOLUTION, AHEAD = 224, 0.5, 0.75
SENSORS = {
    "above": {"name": "birdseye", "size": SIZE, "resolution": RESOLUTION, "ahead": AHEAD},
    "speed": {"name": "speed"},
}
ROUNDS, BATCHES, PEER_PASSES = 5, 100, 2
# l5kit asks for a NumPy and a PyTorch that no longer install, so what it imports is named here.
PEER_PINS = (
    "--no-deps", "l5kit==1.5.0", "numpy==1.23.5", "protobuf==3.20.3", "zarr==2.16.1", "numcodecs==0.12.1",
    "opencv-python-headless==4.10.0.84", "pymap3d==3.2.0", "transforms3d==0.4.2", "shapely==2.1.2",
    "asciitree==0.3.3", "fasteners==0.19", "ptable==0.9.2", "scipy==1.13.1",
)  # fmt: skip
DIFFERENCES = """Where the work differs:
  pixels   ours are 10 layers of bytes; l5kit's are 5 of float32, twice the memory
  labels   ours are an action and a path of 8 points; l5kit's are 50 future poses
  drivers  ours are all well-observed vehicles, at shifted poses; l5kit's is the recording car
  agents   we draw those within 80 m; l5kit draws all in the raster
  loading  both are timed warm: ours from a pool of decoded scenes, l5kit from cached, compressed chunks
  batches  ours come stacked; l5kit's samples are still to be collated"""


def sample_rate(batches: Batches, count: int) -> float:
    start = time.process_time()
    for number in range(count):
        observation, _ = batches[number]  # held until the next is made, as a trainer holds it
    return count * len(observation["above"]) / (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=Path("../shared/data/lyft_prediction"))
    parser.add_argument("--zarr", default="scenes/sample.zarr")
    options = parser.parse_args()
    if not (options.folder / options.zarr).exists():
        print(f"Skipped: there is no {options.folder / options.zarr}.")
        return
    torch.set_num_threads(1)
    scene = drive_il.read(options.folder / options.zarr)[0]
    lessons = [Lesson(len(scene.tracks.states), lambda: demonstrate(scene))]
    batches, reloaded = (Batches(lessons, SENSORS, Sampling(), 0, BATCHES, CPU) for _ in range(2))
    sample_rate(batches, 3)
    peer = [peer_python("l5kit", PEER_PINS), Path(__file__).resolve().with_name("peer_l5kit.py")]
    peer += map(str, (options.folder.resolve(), options.zarr, SIZE, RESOLUTION, AHEAD, PEER_PASSES))
    peer.append(sysconfig.get_path("purelib"))
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(ROUNDS):
            ours.append(sample_rate(batches, BATCHES))
            theirs.append(float(subprocess.check_output(peer, env=PEER_ENVIRONMENT, cwd=folder)))
    reloaded.rig, start = batches.rig, time.process_time()
    reloaded[0]
    loading_ms = 1000 * (time.process_time() - start)
    ratios = np.divide(ours, theirs)
    print(f"{options.zarr}, samples per CPU-second, median of {ROUNDS} rounds")
    print(f"  drive_il's batches  {statistics.median(ours):8,.0f}")
    print(f"  l5kit's EgoDataset  {statistics.median(theirs):8,.0f}")
    print(f"  ratio               {np.median(ratios):8.1f}  ({ratios.min():.1f} to {ratios.max():.1f})")
    print(f"Labelling the scene, pooling it and its first batch take {loading_ms:.0f} ms, once.")
    print(DIFFERENCES)


if __name__ == "__main__":
    main()
