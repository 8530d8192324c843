"""The error that a user can mend."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in a command, a config or a file. The message names it; the CLI shows no traceback."""


def unknown(what: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not among `known`, suggesting the nearest one."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
    return UserError(f"Unknown {what} '{name}'. {hint}")
