"""A passenger's preference: named, or fitted to their feedback or to their own driving."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.special import log_expit, softmax

from drive_il.datasets.conversion import open_store
from drive_il.datasets.source import Part
from drive_il.datasets.table_layout import key
from drive_il.datasets.tables import open_table
from drive_il.drivers.manner import NAMED, Manner
from drive_il.errors import UserError
from drive_il.runs.folder import Run
from drive_il.scene.store import SceneStore

GRID = np.linspace(-1, 1, 41)
PRIOR_SPREAD = 0.7  # of preferences, about the default
TOLERANCE, VAGUENESS = 0.2, 0.08  # a ride this near their wish is fine, give or take
# Whether the ride was brisker than they wished, or gentler.
FEEDBACK = {
    "too close": 1, "too fast": 1, "too harsh": 1, "too slow": -1, "too far": -1, "too timid": -1, "fine": 0,
}  # fmt: skip
_NUMERALS = {name: f"{value:.0f}" for name, value in NAMED.items()}
TABLES = (".csv", ".tsv", ".txt")


def fit_preference(given: str | float | Path) -> float:
    """From -1 to 1. It takes a number, a name, a table of feedback, or a run or store of someone's drives."""
    if (name := str(given).strip().lower()) in NAMED:
        return NAMED[name]
    try:
        value = float(str(given))
    except ValueError:
        path = Path(str(given)).expanduser()
        if not (name and path.exists()):
            raise UserError(
                f"preference={given} is no number, file or folder, and none of: {', '.join(NAMED)}."
            ) from None
        if path.is_file() and path.suffix.lower() not in TABLES:
            raise UserError(f"{path}: save a table of feedback as one of: {', '.join(TABLES)}.") from None
        return round(_from_feedback(path) if path.is_file() else _from_driving(path), 2) + 0.0  # never -0.0
    if not -1 <= value <= 1:
        raise UserError(f"preference must be a number from -1 to 1, not {given}.")
    return value


def _from_feedback(path: Path) -> float:
    """The posterior's mean."""
    table = open_table(Part(path), ("preference", "feedback"))
    ridden, said = table.column("preference"), table.column("feedback")
    if ridden is None or said is None:
        raise UserError(f"{path} needs the columns preference, which each ride had, and feedback.")
    rows, meanings = table.whole([ridden, said]), {key(words): side for words, side in FEEDBACK.items()}
    sides = np.array([meanings.get(key(words or ""), np.nan) for words in rows.texts(said)])
    rows.require(np.isfinite(sides), said, f"is none of: {', '.join(FEEDBACK)}")
    rows.cells[ridden] = pa.array([_NUMERALS.get(key(cell or ""), cell) for cell in rows.texts(ridden)])
    rides = rows.numbers(ridden)
    rows.require(np.abs(rides) <= 1, ridden, "is not from -1 to 1")
    brisker, sides = rides[:, None] - GRID, sides[:, None]
    beyond = np.where(sides == 0, TOLERANCE - np.abs(brisker), sides * brisker - TOLERANCE)
    return float(softmax(log_expit(beyond / VAGUENESS).sum(axis=0) - (GRID / PRIOR_SPREAD) ** 2 / 2) @ GRID)


def _from_driving(path: Path) -> float:
    """That whose expert would have accelerated most like them, in the moments that they were in."""
    store = SceneStore(Run(path).episodes) if Run(path).episodes.is_dir() else open_store(path)
    errors = np.zeros(len(GRID))
    for scene in (
        store.scene(index, cameras=()) for index, entry in enumerate(store.entries) if entry.seat_steps
    ):
        for seat, drive in enumerate(scene.drives):
            speed = scene.own_states(seat)[:, 4]
            if (known := (drive.pace[:, 0] > 0) & (speed > 0)).any():
                wanted = Manner.of(GRID[:, None]).accelerations(speed[known], drive.pace[known])
                errors += np.abs(wanted - drive.action[known, 0]).sum(axis=1)
    if not errors.any():
        raise UserError(
            f"{path} holds no driving in a town to fit a preference to. Name a run, or its episodes."
        )
    return float(GRID[errors.argmin()])
