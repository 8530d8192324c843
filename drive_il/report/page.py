"""`report.html`: one offline page that tells how a run drove."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from drive_il.evaluation.rules import rules_named
from drive_il.files import write_atomically
from drive_il.report import words
from drive_il.report.clips import ReadOut, make_clip
from drive_il.report.curves import curves_picture, rounds_picture
from drive_il.report.diagnosis import verdict
from drive_il.report.episodes import outcomes_of, pick_brakes, pick_replays
from drive_il.report.maps import Towns
from drive_il.report.realism import realism_section
from drive_il.report.reliability import reliability_picture
from drive_il.report.templating import template_named
from drive_il.report.views import Views
from drive_il.report.waves import waves_picture
from drive_il.runs.folder import Run
from drive_il.scene.store import SceneStore


def write_report(run: Run, read_out: ReadOut | None = None) -> None:
    """Write `run.report` from the run's folder alone. With `read_out`, it has the run's explanations."""
    summary, store = run.summary, SceneStore(run.episodes)
    outcomes, views, towns = outcomes_of(store), Views.of(run), Towns(store)
    explanations = run.read("explanations") if read_out else None
    picks = pick_brakes(outcomes, explanations["brakes"] if explanations else ()) + pick_replays(outcomes)
    clips = [
        make_clip(pick, store[pick.outcome.scene], views, towns.painter(pick.outcome.entry.map_key), read_out)
        for pick in picks
    ]
    by_expert = outcomes_of(SceneStore(run.expert_episodes)) if "expert" in summary else []
    curves = run.read("curves") if run.has("curves") else None
    rounds = curves["validation"] if curves and curves["validation"] else [{}]
    write_page(
        run,
        "report.html",
        summary=summary,
        expert=summary.get("expert"),
        rules=rules_named(outcomes[0].trip.rules),
        in_logs=words.is_in_logs(summary),
        expert_name="Log" if words.is_in_logs(summary) else "Expert",
        kinds={name: kind for name, kind in words.INFRACTIONS.items() if name in summary["infractions"]},
        realism=realism_section(summary) if "realism" in summary else None,
        reliability=reliability_picture(summary["uncertainty"]) if "uncertainty" in summary else None,
        explanations=explanations,
        waves=_waves(run, summary, store) if "ring" in summary else None,
        standstill=words.standstill_sentence(summary),
        curves=curves and curves_picture(curves),
        verdict=curves and verdict(curves["training"]),
        rounds=rounds_picture(rounds) if "queries" in rounds[-1] else None,
        last_round=rounds[-1],
        towns=towns.overviews(outcomes),
        town_count=len({entry.map_key for entry in store.entries}),
        outcomes=outcomes,
        expert_outcomes={(one.scene, one.seat): one for one in by_expert},
        picks=picks,
        views=views,
        player={"clips": clips},
    )


def _waves(run: Run, summary: Mapping[str, Any], store: SceneStore) -> str:
    humans = {"No automated car": SceneStore(run.expert_episodes)[0]} if "expert" in summary else {}
    return waves_picture({"With the driver": store[0], **humans}, summary["ring"])


def write_page(run: Run, name: str, **content: Any) -> None:
    """Every page is also given the run's `record` and `settings`."""
    record = run.read("run")
    page = template_named(name).render(record=record, settings=list(settings(record["config"])), **content)
    write_atomically(run.report, page.encode(errors="replace"))  # a folder's name need not be Unicode


def settings(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each value under the dotted key that overrides it."""
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
