"""What further episodes show about tied leaders, however often one looks while they are played.

An interval that is looked at until it excludes zero will do so by chance. These come from a bet on
each episode's difference instead. If the bet is fair, its winnings reach 1 / alpha at any time with
a chance of at most alpha (Ville's inequality), so one may stop whenever one likes.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from wq_common.errors import WqError
from wq_common.files import write_atomically
from wq_results.phrases import counted, some
from wq_results.ranking.statistics import Estimate, Floats
from wq_results.store.run import Run
from wq_results.store.schema import FORMAT_VERSION

# Scores that differ by less are as good as each other.
ALIKE = 0.005
_RECORD = "tiebreak.json"
_ALPHA = 0.05
# Shares of its winnings that a bet stakes. The bold ones suit differences that hardly vary.
_STAKES = 0.95 / 2.0 ** np.arange(7)
_HALVINGS = 20


@dataclass(frozen=True)
class TieBreak:
    """The leaders' policy ids, best first, of which the first `tied` have not been parted.

    Attributes:
        episodes: How many more the first two played.
        lead: The first one's over the second, on those episodes.
        settled: Whether all that are tied are shown to be `ALIKE`.
    """

    order: Sequence[str]
    tied: int
    episodes: int
    lead: Estimate
    settled: bool

    def in_words(self, names: Sequence[str]) -> str:
        """`names` are those of `order`."""
        first, rivals = names[0], some(names[1 : self.tied])
        outcome = f"{first} is ahead of the others"
        if self.tied > 1 and self.settled:
            outcome = f"{first} and {rivals} differ by under {ALIKE}"
        elif self.tied > 1:
            outcome = f"time ran out with {first} still tied with {rivals}"
        return (
            f"The {len(names)} tied leaders played up to {counted(self.episodes, 'more episode')} "
            f"each, which decide their order: {outcome}. Its lead over {names[1]} is "
            f"{self.lead.mean:+.3f} ({self.lead.low:+.3f} to {self.lead.high:+.3f})."
        )


def is_above(differences: Floats, bound: float, leaders: int) -> bool:
    """Whether differences `(episodes,)` in -1 to 1 show that their mean is above `bound`.

    Every scenario must have as many episodes. Over all pairs of so many leaders and all looks,
    the chance that anything false is shown is at most 5%.
    """
    winnings = np.log1p(np.outer(_STAKES / (1 + bound), differences - bound)).sum(axis=1)
    pairs = leaders * (leaders - 1)
    return bool(np.logaddexp.reduce(winnings) >= np.log(len(_STAKES) * pairs / _ALPHA))


def lead_of(differences: Floats, leaders: int) -> Estimate:
    """Return the mean of the differences, between the closest bounds that `is_above` allows."""

    def lowest(values: Floats) -> float:
        shown, unshown = -1.0, float(values.mean())
        for _ in range(_HALVINGS if unshown > shown else 0):
            middle = (shown + unshown) / 2
            above = is_above(values, middle, leaders)
            shown, unshown = (middle, unshown) if above else (shown, middle)
        return shown

    return Estimate(float(differences.mean()), lowest(differences), -lowest(-differences))


def record_tie_break(run: Run, result: TieBreak) -> None:
    record = {"format_version": FORMAT_VERSION, "result": asdict(result)}
    write_atomically(run.root / _RECORD, json.dumps(record, indent=2).encode())


def read_tie_break(run: Run) -> TieBreak | None:
    path = run.root / _RECORD
    if not path.is_file():
        return None
    try:
        result = json.loads(path.read_bytes())["result"]
        return TieBreak(**result | {"lead": Estimate(**result["lead"])})
    except (ValueError, KeyError, TypeError):
        raise WqError(f"{path} is damaged; delete it, and the leaders are tied again") from None
