"""What a sample of rows tells of a whole file: its units, its rate, and how noisy it is."""

from dataclasses import dataclass

import numpy as np

from drive_il.datasets.ngsim.sites import FOOT_M, LANE_WIDTH_M, Site
from drive_il.datasets.tables import Table
from drive_il.errors import UserError
from drive_il.scene.scene import STEP_S

# Length, width and height in metres, by v_Class: not given, motorcycle, car, truck.
USUAL_SIZES = np.array([[4.5, 1.8, 1.5], [2.3, 0.9, 1.5], [4.5, 1.8, 1.5], [11.0, 2.5, 3.4]])
UNIT_NAMES = {FOOT_M: "feet", 1.0: "metres"}
# Change of position over the speed column, where the two differ in unit, and what the position is in then.
MIXED_UNITS = {FOOT_M: 1.0, 1 / 3.6: 1.0, 0.44704: 1.0, 1 / FOOT_M: FOOT_M, 0.44704 / FOOT_M: FOOT_M}
RATIO_TOLERANCE = 0.06
LONGEST_SITE_M, FASTEST_MPS = 690.0, 45.0
CRAWLING = 5.0  # in the speed column's own unit
FEWEST_STEPS = 20
LONGEST_PERIOD = 10  # steps; rows farther apart are not interpolated
SMOOTHING_S = 1.2
SMOOTH_JERK = 15.0  # m/s³ that nine steps in ten stay under. Raw files are several times above it
REVERSE_M = 20.0


@dataclass(frozen=True)
class Survey:
    position_m: float  # metres in a unit of position
    size_m: float
    speed_m: float  # 0 if the speed column cannot be used
    period: int  # steps from one row to the next
    smoothing_s: float | None
    two_way: bool  # for a site that is not known
    notes: tuple[str, ...]


def survey(table: Table, rows: np.ndarray, site: Site) -> Survey:
    """`rows` are sorted, and of one recording."""
    gaps = np.where((np.diff(rows["vehicle"]) == 0) & (np.diff(rows["total"]) == 0), np.diff(rows["step"]), 0)
    period = _period(gaps[gaps > 0])
    linked = gaps == period
    moves = np.nan_to_num([np.diff(rows[name].astype(np.float64)) for name in ("along", "across")])
    # Without Local_X, the motion of cross traffic does not show.
    shown = linked & (np.isfinite(rows["across"]) | (rows["direction"] % 2 == 0))[1:]
    ratio = _rate_over_speed(np.hypot(*moves)[shown] / (period * STEP_S), rows["speed"][1:][shown])
    size_m = _size_unit(table, rows)
    position_m, notes = _position_unit(table, rows, site, ratio, size_m)
    if period > 1:
        notes.append(f"{table} has a row every {period * STEP_S:.1f} s; those between are interpolated.")
    backwards = np.bincount(np.cumsum(gaps == 0), moves[0] * linked, 1).min() * position_m < -REVERSE_M
    return Survey(
        position_m,
        size_m or position_m,
        position_m * (ratio or 1.0),
        period,
        None if period == 1 and _is_smooth(moves * position_m, linked) else SMOOTHING_S,
        two_way=bool(backwards or rows["direction"].any()),
        notes=tuple(notes),
    )


def _period(gaps: np.ndarray) -> int:
    usual = int(np.median(gaps)) if len(gaps) else 1
    return usual if 1 < usual <= LONGEST_PERIOD and (gaps % usual == 0).mean() > 0.9 else 1


def _rate_over_speed(rate: np.ndarray, speed: np.ndarray) -> float | None:
    """Of the faster rows: in a queue, the speed column and the positions disagree."""
    moving = (speed > CRAWLING) & (rate > 0)
    if moving.sum() < 2 * FEWEST_STEPS:
        return None
    fast = moving & (speed >= np.median(speed[moving]))
    return float(np.median(rate[fast] / speed[fast]))


def _size_unit(table: Table, rows: np.ndarray) -> float | None:
    vehicles = rows[np.unique(rows["vehicle"], return_index=True)[1]]
    for axis, name in ((1, "width"), (0, "length")):  # widths vary less
        sized = vehicles[vehicles[name] > 0]
        if len(sized):
            scale = float(np.median(sized[name] / USUAL_SIZES[sized["kind"], axis]))
            if not (0.4 < scale < 1.7 or 1.9 < scale < 16):
                raise UserError(
                    f"{table}: the units are unclear. A usual vehicle's {name} is "
                    f"{np.median(sized[name]):.3g}, which suits neither feet nor metres."
                )
            return 1.0 if scale < 1.7 else FOOT_M
    return None


def _position_unit(
    table: Table, rows: np.ndarray, site: Site, ratio: float | None, size_m: float | None
) -> tuple[float, list[str]]:
    stated = {
        unit
        for unit, suffix in ((FOOT_M, "ft"), (1.0, "m"))
        if table.has(f"Local_Y_{suffix}", f"Local_X_{suffix}")
    }
    if len(stated) > 1:
        raise UserError(f"{table}: Local_X and Local_Y need the same unit.")
    signs = _signs_of_unit(table, rows, site, ratio, size_m)
    units = stated or set(signs.values())
    mend = "Name the column Local_Y_ft or Local_Y_m to say which."
    if len(units) > 1:
        reasons = "; ".join(f"{sign} says {UNIT_NAMES[unit]}" for sign, unit in signs.items())
        raise UserError(f"{table}: the units are ambiguous: {reasons}. {mend}")
    if not units:
        if not _has_original_digits(rows):
            raise UserError(
                f"{table}: the units are ambiguous: without sizes, or Local_X and Lane_ID, these positions "
                f"could be feet or metres. {mend}"
            )
        return FOOT_M, [f"{table}: positions are taken as feet, since they have NGSIM's own decimals."]
    unit = units.pop()
    return unit, [] if unit == FOOT_M else [f"{table}: positions are in metres, not NGSIM's feet."]


def _signs_of_unit(
    table: Table, rows: np.ndarray, site: Site, ratio: float | None, size_m: float | None
) -> dict[str, float]:
    """Each sign of what the positions are in, with the metres in that unit."""
    signs = {}
    if ratio is None or abs(ratio - 1) < 2 * RATIO_TOLERANCE:
        if size_m:
            signs["the vehicles' size"] = size_m
        elif ratio and np.nanpercentile(rows["speed"], 99) > FASTEST_MPS:
            signs["the top speed"] = FOOT_M
    else:
        nearest = min(MIXED_UNITS, key=lambda known: abs(ratio / known - 1))
        if abs(ratio / nearest - 1) > RATIO_TOLERANCE:
            raise UserError(
                f"{table}: the units are unclear. Positions change {ratio:.3g} times as fast as the speed "
                "column says. Were the frames renumbered, or a column converted?"
            )
        signs["the speed column"] = MIXED_UNITS[nearest]
    if np.percentile(rows["along"], 99.9) > LONGEST_SITE_M:
        signs["the road's length"] = FOOT_M
    in_lane = (rows["lane"] >= 1) & (rows["lane"] <= site.through_lanes) & np.isfinite(rows["across"])
    if in_lane.sum() >= FEWEST_STEPS:
        width = np.median(rows["across"][in_lane] / (rows["lane"][in_lane] - 0.5))
        for unit in UNIT_NAMES:
            if 0.6 < width * unit / LANE_WIDTH_M < 1.6:
                signs["the lanes' width"] = unit
    return signs


def _has_original_digits(rows: np.ndarray) -> bool:
    """Three decimals of position and two of speed, which a conversion to metres would not leave."""

    def within(name: str, decimals: int) -> bool:
        values = rows[name].astype(np.float64)
        return bool((np.abs(values - values.round(decimals)) <= 1e-7 * np.abs(values)).all())

    return within("along", 3) and not within("along", 2) and within("speed", 2)


def _is_smooth(moves: np.ndarray, linked: np.ndarray) -> bool:
    """`moves` is (2, steps), in metres."""
    whole = linked[2:] & linked[1:-1] & linked[:-2] & (np.abs(moves[:, 1:-1]).max(axis=0, initial=0) > STEP_S)
    jerk = np.hypot(*np.diff(moves, 2))[whole] / STEP_S**3
    return len(jerk) >= FEWEST_STEPS and bool(np.percentile(jerk, 90) < SMOOTH_JERK)
