"""Gather a recording's batches of rows into a Scene, with its name and its notes."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from drive_il.datasets.ngsim.forms import format_name, is_reconstructed
from drive_il.datasets.ngsim.roads import road_map_of
from drive_il.datasets.ngsim.rows import Clock, Recording, RowReader
from drive_il.datasets.ngsim.sites import FRAME_MS, SITES
from drive_il.datasets.ngsim.survey import Survey
from drive_il.datasets.ngsim.tracks import MARK, traffic_of
from drive_il.errors import UserError
from drive_il.scene.scene import Scene, Tracks

FULL_SCENE_ROWS = 1_900_000  # more than any real recording has
MAX_STEPS = 50_000_000
MAX_CLASHING = 0.01  # of rows, where the recording is certain
SPREADSHEET_ROWS = (2**20 - 1, 2**20)


def scenes_of(
    batches: Iterable[tuple[np.ndarray, int]], recording: Recording, reader: RowReader, survey: Survey
) -> Iterator[Scene]:
    maker = SceneMaker(recording, reader, survey)
    for rows, duplicates in batches:
        if maker.rows >= FULL_SCENE_ROWS:
            maker.notes.append(
                f"{reader.table}: the recording is too large for one scene, and goes on in another."
            )
            yield maker.scene()
            maker = SceneMaker(recording, reader, survey)
        maker.add(rows, duplicates)
    yield maker.scene()


class SceneMaker:
    def __init__(self, recording: Recording, reader: RowReader, survey: Survey) -> None:
        self.site, self.epoch = recording
        self.reader, self.table, self.survey = reader, reader.table, survey
        self.two_way = survey.two_way if self.site.two_way is None else self.site.two_way
        self.rows = self.duplicates = self.without_size = 0
        self.notes = list(survey.notes)
        self._clashes: list[int] = []  # lines
        self._ids: list[str] = []
        self._agents: list[tuple[np.ndarray, ...]] = []  # kind, size, look and spans, by batch
        self._states, self._marks = bytearray(), bytearray()  # these grow in place
        self._digest = hashlib.sha256()

    def add(self, rows: np.ndarray, duplicates: int) -> None:
        rows = self._without_clashes(rows)
        self._check_span(rows["step"].min(), rows["step"].max())
        traffic = traffic_of(rows, self.survey, self.site, self.two_way)
        tracks, shift = traffic.tracks, np.array([len(self._ids), traffic.first_step, 0], np.int64)
        self._ids += tracks.ids
        self._agents.append((tracks.kind, tracks.size, tracks.look, tracks.spans + shift))
        self._states += tracks.states.tobytes()
        self._marks += traffic.marks.tobytes()
        self._digest.update(_content(rows))
        self.rows += len(rows)
        self.duplicates += duplicates
        self.without_size += traffic.without_size

    def scene(self) -> Scene:
        """Call it once, after the last batch."""
        kind, size, look, spans = map(np.concatenate, zip(*self._agents, strict=True))
        first, last = int(spans[:, 1].min()), int(spans[:, 1:].sum(axis=1).max()) - 1
        self._check_span(first, last)
        spans[:, 1] -= first
        states = np.frombuffer(self._states, np.float32).reshape(-1, 5)
        tracks = Tracks(tuple(self._ids), kind, size, look, spans.astype(np.int32), states)
        marks, self._marks = np.frombuffer(self._marks, MARK), bytearray()
        period, epoch = self._period(first, last)
        label = period or (str(epoch) if epoch else None)
        name = "_".join(filter(None, [self.site.name, label, self._digest.hexdigest()[:8]]))
        info = {
            "format": format_name(self.table),
            "site": self.site.name,
            "period": period,
            "start_ms": None if epoch is None else epoch + first * FRAME_MS,
            "rows": self.rows,
            "duplicate_rows": self.duplicates,
            "notes": [*self.notes, *(f"{self.table}: {note}" for note in self._remarks(tracks))],
        }
        road_map = road_map_of(name, marks, self.site, self.two_way)
        smoothing_s = self.survey.smoothing_s
        return Scene(name, "ngsim", last - first + 1, road_map, tracks, info=info, smoothing_s=smoothing_s)

    def _without_clashes(self, rows: np.ndarray) -> np.ndarray:
        """A vehicle has one row a step."""
        same = np.all([np.diff(rows[name]) == 0 for name in ("vehicle", "total", "step")], axis=0)
        clashes = np.flatnonzero(same) + 1
        if not len(clashes):
            return rows
        certain = self.reader.clock is Clock.BOTH
        if not certain or len(clashes) > max(1, MAX_CLASHING * len(rows)):
            one, other = rows[clashes[0] - 1], rows[clashes[0]]
            cause = "Does the file join two versions of one recording?"
            if not certain:
                cause = "Telling recordings apart needs Global_Time, unrounded, and the original Frame_ID."
            raise UserError(
                f"{self.table}, lines {one['line']} and {other['line']}: vehicle {one['vehicle']} has two "
                f"different rows for one moment. {cause}"
            )
        self._clashes += rows["line"][clashes].tolist()
        return np.delete(rows, clashes)

    def _check_span(self, first: int, last: int) -> None:
        if last - first >= MAX_STEPS:
            raise UserError(
                f"{self.table}: a recording spans {last - first} frames; the limit is {MAX_STEPS}."
            )

    def _period(self, first: int, last: int) -> tuple[str | None, int | None]:
        """The period's name, and Global_Time at step 0, as far as they can be told."""
        if self.reader.clock is Clock.TIME:
            return self.site.period_holding(first * FRAME_MS, last * FRAME_MS), 0
        if self.epoch is not None:
            return self.site.period_starting(self.epoch), self.epoch
        period = self.site.period_named(self.reader.name)
        if is_reconstructed(self.table):
            period = period or next(iter(self.site.periods), None)
        return period, self.site.periods.get(period or "")

    def _remarks(self, tracks: Tracks) -> Iterator[str]:
        columns, clock = self.reader.columns, self.reader.clock
        if self.site not in SITES:
            yield "the site is none of NGSIM's four, or cannot be told."
        if clock is not Clock.BOTH:
            lost = (
                "Frame_ID is missing or renumbered"
                if clock is Clock.TIME
                else "Global_Time is missing or rounded"
            )
            yield f"{lost}, so the rows of {self.site.name} are taken as one recording."
        if self.reader.count in SPREADSHEET_ROWS:
            yield f"its {self.reader.count} rows are a spreadsheet's limit, so it was probably cut there."
        if self.duplicates:
            yield f"{self.duplicates} duplicate rows were dropped."
        if self._clashes:
            yield (
                f"{len(self._clashes)} rows were dropped for giving a vehicle a second position at one "
                f"moment, the first on line {min(self._clashes)}."
            )
        if reused := sum("#" in name for name in tracks.ids):
            yield f"{reused} tracks reuse an id after a jump in time or place; they are marked with #."
        if "across" not in columns:
            where = (
                "the middle of its 12 ft lane"
                if "lane" in columns
                else "lane 1, since Lane_ID is missing too"
            )
            yield f"there is no Local_X, so each vehicle is put in {where}."
        if self.without_size:
            yield f"{self.without_size} vehicles lack a length or width, and get their class's usual one."


def _content(rows: np.ndarray) -> bytes:
    """What makes two cuts the same, in whatever format. Thousandths of the unit are NGSIM's own precision."""
    measures = [
        np.nan_to_num(rows[name]).astype(np.float64) * 1000 for name in ("along", "across", "length", "width")
    ]
    columns = [rows["vehicle"], rows["step"], rows["lane"], *map(np.rint, measures)]
    return np.stack(columns, axis=1, dtype="<i4", casting="unsafe").tobytes()
