"""The data tools' arguments: convert, inspect, validate and download."""

import argparse
import re
from pathlib import Path
from typing import Any

from drive_il.errors import UserError

MAX_SIDE_PX = 8192


def add_data_commands(commands: Any) -> None:
    convert = _command(commands, "convert", "turn a download into a scene store", _convert)
    convert.add_argument("path", type=_path, metavar="SOURCE", help="a file or a folder, as it came")
    convert.add_argument("out", type=_path, metavar="OUT", help="a new folder, or one to resume")
    convert.add_argument("--split", choices=("train", "validation", "test"), help="only this official split")
    convert.add_argument("--source", metavar="NAME", help="only this data set, as inspect names it")
    convert.add_argument("--scenes", type=_count, metavar="N", help="only the first N scenes")
    convert.add_argument(
        "--cameras", type=_cameras, metavar="A,B", help="the cameras to keep, or none (default: all)"
    )
    convert.add_argument("--size", type=_size, metavar="WxH", help="resize the pictures")

    inspect = _command(
        commands, "inspect", "describe a download, a store, a map or a run's episodes", _inspect
    )
    inspect.add_argument("path", type=_path)
    inspect.add_argument("--json", action="store_true", help="print JSON")
    inspect.add_argument("--tracks", type=_path, metavar="FILE.csv", help="write every agent's states")
    inspect.add_argument("--lanes", type=_path, metavar="FILE.csv", help="write the driving lanes' centres")
    inspect.add_argument("--picture", type=_path, metavar="FILE.png", help="draw the first scene")
    inspect.add_argument("--scene", metavar="ID", help="only the scene with this id")

    validate = _command(commands, "validate", "check every record of a download or a store", _validate)
    validate.add_argument("path", type=_path)
    for command in (convert, validate):
        command.add_argument("--workers", type=_count, metavar="N", help="processes (default: one a core)")

    download = _command(
        commands, "download", "fetch maps, routes or weights, or say where a data set is", _download
    )
    download.add_argument(
        "name", choices=("carla-towns", "nocrash", "backbones", "waymo", "lyft", "ngsim", "udacity")
    )
    download.add_argument(
        "--model", action="append", default=[], help="a backbone, in place of all that the presets name"
    )
    download.add_argument(
        "out",
        type=_path,
        nargs="?",
        metavar="OUT",
        help="the folder (default: towns, nocrash, or Hugging Face's cache)",
    )


def _command(commands: Any, name: str, summary: str, run: Any) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary)
    command.add_argument(
        "--plugins", action="append", default=[], metavar="FILE.py", help="run a file that registers sources"
    )
    command.set_defaults(run=run)
    return command


def _convert(args: argparse.Namespace) -> None:
    from drive_il.data_tools.convert import convert_and_tell
    from drive_il.datasets.conversion import Subset
    from drive_il.datasets.source import Options

    convert_and_tell(
        args.path,
        args.out,
        Options(args.cameras, args.size),
        Subset(args.split, args.source, args.scenes),
        args.workers,
    )


def _inspect(args: argparse.Namespace) -> None:
    from drive_il.data_tools.inspect import inspect

    inspect(args.path, args.json, args.tracks, args.lanes, args.picture, args.scene)


def _validate(args: argparse.Namespace) -> None:
    from drive_il.data_tools.validate import validate

    validate(args.path, args.workers)


def _download(args: argparse.Namespace) -> None:
    from drive_il.data_tools.download import download

    if args.name == "backbones":
        from drive_il.data_tools.backbones import download_backbones

        return download_backbones(args.model, args.out)
    if args.model:
        raise UserError("--model is for `drive-il download backbones`.")
    download(args.name, args.out)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _count(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,11}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _cameras(text: str) -> tuple[str, ...] | None:
    if text == "all":
        return None
    return () if text == "none" else tuple(sorted({name.strip() for name in text.split(",")}))


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9][0-9]{0,4})[xX×]([1-9][0-9]{0,4})", text)
    if not match or max(map(int, match.groups())) > MAX_SIDE_PX:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 200x88, up to {MAX_SIDE_PX} a side")
    return int(match[1]), int(match[2])
