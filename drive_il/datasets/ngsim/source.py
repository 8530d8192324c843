"""NGSIM as a source: a part for each table, and a scene for each recording in it."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from drive_il.datasets.ngsim.forms import KNOWN, is_ngsim
from drive_il.datasets.ngsim.rows import RowReader
from drive_il.datasets.ngsim.scenes import scenes_of
from drive_il.datasets.ngsim.spill import Spill
from drive_il.datasets.ngsim.survey import survey
from drive_il.datasets.source import Options, Part
from drive_il.datasets.tables import find_tables, open_table
from drive_il.errors import UserError
from drive_il.registry import register
from drive_il.scene.scene import Scene

USUAL_NAME = r".*trajectories-\d{3,4}.*\.(txt|csv|gz|zip)|.*(vehicle.trajector|NGSIM).*\.(csv|gz|zip)"


@register("source", "ngsim")
class Ngsim:
    description = "NGSIM trajectories"
    rank = 0
    has_cameras = False

    def find(self, files: Sequence[Path]) -> list[Part]:
        return find_tables(files, is_ngsim, KNOWN, USUAL_NAME)

    def read(self, part: Part, options: Options) -> Iterator[Scene]:
        """Any row may belong to any recording, so a table with a bad row yields none."""
        reader = RowReader(open_table(part, KNOWN))
        try:
            with tempfile.TemporaryFile(prefix="ngsim-") as file:
                yield from _scenes(reader, Spill(file, reader))
        except OSError as error:
            raise UserError(
                f"{reader.table} could not be sorted in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from error


def _scenes(reader: RowReader, spill: Spill) -> Iterator[Scene]:
    recordings = list(reader.recordings)
    [(largest, _)] = spill.sizes.most_common(1)
    found = survey(reader.table, next(spill.batches(largest))[0], recordings[largest].site)
    for recording in sorted(recordings, key=lambda recording: (recording.site.name, recording.epoch)):
        yield from scenes_of(spill.batches(reader.recordings[recording]), recording, reader, found)
