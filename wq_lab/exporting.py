"""The Python API for taking a policy out."""

from pathlib import Path
from typing import Literal

from wq_common.errors import WqError
from wq_common.files import Where, locate, on_disk, or_shipped

Format = Literal["python", "rl_sar", "unitree_rl_lab"]


def export(
    policy: Where, out: str | Path, *, task: str | Path | None = None, format: Format = "python"
) -> Path:
    """Write a policy's bundle, or the files that one of two C++ controllers reads.

    A run folder stands for its winner so far, and knows its task.
    """
    from wq_evaluators.export.write import write_bundle
    from wq_evaluators.judging.judge import run_task
    from wq_evaluators.judging.run_policies import load_stored
    from wq_evaluators.policies.load import load_policy
    from wq_results.ranking.winner import find_winner
    from wq_results.store.run import MANIFEST, Run, require_outside_datasets
    from wq_tasks.catalog import get_task

    source, folder = locate(policy), Path(out)
    require_outside_datasets(folder)
    if (source / MANIFEST).is_file():
        winner = find_winner(run := Run.open(source))
        found = run_task(run) if task is None else get_task(task)
        loaded = load_stored(winner.run, winner.policy_id, found.contract)
    elif task is None:
        raise WqError(f"{source} is not a run folder, so give its --task")
    else:
        found = get_task(task)
        loaded = load_policy(or_shipped(on_disk(source)), found.contract)
    write_bundle(loaded, found, folder, format)
    return folder
