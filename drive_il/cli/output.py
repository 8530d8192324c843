"""What the terminal shows when a command is done."""

from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from drive_il.runs.folder import Run
    from drive_il.scene.store import SceneStore


def _cells(scores: dict[str, Any]) -> list[str]:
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
    table = Table("", "driving score", "success", "route completion", box=None, pad_edge=False)
    table.add_row(summary["driver"], *_cells(summary), style="bold")
    if len(summary["conditions"]) > 1:
        for name, scores in summary["conditions"].items():
            table.add_row(f"  {name}", *_cells(scores))
    if "expert" in summary:
        table.add_row("expert", *_cells(summary["expert"]))
    print(f"\n{summary['suite']}")
    print(f"{summary['episodes']} episodes in the {summary['simulator']} simulator, with 95% intervals")
    Console(markup=False, highlight=False, emoji=False).print(table)
    infractions = [f"{kind} {count}" for kind, count in summary["infractions"].items() if count]
    print(
        f"Infractions: {', '.join(infractions) or 'none'}",
        *summary["notes"],
        f"Report: {run.report}",
        sep="\n",
    )


def print_store(store: "SceneStore") -> None:
    from drive_il.scene.scene import STEP_S

    hours = sum(entry.seat_steps for entry in store.entries) * STEP_S / 3600
    print(f"{store.path} holds {hours:.2f} hours of driving in {len(store)} scenes.")
