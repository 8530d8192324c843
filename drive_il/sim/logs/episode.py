"""An episode in a log: some of its drivers give up their seats for a while."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from drive_il.sim.logs.log import Log
from drive_il.sim.logs.reel import Reel
from drive_il.sim.logs.routes import Guide, guides_of
from drive_il.sim.protocol import Episode


@dataclass(frozen=True, kw_only=True, eq=False)
class LogEpisode(Episode):
    source: Log
    stints: np.ndarray  # (seats,) STINT, which all begin at one step
    guides: tuple[Guide, ...]
    reacting: bool = False  # other vehicles brake for those who have left their logs
    pinned: bool = False  # the seats' cars stay on their tracks, whatever their drivers do
    newcomers: bool = True  # those whose logs begin after its first step take part
    reel: Reel | None = None  # that holds its log, if many episodes share one
    route_length: float = 0.0  # nothing is asked of the routes: they are the humans'
    route_turns: int = 0

    __eq__, __hash__ = object.__eq__, object.__hash__  # Episode's would overlook the log

    @classmethod
    def of(cls, log: Log, stints: np.ndarray, reacting: bool = False) -> "LogEpisode":
        guides = guides_of(log.scene.road_map, [log.rows_of(stint) for stint in stints])
        return cls.guided(log, stints, tuple(guides), reacting=reacting)

    @classmethod
    def guided(cls, log: Log, stints: np.ndarray, guides: tuple[Guide, ...], **rules: Any) -> "LogEpisode":
        scene = log.scene
        rules |= {"weather": scene.weather, "condition": scene.source, "seats": len(stints)}
        return cls(scene.road_map, 0, source=log, stints=stints, guides=guides, **rules)

    @property
    def first_step(self) -> int:
        return int(self.stints["first_step"][0])

    @functools.cached_property
    def cast(self) -> np.ndarray:
        """(agents,) the span in each slot: those with seats, and then all others that the episode sees."""
        _, first, count = self.source.motion.spans.T
        start, seated = self.first_step, self.stints["span"]
        entering = max(self.stints["steps"].tolist()) if self.newcomers else 1
        seen = (first < start + entering) & (first + count > start)
        seen[seated] = False
        return np.concatenate([seated, seen.nonzero()[0]])

    @property
    def agents(self) -> int:
        return len(self.cast)

    @property
    def name(self) -> str:
        return f"{self.source.scene.id}-{self.agent_id(0)}-{self.first_step}"

    @property
    def group(self) -> str:
        return self.condition

    @property
    def facts(self) -> dict[str, Any]:
        return {
            **super().facts,
            "log": self.source.scene.id,
            "agent": self.agent_id(0),
            **({"agents": [self.agent_id(slot) for slot in range(self.seats)]} if self.seats > 1 else {}),
            "first_step": self.first_step,
        }

    def agent_id(self, slot: int) -> str:
        return self.source.tracks.ids[self.source.motion.spans[self.cast[slot], 0]]
