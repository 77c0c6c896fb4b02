"""What the formats of other people's controllers have in common."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import yaml

from wq_common.errors import WqError
from wq_evaluators.export.episodes import vectors, wire
from wq_evaluators.export.limits import command_ranges, trained_commands
from wq_evaluators.export.networks import stateless_onnx
from wq_evaluators.policies.policy import Policy
from wq_onboard.contract import Limits, Output
from wq_tasks.task import Task
from wq_tasks.terms.observations import Observation

UNLIMITED = (-np.inf, np.inf)


@dataclass(frozen=True)
class Deployment:
    """A policy on its way into a `form`. `outputs` are the joints with an action, in its order.

    `faults` gathers all that the format cannot express, so that one message names it all.
    """

    form: str
    policy: Policy
    task: Task
    outputs: Sequence[Output]
    faults: list[str]

    @classmethod
    def of(cls, form: str, policy: Policy, task: Task) -> Self:
        contract, motors = task.contract, task.robot.motor_order
        if not motors:
            raise WqError(
                f"{form} needs the task's robot.motor_order: the joints as the real robot numbers "
                "its motors, which is seldom the model's order"
            )
        width, faults = contract.action_width, []
        outputs, mix = contract.outputs[:width], [out.mix for out in contract.outputs]
        if mix[0] and not np.array_equal(mix, np.eye(len(mix), width)):
            faults.append("an action's `mix`")
        elif idle := [out.joint for out in contract.outputs[width:] if out.joint in motors]:
            faults.append(f"a motor with no action ({', '.join(idle)})")
        drives = {out.drive for out in contract.outputs} - {"position", "velocity"}
        faults += [f"a {drive} drive" for drive in sorted(drives)]
        return cls(form, policy, task, outputs, faults)

    @property
    def joints(self) -> tuple[str, ...]:
        return tuple(out.joint for out in self.outputs)

    @property
    def default_pose(self) -> list[float]:
        return [channel.default_pos for channel in self.task.robot.channels[: len(self.outputs)]]

    @property
    def motor_ids(self) -> list[int]:
        """The motor of each joint. Read it only once there are no faults."""
        return [self.task.robot.motor_order.index(name) for name in self.joints]

    @property
    def command_ranges(self) -> list[Limits]:
        return command_ranges(trained_commands(self.policy, self.task))

    @property
    def target_limits(self) -> list[Limits]:
        pairs = zip(self.outputs, self.task.robot.target_limits, strict=False)
        both = np.array([[out.limits or UNLIMITED, own] for out, own in pairs])
        return [(float(ends[:, 0].max()), float(ends[:, 1].min())) for ends in both]

    def terms(self, known: Collection[str]) -> list[tuple[str, Observation]]:
        """Return each observation that is one of these functions of `wq_onboard`, with its name."""
        found, pose = [], dict(zip(self.joints, self.default_pose, strict=True))
        for term in self.task.actor:
            if (function := wire(term).get("function", "")) not in known:
                self.faults.append(f"the observation {term.name}")
            elif unsensed := [name for name in term.joints if name not in pose]:
                self.faults.append(f"{term.name} of a joint with no action ({unsensed[0]})")
            elif function == "joint_pos" and [*term.offset] != [pose[j] for j in term.joints]:
                self.faults.append(f"{term.name} less another pose than the default")
            else:
                found.append((function, term))
        return found

    def network_and_vectors(self) -> tuple[bytes, bytes]:
        """Return the ONNX file and the test vectors, or raise with every fault."""
        policy, task = self.policy, self.task
        if (network := stateless_onnx(policy)) is None:
            self.faults.append("a network that keeps a state between steps")
        if self.faults or network is None:
            raise WqError(
                f"{self.form} cannot express {'; '.join(dict.fromkeys(self.faults))}. "
                "--format python can"
            )
        commands = trained_commands(policy, task)
        return network, vectors(policy, task, commands, task.robot.target_limits)


def factors(term: Observation) -> list[float]:
    """Return the scale of each of a term's columns."""
    return list(term.input.scale or [1.0] * term.width)


def as_yaml(document: dict[str, Any], *comments: str) -> bytes:
    """In full precision, with lists on one line and no tags or aliases."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        return float(value) if isinstance(value, float) else value

    text = yaml.safe_dump(plain(document), default_flow_style=None, sort_keys=False, width=96)
    return "".join([*(f"# {' '.join(line.split())}\n" for line in comments), text]).encode()
