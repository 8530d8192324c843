"""Motion's tf.Example records: the same scenes as Scenario's, cut to fit arrays of fixed sizes."""

import numpy as np

from drive_il.datasets.peek import FLOAT
from drive_il.datasets.waymo.agents import Boxes, check_numbers, check_steps
from drive_il.datasets.waymo.features import Features, LightStates
from drive_il.datasets.waymo.motion import Motion
from drive_il.datasets.wire import Messages

PERIODS = ("past", "current", "future")
BOX = ("x", "y", "z", "length", "width", "height", "bbox_yaw", "velocity_x", "velocity_y")
MOST_KEYS = 1000


class _Arrays:
    """An Example's lists, which are flat, by their keys."""

    def __init__(self, record: bytes) -> None:
        entries = Messages.of(record).each(1).each(1)
        if len(entries) > MOST_KEYS:
            raise ValueError(f"it has {len(entries)} features, and the limit is {MOST_KEYS}")
        self._rows = {key: row for row, key in enumerate(entries.one(1).texts())}
        values = entries.one(2)
        self._bytes, self._floats, self._integers = (values.one(number) for number in (1, 2, 3))

    def __contains__(self, key: str) -> bool:
        return key in self._rows

    def _row(self, key: str) -> list[int]:
        if key not in self._rows:
            raise ValueError(f"it has no '{key}'")
        return [self._rows[key]]

    def text(self, key: str) -> str:
        return self._bytes[self._row(key)].one(1).texts()[0]

    def numbers(self, key: str, *shape: int) -> np.ndarray:
        floats, integers = self._floats[self._row(key)], self._integers[self._row(key)]
        values = floats.reals(1, FLOAT) if floats.sizes[0] else integers.integers(1)
        try:
            return values.reshape(shape or -1)
        except ValueError:
            raise ValueError(f"its '{key}' has {len(values)} values, which do not fit the others") from None


def decode_example(record: bytes) -> Motion:
    arrays = _Arrays(record)
    ids = arrays.numbers("state/id")
    check_numbers(ids, "'state/id'")
    names = [str(int(number)) for number in ids.tolist()]
    valid = {
        period: arrays.numbers(f"state/{period}/valid", len(ids), -1) == 1
        for period in PERIODS
        if period != "future" or "state/future/valid" in arrays
    }
    if "future" in valid and not valid["future"].any():  # the testing split withholds it
        del valid["future"]
    lengths = {period: seen.shape[1] for period, seen in valid.items()}
    check_steps(sum(lengths.values()))
    boxes, features = _boxes(arrays, names, valid), _features(arrays)
    lights, lights_full = _lights(arrays, lengths)
    full = {"agents": len(boxes.ids) == len(ids), "map points": not features.whole, "lights": lights_full}
    filled = ", ".join(what for what in full if full[what])
    to_predict, of_interest = (
        [names[row] for row in np.flatnonzero(arrays.numbers(f"state/{key}", len(ids)) == 1)]
        for key in ("tracks_to_predict", "objects_of_interest")
    )
    return Motion(
        id=arrays.text("scenario/id"),
        format="tf.Example",
        steps=sum(lengths.values()),
        current_step=lengths["past"],
        boxes=boxes,
        features=features,
        lights=lights,
        to_predict=to_predict,
        of_interest=of_interest,
        losses=(f"the format is full, and may have dropped some of: {filled}",) if filled else (),
    )


def _boxes(arrays: _Arrays, names: list[str], valid: dict[str, np.ndarray]) -> Boxes:
    seen, types = np.hstack(list(valid.values())), arrays.numbers("state/type", len(names))
    used = seen.any(axis=1) | (types >= 0)  # padding is -1
    columns = [
        np.hstack([arrays.numbers(f"state/{period}/{key}", *valid[period].shape) for period in valid])[seen]
        for key in BOX
    ]
    egos = np.flatnonzero(arrays.numbers("state/is_sdc", len(names))[used] == 1).tolist()
    agent, step = np.nonzero(seen[used])
    ids = [names[row] for row in np.flatnonzero(used)]
    return Boxes(ids, types[used], egos[0] if egos else None, agent, step, np.column_stack(columns))


def _features(arrays: _Arrays) -> Features:
    valid = arrays.numbers("roadgraph_samples/valid") == 1
    ids, types = (
        arrays.numbers(f"roadgraph_samples/{key}", len(valid))[valid].astype(np.int64)
        for key in ("id", "type")
    )
    starts = np.flatnonzero((np.diff(ids, prepend=-1) != 0) | (np.diff(types, prepend=-1) != 0))
    points = arrays.numbers("roadgraph_samples/xyz", len(valid), 3)[valid]
    counts = np.diff(starts, append=len(ids))
    return Features(ids[starts], types[starts], counts, points, np.zeros(len(starts)), whole=not valid.all())


def _lights(arrays: _Arrays, lengths: dict[str, int]) -> tuple[LightStates, bool]:
    """And whether every slot is taken at some step."""
    slots = len(arrays.numbers("traffic_light_state/current/valid"))
    valid, lane, state, *xyz = (
        np.vstack(
            [arrays.numbers(f"traffic_light_state/{p}/{key}", steps, slots) for p, steps in lengths.items()]
        )
        for key in ("valid", "id", "state", "x", "y", "z")
    )
    seen = valid == 1
    lane, state = lane[seen].astype(np.int64), state[seen].astype(np.int64)
    lights = LightStates(np.nonzero(seen)[0], lane, state, np.stack(xyz, axis=-1)[seen])
    return lights, slots > 0 and bool(seen.all(axis=1).any())
