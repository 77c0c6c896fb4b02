"""Confirms a search: its best recipes and the baselines are retrained and judged afresh.

The best of many scores is partly luck, in its training seed and in its episodes. Neither kind
carries over to here.
"""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace

from tune_jobs.search.spec import Confirmation, Point, Sweep
from tune_jobs.search.sweep_file import Pruning
from tune_jobs.search.trial_table import Entry, Summary
from wq_common.errors import blaming
from wq_common.files import digest, on_disk
from wq_evaluators.judging.evaluate import evaluate
from wq_evaluators.policies.load import load_policy
from wq_results.ranking.confirmation import Contender, record_confirmation
from wq_results.store.run import Run

# Past the seed of any trial of the search.
_FRESH_SEEDS = 1_000_000

type Train = Callable[[Sweep, Run], Summary]


def finalists(entries: Sequence[Entry], count: int) -> list[list[Entry]]:
    """Return the trials of the best recipes, each best first. Repeats count by their mean."""
    recipes: dict[str, list[Entry]] = {}
    for entry in sorted(entries, key=lambda entry: -entry.best_merit):
        if not entry.unfinished and entry.state != "stalled":
            recipes.setdefault(digest(entry.settings), []).append(entry)
    judged = (trials for trials in recipes.values() if trials[0].best)
    return sorted(judged, key=lambda trials: -statistics.fmean(t.best_merit for t in trials))[
        :count
    ]


def confirm(search: Summary, asked: Confirmation, train: Train) -> Summary:
    """Record the confirmation, reusing what is done. Return the sweep of the retrained trials."""
    sweep, run, file = search.sweep, search.run, search.sweep.file
    repeats, judges = file.confirm.seeds, file.resources.evaluators
    best = {trials[0].id: trials for trials in finalists(search.trials, file.confirm.finalists)}
    points = (*(Point(trials[0].settings, name) for name, trials in best.items()), *asked.baselines)
    plan = replace(sweep.plan, iterations=asked.iterations)
    grid = {"sampler": "grid", "repeats": repeats, "seed": file.seed + _FRESH_SEEDS}
    in_full: dict[str, object] = {
        "gpu_hours": None,
        "objectives": {},
        "pruning": Pruning(enabled=False),
    }
    again = replace(
        sweep,
        file=file.model_copy(update=grid | in_full),
        plan=replace(plan, checkpoint_every=min(plan.checkpoint_every, plan.iterations)),
        trials=len(points) * repeats,
        points=points,
        confirmation=None,
        start=None,
    )
    # Other finalists, after more trials, get a folder of their own.
    folder = f"confirm/{digest(again.identity, points)[:8]}"
    rerun = train(again, Run(run.root / folder / "training"))
    with blaming("the confirmation"):
        rerun.require_a_result()
    retrained = rerun.trials

    held = [*((search, trials[0]) for trials in best.values()), *((rerun, e) for e in retrained)]
    owners = {entry.best.policy_id: (where, entry) for where, entry in held if entry.best}
    contract = plan.task.contract
    policies = [
        replace(load_policy(on_disk(where.run.onnx_file(policy_id)), contract), name=entry.id)
        for policy_id, (where, entry) in owners.items()
    ]
    policies += [sweep.start] if sweep.start else []
    judged = f"{folder}/{asked.exam.suite.name}-{asked.exam.suite.id[:8]}"
    evaluate(policies, asked.exam, run.root / judged, asked.episodes, judges)

    contenders = []
    for point in points:
        name = str(point.name)
        seeds = {e.id: e.best.policy_id for e in retrained if e.best and _recipe(e) == name}
        contender = Contender(name, seeds, failed=repeats - len(seeds))
        if (trials := best.get(name)) and trials[0].best:
            contender = replace(
                contender,
                search_score=statistics.fmean(trial.best_score for trial in trials),
                search_policy_id=trials[0].best.policy_id,
            )
        contenders.append(contender)
    if start := sweep.start:
        contenders.append(Contender(start.name, {start.name: start.id}))
    record_confirmation(run, judged, contenders)
    return rerun


def _recipe(entry: Entry) -> str:
    return entry.id.rpartition(".")[0]
