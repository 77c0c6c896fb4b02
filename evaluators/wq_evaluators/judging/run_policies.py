"""The policies that a run holds, and what it calls them from one command to the next."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wq_common.errors import WqError
from wq_common.files import on_disk
from wq_common.text import storable
from wq_evaluators.judging.judge import record_policy
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.policy import Policy
from wq_onboard.contract import Contract
from wq_results.ranking.entrants import read_rows
from wq_results.store.run import Row, Run, owner_of
from wq_tasks.task import Task

_OLD = " (old)"


def load_stored(run: Run, policy_id: str, contract: Contract) -> Policy:
    """Return the very policy that was judged, under the name that its rows have."""
    loaded = load_policy(on_disk(run.policy_file(policy_id)), contract)
    if loaded.id != policy_id:
        raise WqError(f"{loaded.source} is no longer the policy that was evaluated")
    return replace(loaded, name=run.policy_name(policy_id) or loaded.name)


def enter(run: Run, task: Task, policies: Sequence[Policy]) -> list[Policy]:
    """Record the policies, and return them under names that no two share.

    A stored policy keeps its name until its file holds other weights, which then take it over.
    """
    rows = {row["policy_id"]: row for row in read_rows(run, "policies")}
    unrecorded = {owner_of(part) for part in run.parts("episodes")} - rows.keys()
    before = {policy_id: row["policy_name"] for policy_id, row in rows.items()}
    before |= {policy_id: run.policy_name(policy_id) for policy_id in unrecorded}
    ousted = {
        policy_id
        for policy_id, row in rows.items()
        if row["source"] and not row["policy_name"].endswith(_OLD)
        if any(each.id != policy_id and _succeeds(each, row) for each in policies)
    }
    given = {policy.id for policy in policies}
    names = {
        policy_id: f"{name.split('#' + policy_id[:6])[0]}#{policy_id[:6]}{_OLD}"
        if policy_id in ousted
        else name
        for policy_id, name in before.items()
        if not (policy_id in given and (policy_id in ousted or name.endswith(_OLD)))
    }
    for policy in policies:
        name = storable(policy.name)
        names.setdefault(policy.id, f"{name}#{policy.id[:6]}" if name in names.values() else name)

    # Episodes first: while the row has its earlier name, the next command renames them again.
    for policy_id, name in before.items():
        if names[policy_id] != name:
            run.amend("episodes", policy_id, policy_name=names[policy_id])
            run.amend("policies", policy_id, policy_name=names[policy_id])
    entered = [replace(policy, name=names[policy.id]) for policy in policies]
    for policy in entered:
        # It stays dropped until it has played on, or its few episodes would cut the others'.
        record_policy(run, policy, task, dropped=rows.get(policy.id, {}).get("dropped"))
    return entered


def _succeeds(policy: Policy, row: Row) -> bool:
    """Whether this policy's file stands where a stored policy's did."""
    if not policy.source:
        return False
    now, then = Path(storable(str(Path(policy.source).resolve()))), Path(row["source"])
    # So does a link that points elsewhere now, and a file in a folder that has moved.
    moved = (now.parent, now.suffix) == (then.parent, then.suffix) or not then.exists()
    return now == then or (storable(policy.name) == row["policy_name"] and moved)
