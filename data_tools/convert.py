"""`drive-il convert`: a download into a scene store."""

from collections import Counter
from pathlib import Path

from drive_il.datasets.conversion import Subset, convert
from drive_il.datasets.source import Options
from drive_il.errors import UserError
from drive_il.progress import printable


def convert_and_tell(path: Path, out: Path, options: Options, subset: Subset, workers: int | None) -> None:
    store = convert(path, out, options, subset, workers)
    sources: Counter[str] = Counter()
    cameras: set[str] = set()
    for entry in store.entries:
        sources[entry.source] += 1
        cameras.update(entry.cameras)
    if absent := sorted(set(options.cameras or ()) - cameras):
        raise UserError(
            f"No scene has the camera {', '.join(absent)}, so {out} lacks it. `drive-il inspect` names them."
        )
    counts = ", ".join(f"{source} {count:,}" for source, count in sources.items())
    print(printable(f"{out} holds {len(store):,} scene{'s' if len(store) > 1 else ''} ({counts})."))
