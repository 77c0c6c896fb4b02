"""The whole check of a port, and the gate that keeps a failed one out of rankings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from wq_common.errors import WqError
from wq_evaluators.policies.policy import Policy
from wq_evaluators.port.actions import compare_actions
from wq_evaluators.port.dynamics import UNTESTED, compare_dynamics, untested
from wq_evaluators.port.finding import Finding
from wq_evaluators.port.fitting import differ
from wq_evaluators.port.model import compare_models, single_joints
from wq_evaluators.port.observations import compare_observations
from wq_evaluators.port.rewards import compare_rewards
from wq_tasks.sims.port_trace import TRACE_FILE, PortTrace
from wq_tasks.task import Task

# A GPU may have multiplied in TF32.
_ACTION_TOLERANCE = 0.02


@dataclass(frozen=True)
class PortCheck:
    """Every way in which a task differs from a trace."""

    findings: tuple[Finding, ...]

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.fault]

    @property
    def passed(self) -> bool:
        return not self.faults

    @property
    def tested_dynamics(self) -> bool:
        return not any(finding.cause in (UNTESTED, "names", "width") for finding in self.findings)

    def __str__(self) -> str:
        lines = [f"{'FAULT' if each.fault else 'note '} {each}" for each in self.findings]
        verdict = f"The port {'matches' if self.passed else 'FAILS'} its trace"
        if self.passed and not self.tested_dynamics:
            verdict += ", but its dynamics were not tested"
        return "\n".join([f"{verdict}.", *lines])


def check_port(task: Task, trace: PortTrace, policies: Sequence[Policy] = ()) -> PortCheck:
    """Replay the trace. If it was recorded with a policy, `policies` must act as that one did."""
    if not (trace.age > 0).any() or not np.isfinite(trace.obs).all():
        raise WqError("in the trace, every episode ends at once or an observation is not finite")
    findings = list(_outline(task, trace))
    if not any(finding.cause in ("names", "width") for finding in findings):
        findings += compare_observations(task, trace)
        findings += compare_actions(task, trace)
        findings += compare_rewards(task, trace)
        of_robots = list(compare_models(task.robot, trace))
        # With these, the two are not given the same targets, or not for as long.
        if {"rate", "drive"} & {f.cause for f in findings} or {"sign", "frame"} & {
            f.cause for f in of_robots
        }:
            findings += [*of_robots, untested("mend the faults above first")]
        else:
            findings += compare_dynamics(task, trace, of_robots)
    if trace.policy_action.size and not any(finding.cause == "width" for finding in findings):
        findings += (finding for policy in policies for finding in _network(policy, trace))
    return PortCheck(tuple(sorted(findings, key=lambda finding: not finding.fault)))


def vouched_for(policies: Sequence[Policy], task: Task) -> tuple[list[Policy], list[str]]:
    """Return the policies that no trace beside them tells against, and why not the rest."""

    @cache
    def objection(path: Path) -> str:
        try:
            faults = check_port(task, PortTrace.read(path)).faults if path.is_file() else []
        except WqError as error:
            return str(error)
        return "".join(f"\n  {fault}" for fault in faults)

    said = {policy: objection(Path(policy.source).with_name(TRACE_FILE)) for policy in policies}
    problems = [
        f"{policy.source}: not ranked, as the task fails the {TRACE_FILE} beside it: {text}"
        for policy, text in said.items()
        if text
    ]
    return [policy for policy in policies if not said[policy]], problems


def _outline(task: Task, trace: PortTrace) -> Iterator[Finding]:
    names = set(single_joints(task.robot.model))
    # Isaac Lab lists a ball joint as three, with a colon before each one's axis.
    for name in sorted(names ^ {each for each in trace.joints if each in names or ":" not in each}):
        yield Finding(name, "names", f"only {'the model' if name in names else 'training'} has it")
    if (theirs := trace.action.shape[-1]) != (ours := task.contract.action_width):
        yield Finding("actions", "width", f"training has {theirs}, and this task {ours}")
    if differ(rate := 1 / trace.control_dt_s, 1 / task.control_dt_s):
        detail = f"{rate:g} in training and {1 / task.control_dt_s:g} here"
        yield Finding("control_hz", "rate", detail)


def _network(policy: Policy, trace: PortTrace) -> Iterator[Finding]:
    """Compare the first step, where a recurrent policy has no memory yet either."""
    clip = policy.contract.action_clip
    theirs = trace.policy_action[0].clip(-clip, clip)
    error = abs(policy(trace.obs[0].astype(np.float32)) - theirs).max()
    if error > _ACTION_TOLERANCE * abs(theirs).max():
        detail = f"its actions are up to {error:.3g} from those of the trace's policy"
        causes = "another checkpoint, or a lost normaliser or activation"
        yield Finding(policy.name, "network", f"{detail}: {causes}")
