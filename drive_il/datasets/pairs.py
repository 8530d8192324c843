"""Tables of car following, in metres and seconds at 10 Hz: a leader and its follower make a scene.

All share one straight lane. Only the follower is a driver, since a table lacks the leader's leader.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from drive_il.datasets.ngsim.network import Lane, Network
from drive_il.datasets.ngsim.sites import LANE_WIDTH_M
from drive_il.datasets.source import Options, Part
from drive_il.datasets.tables import Block, find_tables, open_table
from drive_il.errors import UserError
from drive_il.registry import register
from drive_il.scene.roadmap import MarkingKind, RoadMap
from drive_il.scene.scene import SPLITS, STEP_S, AgentKind, Scene, Tracks

TEXTS = ("pair", "period", "follower_id", "leader_id")
NUMBERS = (
    "t_s", "follower_front_m", "follower_speed_mps", "leader_front_m", "leader_speed_mps", "leader_length_m",
)  # fmt: skip
OF_GAPS = ("event", "t_s", "gap_m", "follower_speed_mps", "leader_speed_mps")
FORMS, KNOWN = (TEXTS + NUMBERS, OF_GAPS), TEXTS + NUMBERS + OF_GAPS
LONGEST_M = 100_000.0
SPLIT_AT = (0.65, 0.8)  # shares of a period's pairs, in their order of entry
FOLLOWER_LENGTH_M = 4.5  # the table has none; gaps do not depend on it
TRUCK_LENGTH_M = 7.5
BEFORE_M, BEYOND_M = 50.0, 500.0  # of road, outside what the pairs cover

Columns = dict[str, np.ndarray]


@register("source", "pairs")
class Pairs:
    description = "a table of car-following pairs"
    rank = 0
    has_cameras = False

    def find(self, files: Sequence[Path]) -> list[Part]:
        return find_tables(files, lambda table: any(all(map(table.has, form)) for form in FORMS), KNOWN)

    def read(self, part: Part, options: Options) -> Iterator[Scene]:
        table = open_table(part, KNOWN)
        form = next(form for form in FORMS if all(map(table.has, form)))
        at = {name: column for name in form if (column := table.column(name)) is not None}
        block = table.whole(at.values())
        columns = {
            name: np.array(block.texts(column), str) if name in (*TEXTS, "event") else block.numbers(column)
            for name, column in at.items()
        }
        columns, starts = _by_pair(block, at, columns, form[0])
        if not 0.6 < (ratio := _metres_per_speed(columns, starts)) < 1.6:
            raise UserError(
                f"{table}: its distances change {ratio:.2f} times as fast as its speeds say. They must be in "
                "metres and m/s, not in feet, km/h or mph."
            )
        columns = _from_gaps(columns, starts) if form is OF_GAPS else columns
        first_m, last_m = columns["follower_front_m"].min(), columns["leader_front_m"].max()
        if not 0 < last_m - first_m < LONGEST_M:
            raise UserError(f"{table}: its leaders must be ahead, and all within {LONGEST_M / 1000:g} km.")
        road = _road(first_m - BEFORE_M, last_m + BEYOND_M)
        splits = _splits({name: values[starts] for name, values in columns.items()})
        for first, end, split in zip(starts, [*starts[1:], None], splits, strict=True):
            yield _scene({name: values[first:end] for name, values in columns.items()}, road, split)


def _from_gaps(columns: Columns, starts: np.ndarray) -> Columns:
    """The follower's place comes from its speed. Events count as entering in their order."""
    event, speed = columns["event"], columns["follower_speed_mps"]
    number = np.searchsorted(starts, np.arange(len(event)), "right") - 1
    driven = np.cumsum(np.append(0, speed[1:] + speed[:-1]) * STEP_S / 2)
    front = driven - driven[starts][number]
    return columns | {
        "pair": event, "period": np.full(len(event), "events"), "follower_id": event,
        "leader_id": np.char.add(event, "_leader"), "t_s": number.astype(float), "follower_front_m": front,
        "leader_front_m": front + columns["gap_m"] + FOLLOWER_LENGTH_M,
        "leader_length_m": np.full(len(event), FOLLOWER_LENGTH_M),
    }  # fmt: skip


def _metres_per_speed(columns: Columns, starts: np.ndarray) -> float:
    """What was covered, over what the speeds give, second by second. It is 1 if too little moves to tell."""
    speed = columns["follower_speed_mps"]
    if "gap_m" in columns:
        place, speed = columns["gap_m"], columns["leader_speed_mps"] - speed
    else:
        place = columns["follower_front_m"]
    steps = np.delete(np.stack([np.diff(place), speed[1:] * STEP_S]), starts[1:] - 1, axis=1)
    covered, expected = steps[:, : steps.shape[1] // 10 * 10].reshape(2, -1, 10).sum(axis=2)
    return float(covered @ expected / size) if (size := expected @ expected) > 10 else 1.0


def _by_pair(block: Block, at: dict[str, int], columns: Columns, name: str) -> tuple[Columns, np.ndarray]:
    """With each pair's rows together, as a table in the order of time lacks them; and the first of each."""
    names = np.char.add(np.char.add(columns.get("period", ""), "/"), columns[name])
    _, first, pair = np.unique(names, return_index=True, return_inverse=True)
    order = first[pair].argsort(kind="stable")
    begins = np.diff(pair[order], prepend=-1) != 0
    in_step = np.abs(np.diff(columns["t_s"][order], prepend=0) - STEP_S) < 1e-3
    block.require((begins | in_step)[order.argsort()], at["t_s"], f"is not {STEP_S} s after the row before")
    if "leader_length_m" in at:
        block.require(columns["leader_length_m"] > 0, at["leader_length_m"], "is not positive")
    return {key: values[order] for key, values in columns.items()}, np.flatnonzero(begins)


def _splits(pairs: Columns) -> list[str]:
    """Pairs that share a vehicle go together, by the entry of the first; if all begin at once, by its row."""
    count = len(pairs["pair"])
    names = [np.char.add(np.char.add(pairs["period"], "/"), pairs[f"{r}_id"]) for r in ("follower", "leader")]
    follower, leader = np.unique(np.concatenate(names), return_inverse=True)[1].reshape(2, count)
    links = coo_matrix((np.ones(count), (follower, leader)), shape=(2 * count, 2 * count))
    chain = connected_components(links, directed=False)[1][follower]
    entry = np.full(2 * count, np.inf)
    np.minimum.at(entry, chain, pairs["t_s"] if np.ptp(pairs["t_s"]) else np.arange(count))
    number = np.zeros(count, int)
    for period in np.unique(pairs["period"]):
        own = pairs["period"] == period
        number[own] = np.searchsorted(np.quantile(entry[chain[own]], SPLIT_AT), entry[chain[own]])
    return [SPLITS[index] for index in number]


def _road(start: float, end: float) -> RoadMap:
    line, network = np.linspace(start, end, round((end - start) / 10) + 2) + 0j, Network()
    network.add(Lane("1", line, np.full(len(line), LANE_WIDTH_M)))
    network.markings += [(line + side * LANE_WIDTH_M, MarkingKind.SOLID, False) for side in (0.5j, -0.5j)]
    return network.road_map("one_lane")


def _scene(rows: Columns, road: RoadMap, split: str) -> Scene:
    steps, roles = len(rows["t_s"]), ("follower", "leader")
    length = np.array([FOLLOWER_LENGTH_M, rows["leader_length_m"][0]])
    truck = length > TRUCK_LENGTH_M
    states = np.zeros((2, steps, 5))
    states[..., 0] = np.stack([rows[f"{role}_front_m"] for role in roles]) - length[:, None] / 2
    states[..., 4] = [rows[f"{role}_speed_mps"] for role in roles]
    ids = [str(rows[f"{role}_id"][0]) for role in roles]
    tracks = Tracks.of_rows(
        ids,
        np.where(truck, AgentKind.TRUCK, AgentKind.CAR),
        np.column_stack([length, np.where(truck, 2.5, 1.8), np.where(truck, 3.2, 1.5)]),
        np.repeat([0, 1], steps),
        np.tile(np.arange(steps), 2),
        states.reshape(-1, 5),
    )
    period, entry = str(rows["period"][0]), float(rows["t_s"][0])
    info = {"drivers": ids[:1], "exact_split": True, "period": period, "entry_s": entry}
    name = f"{period}_{rows['pair'][0]}"
    return Scene(name, "pairs", steps, road, tracks, info=info, split=split)
