"""`report`: a dashboard of runs, or a report of a Leaderboard's result files."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drive_il.errors import UserError
from drive_il.progress import printable

if TYPE_CHECKING:
    from drive_il.workflows.dashboard import Dashboard

_USAGE = """drive-il report PATH [PATH ...] [--out FILE] [--csv FILE] [--latex FILE] [--video DIR] [--watch]
       drive-il report FILE.json [FILE.json ...] out=DIR [rules=NAME]"""
_OF_IMPORTS = ("out=", "rules=")
_OPTIONS = ("out", "csv", "latex", "video", "baseline", "replays", "watch", "force")


def add_report_command(commands: Any) -> None:
    summary = "compare runs on one page; or score a CARLA Leaderboard result JSON afresh"
    report = commands.add_parser("report", help=summary, description=summary, usage=_USAGE)
    add = report.add_argument
    add("words", nargs="+", metavar="PATH", help="a run, or a folder with runs at any depth")
    add("--out", metavar="FILE", help="the page; by default dashboard.html, in the PATH if there is one only")
    add("--csv", metavar="FILE", help="write the scores and the paired differences as CSV")
    add("--latex", metavar="FILE", help="and as LaTeX tables")
    add("--video", metavar="DIR", help="write each replay as an MP4 file")
    add("--baseline", metavar="RUN", help="the run, or the row, that differences are taken from")
    add("--replays", type=int, metavar="N", help="how many failures to replay (12)")
    add("--watch", action="store_true", default=None, help="follow live runs, until Ctrl-C")
    add("--force", action="store_true", default=None, help="replace files that exist")
    report.set_defaults(run=_report, plugins=[])


def _report(args: argparse.Namespace) -> None:
    options = {name: getattr(args, name) for name in _OPTIONS if getattr(args, name) is not None}
    settings = dict(word.split("=", 1) for word in args.words if word.startswith(_OF_IMPORTS))
    paths = [Path(word).expanduser() for word in args.words if not word.startswith(_OF_IMPORTS)]
    if any(path.is_dir() for path in paths) or not (settings or paths[0].suffix == ".json"):
        if settings:
            raise UserError(
                "out= and rules= are for result files. A dashboard's page is named by --out FILE."
            )
        from drive_il.workflows.dashboard import dashboard

        _print_dashboard(dashboard(*paths, **options), options)
        return
    if not (paths and settings.get("out")) or options:
        raise UserError("`drive-il report` needs a result's FILE.json, and out=DIR; or else runs' folders.")
    from drive_il.cli.output import print_scores
    from drive_il.workflows.imported import report_results

    print_scores(report_results(paths, Path(settings["out"]).expanduser(), settings.get("rules", "auto")))


def _print_dashboard(dashboard: "Dashboard", options: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from drive_il.report.dashboard.tables import main_columns

    for one in (one for one in dashboard.tests if one.scores.rows):
        columns = [column for column in one.scores.columns if column not in main_columns(one.test)[1:]]
        gaps = one.gaps[0] if one.gaps else None
        titles = [column.title.lower() for column in columns]
        if gaps and gaps.baseline:
            titles.append(printable(f"against {gaps.baseline.label}"))
        table = Table(*(Column(title, overflow="fold") for title in ("", *titles)), box=None, pad_edge=False)
        for group, cells in one.scores.rows.items():
            texts = [column.show(cells[column.key]) if column.key in cells else "" for column in columns]
            if gap := gaps and gaps.rows.get(group, {}).get("driving_score"):
                texts.append(f"{gap.value:+.1f}, {gap.verdict}")
            table.add_row(printable(group.label) + " (privileged)" * group.privileged, *texts)
        print(f"\n{printable(one.test.title)} ({printable(one.test.venue)}), with 95% intervals")
        Console(markup=False, highlight=False, emoji=False).print(table)
    lines = [f"{run.name}: {run.progress}" for run in dashboard.runs if run.state == "unfinished"]
    lines += [*dashboard.problems, *(f"Wrote {options[key]}" for key in ("csv", "latex") if key in options)]
    if "video" in options:
        lines.append(f"Wrote {len(dashboard.videos)} videos of failures to {options['video']}")
    print("", *map(printable, [*lines, f"Dashboard: {dashboard.path}"]), sep="\n")
