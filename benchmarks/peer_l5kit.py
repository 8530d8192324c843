"""Run by lyft_raster.py in l5kit's environment. Prints whole samples per CPU-second."""

import sys
import time
import warnings

import cv2
import numpy as np

folder, zarr, size, resolution, ahead, passes, site_packages = sys.argv[1:]
sys.path.append(site_packages)  # for PyTorch alone: it comes last, so l5kit's own pins win
warnings.simplefilter("ignore")

import torch  # noqa: E402
from l5kit.data import ChunkedDataset, LocalDataManager  # noqa: E402
from l5kit.dataset import EgoDataset  # noqa: E402
from l5kit.rasterization import build_rasterizer  # noqa: E402

SAMPLES = 248  # a scene

config = {
    "raster_params": {
        "raster_size": [int(size)] * 2,
        "pixel_size": [float(resolution)] * 2,
        "ego_center": [1 - float(ahead), 0.5],
        "map_type": "py_semantic",
        "semantic_map_key": "semantic_map/semantic_map.pb",
        "dataset_meta_key": "meta.json",
        "filter_agents_threshold": 0.5,
        "disable_traffic_light_faces": False,
        "set_origin_to_bottom": True,
    },
    "model_params": {
        "history_num_frames": 0,
        "future_num_frames": 50,
        "step_time": 0.1,
        "render_ego_history": True,
    },
}
cv2.setNumThreads(1)
torch.set_num_threads(1)
files = LocalDataManager(folder)
samples = EgoDataset(config, ChunkedDataset(files.require(zarr)).open(), build_rasterizer(config, files))
order = np.random.default_rng(0).permutation(min(SAMPLES, len(samples))).tolist()
for index in order:  # fills its caches of chunks and lanes
    image = samples[index]["image"]
assert image.shape == (5, int(size), int(size)) and image.any(axis=(1, 2)).all()
start = time.process_time()
for index in order * int(passes):
    samples[index]
print(len(order) * int(passes) / (time.process_time() - start))
