"""Scenes, results and replays as HTML for a notebook. It needs no other file and no network."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from drive_il.errors import UserError
from drive_il.report import error_words, words
from drive_il.report.pictures import data_uri
from drive_il.report.templating import template_named
from drive_il.runs.folder import Run
from drive_il.scene.scene import STEP_S, Scene
from drive_il.scene.store import SceneStore

LISTED_SCENES = 5
MAX_REPLAYS = 8
DPI = 80
_SCORES = (("driving_score", 1, ""), ("success_rate", 100, "%"), ("route_completion", 100, "%"))


@dataclass(frozen=True)
class Html:
    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        return self.html


def show(thing: Scene | Sequence[Scene] | str | os.PathLike) -> Html:
    """A scene's picture, the first of many scenes, or the scores of a run or its folder."""
    if isinstance(thing, Scene):
        return _card(picture=_picture(thing), description=thing.id)
    if isinstance(thing, str | os.PathLike):
        return _results(Run(Path(thing).expanduser()))
    return _listing(thing)


def replay(run: str | os.PathLike, *episodes: int) -> Html:
    """The report's player, with the episodes of these numbers; by default, those that the report picks."""
    from drive_il.report.clips import make_clip  # these need PyTorch, which looking at data does not
    from drive_il.report.episode_rows import driven
    from drive_il.report.episodes import Pick, pick_replays
    from drive_il.report.maps import Towns
    from drive_il.report.views import Views

    folder = Run(Path(run).expanduser())
    store, outcomes = driven(folder)
    if len(episodes) > MAX_REPLAYS or not all(number in range(1, len(outcomes) + 1) for number in episodes):
        raise UserError(f"Name up to {MAX_REPLAYS} episodes of {folder.path}, from 1 to {len(outcomes)}.")
    chosen = [outcomes[int(number) - 1] for number in episodes]
    picks = [Pick(one, next(iter(one.trip.events), None)) for one in chosen] or pick_replays(outcomes)
    views, towns = Views.of(folder), Towns(store)
    clips = [
        make_clip(pick, store[pick.outcome.scene], views, towns.painter(pick.outcome.entry.map_key))
        for pick in picks
    ]
    page = template_named("inline_replay.html").render(
        summary=folder.summary, picks=picks, views=views, player={"clips": clips}
    )
    return _card(page=page)


def _card(**content: Any) -> Html:
    html = template_named("inline.html").render(**content)
    return Html(html.encode(errors="replace").decode())  # a folder's name need not be Unicode


def _picture(scene: Scene) -> str:
    from drive_il.scene.picture import scene_figure

    file = io.BytesIO()
    scene_figure(scene).savefig(file, format="png", dpi=DPI)
    return data_uri(file.getvalue(), "image/png")


def _listing(scenes: Sequence[Scene]) -> Html:
    """A download's length is not asked for, since that would read all of it."""
    listed: Sequence[Any] = scenes.entries if isinstance(scenes, SceneStore) else scenes
    first = list(islice(listed, LISTED_SCENES + 1))
    rows = [
        [one.id, one.source, one.split or "", f"{one.steps * STEP_S:.1f}", ", ".join(sorted(one.has))]
        for one in first[:LISTED_SCENES]
    ]
    title = f"{len(scenes):,} scenes" if isinstance(scenes, SceneStore) else "Scenes"
    more = [f"These are the first {LISTED_SCENES}."] * (len(first) > LISTED_SCENES)
    return _card(title=title, head=["id", "source", "split", "seconds", "holds"], rows=rows, notes=more)


def _results(run: Run) -> Html:
    from drive_il.report.curves import curves_picture

    if not run.has("summary"):
        return _card(title=f"{run.path} holds no finished test.")
    summary = run.summary
    head, rows = _errors(summary) if summary.get("pixels") == "recorded" else _scores(summary)
    infractions = [f"{kind} {count}" for kind, count in summary["infractions"].items() if count]
    curves = {"picture": curves_picture(run.read("curves"))} if run.has("curves") else {}
    return _card(
        title=summary["suite"], head=head, rows=rows, description="Learning curves", **curves,
        notes=[*[f"Infractions: {', '.join(infractions)}"] * bool(infractions), *summary["notes"]],
    )  # fmt: skip


def _scores(summary: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    def cell(scores: Any, key: str, scale: int, unit: str) -> str:
        low, high = (scale * end for end in scores["intervals"][key])
        return f"{scale * scores[key]:.1f}{unit} ({low:.0f}–{high:.0f})"

    rows = [[name, *(cell(scores, *one) for one in _SCORES)] for name, scores in words.compared(summary)]
    corner = f"{summary['episodes']} episodes, {summary['simulator']} simulator; 95% intervals"
    return [corner, "driving score", "success", "route completion"], rows


def _errors(summary: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    scored = [summary, *(summary["baselines"][name] for name in error_words.BASELINES)]
    rows = [
        [name, *(error_words.number(errors[key]) for errors in scored)]
        for key, name in error_words.NAMES.items()
        if key in summary
    ]
    return [
        f"Open loop, {error_words.extent(summary)}",
        summary["driver"],
        *error_words.BASELINES.values(),
    ], rows
