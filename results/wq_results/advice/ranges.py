"""A place in a swept range, as a share of it: 0 at its low end and 1 at its high end."""

import math


def share_of(value: float, low: float, high: float, log: bool) -> float:
    """Return where a value lies. One that a log range could never reach is infinitely far out."""
    if low == high:
        return 0.0
    if not log:
        return (value - low) / (high - low)
    return math.log(value / low) / math.log(high / low) if value * low > 0 else math.inf


def value_at(share: float, low: float, high: float, log: bool) -> float:
    return float(low * (high / low) ** share if log else low + share * (high - low))
