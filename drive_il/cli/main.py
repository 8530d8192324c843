"""Parse, call, print."""

import argparse
import sys
from collections.abc import Sequence
from importlib import metadata, resources
from pathlib import Path

from drive_il.errors import UserError

_COMMANDS = {
    "train": (
        "learn a policy from demonstrations, test it in unseen towns and write a report",
        "experiment=NAME out=DIR [towns=DIR] [data=STORE] [init=RUN] [seed=N] [budget=smoke]",
        ("experiment", "policy", "suite", "budget"),
    ),
    "evaluate": (
        "score a driver by driving, and write a report",
        "driver=expert|reckless|RUN out=DIR [suite=NAME] [towns=DIR | map=FILE.xodr] "
        "[traffic=empty|regular|dense] [episodes=N] [seed=N]",
        ("suite", "budget"),
    ),
    "collect": (
        "store the expert's demonstrations",
        "driver=expert out=DIR [towns=DIR] [hours=H] [seed=N]",
        ("budget",),
    ),
}


def _presets(group: str) -> str:
    names = sorted(
        file.name.removesuffix(".yaml") for file in (resources.files("drive_il.conf") / group).iterdir()
    )
    return f"  {group}: {', '.join(names)}"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="drive-il", description="Learn to drive by imitation.")
    parser.add_argument("--version", action="version", version=metadata.version("drive-il"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (summary, usage, groups) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            usage=f"drive-il {name} {usage}",
            epilog="\n".join(["presets:", *map(_presets, groups)]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.add_argument("overrides", nargs="*", metavar="key=value", help="Hydra overrides")
        command.add_argument("--config", action="store_true", help="print every setting, and run nothing")
    inspect = commands.add_parser("inspect", help="describe a map, a store or a run's episodes")
    inspect.add_argument("path", type=Path)
    inspect.add_argument("--json", action="store_true", help="print JSON")
    inspect.add_argument("--tracks", type=Path, metavar="FILE.csv", help="write every agent's states")
    inspect.add_argument("--lanes", type=Path, metavar="FILE.csv", help="write the driving lanes' centres")
    inspect.add_argument("--picture", type=Path, metavar="FILE.png", help="draw the first scene")
    return parser


def _run(args: argparse.Namespace) -> None:
    if args.command == "inspect":
        from drive_il.data_tools.inspect import inspect

        inspect(args.path, args.json, args.tracks, args.lanes, args.picture)
        return
    from drive_il.cli.output import print_scores, print_store
    from drive_il.workflows.compose import compose, describe

    if args.config:
        print(describe(args.command, args.overrides), end="")
        return
    config = compose(args.command, args.overrides)
    if args.command == "collect":
        from drive_il.workflows.collect import collect

        print_store(collect(config))
    elif args.command == "evaluate":
        from drive_il.workflows.evaluate import evaluate

        print_scores(evaluate(config))
    else:
        from drive_il.workflows.train import train

        print_scores(train(config))


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        _run(args)
    except (UserError, OSError) as error:  # the latter: a full disk, or a folder that may not be written
        print(f"drive-il: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\ndrive-il: interrupted. The same command goes on from here.", file=sys.stderr)
        return 130
    return 0
