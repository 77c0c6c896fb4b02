"""Which policies of some runs take part in a comparison, and under what names."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from wq_common.errors import WqError
from wq_common.files import Location, Where
from wq_results.store.damage import survey
from wq_results.store.run import Row, Run, read_parts
from wq_results.store.schema import Dataset

__all__ = ["Entrant", "Row", "find_entrants", "open_runs", "read_rows"]


@dataclass(frozen=True)
class Entrant:
    """A policy, the first run that holds it, and its episode parts in every run."""

    policy_id: str
    name: str
    run: Run
    parts: tuple[Location, ...]
    trial_id: str | None = None
    iteration: int | None = None
    train_reward: float | None = None
    recipe_id: str | None = None
    train_seed: int | None = None
    trained_ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)
    trained_shares: Mapping[str, float] = field(default_factory=dict)
    swept: Mapping[str, Any] = field(default_factory=dict)
    # Whether `--top` stopped evaluating it early, in every run that holds it.
    dropped: bool = False


def open_runs(folders: Sequence[Where]) -> list[Run]:
    """Open each run once, however often and by whatever path it is named."""
    if not folders:
        raise WqError("name at least one run folder")
    return list(dict.fromkeys(Run.open(folder) for folder in folders))


def read_rows(run: Run, dataset: Dataset) -> list[Row]:
    """Read a small dataset part by part, since parts may disagree on a setting's type."""
    return [row for part in read_parts(run.parts(dataset)) for row in part.to_pylist()]


def find_entrants(
    runs: Sequence[Run], *, every_checkpoint: bool = False, with_dropped: bool = False
) -> list[Entrant]:
    """List each policy that has episodes once, under a name that no other has.

    A damaged run is refused, since what it has lost may be its best.
    """
    found: dict[str, Entrant] = {}
    for run in runs:
        for entrant in _entrants_of(run, every_checkpoint):
            if earlier := found.get(entrant.policy_id):
                # The run that trained a policy knows more about it than one that only judged it.
                kept = entrant if entrant.trial_id and not earlier.trial_id else earlier
                dropped = earlier.dropped and entrant.dropped
                entrant = replace(kept, parts=earlier.parts + entrant.parts, dropped=dropped)
            found[entrant.policy_id] = entrant
    if not found:
        raise WqError(f"no episodes to rank in {', '.join(str(run.root) for run in runs)}")
    entrants = _rename_twins(list(found.values()), lambda e: f"{e.run.root.name}/{e.name}")
    entrants = _rename_twins(entrants, lambda e: f"{e.name}#{e.policy_id[:8]}")
    return [entrant for entrant in entrants if with_dropped or not entrant.dropped] or entrants


def _entrants_of(run: Run, every_checkpoint: bool) -> list[Entrant]:
    found = survey(run, will_rank=True)
    found.require_whole()
    trials = found.trials.values()
    stalled = {row["trial_id"] for row in trials if row["state"] == "stalled"}
    best = {row["best_policy_id"] for row in trials if row["trial_id"] not in stalled}
    # A checkpoint past these is still being judged, on a part of the episodes.
    judged = {row["trial_id"]: row["iterations"] for row in trials}
    entrants = []
    for policy_id, parts in found.parts.items():
        row = found.policies.get(policy_id, {})
        trial_id = row.get("trial_id")
        last = judged.get(trial_id)
        if last is not None and (row["iteration"] or 0) > last:
            continue
        trial = found.trials.get(trial_id or "", {})
        outsider = not trials or (bool(row) and trial_id is None)
        if outsider or policy_id in best or (every_checkpoint and trial_id not in stalled):
            entrants.append(
                Entrant(
                    policy_id=policy_id,
                    name=row.get("policy_name") or run.policy_name(policy_id) or policy_id,
                    run=run,
                    parts=tuple(parts),
                    trial_id=trial_id,
                    iteration=row.get("iteration"),
                    train_reward=row.get("train_reward"),
                    recipe_id=row.get("recipe_id"),
                    train_seed=row.get("train_seed"),
                    trained_ranges=json.loads(row.get("trained_ranges") or "{}"),
                    trained_shares=json.loads(row.get("trained_shares") or "{}"),
                    swept={key: trial.get(key) for key in trial.get("swept") or ()},
                    dropped=bool(row.get("dropped")),
                )
            )
    return entrants


def _rename_twins(entrants: list[Entrant], rename: Callable[[Entrant], str]) -> list[Entrant]:
    """Rename the entrants that share a name, where doing so tells them apart."""
    before = Counter(entrant.name for entrant in entrants)
    after = Counter(map(rename, entrants))
    return [
        replace(entrant, name=rename(entrant))
        if after[rename(entrant)] < before[entrant.name]
        else entrant
        for entrant in entrants
    ]
