"""Population-based training: a trial that lags gives its place to a variant of one that leads.

The variant is a trial of its own, which continues from its parent's checkpoint. Every trial thus
has one set of values, and the line of parents is the schedule. Tune's own scheduler for this takes
no searcher, and keeps its state in pickles.
"""

import math
import random
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tune_jobs.search.space import Dimension
from tune_jobs.search.spec import Sweep
from tune_jobs.search.trial_table import Entry

# The share of the population that is replaced, and the share that it is replaced from.
_QUANTILE = 0.25
# A step, as a share of the key's range.
_STEP = 0.2


def lags(sweep: Sweep, entry: Entry, entries: Iterable[Entry]) -> bool:
    """Whether the trial was among the worst at its last stored checkpoint, and that was a rung.

    Ask as its next one arrives: by then the whole population has been judged at that rung.
    """
    if not entry.history:
        return False
    rung = entry.history[-1]
    if rung.iteration % (sweep.file.pruning.grace * sweep.plan.checkpoint_every):
        return False
    merits = [j.merit for e in entries for j in e.history if j.iteration == rung.iteration]
    return bool(rung.merit < np.quantile(merits, _QUANTILE))


def choose_parent(sweep: Sweep, entries: Iterable[Entry], rng: random.Random) -> Entry | None:
    """Return one of the best trials that are still training, if there is any."""
    running = [entry for entry in entries if entry.state == "running" and entry.history]
    running.sort(key=lambda entry: -entry.history[-1].merit)
    return rng.choice(running[: math.ceil(_QUANTILE * sweep.trials)]) if running else None


def mutate(
    space: Mapping[str, Dimension], values: Mapping[str, Any], rng: random.Random
) -> dict[str, Any]:
    """Move each key a random step within its range, or now and then redraw its choice."""
    return {key: _moved(dimension, values[key], rng) for key, dimension in space.items()}


def _moved(dimension: Dimension, value: Any, rng: random.Random) -> Any:
    if dimension.choices:
        return rng.choice(dimension.choices) if rng.random() < _QUANTILE else value
    low, high, step = dimension.low, dimension.high, rng.uniform(-_STEP, _STEP)
    moved = value * (high / low) ** step if dimension.log else value + (high - low) * step
    if isinstance(value, int):
        # Rounding at random lets a narrow range move too.
        moved = math.floor(moved + rng.random())
    return min(max(moved, low), high)
