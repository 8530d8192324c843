"""The views of the report's replays as GIF files, which loggers show as videos."""

import base64
import io
from collections.abc import Mapping
from typing import Any

from PIL import Image

from drive_il.report.clips import make_clip
from drive_il.report.episode_rows import driven
from drive_il.report.episodes import pick_replays
from drive_il.report.maps import Towns
from drive_il.report.views import Views
from drive_il.runs.folder import Run

LEAST_WIDTH_PX = 320


def replay_gifs(run: Run) -> dict[str, bytes]:
    """By caption."""
    store, outcomes = driven(run)
    views, towns, gifs = Views.of(run), Towns(store), {}
    for pick in pick_replays(outcomes):
        one = pick.outcome
        clip = make_clip(pick, store[one.scene], views, towns.painter(one.entry.map_key))
        gifs[f"Episode {one.number}: {pick.title}"] = _gif(clip)
    return gifs


def _gif(clip: Mapping[str, Any]) -> bytes:
    view = clip["views"][0]
    width, height, scale = view["width"], view["height"], -(-LEAST_WIDTH_PX // view["width"])
    # One palette for all frames keeps the colours from flickering.
    sheet = Image.open(io.BytesIO(base64.b64decode(view["image"].partition(",")[2]))).quantize()
    corners = (divmod(frame, view["columns"]) for frame in range(len(clip["times"])))
    first, *rest = (
        sheet.crop((column * width, row * height, (column + 1) * width, (row + 1) * height)).resize(
            (scale * width, scale * height)
        )
        for row, column in corners
    )
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=1000 * clip["frameSeconds"], loop=0)
    return file.getvalue()
