"""`explain`: why a policy did what it did."""

import argparse
from typing import Any

from drive_il.progress import printable

SHOWN_BRAKES = 5


def add_explain_command(commands: Any) -> None:
    summary = "say why a run's policy braked, what it looked at and which module failed, in its report"
    explain = commands.add_parser("explain", help=summary, description=summary)
    explain.add_argument(
        "path", metavar="RUN", help="a folder of train, or of evaluate with a trained driver"
    )
    explain.add_argument(
        "overrides", nargs="*", metavar="key=value", help="such as towns=, if they have moved"
    )
    explain.add_argument(
        "--method",
        default="integrated_gradients",
        help="of saliency: integrated_gradients, smoothgrad or gradients",
    )
    explain.add_argument("--failures", type=int, default=8, metavar="N", help="to share among modules (8)")
    explain.set_defaults(run=_explain, plugins=[])


def _explain(args: argparse.Namespace) -> None:
    from drive_il.report.doubts import explanation_sentences
    from drive_il.workflows.explain import explain

    run = explain(args.path, *args.overrides, method=args.method, failures=args.failures)
    explanations = run.read("explanations")
    brakes = [
        f"Episode {one['episode']}, {one['step'] / 10:.1f} s: {one['sentence']}"
        for one in explanations["brakes"]
    ]
    more = [f"The report has {len(brakes) - SHOWN_BRAKES} more hard brakes."] * (len(brakes) > SHOWN_BRAKES)
    lines = [
        *(brakes[:SHOWN_BRAKES] or ["It never braked hard."]),
        *more,
        "",
        *explanation_sentences(explanations),
    ]
    print("", *map(printable, [*lines, f"Report: {run.report}"]), sep="\n")
