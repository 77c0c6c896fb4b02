"""What a tracker is told of a run folder, whichever tracker it is."""

import importlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from wq_common.errors import WqError
from wq_common.files import digest
from wq_results.ranking.entrants import find_entrants, read_rows
from wq_results.ranking.rank import rank_entrants
from wq_results.ranking.standing import Standing
from wq_results.store.curves import Point, curves_folder, read_curves
from wq_results.store.run import Row, Run
from wq_results.store.schema import TRIALS

# Columns of `trials` that are fixed when a trial opens, and those that its progress changes.
_FIXED = ("task", "sim", "engine", "device", "seed", "envs", "parent")
_PROGRESS = ("best_score", "best_iteration", "iterations", "env_steps", "blow_ups")
_STANDING = ("rank", "score", "score_low", "score_high", "worst_tenth", "survival", "episodes")


@dataclass(frozen=True)
class Record:
    """A trial, or a policy of an evaluation. Its `id` is the same in every export of its folder."""

    id: str
    name: str
    state: str
    config: Mapping[str, Any]
    curves: list[Point]
    summary: Mapping[str, float]
    tags: Mapping[str, str]

    @property
    def failed(self) -> bool:
        return self.state in ("diverged", "failed", "stalled")


def records(run: Run) -> list[Record]:
    """Return each trial with the standing of its best checkpoint, or else each judged policy."""
    trials, identity = read_rows(run, "trials"), run.identity()
    judged = any(row["best_policy_id"] for row in trials) or not trials
    standings = rank_entrants(find_entrants([run], with_dropped=True)).standings if judged else []
    by_id, own = {each.policy_id: each for each in standings}, digest(str(run.root), identity)
    if trials:
        return [_trial(run, own, row, by_id.get(row["best_policy_id"])) for row in trials]
    config = {key: value for key, value in identity.items() if key in ("task", "sim")}
    return [
        Record(
            digest(own, key), x.policy_name, "finished", config, [], _summary(x), {"policy_id": key}
        )
        for key, x in by_id.items()
    ]


def library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise WqError(f"{error}; install the extra: pip install 'wq-lab[{name}]'") from None


def _trial(run: Run, own: str, row: Row, best: Standing | None) -> Record:
    name = row["trial_id"]
    config = {k: v for k, v in row.items() if k in _FIXED or k not in TRIALS.names}
    summary = {key: row[key] for key in _PROGRESS if row.get(key) is not None}
    tags = {"policy_id": row["best_policy_id"], "error": row["error"]}
    return Record(
        digest(own, name),
        name,
        row["state"],
        {key: value for key, value in config.items() if value is not None},
        # Past its last judged checkpoint, a trial that is taken up again will differ.
        [x for x in read_curves(curves_folder(run, name)) if x[0] <= (row["iterations"] or 0)],
        summary | (_summary(best) if best else {}),
        {key: text for key, text in tags.items() if text},
    )


def _summary(standing: Standing) -> dict[str, float]:
    values = {key: getattr(standing, key) for key in _STANDING}
    values |= {f"metrics/{name}": value for name, value in standing.metrics.items()}
    return {key: value for key, value in values.items() if math.isfinite(value)}
