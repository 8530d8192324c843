"""Progress bars for long work, and remarks beside them."""

import sys

from tqdm import tqdm

CLEAR_LINE = "\r\x1b[K"


def progress_bar(
    description: str, total: int | None, done: int = 0, unit: str = "it", delay_s: float = 0
) -> tqdm:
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
        delay=delay_s,
    )


def tell(remark: str) -> None:
    """A line on standard error. In a terminal it takes the place of a bar, which comes back below it."""
    print(CLEAR_LINE * sys.stderr.isatty() + printable(remark), file=sys.stderr)


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(char if char.isprintable() else "?" for char in text)
