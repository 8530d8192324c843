"""`drive-il inspect`: what a data set holds, as text, JSON, CSV tables or a picture."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from drive_il.data_tools.exports import LANE_HEADER, TRACK_HEADER, write_lanes, write_tracks
from drive_il.data_tools.summary import Summary, as_text

from drive_il.datasets.sources import read
from drive_il.errors import UserError
from drive_il.files import PARTIAL_SUFFIX
from drive_il.progress import progress_bar
from drive_il.scene.index import Entry
from drive_il.scene.scene import Scene
from drive_il.scene.store import SceneStore

PICTURE_FORMATS = ("png", "svg", "pdf")
QUIET_S = 3.0


def inspect(
    path: Path,
    as_json: bool,
    tracks: Path | None,
    lanes: Path | None,
    picture: Path | None,
    scene_id: str | None = None,
) -> None:
    """Prints a summary, and writes the files asked for. None of them appears unless all is well."""
    _check_outputs([output for output in (tracks, lanes, picture) if output])
    if picture and picture.suffix[1:].lower() not in PICTURE_FORMATS:
        raise UserError(f"{picture}: a picture's name must end in .{', .'.join(PICTURE_FORMATS)}.")
    scenes = read(path)
    if scene_id is not None:
        scenes = [_find(scenes, scene_id, path)]
    if picture and not scenes:
        raise UserError(f"{path} holds no scene to draw.")
    with ExitStack() as stack:
        tracks_file, lanes_file, picture_file = (
            stack.enter_context(_new_file(output)) if output else None for output in (tracks, lanes, picture)
        )
        if picture and picture_file:
            from drive_il.scene.picture import scene_figure

            scene_figure(_most_telling(scenes)).savefig(
                picture_file, format=picture.suffix[1:].lower(), dpi=160
            )
        summary = {"path": str(path), **_scan(scenes, tracks_file, lanes_file).as_dict()}
    print(json.dumps(summary, indent=2) if as_json else as_text(summary))


def _most_telling(scenes: Sequence[Scene]) -> Scene:
    """The first that is not of a test split, whose tracks may end before anything happens."""
    return next((scene for scene in scenes if scene.split != "test"), None) or scenes[0]


def _find(scenes: Sequence[Scene], scene_id: str, path: Path) -> Scene:
    items: Sequence[Entry | Scene] = scenes.entries if isinstance(scenes, SceneStore) else scenes
    for index, item in enumerate(items):
        if item.id == scene_id:
            return scenes[index]
    hint = f" Its first is '{scenes[0].id}'." if scenes else ""
    raise UserError(f"{path} holds no scene '{scene_id}'.{hint}")


def _check_outputs(outputs: list[Path]) -> None:
    for output in outputs:
        if os.path.lexists(output):
            raise UserError(f"{output} already exists. Remove it, or choose another name.")
    if len({output.resolve() for output in outputs}) < len(outputs):
        raise UserError("--tracks, --lanes and --picture each need a file of their own.")


@contextmanager
def _new_file(path: Path) -> Iterator[BinaryIO]:
    """Takes its name only when the block ends well."""
    partial = path.with_name(f"{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror or error}.") from error


def _scan(scenes: Sequence[Scene], tracks: BinaryIO | None, lanes: BinaryIO | None) -> Summary:
    """Counts and exports in one pass, with one scene in memory at a time."""
    for file, header in ((tracks, TRACK_HEADER), (lanes, LANE_HEADER)):
        if file:
            file.write(header)
    summary, total = Summary(), len(scenes) if isinstance(scenes, SceneStore) else None
    with progress_bar("inspect", total, unit=" scenes", delay_s=QUIET_S) as bar:
        for scene in scenes:
            summary.add(scene)
            if tracks:
                write_tracks(tracks, scene)
            if summary.add_map(scene.road_map) and lanes:
                write_lanes(lanes, scene)
            bar.update()
    return summary
