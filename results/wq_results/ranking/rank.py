"""Ranking the policies of one or more runs. `docs/ranking.md` explains the method."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wq_common.files import Where
from wq_common.legend import Legend
from wq_common.text import printable
from wq_results.phrases import counted, some
from wq_results.ranking.entrants import Entrant, find_entrants, open_runs
from wq_results.ranking.episodes import Episodes, keep_shared, read_all, require_same_settings
from wq_results.ranking.standing import SeedSpread, Standing, summarise, with_own_rungs
from wq_results.ranking.statistics import paired_difference
from wq_results.ranking.ties import TieBreak, read_tie_break
from wq_results.ranking.verdicts import Recall, with_idle_scores
from wq_results.store.schema import SETTING_COLUMNS

__all__ = ["Ranking", "Standing", "left_out_notice", "rank", "rank_entrants"]


@dataclass(frozen=True)
class Ranking:
    """Standings, best first, and the value of each setting column that they share."""

    settings: Mapping[str, str]
    standings: list[Standing]


def rank(
    folders: Sequence[Where], *, every_checkpoint: bool = False, recall: Recall | None = None
) -> list[Standing]:
    """Rank the policies in these runs, best first, on the episodes that all of them share.

    A sweep contributes each trial's best checkpoint, unless `every_checkpoint` is set.
    A warning is logged if episodes had to be left out.
    """
    entrants = find_entrants(
        open_runs(folders), every_checkpoint=every_checkpoint, with_dropped=True
    )
    standings = rank_entrants(entrants, recall).standings
    if notice := left_out_notice(standings):
        logging.getLogger(__name__).warning(notice)
    return standings


def rank_entrants(
    entrants: Sequence[Entrant], recall: Recall | None = None, *, break_ties: bool = True
) -> Ranking:
    """Rank these policies. Those that were dropped early follow, and cost the others no episode."""
    everyone = read_all(entrants)
    require_same_settings(everyone)
    run = entrants[0].run
    legend = run.legend() or (recall(run).legend if recall else Legend())
    others = dict.fromkeys(entrant.run for entrant in entrants)
    legend = legend.joined(filter(None, (each.legend() for each in others)))
    pairs = list(zip(entrants, everyone, strict=True))
    keys = keep_shared([one for entrant, one in pairs if not entrant.dropped] or everyone)[0].key
    whole, dropped = [], []
    for entrant, one in pairs:
        if entrant.dropped and not np.isin(keys, one.key).all():
            (one,) = with_idle_scores(entrant.run, [one], recall)
            dropped.append(summarise(entrant, one, 0, legend))
        else:
            whole.append((entrant, one))
    standings = _rank_paired(whole, legend, recall)
    if break_ties:
        leader = next(e for e in entrants if e.policy_id == standings[0].policy_id)
        standings = _untied(standings, read_tie_break(leader.run))
    dropped.sort(key=lambda s: (-s.score, s.policy_name))
    places = enumerate(dropped, start=len(standings) + 1)
    standings += [replace(s, rank=place, dropped=True) for place, s in places]
    return Ranking({column: everyone[0].setting(column) for column in SETTING_COLUMNS}, standings)


def left_out_notice(standings: Sequence[Standing]) -> str | None:
    """Say what pairing cost, and which policies have the fewest episodes."""
    standings = [s for s in standings if not s.dropped]
    left_out = [s.episodes_left_out for s in standings]
    if not any(left_out):
        return None
    fewest = [printable(s.policy_name) for s in standings if s.episodes_left_out == min(left_out)]
    first = standings[0]
    return (
        f"Left out {counted(sum(left_out), 'episode')} that not every policy has met: all are "
        f"compared on {counted(first.episodes, 'episode')} in "
        f"{counted(len(first.scenarios), 'scenario')}. Least evaluated: {some(fewest)}."
    )


def _rank_paired(
    pairs: Sequence[tuple[Entrant, Episodes]], legend: Legend, recall: Recall | None
) -> list[Standing]:
    """A policy ties with the leader of its group until it is shown to be worse.

    Those that break a requirement follow all that do not.
    """
    entrants, everyone = zip(*pairs, strict=True)
    shared = with_idle_scores(entrants[0].run, keep_shared(everyone), recall)
    alone = [
        with_own_rungs(summarise(entrant, kept, len(whole) - len(kept), legend), entrant, whole)
        for entrant, whole, kept in zip(entrants, everyone, shared, strict=True)
    ]
    breaks = [bool(standing.breaches) for standing in alone]
    order = sorted(
        range(len(alone)), key=lambda i: (breaks[i], -alone[i].score, alone[i].policy_name)
    )
    spreads = _seed_spreads([(entrants[i], alone[i].score) for i in order])

    standings = []
    leader, leader_place = order[0], 1
    for place, index in enumerate(order, start=1):
        lead = paired_difference(shared[leader].score, shared[index].score, shared[index].scenario)
        if lead.low > 0 or breaks[index] != breaks[leader]:
            leader, leader_place = index, place
        spread = spreads.get(entrants[index].recipe_id)
        standings.append(replace(alone[index], rank=leader_place, seed_spread=spread))
    return standings


def _untied(standings: list[Standing], result: TieBreak | None) -> list[Standing]:
    """Order the leaders as their tie-break did, if they are the very ones that played it."""
    leaders = {standing.policy_id: standing for standing in standings if standing.rank == 1}
    if result is None or leaders.keys() != set(result.order):
        return standings
    first, *rest = (
        replace(leaders[policy_id], rank=1 if place < result.tied else result.tied + 1)
        for place, policy_id in enumerate(result.order)
    )
    told = result.in_words([printable(standing.policy_name) for standing in (first, *rest)])
    return [replace(first, tie_break=told), *rest, *standings[len(leaders) :]]


def _seed_spreads(best_first: Sequence[tuple[Entrant, float]]) -> dict[str | None, SeedSpread]:
    """Return the spread of each recipe that has several seeds, each at its best checkpoint."""
    recipes: dict[str, dict[int, float]] = {}
    for entrant, score in best_first:
        if entrant.recipe_id is not None and entrant.train_seed is not None:
            recipes.setdefault(entrant.recipe_id, {}).setdefault(entrant.train_seed, score)
    spreads: dict[str | None, SeedSpread] = {}
    for recipe_id, by_seed in recipes.items():
        scores = list(by_seed.values())
        if len(scores) > 1:
            mean, std = float(np.mean(scores)), float(np.std(scores, ddof=1))
            spreads[recipe_id] = SeedSpread(
                recipe_id, len(scores), mean, std, min(scores), max(scores)
            )
    return spreads
