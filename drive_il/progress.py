"""Progress bars for long work, and remarks beside them."""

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


def tell(remark: str) -> None:
    """A line on standard error, clear of any bar."""
    tqdm.write(printable(remark), file=sys.stderr)


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(char if char.isprintable() else "?" for char in text)
