"""Progress bars for long work."""

import sys

from tqdm import tqdm


def progress_bar(description: str, total: int, done: int = 0, unit: str = "it") -> tqdm:
    """On standard error. Where that is a file, it writes seldom."""
    interval = 0.3 if sys.stderr.isatty() else 20.0
    return tqdm(
        desc=description,
        total=total,
        initial=done,
        unit=unit,
        mininterval=interval,
        maxinterval=60,
        smoothing=0,
    )
