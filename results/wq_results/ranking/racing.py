"""Finding the best few policies without playing every episode for the clear losers."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from wq_results.ranking.statistics import Floats, Indices, paired_difference, scenario_mean

# Plays the first n episodes of each scenario for these policies. Returns their scores
# (policies, episodes) on the same episodes, and each episode's scenario (episodes,).
type Play[P] = Callable[[Sequence[P], int], tuple[Floats, Indices]]

_FIRST_ROUND_EPISODES = 16
_GROWTH = 1.5


def race[P](
    policies: Sequence[P],
    play: Play[P],
    top: int,
    episodes: int,
    scenarios: int,
    meets: Callable[[P], bool] = lambda policy: True,
) -> list[P]:
    """Return the policies that may be among the best `top`, which have played all `episodes`.

    After each round, a policy is dropped if `top` others are each shown to be better, and
    each `meets` the requirements so far.
    """
    running, played = list(policies), math.ceil(_FIRST_ROUND_EPISODES / scenarios)
    while played < episodes and len(running) > top:
        scores, scenario = play(running, played)
        order = np.argsort([-scenario_mean(row, scenario) for row in scores])
        leaders = [index for index in order if meets(running[index])][:top]
        running = [
            policy
            for policy, row in zip(running, scores, strict=True)
            if sum(paired_difference(scores[i], row, scenario).low > 0 for i in leaders) < top
        ]
        played = math.ceil(played * _GROWTH)
    play(running, episodes)
    return running
