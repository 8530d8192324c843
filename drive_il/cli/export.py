"""`export`: a trained policy in a form that other programs run."""

import argparse
from pathlib import Path
from typing import Any

from drive_il.progress import printable


def add_export_command(commands: Any) -> None:
    summary = "write a trained policy as ONNX, or as an agent for the CARLA Leaderboard 2.x evaluator"
    export = commands.add_parser("export", help=summary, description=summary)
    export.add_argument("path", type=Path, metavar="RUN", help="a run's folder, or a policy's")
    forms = export.add_mutually_exclusive_group(required=True)
    forms.add_argument("--onnx", type=Path, metavar="FILE", help="a new file")
    forms.add_argument("--leaderboard", type=Path, metavar="OUT", help="a new folder")
    export.add_argument(
        "--any-pixels", action="store_true", help="an agent, even if it did not learn from CARLA's pictures"
    )
    export.set_defaults(run=_export, plugins=[])


def _export(args: argparse.Namespace) -> None:
    if args.onnx:
        from drive_il.models.onnx_export import export_onnx

        for name, kind in export_onnx(args.path.expanduser(), args.onnx).items():
            print(printable(f"{name:12} {kind}"))
        print("It agrees with PyTorch under onnxruntime.")
        return
    from drive_il.workflows.export import export_agent

    print(*export_agent(args.path.expanduser(), args.leaderboard.expanduser(), args.any_pixels), sep="\n")
