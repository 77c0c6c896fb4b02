"""A sweep's `best/` folder: its winner in each format, and the sweep file that trains it again."""

import io
import logging

from ruamel.yaml import YAML

from tune_jobs.repair import checkpoint_fault
from tune_jobs.search.spec import Sweep
from tune_jobs.search.trial_table import Entry, Summary, checkpoint_path
from wq_common.files import on_disk, write_atomically
from wq_evaluators.judging.run_policies import load_stored
from wq_results.ranking.winner import find_winner


def export_winner(search: Summary, *retrained: Summary) -> None:
    """Export the run's winner, which is the warm start or a trial's of one of these sweeps."""
    from wq_evaluators.policies.export import checked_exports, export_checkpoint

    run, sweep = search.run, search.sweep
    owners = {
        entry.best.policy_id: (source, entry, entry.best)
        for source in (*retrained, search)
        for entry in source.trials
        if entry.best
    }
    if sweep.start or any(entry.state != "stalled" for _, entry, _ in owners.values()):
        policy_id = find_winner(run).policy_id
    elif owners:
        # A stalled trial is not ranked, but it is better than nothing.
        policy_id = max(owners, key=lambda policy_id: owners[policy_id][2].merit)
    else:
        return
    folder, contract, holder = run.winner.parent, sweep.plan.task.contract, run
    if policy_id in owners:
        source, entry, best = owners[policy_id]
        write_atomically(folder / "sweep.yaml", _recipe(source.sweep, entry))
        checkpoint, holder = checkpoint_path(source.run, entry.id, best.iteration), source.run
        if (fault := checkpoint_fault(checkpoint)) is None:
            export_checkpoint(on_disk(checkpoint), contract, folder)
            return
        logging.getLogger(__name__).warning("%s %s; its ONNX copy is exported", checkpoint, fault)
    else:
        (folder / "sweep.yaml").unlink(missing_ok=True)
    for name, content in checked_exports(load_stored(holder, policy_id, contract)).items():
        write_atomically(folder / name, content)


def _recipe(sweep: Sweep, trial: Entry) -> bytes:
    """Return a sweep of one trial, with this one's seed, swept values and changes to the task."""
    plan, written = sweep.plan, sweep.file
    defaults = plan.task.resolve()
    document = {
        "task": written.task,
        **written.model_dump(include={"isaac_lab", "requirements"}, exclude_unset=True),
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
        "set": {k: x for k, x in trial.settings.items() if k in sweep.space or x != defaults[k]},
    }
    text = io.BytesIO()
    if trial.parent:
        text.write(b"# This trial continued another's checkpoint. These are its last values.\n")
    YAML().dump(document, text)
    return text.getvalue()
