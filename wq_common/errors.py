"""The one exception that means "your input is wrong", and wording for its commonest case."""

import difflib
from collections.abc import Iterable

_MOST_NAMES_LISTED = 16


class WqError(Exception):
    """A problem the user can fix. The command line prints its message with no traceback."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> WqError:
    """Return the error for a misspelt name, with the nearest valid one or the whole short list."""
    names = list(valid)
    if nearest := difflib.get_close_matches(name, names, n=1):
        return WqError(f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?")
    more = ", ..." if len(names) > _MOST_NAMES_LISTED else ""
    listed = ", ".join(names[:_MOST_NAMES_LISTED])
    return WqError(f"unknown {kind} {name!r}; choose from {listed}{more}")
