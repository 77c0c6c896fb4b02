"""Which rungs of one ladder to play next, and what those played so far show."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from wq_results.ranking.statistics import Floats
from wq_results.ranking.verdicts import BREAKING_SURVIVAL, HOLDING_GAIN, holds

# A rung is settled once the chance that it is on the other side is this small.
_DOUBT = 0.05
# A rung's episodes after each look at it. Eight that all cope settle it, as do two that both fail.
_LOOKS = (2, 4, 8, 12, 16, 24, 32)
# Few episodes understate their own spread, so one as far off as this is assumed among them.
_SCORE_SPREAD = 0.25
# The middles of even slices of 0 to 1, one of whose edges is the breaking share.
_RATES = (np.arange(200) + 0.5) / 200


@dataclass(frozen=True, eq=False)
class Played:
    """A rung's episodes, each (episodes,). `stood` is NaN where the score is to decide."""

    score: Floats
    survived: Floats
    idle_score: Floats
    stood: Floats

    def __len__(self) -> int:
        return len(self.score)

    @cached_property
    def holds(self) -> bool | None:
        """The verdict that a ranking gives these episodes."""
        columns = (self.score, self.survived, self.idle_score, self.stood == 1, self.stood == 0)
        return holds(*(float(column.mean()) for column in columns))

    @cached_property
    def chance(self) -> float:
        """That endless episodes would hold, where holding and breaking were equally likely."""
        coped = int(((self.survived == 1) & (self.stood != 0)).sum())
        fit = coped * np.log(_RATES) + (len(self) - coped) * np.log1p(-_RATES)
        likelihood, enough = np.exp(fit - fit.max()), _RATES > BREAKING_SURVIVAL
        above, below = likelihood[enough].mean(), likelihood[~enough].mean()
        chance = float(above / (above + below))
        if np.isnan(self.stood).all():
            margin = self.score - self.idle_score - HOLDING_GAIN * (1 - self.idle_score)
            error = math.sqrt(len(self) * margin.var() + _SCORE_SPREAD**2) / len(self)
            chance *= NormalDist().cdf(float(margin.mean()) / error)
        return chance

    @property
    def is_settled(self) -> bool:
        return (self.chance if self.holds is False else 1 - self.chance) <= _DOUBT


# By a rung's place on its ladder, from 0.
type Ladder = Mapping[int, Played]


def bracket(played: Ladder, rungs: int) -> tuple[int, int]:
    """Return the mildest rung that breaks, or `rungs`, after the played one below it, or -1."""
    broken = min((rung for rung, each in played.items() if each.holds is False), default=rungs)
    return max((rung for rung in played if rung < broken), default=-1), broken


def sure_bracket(played: Ladder, rungs: int) -> tuple[int, int]:
    """Return the nearest rungs around `bracket` that are settled, with -1 and `rungs` for none."""
    held, broken = bracket(played, rungs)
    settled = {rung: each.holds for rung, each in played.items() if each.is_settled}
    return (
        max((rung for rung in settled if rung <= held), default=-1),
        min((rung for rung in settled if rung >= broken and settled[rung] is False), default=rungs),
    )


def next_look(played: Ladder, rungs: int, stated: int, most: int) -> dict[int, int]:
    """Return rungs, with how many episodes each is to have next. None are left once it is done.

    The first `stated` of the `rungs` are the suite's own. No rung gets over `most` episodes.
    """

    def more(rung: int) -> dict[int, int]:
        count = len(played[rung]) if rung in played else 0
        if not 0 <= rung < rungs or count >= most or (count and played[rung].is_settled):
            return {}
        return {rung: min(most, next((n for n in _LOOKS if n > count), count * 3 // 2))}

    # The mildest comes first: a policy that fails there may still pass a harsher one.
    if not played:
        return more(0)
    held, broken = bracket(played, rungs)
    if broken - held > 1:
        # Past the ladder's end the strides double, since most breaks come soon after it.
        ahead = stated if held < stated - 1 else held + 2 * max(1, held + 2 - stated)
        return more((held + min(broken, ahead)) // 2)
    if wanted := more(held) | more(broken):
        return wanted
    # A rung too close to call bounds nothing, so its neighbour must.
    for rung, outwards in ((held, -1), (broken, 1)):
        if rung in played and not played[rung].is_settled:
            wanted |= more(rung + outwards)
    return wanted
