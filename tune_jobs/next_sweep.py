"""The sweep file that follows a sweep's advice."""

import io
import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML

from tune_jobs.search.preflight import check_space
from tune_jobs.search.space import Dimension
from tune_jobs.search.spec import Sweep, build_sweep
from wq_common.errors import WqError, blaming
from wq_common.files import on_disk, write_atomically
from wq_evaluators.judging.judge import MOST_SEED, stored_task
from wq_onboard.contract import as_tuples
from wq_results.advice.advice import Advice
from wq_results.advice.effects import Effect
from wq_results.advice.ranges import share_of, value_at
from wq_results.ranking.requirements import trial_merit
from wq_results.store.run import HOW_TO_REPAIR, Row, Run
from wq_tasks.catalog import get_task, task_names

_RECORD = "sweep.json"
# What is kept on each side of a key's best value, as a share of its range.
_REACH = 0.3
# How far a range goes past an edge at which the score still rises.
_BEYOND = 0.5


def keep_file(run: Run, sweep: Sweep) -> None:
    """Store the sweep as it was given, with its overrides, and its files by their whole paths."""
    write_atomically(run.root / _RECORD, json.dumps(sweep.document, indent=2).encode())


def next_sweep(run: Run, trials: Sequence[Row], advice: Advice) -> bytes:
    """Return the run's sweep on fresh seeds, from its best trial's values, in a better space."""
    with blaming(f"the sweep of {run.root}"):
        sweep = build_sweep(_document(run), {})
    best = max(trials, key=trial_merit)
    starts = sweep.plan.task.resolve({key: best[key] for key in sweep.space})
    space = dict(sweep.space)
    for effect in (effect for effect in advice.effects if effect.direction != "unclear"):
        # A range grows only as far as it stays valid beside the others.
        for beyond in (_BEYOND, _BEYOND / 4, 0):
            wanted = space | {effect.key: _moved(sweep, effect, beyond)}
            with suppress(WqError):
                plan = sweep.plan
                check_space("", plan.task, sweep.fixed, wanted, plan.envs, plan.iterations)
                space = wanted
                break
    document = sweep.document | {
        "seed": (sweep.file.seed + len(trials)) % MOST_SEED,
        "space": {key: _written(each, starts[key], sweep.sampler) for key, each in space.items()},
    }
    yaml, text = YAML(), io.BytesIO()
    yaml.default_flow_style, yaml.width = None, 120
    yaml.dump(json.loads(json.dumps(document)), text)
    return text.getvalue()


def _document(run: Run) -> Mapping[str, Any]:
    path = run.root / _RECORD
    if path.is_file():
        try:
            return dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError):
            raise WqError(f"{path} is damaged; {HOW_TO_REPAIR}") from None
    # Releases up to 0.4.0 kept only the identity, which names no file.
    identity = run.identity()
    if "warm_start" in identity:
        raise WqError("it does not say where its warm start is; give its command once more")
    task = identity["task"] if identity["task"] in task_names() else str(on_disk(stored_task(run)))
    defaults, judging = get_task(task).resolve(), ("suite", "episodes", "every", "seed")
    kept = ("sim", "envs", "iterations", "seed", "repeats", "objectives", "pruning", "space")
    return {key: identity.get(key) for key in kept} | {
        "task": task,
        "sampler": None if identity["sampler"] == "tpe" else identity["sampler"],
        "evaluation": {key: identity["evaluation"][key] for key in judging},
        "set": {k: v for k, v in identity["set"].items() if as_tuples(v) != defaults.get(k)},
    }


def _moved(sweep: Sweep, effect: Effect, beyond: float) -> Dimension:
    old, setting = sweep.space[effect.key], sweep.plan.task.schema[effect.key]
    if old.choices:
        beaten = [setting.parse(effect.key, choice) for choice in effect.beaten]
        return Dimension(choices=tuple(choice for choice in old.choices if choice not in beaten))
    best = share_of(effect.best, old.low, old.high, old.log)
    shares = [max(best - _REACH, 0), min(best + _REACH, 1)]
    if effect.at_edge:
        shares = [shares[0], 1 + beyond] if effect.direction == "higher" else [-beyond, shares[1]]
    low, high = (value_at(share, old.low, old.high, old.log) for share in shares)
    if isinstance(old.low, int):
        low, high = math.floor(low), math.ceil(high)
    else:
        # Enough digits to keep the ends of a narrow range apart.
        digits = 3 + max(0, math.floor(math.log10(max(-low, high) / (high - low))))
        low, high = (float(f"{end:.{digits}g}") for end in (low, high))
    # A weight keeps its sign.
    least = max(setting.minimum, 0) if old.low >= 0 else setting.minimum
    most = min(setting.maximum, 0) if old.high <= 0 else setting.maximum
    ends = [setting.parse(effect.key, min(max(end, least), most)) for end in (low, high)]
    return Dimension(low=ends[0], high=ends[1], log=old.log)


def _written(dimension: Dimension, start: Any, sampler: str) -> dict[str, Any]:
    if not dimension.choices:
        start = type(start)(float(f"{start:.4g}"))
        start = min(max(start, dimension.low), dimension.high)
    written = dimension.model_dump(exclude_defaults=True, exclude={"start"})
    used = sampler == "gp" and not math.isnan(dimension.place(start))
    return written | ({"start": start} if used else {})
