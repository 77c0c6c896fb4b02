"""The one exception that means "your input is wrong", and wording for its commonest case."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from wq_onboard.common import WqError as WqError

_MOST_NAMES_LISTED = 16


class StorageError(WqError):
    """The run folder cannot be used, so no work can go on."""


@contextmanager
def blaming(subject: object) -> Iterator[None]:
    """Put the file or section at fault in front of any `WqError` raised inside."""
    try:
        yield
    except WqError as error:
        raise WqError(f"{subject}: {error}") from None


def unknown(kind: str, name: str, valid: Iterable[str]) -> WqError:
    """Return the error for a misspelt name, with the nearest valid one or the whole short list."""
    names = list(valid)
    if nearest := difflib.get_close_matches(name, names, n=1):
        return WqError(f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?")
    more = ", ..." if len(names) > _MOST_NAMES_LISTED else ""
    listed = ", ".join(names[:_MOST_NAMES_LISTED])
    return WqError(f"unknown {kind} {name!r}; choose from {listed}{more}")
