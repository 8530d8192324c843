"""`-m` and `repeat`: many runs, and a run again."""

import argparse
import shlex
from pathlib import Path
from typing import Any

from drive_il.errors import UserError
from drive_il.progress import printable


def add_repeat_command(commands: Any) -> None:
    summary = "run an earlier run's settings again, on the same data, into a new folder"
    usage = "drive-il repeat RUN out=DIR [data=PATH] [towns=DIR] [seed=N] [devices=N] [plugins=FILE.py]"
    repeat = commands.add_parser("repeat", help=summary, description=summary, usage=usage)
    repeat.add_argument("path", type=Path, metavar="RUN", help="a folder of train, evaluate or collect")
    repeat.add_argument("overrides", nargs="*", metavar="key=value", help="out, and what has moved since")
    repeat.set_defaults(run=_repeat, plugins=[])


def _repeat(args: argparse.Namespace) -> None:
    from drive_il.cli.output import print_scores, print_store
    from drive_il.workflows.repeat import config_to_repeat
    from drive_il.workflows.sweep import perform

    command, config = config_to_repeat(args.path.expanduser(), args.overrides)
    result = perform(command, config)
    print_store(result) if command == "collect" else print_scores(result)


def run_sweep(args: argparse.Namespace) -> None:
    from drive_il.workflows.sweep import jobs_of, sweep

    if args.config:
        print(*(printable(job.config.out) for job in jobs_of(args.command, args.overrides)), sep="\n")
        return
    outcomes = sweep(args.command, args.overrides)
    width = max(len(run.path.name) for run, _ in outcomes)
    print()
    for run, failure in outcomes:
        print(
            printable(f"{run.path.name:{width}}  {f'failed: {failure}' if failure else _score(run.summary)}")
        )
    failed = sum(bool(failure) for _, failure in outcomes)
    if failed < len(outcomes):
        folder = shlex.quote(str(outcomes[0].run.path.parent))
        print(printable(f"Compare them with: drive-il report {folder}"), flush=True)
    if failed:
        raise UserError(f"{failed} of {len(outcomes)} jobs failed. The same command runs what is left.")


def _score(summary: dict[str, Any]) -> str:
    if "driving_score" not in summary:
        return f"open-loop error {summary['error']:.3g}"
    low, high = summary["intervals"]["driving_score"]
    return (
        f"driving score {summary['driving_score']:5.1f} ({low:.0f}–{high:.0f})"
        f"  success {summary['success_rate']:.0%}"
    )
