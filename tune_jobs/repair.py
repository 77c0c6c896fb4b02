"""Makes a sweep's folder whole before the sweep goes on.

All but weights can be made again: episodes by playing them, and rows from what the weights record
of their training. A trial that has lost its last checkpoint goes back to an earlier one.
"""

import io
import logging
import statistics
import zipfile
from contextlib import suppress
from dataclasses import replace

from tune_jobs.search.spec import Sweep
from tune_jobs.search.trial_table import Entry, Judged, TrialTable, checkpoint_path, weigh
from wq_common.errors import StorageError, WqError
from wq_common.files import Location, on_disk
from wq_evaluators.judging.evaluate import play_missing
from wq_evaluators.judging.judge import record_policy
from wq_evaluators.judging.stored import prepare_run
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.policy import Policy
from wq_results.store.curves import curves_folder, read_point
from wq_results.store.damage import Survey, survey
from wq_results.store.run import Run

_warn = logging.getLogger(__name__).warning


def repair(run: Run, sweep: Sweep) -> TrialTable:
    """Return a claimed run's trials, once its checkpoints and its warm start are fully judged."""
    found = survey(run)
    found.discard()
    prepare_run(run, sweep.exam)
    table = TrialTable(run, sweep)
    table.restore_spares()
    _rebuild_trials(table, found)

    short = []
    for entry in table.entries.values():
        before = list(entry.history), entry.first_iteration
        short += _restore_policies(run, sweep, entry, found)
        if entry.unfinished:
            _go_back_to_a_sound_checkpoint(run, sweep, entry)
        if (entry.history, entry.first_iteration) != before:
            table.save(entry)

    kept = {judged.policy_id for entry in table.entries.values() for judged in entry.history}
    short, start = [policy for policy in short if policy.id in kept], sweep.start
    if start and not found.policies.get(start.id, {}).get("trial_id"):
        kept.add(start.id)
    _discard_all_but(run, found, kept)
    if start:
        if not (run.parts("policies", start.id) and _weights(run, sweep, start.id)):
            record_policy(run, start, sweep.plan.task)
        short.append(start)

    if short:
        play_missing(run, sweep.exam, short, sweep.episodes, sweep.file.resources.evaluators)
    # On another type of CPU an episode may end otherwise, and the ranking goes by the episodes.
    replayed = {policy.id for policy in short}
    for entry in table.entries.values():
        history = [
            _rescored(run, sweep, judged) if judged.policy_id in replayed else judged
            for judged in entry.history
        ]
        if history != entry.history:
            entry.history = history
            table.save(entry)
    return table


def _discard_all_but(run: Run, found: Survey, kept: set[str]) -> None:
    """Drop the policies that a crash left half judged, or whose trial has gone back past them."""
    for policy_id in (found.policies.keys() | found.parts.keys()) - kept:
        row = run.part("policies", policy_id)
        for path in [*found.parts.get(policy_id, ()), run.onnx_file(policy_id), row]:
            path.unlink(missing_ok=True)


def _rebuild_trials(table: TrialTable, found: Survey) -> None:
    """Enter the trials that only their policies tell of. One that had been pruned trains on."""
    run, sweep = table.run, table.sweep
    lost = {row["trial_id"] for row in found.policies.values()} - {None, *table.entries}
    for name in sorted(lost):
        rows = [row for row in found.policies.values() if row["trial_id"] == name]
        history = [
            _rescored(run, sweep, Judged(row["iteration"], row["policy_id"], 0.0))
            for row in sorted(rows, key=lambda row: row["iteration"])
        ]
        policies = (_weights(run, sweep, judged.policy_id) for judged in history)
        if training := next((policy.training for policy in policies if policy), None):
            entry = table.add(name, training.seed, sweep.plan.task.resolve(training.settings))
            entry.history = history
            entry.state = "finished" if entry.iterations >= sweep.plan.iterations else "running"
            table.save(entry)


def _restore_policies(run: Run, sweep: Sweep, entry: Entry, found: Survey) -> list[Policy]:
    """Store what the trial's policies lack, and return those that lack episodes."""
    episodes = sweep.episodes * len(sweep.exam.suite.scenarios)
    reached, short = entry.iterations, []
    # Earlier releases judged the unchanged actor of a warm-up as the trial's own.
    warm_up = entry.settings.get("ppo.critic_warmup", 0)
    entry.history = [judged for judged in entry.history if judged.iteration > warm_up]
    # Best first, so that whichever is left as the best has had its weights checked.
    for judged in sorted(entry.history, key=lambda judged: -judged.merit):
        has_row = judged.policy_id in found.policies
        is_short = found.rows[judged.policy_id] < episodes
        if has_row and not is_short and judged != entry.best:
            continue
        copy = _weights(run, sweep, judged.policy_id)
        checkpoint = checkpoint_path(run, entry.id, judged.iteration)
        policy = copy or _weights(run, sweep, judged.policy_id, checkpoint)
        name = f"{entry.id}@{judged.iteration}"
        if copy is None:
            outcome = "it is restored from its checkpoint" if policy else f"{name} is lost"
            _warn("%s is missing or damaged; %s", run.onnx_file(judged.policy_id), outcome)
        if policy is None:
            entry.history.remove(judged)
            continue
        policy = replace(policy, name=name, source="")
        if not (has_row and copy):
            point = read_point(curves_folder(run, entry.id), judged.iteration)
            reward = point.get("train/reward_per_s")
            record_policy(run, policy, sweep.plan.task, trial_id=entry.id, train_reward=reward)
        short += [policy] * is_short
    if entry.iterations < reached:
        entry.state, entry.error = "running", None
    return short


def _go_back_to_a_sound_checkpoint(run: Run, sweep: Sweep, entry: Entry) -> None:
    damaged = None
    while entry.iterations:
        path = checkpoint_path(run, entry.id, entry.iterations)
        fault, last = checkpoint_fault(path), entry.history[-1:]
        if not fault and all(_weights(run, sweep, judged.policy_id, path) for judged in last):
            break
        damaged = damaged or f"{path} {fault or 'is not the checkpoint that was judged'}"
        if entry.history:
            entry.history.pop()
        else:
            entry.parent, entry.first_iteration = None, 0
    if damaged:
        _warn("%s; %s goes on from iteration %d", damaged, entry.id, entry.iterations)


def checkpoint_fault(path: Location) -> str | None:
    """Say what is wrong with a checkpoint. It is a zip archive, whose checksums torch ignores."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return "is missing"
    # Which of its many errors zipfile raises depends on the bytes that were hit.
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(data)) as archive:
        if archive.testzip() is None:
            return None
    return "is truncated or damaged"


def _weights(run: Run, sweep: Sweep, policy_id: str, file: Location | None = None) -> Policy | None:
    """Return a policy if this file, by default the run's copy, still holds it."""
    try:
        policy = load_policy(on_disk(file or run.onnx_file(policy_id)), sweep.plan.task.contract)
    except StorageError:
        raise
    except WqError:
        return None
    return policy if policy.id == policy_id else None


def _rescored(run: Run, sweep: Sweep, judged: Judged) -> Judged:
    scores = run.read("episodes", ["score"], judged.policy_id)["score"].to_pylist()
    if not scores:
        return replace(judged, score=0.0, counts_for=None)
    return weigh(run, sweep.exam, replace(judged, score=statistics.fmean(scores)))
