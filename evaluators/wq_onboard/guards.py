"""What a bundle's controller will not act on: readings that no robot gives, and a wrong rate."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

# The full scale of common gyros, 2000 degrees a second.
_FASTEST_TURN_RAD_S = 35.0
_PACE_STEPS = 100
# How many periods early or late steps may run: a few for a hiccup, and a share for a slow loop.
_PACE_SLACK, _PACE_SHARE = 5.0, 0.1

type Bounds = Mapping[str, tuple[Sequence[str], Any, Any]]


def reading_bounds(joints: Sequence[str], ranges: Any, speeds: Any) -> Bounds:
    """Return, for each reading with bounds, the names of its numbers and their two ends."""
    return {
        "joint_pos": (joints, *ranges.T),
        "joint_vel": (joints, -speeds, speeds),
        "ang_vel_b": ("xyz", -_FASTEST_TURN_RAD_S, _FASTEST_TURN_RAD_S),
    }


def impossible(readings: Mapping[str, Any], bounds: Bounds) -> str | None:
    """Return what is out of bounds in readings of one row each, if anything is."""
    for reading, (names, low, high) in bounds.items():
        values = readings[reading][0]
        if (outside := (values < low) | (values > high)).any():
            at = outside.argmax()
            return (
                f"{reading} of {names[at]} is {values[at]:g}, which is impossible; "
                "check its unit, its zero and the order of the readings"
            )
    return None


@dataclass(frozen=True)
class Pace:
    """The times of the latest steps."""

    period_s: float
    times_s: deque[float] = field(default_factory=lambda: deque(maxlen=_PACE_STEPS + 1))

    def fault(self, now_s: float) -> str | None:
        """Count a step, and return what is wrong with the rate, if anything is."""
        self.times_s.append(now_s)
        kept = len(self.times_s) - 1
        for steps in (min(kept, 1), kept):
            taken_s = now_s - self.times_s[-1 - steps]
            if abs(taken_s / self.period_s - steps) > _PACE_SLACK + _PACE_SHARE * steps:
                return (
                    f"the rate is wrong: steps came {taken_s / steps:.3g} s apart, not "
                    f"{self.period_s:g} s; in a simulation, give its own time as now_s"
                )
        return None
