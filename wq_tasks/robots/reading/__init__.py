"""The steps from a user's model file to the robot in it, each of which accounts for its part."""

from collections.abc import Iterable
from dataclasses import dataclass, field

# Task files hold no infinity, and no torque, reading or target comes near this.
HUGE = 1e9
# A joint's speed limit of this much or more stands for none.
NO_SPEED_LIMIT = 1e6
_MOST_NAMES = 8


@dataclass
class Remarks:
    """What a draft must say of its model.

    `todo` is what is dropped or guessed and may change how it moves. `notes` is the rest.
    """

    todo: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def listed(names: Iterable[str]) -> str:
    """Return the names for a sentence: each once, and only the first few."""
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _MOST_NAMES
    return ", ".join(distinct[:_MOST_NAMES]) + f" and {more} more" * (more > 0)


def by_direction(name: str, low: float, high: float) -> str:
    """Return the `todo` for a surface that slides more easily one way."""
    return (
        f"The friction of {name} is {low:g} one way and {high:g} the other. Here it is the larger "
        "in every direction, so the rollers of an omni wheel must be modelled"
    )
