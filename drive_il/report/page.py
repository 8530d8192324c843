"""`report.html`: one offline page that tells how a run drove."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import jinja2

from drive_il.evaluation.scores import PENALTY_FACTORS
from drive_il.files import write_atomically
from drive_il.report import words
from drive_il.report.clips import make_clip
from drive_il.report.curves import curves_picture
from drive_il.report.episodes import outcomes_of, pick_replays
from drive_il.report.maps import Towns
from drive_il.report.views import Views
from drive_il.runs.folder import Run
from drive_il.scene.drawing import AGENTS, SEAT
from drive_il.scene.store import SceneStore


def write_report(run: Run) -> None:
    """Write `run.report` from the run's folder alone."""
    summary, record, store = run.summary, run.read("run"), SceneStore(run.episodes)
    outcomes, views, towns = outcomes_of(store), Views.of(run), Towns(store)
    picks = pick_replays(outcomes)
    clips = [
        make_clip(pick, store[pick.outcome.scene], views, towns.painter(pick.outcome.entry.map_key))
        for pick in picks
    ]
    page = _template().render(
        summary=summary,
        expert=summary.get("expert"),
        standstill=words.standstill_sentence(summary),
        curves=curves_picture(run.read("curves")) if run.has("curves") else None,
        towns=towns.overviews(outcomes),
        town_count=len({entry.map_key for entry in store.entries}),
        outcomes=outcomes,
        expert_outcomes=outcomes_of(SceneStore(run.expert_episodes)) if "expert" in summary else [],
        picks=picks,
        views=views,
        player={"clips": clips, "commands": words.COMMANDS},
        record=record,
        settings=list(_settings(record["config"])),
    )
    write_atomically(run.report, page.encode(errors="replace"))  # a folder's name need not be Unicode


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("drive_il.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    shared = {"words": words, "penalties": PENALTY_FACTORS, "agent_colours": AGENTS, "seat_colour": SEAT}
    environment.globals.update(shared)
    return environment.get_template("report.html")


def _settings(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each value under the dotted key that overrides it."""
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
