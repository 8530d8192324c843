"""Which failures are replayed, and who is shown beside each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from drive_il.report.clips import make_clip
from drive_il.report.dashboard.groups import Comparison, Group
from drive_il.report.dashboard.results import Scored
from drive_il.report.episodes import Outcome, Pick, pick_failures
from drive_il.report.maps import TownPainter
from drive_il.report.views import ONLOOKER, Views
from drive_il.scene.index import reading
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.store import SceneStore

PAGE_SHARE = 0.3  # of the pixels and bytes that a clip has in a run's own report
SAME_PLACE_M = 8.0
METRES_PER_RADIAN = 5.0  # so that a route's way back is not taken for its way out

Item = TypeVar("Item")


class Drive(NamedTuple):
    group: Group
    scored: Scored
    pick: Pick

    def title(self, run_name: str) -> str:
        group, outcome = self.group, self.pick.outcome
        name = (run_name if group.results else group.label) + " (privileged)" * group.privileged
        return f"{name} · episode {outcome.scene + 1} · score {outcome.trip.driving_score:.0f}"


@dataclass(frozen=True, eq=False)
class Replay:
    """A failure, and another driver on the same episode if there is one."""

    test: Comparison
    drives: Sequence[Drive]


class Film(NamedTuple):
    clip: dict[str, Any]
    shows_inputs: bool


def choose_replays(tests: Sequence[Comparison], baselines: Sequence[Group], most: int) -> list[Replay]:
    """Tests take turns, and within each the groups, so that none goes without while another has two."""
    turns = [_in_turn([_failures(test, group, baselines) for group in test.tested]) for test in tests]
    return list(islice(_in_turn(turns), most))


def _in_turn(queues: Sequence[Iterator[Item]]) -> Iterator[Item]:
    ended = False
    while not ended:
        ended = True
        for queue in queues:
            for item in islice(queue, 1):
                ended = False
                yield item


def _failures(test: Comparison, group: Group, baselines: Sequence[Group]) -> Iterator[Replay]:
    seeds = group.seeds.values() if group.results else ()
    places = {one: (key, scored) for seed in seeds for key, (scored, one) in seed.drives.items()}
    for pick in pick_failures(list(places)):
        key, scored = places[pick.outcome]
        own = Drive(group, scored, pick)
        yield Replay(test, [own, *_rival(test, own, key, baselines)])


def _rival(test: Comparison, own: Drive, key: tuple, baselines: Sequence[Group]) -> list[Drive]:
    """The baseline, or else one who did better: of another group if it can be, and a reference last."""
    drives = [
        Drive(group, seed.drives[key][0], Pick(seed.drives[key][1]))
        for group in test.tested
        for seed in group.seeds.values()
        if key in seed.drives and seed.drives[key][1] is not own.pick.outcome
    ]

    rank = attrgetter("driving_score", "success")

    def merit(drive: Drive) -> tuple:
        group, trip = drive.group, drive.pick.outcome.trip
        other, better = group is not own.group, rank(trip) > rank(own.pick.outcome.trip)
        return other and group in baselines, better, bool(group.results), other, rank(trip)

    return [max(drives, key=merit)] if drives else []


class Studio:
    """Films replays. It draws each map once, and keeps the last page's clips for the next one."""

    def __init__(self) -> None:
        self._towns: dict[str, tuple[RoadMap, TownPainter]] = {}
        self._films: dict[tuple[Outcome, ...], list[Film]] = {}

    def keep_only(self, replays: Sequence[Replay]) -> None:
        self._films = {key: self._films[key] for key in map(_outcomes, replays) if key in self._films}
        self._towns.clear()

    def has(self, replay: Replay) -> bool:
        return _outcomes(replay) in self._films

    def for_page(self, replay: Replay) -> list[Film]:
        if _outcomes(replay) not in self._films:
            self._films[_outcomes(replay)] = self.film(replay, PAGE_SHARE)
        return self._films[_outcomes(replay)]

    def film(self, replay: Replay, share: float) -> list[Film]:
        """The rival is shown where the failure happened, which it may have reached at another time."""
        films: list[Film] = []
        for group, scored, pick in replay.drives:
            with reading(scored.folder):
                outcome, key = pick.outcome, pick.outcome.entry.map_key
                scene = SceneStore(scored.folder)[outcome.scene]
                if key not in self._towns:
                    self._towns[key] = scene.road_map, TownPainter(scene.road_map)
                road_map, painter = self._towns[key]
                scene = replace(scene, road_map=road_map)  # its scenery is built once for each object
                views = Views.of(scored.run) if group.results else Views(ONLOOKER, False)
                about = _passing(films[0].clip, scene.own_states(outcome.seat)) if films else None
                clip = make_clip(replace(pick, about=about), scene, replace(views, share=share), painter)
            films.append(Film(clip, views.are_inputs))
        return films


def _outcomes(replay: Replay) -> tuple[Outcome, ...]:
    return tuple(drive.pick.outcome for drive in replay.drives)


def _passing(clip: dict[str, Any], states: np.ndarray) -> tuple[int, str]:
    """The step of (steps, 5) states that is nearest to the clip's key moment, and its caption."""
    x, y, heading = clip["car"][clip["keyFrame"]]
    distance = np.hypot(states[:, 0] - x, states[:, 1] - y)
    turned = np.abs(np.angle(np.exp(1j * (states[:, 3] - heading))))
    step = int((distance + METRES_PER_RADIAN * turned).argmin())
    return step, "The same place" if distance[
        step
    ] < SAME_PLACE_M else f"Nearest, {distance[step]:.0f} m away,"
