"""A sweep's tied leaders play more episodes, until they part, prove alike, or time runs out."""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from tune_jobs.search.trial_table import TrialTable
from wq_evaluators.judging.judge import MOST_EPISODES, Batch, record_policy
from wq_evaluators.judging.run_policies import load_stored
from wq_evaluators.judging.stored import prepare_run
from wq_evaluators.policies.policy import Policy
from wq_results.ranking.entrants import find_entrants
from wq_results.ranking.objectives import standing_of
from wq_results.ranking.rank import rank_entrants
from wq_results.ranking.standing import Standing
from wq_results.ranking.statistics import Floats
from wq_results.ranking.ties import ALIKE, TieBreak, is_above, lead_of, record_tie_break
from wq_results.store.damage import survey
from wq_results.store.run import Run

# Stores these episodes of each policy, and returns their scores (policies, episodes), or None if
# that takes more than so many seconds.
type Play = Callable[[Run, Sequence[Policy], Batch, float], Floats | None]

_FIRST_ROUND_EPISODES = 16
# Of the time that is left, since a round that overruns is lost.
_SHARE_PLANNED = 0.8


def break_tie(table: TrialTable, play: Play, seconds: float) -> None:
    """Record what so many seconds show. The episodes go into a run inside the sweep's."""
    deadline, sweep, exam = time.monotonic() + seconds, table.sweep, table.sweep.exam
    if len(leaders := _tied_leaders(table)) < 2:
        return
    policies = {
        s.policy_id: load_stored(table.run, s.policy_id, exam.task.contract) for s in leaders
    }
    scenarios = len(exam.suite.scenarios)
    match = Match({s.policy_id: s.score for s in leaders}, sweep.episodes * scenarios)
    with Run.claim(table.run.root / "tiebreak", exam.identity()) as run:
        survey(run).discard()
        prepare_run(run, exam)
        for policy in policies.values():
            record_policy(run, policy, exam.task)
        # The search's episodes chose these policies, and so would flatter some of them.
        played, more = sweep.episodes, math.ceil(_FIRST_ROUND_EPISODES / scenarios)
        while more > 0 and (began := time.monotonic()) < deadline:
            (every,) = exam.batches(played + more, (played + more) * scenarios)
            batch = tuple(episode for episode in every if episode[1] >= played)
            tied = match.tied
            scores = play(run, [policies[each] for each in tied], batch, deadline - began)
            if scores is None:
                break
            checked = tied if exam.suite.requirements else ()
            result = match.add(scores, [p for p in checked if standing_of(run, p).breaches])
            record_tie_break(table.run, result)
            if result.settled:
                break
            played, now = played + more, time.monotonic()
            affordable = more * len(tied) / result.tied * (deadline - now) / (now - began)
            more = min(2 * more, int(_SHARE_PLANNED * affordable), MOST_EPISODES - played)


class Match:
    """Policies that scored `searched` over so many `episodes`, and their scores since."""

    def __init__(self, searched: Mapping[str, float], episodes: int) -> None:
        self._totals = {name: score * episodes for name, score in searched.items()}
        self._scores = {name: np.empty(0) for name in searched}
        self._beaten: list[str] = []
        self.tied = list(searched)

    def add(self, scores: Floats, breakers: Collection[str] = ()) -> TieBreak:
        """Take more scores `(tied, episodes)`. `breakers` now miss a requirement."""
        for name, row in zip(self.tied, scores, strict=True):
            self._scores[name] = np.append(self._scores[name], row)
        # Luck in the search would bias an interval, but all episodes together still choose best.
        first, *rest = sorted(
            self.tied, key=lambda n: (n in breakers, -self._totals[n] - self._scores[n].sum())
        )
        leaders = len(self._scores)
        beaten = [name for name in rest if is_above(self._lead(first, name), 0, leaders)]
        rest = [name for name in rest if name not in beaten]
        self.tied, self._beaten = [first, *rest], beaten + self._beaten
        leads = (sign * self._lead(first, name) for name in rest for sign in (1, -1))
        settled = all(is_above(lead, -ALIKE, leaders) for lead in leads)
        order = [*self.tied, *self._beaten]
        lead = self._lead(*order[:2])
        return TieBreak(order, len(self.tied), len(lead), lead_of(lead, leaders), settled)

    def _lead(self, first: str, second: str) -> Floats:
        return self._scores[first][: len(self._scores[second])] - self._scores[second]


def _tied_leaders(table: TrialTable) -> list[Standing]:
    if not any(entry.state in ("finished", "pruned") for entry in table.entries.values()):
        return []
    standings = rank_entrants(find_entrants([table.run]), break_ties=False).standings
    # Among policies that are of no use, it matters little which is the best.
    if standings[0].does_task is False or standings[0].breaches:
        return []
    return [standing for standing in standings if standing.rank == 1]
