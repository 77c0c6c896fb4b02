"""The sweep file that trains one trial again."""

import io

from ruamel.yaml import YAML

from tune_jobs.search.ledger import Entry
from tune_jobs.search.spec import Sweep


def recipe_file(sweep: Sweep, trial: Entry) -> bytes:
    """Return a sweep of one trial, with this one's seed and its changes to the task's defaults."""
    plan, written = sweep.plan, sweep.file
    defaults = plan.task.resolve()
    document = {
        "task": written.task,
        **(written.model_dump(include={"isaac_lab"}, exclude_unset=True) if plan.foreign else {}),
        "sim": plan.sim,
        "trials": 1,
        "envs": plan.envs,
        "iterations": plan.iterations,
        "seed": trial.seed,
        **({"warm_start": written.warm_start} if written.warm_start else {}),
        "evaluation": {
            "suite": written.evaluation.suite,
            "episodes": sweep.episodes,
            "every": plan.checkpoint_every,
            "seed": sweep.exam.seed,
        },
        "pruning": {"enabled": False},
        "set": {key: value for key, value in trial.settings.items() if value != defaults[key]},
    }
    text = io.BytesIO()
    if trial.parent:
        text.write(b"# This trial continued another's checkpoint. These are its last values.\n")
    YAML().dump(document, text)
    return text.getvalue()
