"""A run's episodes as its manifest tells them, and which of them deserve a replay."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from drive_il.evaluation.scores import LogTrip, Trip, trips_of
from drive_il.report.words import ENDINGS, INFRACTIONS
from drive_il.scene.store import Entry, SceneStore

MAX_FAILURES, MAX_BRAKES = 4, 2


@dataclass(frozen=True, eq=False)
class Outcome:
    """One seat's drive. It costs no read of a scene."""

    number: int  # from 1
    scene: int
    seat: int
    entry: Entry
    trip: Trip

    @property
    def flawless(self) -> bool:
        return self.trip.success and not self.trip.events

    @property
    def ending(self) -> str:
        if isinstance(self.trip, LogTrip) and self.trip.ending == "log_ended" and not self.trip.failed:
            return "Fell behind the human"
        return ENDINGS[self.trip.ending]

    @property
    def gravest(self) -> Mapping[str, Any] | None:
        return next(filter(None, map(self.first, INFRACTIONS)), None)

    def first(self, kind: str) -> Mapping[str, Any] | None:
        return next((event for event in self.trip.events if event["kind"] == kind), None)


@dataclass(frozen=True)
class Pick:
    """An episode to replay, and the infraction to show, if it is there for one."""

    outcome: Outcome
    event: Mapping[str, Any] | None = None
    about: tuple[int, str] | None = None  # or else some other step, and its caption

    @property
    def title(self) -> str:
        if self.about:
            return self.about[1]
        if self.event:
            return INFRACTIONS[self.event["kind"]].words
        return "Success" if self.outcome.trip.success else self.outcome.ending


def outcomes_of(store: SceneStore) -> list[Outcome]:
    drives = [
        (scene, seat, entry, trip)
        for scene, entry in enumerate(store.entries)
        for seat, trip in enumerate(trips_of([entry.info]))
    ]
    return [Outcome(number, *drive) for number, drive in enumerate(drives, start=1)]


def pick_replays(outcomes: Sequence[Outcome]) -> list[Pick]:
    """The most telling failures, and one success."""
    best = max(outcomes, key=lambda one: (one.trip.success, one.flawless, one.trip.driving_score))
    success = [Pick(best)] if best.trip.success else []
    return pick_failures([one for one in outcomes if not (success and one is best)])[:MAX_FAILURES] + success


def pick_brakes(outcomes: Sequence[Outcome], brakes: Sequence[Mapping[str, Any]]) -> list[Pick]:
    """Of those that one road user explains, the last of each of the first conditions."""
    by_condition = {brake["condition"]: brake for brake in brakes if brake["agent"]}
    chosen = list(by_condition.values())[:MAX_BRAKES]
    return [Pick(outcomes[brake["episode"] - 1], about=(brake["step"], "Hard brake")) for brake in chosen]


def pick_failures(outcomes: Sequence[Outcome]) -> list[Pick]:
    """The worst episode of each kind of infraction, the gravest kinds first; then the other failures."""
    faulty = sorted((one for one in outcomes if not one.flawless), key=lambda one: one.trip.driving_score)
    picks = []
    for kind in INFRACTIONS:
        if worst := next((one for one in faulty if one.first(kind)), None):
            picks.append(Pick(worst, worst.first(kind)))
            faulty.remove(worst)
    return picks + [Pick(one, one.gravest) for one in faulty]
