"""The arguments of `export`."""

import argparse
from pathlib import Path
from typing import Any


def add_leaderboard_commands(commands: Any) -> None:
    summary = "make an agent for the CARLA Leaderboard 2.x evaluator from a trained policy"
    export = commands.add_parser("export", help=summary, description=summary)
    export.add_argument("path", type=Path, metavar="RUN", help="a run's folder, or a policy's")
    export.add_argument("--leaderboard", type=Path, required=True, metavar="OUT", help="a new folder")
    export.add_argument(
        "--any-pixels", action="store_true", help="even if it did not learn from CARLA's pictures"
    )
    export.set_defaults(run=_export, plugins=[])


def _export(args: argparse.Namespace) -> None:
    from drive_il.workflows.export import export_agent

    print(*export_agent(args.path.expanduser(), args.leaderboard.expanduser(), args.any_pixels), sep="\n")
