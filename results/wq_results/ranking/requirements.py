"""Which requirements a policy breaks, and what its score then counts for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wq_common.legend import Requirement

# So small that whatever meets the requirements leads, unless it scores nothing at all.
BREAKERS_SHARE = 1e-6


@dataclass(frozen=True)
class Breach:
    """A requirement that a policy breaks. `value` is None if no episode measured the metric."""

    requirement: Requirement
    value: float | None

    @property
    def limit(self) -> float:
        """The end that was passed."""
        low, high = self.requirement.min, self.requirement.max
        too_low = low is not None and (self.value is None or self.value < low)
        return float((low if too_low else high) or 0.0)

    @property
    def nearness(self) -> float:
        """Under 1, and nearer 0 the more widely the limit is missed."""
        if self.value is None:
            return 0.1
        miss = abs(self.value - self.limit)
        return 1 / (1 + 4 * miss / (abs(self.limit) or 1.0))


def find_breaches(
    requirements: Sequence[Requirement], means: Mapping[str, Mapping[str, float]]
) -> tuple[Breach, ...]:
    """`means` has each scenario's metrics under its name, and the whole suite's under ``."""
    measured = ((each, means.get(each.scenario, {}).get(each.metric)) for each in requirements)
    return tuple(Breach(each, value) for each, value in measured if not each.allows(value))


def merit(score: float, breaches: Sequence[Breach]) -> float:
    """Return what a search steers by, in 0 to 1: the score, if no requirement is broken.

    Those that break one still have an order, so a search in which all do can find its way out.
    """
    nearness = math.prod(breach.nearness for breach in breaches)
    return score * (BREAKERS_SHARE * nearness if breaches else 1.0)


def trial_merit(row: Mapping[str, Any]) -> float:
    """Return a stored trial's best. Only the rows of a sweep with requirements hold a merit."""
    return float(row.get("best_merit") or row["best_score"] or 0)
