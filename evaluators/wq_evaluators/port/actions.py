"""Does the evaluator, given a trace's actions, set the trace's targets?"""

from collections.abc import Iterator

import numpy as np

from wq_evaluators.port.finding import Finding
from wq_evaluators.port.fitting import blame, differ, fit
from wq_onboard.contract import Output
from wq_onboard.wiring import Decoder
from wq_tasks.arrays import Backend
from wq_tasks.sims.port_trace import Floats, PortTrace
from wq_tasks.task import Task


def compare_actions(task: Task, trace: PortTrace) -> Iterator[Finding]:
    contract = task.contract
    # A reset overwrites the targets of the step that led to it.
    kept = trace.age[1:] > 0
    action = trace.action[:-1][kept].clip(-contract.action_clip, contract.action_clip)
    ours = Decoder(contract, task.robot.target_limits, Backend())(action)
    for index, output in enumerate(contract.outputs[: len(task.robot.joints)]):
        column, term = trace.joints.index(output.joint), f"action of {output.joint}"
        targets = {
            "position": trace.position_target[:-1][kept][:, column],
            "velocity": trace.velocity_target[:-1][kept][:, column],
            "torque": trace.torque_target[:-1][kept][:, column],
        }
        theirs = targets.pop(output.drive)
        others = [drive for drive, other in targets.items() if np.ptp(other) > 0]
        # A speed or a torque acts beside any other target, even a steady one.
        added = [
            drive
            for drive, other in targets.items()
            if drive != "position" and abs(other).max() > 0
        ]
        if added or (others and not np.ptp(theirs) > 0):
            yield Finding(term, "drive", f"training sets its {(added or others)[0]}")
        elif np.isnan(theirs).all():
            yield Finding(term, "unknown", "the trace is too old to hold torques", fault=False)
        elif (output.stiffness or output.scale) and differ(ours[:, index], theirs).any():
            yield Finding(term, *_explain(output, index, theirs, action))


def _explain(output: Output, index: int, theirs: Floats, action: Floats) -> tuple[str, str]:
    weights = np.array(output.mix) if output.mix else np.eye(action.shape[1])[index]
    sources = np.c_[action @ weights, action]
    if (found := fit(theirs, sources, range(sources.shape[1]))) is None:
        return "unknown", "in training its target follows no one action"
    if found.source:
        return "order", f"in training it follows action {found.source - 1}"
    return blame(found, output.scale, output.offset)
