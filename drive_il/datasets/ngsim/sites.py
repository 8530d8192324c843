"""What is known of the four sites and their recordings."""

from dataclasses import dataclass, field
from pathlib import Path

from drive_il.datasets.table_layout import key

FOOT_M = 0.3048
FRAME_MS = 100
LANE_WIDTH_M = 12 * FOOT_M
SAME_START_MS = 5000
PERIOD_MS = 21 * 60_000  # the longest recording, and a little more


@dataclass(frozen=True, eq=False)
class Site:
    name: str
    two_way: bool | None = None  # None leaves it to the tracks
    periods: dict[str, int] = field(default_factory=dict)  # Global_Time at frame 0
    through_lanes: int = 0  # lanes 1 to this run the whole length
    in_line_with: dict[int, int] = field(default_factory=dict)  # a ramp, and the lane that it goes on as

    def period_starting(self, epoch: int) -> str | None:
        return next((name for name, at in self.periods.items() if abs(at - epoch) <= SAME_START_MS), None)

    def period_holding(self, first_ms: int, last_ms: int) -> str | None:
        names = [name for name, at in self.periods.items() if at <= first_ms and last_ms <= at + PERIOD_MS]
        return names[0] if len(names) == 1 else None

    def period_named(self, path: Path) -> str | None:
        for name in (key(path.name), key(path.parent.name)):
            for period in self.periods:
                if key(period).lstrip("0") in name:
                    return period
        return None


I_80 = Site(
    "i-80",
    two_way=False,
    periods={"0400-0415": 1113433134900, "0500-0515": 1113436766900, "0515-0530": 1113437564900},
    through_lanes=6,
)
US_101 = Site(
    "us-101",
    two_way=False,
    periods={"0750am-0805am": 1118846978900, "0805am-0820am": 1118847842000, "0820am-0835am": 1118848757000},
    through_lanes=5,
    in_line_with={7: 6, 8: 6},
)
LANKERSHIM = Site("lankershim", True, {"0830am-0845am": 1118935680000, "0845am-0900am": 1118936700000})
PEACHTREE = Site("peachtree", True, {"1245pm-0100pm": 1163018600, "0400pm-0415pm": 1163030300})
SITES = (I_80, US_101, LANKERSHIM, PEACHTREE)
UNKNOWN = Site("unknown-site")


def site_named(path: Path) -> Site:
    """By the name of the site or of one of its periods, in the file's name or else its folder's."""
    for name in (key(path.name), key(path.parent.name)):
        for site in SITES:
            if key(site.name) in name:
                return site
    return next((site for site in SITES if site.period_named(path)), UNKNOWN)
