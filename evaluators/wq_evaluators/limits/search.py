"""Searches every ladder of every policy at once, a round of episodes at a time."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched, groupby

import numpy as np

from wq_common.errors import WqError
from wq_common.files import Location
from wq_evaluators.judging.evaluate import Evaluation, OnProgress, sit
from wq_evaluators.judging.judge import FEWEST_ROWS, Batch, Exam, batch_rows
from wq_evaluators.limits.bisection import Played, bracket, next_look, sure_bracket
from wq_evaluators.limits.result import Limit, Limits
from wq_evaluators.policies.policy import Policy
from wq_evaluators.suites.suite import Suite

# A scenario that is on no ladder is played this often, for the report's gait and motors.
_PLAIN_EPISODES = 8
# About what a ladder takes, to tell how long the rest will be.
_EPISODES_A_LADDER = 30
_COLUMNS = ("score", "survived", "idle_score", "stood", "steps")


def find_limits(
    policies: Sequence[Policy],
    exam: Exam,
    stated: Suite,
    out: Location,
    episodes: int | None,
    workers: int | None,
    on_progress: OnProgress = lambda done, total: None,
) -> list[Limits]:
    """Search the exam's ladders, which go on from those of `stated`. Stored episodes are reused.

    A rung gets at most `episodes`.
    """
    most, lengths = exam.episode_count(episodes), {a: len(r) for a, r in _ladders(stated).items()}
    if not lengths:
        raise WqError(f"{stated.name} has no ladder for {exam.task.name}; try --suite robustness")
    likely = len(lengths) * min(_EPISODES_A_LADDER, 4 * most)
    with sit(policies, exam, out, likely, workers, on_progress, fewer=True, search=most) as sitting:

        def search(entered: Sequence[Policy]) -> list[Limits]:
            searches = [_Search(sitting, policy, lengths, most) for policy in entered]
            _play_out(sitting, searches)
            return [each.limits() for each in searches]

        found = search(sitting.entered)
        sitting.repair(lambda policy, owed: search([policy]))
        return found


class _Search:
    """One policy's. It sees only the episodes that it has asked for, so it resumes as it ran."""

    def __init__(
        self, sitting: Evaluation, policy: Policy, stated: Mapping[str, int], most: int
    ) -> None:
        self.policy, self._run, self._stated, self._most = policy, sitting.run, stated, most
        self._scenarios, self._ladders = sitting.exam.suite.scenarios, _ladders(sitting.exam.suite)
        # Episodes by the scenario's index, and their columns by its name and their number.
        plain = (index for index, each in enumerate(self._scenarios) if not each.rung)
        self._asked = dict.fromkeys(plain, min(most, _PLAIN_EPISODES))
        self._rows: dict[tuple[str, int], list[float]] = {}
        self.open_ladders = len(self._ladders)

    def ask(self) -> Batch:
        """Return the next round's episodes that are not stored yet, or none at the end."""
        columns = ("scenario", "episode", *_COLUMNS)
        stored = self._run.read("episodes", columns, self.policy.id).to_pylist()
        self._rows = {(r["scenario"], r["episode"]): [r[c] for c in _COLUMNS] for r in stored}
        while self.open_ladders:
            looks = {
                axis: next_look(self._played(axis), len(ladder), self._stated[axis], self._most)
                for axis, ladder in self._ladders.items()
            }
            self.open_ladders = sum(map(bool, looks.values()))
            for axis, look in looks.items():
                self._asked |= {self._ladders[axis][rung]: count for rung, count in look.items()}
            if missing := tuple(
                (index, number)
                for index, count in self._asked.items()
                for number in range(count)
                if (self._scenarios[index].name, number) not in self._rows
            ):
                return missing
        return ()

    def limits(self) -> Limits:
        axes = {}
        for axis, ladder in self._ladders.items():
            played, rungs = self._played(axis), [self._scenarios[index].rung for index in ladder]
            severity = {place: rung.severity for place, rung in enumerate(rungs) if rung}
            held, broken = bracket(played, len(ladder))
            low, high = sure_bracket(played, len(ladder))
            axes[axis] = Limit(
                holds_to=severity.get(held),
                breaks_at=severity.get(broken),
                unit=rungs[0].unit if rungs[0] else "",
                interval=(severity.get(low), severity.get(high)),
                episodes=sum(map(len, played.values())),
            )
        steps = sum(int(self._columns(index)[-1].sum()) for index in self._asked)
        return Limits(self.policy.name, self.policy.id, steps, sum(self._asked.values()), axes)

    def _played(self, axis: str) -> dict[int, Played]:
        rungs = enumerate(self._ladders[axis])
        return {rung: Played(*self._columns(i)[:-1]) for rung, i in rungs if i in self._asked}

    def _columns(self, index: int) -> np.ndarray:
        """Return a scenario's `_COLUMNS`, (columns, episodes), with NaN for null."""
        name = self._scenarios[index].name
        return np.array([self._rows[name, number] for number in range(self._asked[index])], float).T


def _play_out(sitting: Evaluation, searches: Sequence[_Search]) -> None:
    policies, done = [search.policy for search in searches], 0
    while asked := [
        (each, batch) for each in searches if each.open_ladders and (batch := each.ask())
    ]:
        calls = [(each.policy, part) for each, batch in asked for part in _split(sitting, batch)]
        # The longest first, so that workers end a round together.
        calls.sort(key=lambda call: -len(call[1]))
        count = sum(len(batch) for _, batch in asked)
        later = sum(each.open_ladders for each in searches) * _EPISODES_A_LADDER // 2
        sitting.play_batches(policies, calls, done, done + count + later)
        done += count
    for policy in policies:
        del sitting.tally.owed[policy.id]
        sitting.tally.count(policy.id, 0, done, done)


def _split(sitting: Evaluation, batch: Batch) -> Iterator[Batch]:
    """Episodes on one ground run side by side, so they part only to give each worker a share."""
    scenarios = sitting.exam.suite.scenarios

    def ground(episode: tuple[int, int]) -> str:
        return repr(scenarios[episode[0]].terrain)

    for _, group in groupby(sorted(batch, key=ground), ground):
        alike = list(group)
        shares = max(1, min(sitting.workers, len(alike) // FEWEST_ROWS))
        yield from batched(alike, batch_rows(len(alike) / shares))


def _ladders(suite: Suite) -> dict[str, list[int]]:
    """Return each axis's scenarios by their indices, the mildest first."""
    ladders: dict[str, list[int]] = {}
    for index, scenario in enumerate(suite.scenarios):
        if scenario.rung:
            ladders.setdefault(scenario.rung.axis, []).append(index)
    return ladders
