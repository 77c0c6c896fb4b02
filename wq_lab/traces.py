"""The Python API for telling a bad port from a bad policy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wq_common.errors import WqError
from wq_common.files import Where, locate, on_disk

if TYPE_CHECKING:
    from wq_evaluators.port.check import PortCheck


def record_trace(
    env: Any,
    out: str | Path,
    *,
    policy: Callable[[Any], Any] | None = None,
    groups: Sequence[str] = ("policy",),
) -> None:
    """Reset an Isaac Lab environment, step it for a moment, and save what it did.

    `groups` are the observation groups that the actor reads. `policy` takes what `env` returns.
    """
    from wq_results.store.outputs import TRACE
    from wq_tasks.sims.isaac.foreign.record import record

    TRACE.require_room(Path(out))
    TRACE.write(Path(out), record(env, groups, policy).to_bytes())


def check_port(task: str | Path, trace: Where, policies: Sequence[str | Path] = ()) -> PortCheck:
    """Replay a trace through the task's own observation and action code, and compare the models."""
    from wq_evaluators.policies.load import load_policies
    from wq_evaluators.port import check
    from wq_tasks.catalog import get_task
    from wq_tasks.sims.port_trace import PortTrace

    found, recorded = get_task(task), PortTrace.read(on_disk(locate(trace)))
    loaded, problems = load_policies(policies, found.contract)
    checked = check.check_port(found, recorded, loaded)
    # A fault of the task is the likelier cause of a policy that does not fit it.
    if problems and checked.passed:
        raise WqError("\n".join(problems))
    return checked
