"""The arguments of `report` and `export`."""

import argparse
from pathlib import Path
from typing import Any

from drive_il.errors import UserError
from drive_il.progress import printable


def add_leaderboard_commands(commands: Any) -> None:
    summary = "score a CARLA Leaderboard result JSON afresh, and write a report"
    usage = "drive-il report FILE.json [FILE.json ...] out=DIR [rules=NAME]"
    report = commands.add_parser("report", help=summary, description=summary, usage=usage)
    report.add_argument("words", nargs="+", metavar="FILE.json", help="several are parts of one evaluation")
    report.set_defaults(run=_report, plugins=[])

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


def _report(args: argparse.Namespace) -> None:
    from drive_il.cli.output import print_scores
    from drive_il.workflows.imported import report_results

    options = dict(word.split("=", 1) for word in args.words if word.startswith(("out=", "rules=")))
    paths = [Path(word).expanduser() for word in args.words if not word.startswith(("out=", "rules="))]
    if not (paths and options.get("out")):
        raise UserError("`drive-il report` needs a result's FILE.json, and out=DIR.")
    print_scores(report_results(paths, Path(options["out"]).expanduser(), options.get("rules", "auto")))


def _export(args: argparse.Namespace) -> None:
    if args.onnx:
        from drive_il.models.onnx_export import export_onnx

        for name, kind in export_onnx(args.path.expanduser(), args.onnx).items():
            print(printable(f"{name:12} {kind}"))
        print("It agrees with PyTorch under onnxruntime.")
        return
    from drive_il.workflows.export import export_agent

    print(*export_agent(args.path.expanduser(), args.leaderboard.expanduser(), args.any_pixels), sep="\n")
