"""What the terminal shows when a command is done."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table

from drive_il.report import diagnosis, doubts, fit_words, realism_words, task_words, words

if TYPE_CHECKING:
    from drive_il.runs.folder import Run
    from drive_il.scene.store import SceneStore


def _cells(scores: Mapping[str, Any]) -> list[str]:
    cells = []
    for key, scale, unit in (
        ("driving_score", 1, ""),
        ("success_rate", 100, "%"),
        ("route_completion", 100, "%"),
    ):
        low, high = (scale * end for end in scores["intervals"][key])
        cells.append(f"{scale * scores[key]:.1f}{unit} ({low:.0f}–{high:.0f})")
    return cells


def print_scores(run: "Run") -> None:
    summary = run.summary
    if summary.get("pixels") == "recorded":
        return _print_errors(run)
    table = Table("", "driving score", "success", "route completion", box=None, pad_edge=False)
    table.add_row(words.driver_name(summary), *_cells(summary), style="bold")
    if len(summary["conditions"]) > 1:
        for name, scores in summary["conditions"].items():
            table.add_row(f"  {name}", *_cells(scores))
    for name, scores in words.compared(summary)[1:]:
        table.add_row(name, *_cells(scores))
    print(f"\n{summary['suite']}")
    print(f"{summary['episodes']} episodes in the {summary['simulator']} simulator, with 95% intervals")
    Console(markup=False, highlight=False, emoji=False).print(table)
    if "realism" in summary:
        _print_realism(summary)
    elif words.is_in_logs(summary):
        _print_likeness(summary)
    if "weights" in summary:
        print(
            "\nWeights of its reward", *(f"{k:<22}{v:+7.2f}" for k, v in summary["weights"].items()), sep="\n"
        )
    if "with_fallback" in summary:
        print(words.fallback_sentence(summary["with_fallback"]))
    if summary.get("task"):
        print()
        _print_rows(task_words.task_table(summary))
    if "uncertainty" in summary:
        print()
        _print_rows(doubts.uncertainty_table(summary))
    if "ride" in summary:
        print(doubts.ride_sentence(summary["ride"]))
    if run.has("curves"):
        _print_learning(run.read("curves"))
    infractions = [f"{kind} {count}" for kind, count in summary["infractions"].items() if count]
    print(
        f"Infractions: {', '.join(infractions) or 'none'}",
        *summary["notes"],
        f"Report: {run.report}",
        sep="\n",
    )


def _print_rows(rows: Sequence[Sequence[str]]) -> None:
    """The first is the titles."""
    table = Table(*rows[0], box=None, pad_edge=False)
    for row in rows[1:]:
        table.add_row(*row)
    # Squeezing would split numbers.
    width = sum(max(map(len, column)) + 2 for column in zip(*rows, strict=True))
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


def _print_learning(curves: dict[str, Any]) -> None:
    if "queries" in (last_round := curves["validation"][-1]):
        print(words.learning_sentence(last_round))
    if verdict := diagnosis.verdict(curves["training"]):
        print(f"\n{verdict}")


def _print_likeness(summary: dict[str, Any]) -> None:
    drivers = [(name, scores) for name, scores in words.compared(summary) if words.is_in_logs(scores)]
    table = Table("", *(name for name, _ in drivers), box=None, pad_edge=False)
    for key, title, form in words.LOG_MEASURES:
        table.add_row(title, *(form.format(scores[key]) for _, scores in drivers))
    print()
    Console(markup=False, highlight=False, emoji=False).print(table)


def _print_realism(summary: dict[str, Any]) -> None:
    table = Table(box=None, pad_edge=False, padding=(0, 0, 0, 2))
    table.add_column(no_wrap=True)
    for name, _ in realism_words.drivers(summary):
        table.add_column(name, justify="right", overflow="fold", width=12)
    for title, cells in realism_words.lines(summary):
        table.add_row(
            " " * bool(cells) + title, *(value for value, _ in cells), style="" if cells else "bold"
        )
    print()
    # Wider than the terminal if need be, since squeezing would split the numbers.
    Console(markup=False, highlight=False, emoji=False, width=30 + 14 * len(table.columns)).print(table)


def _print_errors(run: "Run") -> None:
    from drive_il.report.error_words import BASELINES, NAMES, extent, number

    summary = run.summary
    table = Table("", "policy", "95% interval", "the mean", "speed, command", box=None, pad_edge=False)
    for key in filter(summary.__contains__, NAMES):
        baselines = (number(summary["baselines"][name][key]) for name in BASELINES)
        interval = "–".join(map(number, summary["intervals"][key]))
        table.add_row(NAMES[key], number(summary[key]), interval, *baselines)
    print(f"\n{summary['suite']}\nOpen-loop errors of {summary['driver']} on {extent(summary)}")
    Console(markup=False, highlight=False, emoji=False).print(table)
    print(*summary["notes"], f"Report: {run.report}", sep="\n")


def print_fits(run: "Run") -> None:
    calibration = run.read("calibration")
    for heading, rows in fit_words.fit_tables(calibration).items():
        if "parameters" not in heading or "best" in heading:
            print(f"\n{heading}")
            _print_rows(rows)
    print(*calibration["notes"], f"Report: {run.report}", sep="\n")


def print_store(store: "SceneStore") -> None:
    from drive_il.scene.scene import STEP_S
    from drive_il.sim.play import SERVER_FAILURE

    hours = sum(entry.seat_steps for entry in store.entries) * STEP_S / 3600
    print(f"{store.path} holds {hours:.2f} hours of driving in {len(store)} scenes.")
    if failed := sum(SERVER_FAILURE in entry.info for entry in store.entries):
        print(f"{failed} of them are empty, since the server failed on every attempt.")
