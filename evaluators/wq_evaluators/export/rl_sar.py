"""The files that the C++ controllers of rl_sar read."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from wq_evaluators.export.controllers import UNLIMITED, Deployment, as_yaml, factors
from wq_evaluators.policies.policy import Policy
from wq_tasks.files.drafting.deployed.rl_sar import SCALES, TERMS, reach
from wq_tasks.task import Task
from wq_tasks.terms.observations import Observation

# The period at which its stock robots send commands to the motors.
_MOTOR_PERIOD_S = 0.005
_USUAL_CLIP = 100.0


def rl_sar_files(policy: Policy, task: Task, name: str) -> dict[str, bytes]:
    """Return the robot's folder as it lies in rl_sar's `policy`, with the policy's in it."""
    plan = Deployment.of("rl_sar", policy, task)
    outputs, clip = plan.outputs, float(task.action_clip)
    wheels = [index for index, out in enumerate(outputs) if out.drive == "velocity"]
    for index, (out, limits) in enumerate(zip(outputs, plan.target_limits, strict=True)):
        if out.offset != (0 if index in wheels else plan.default_pose[index]):
            plan.faults.append("an action's `offset` that is not the default pose")
        if limits != UNLIMITED:
            plan.faults.append("a limit on targets (an action's `clip`, or robot.target_limit)")
    observations = _observations(plan, wheels)
    network, vectors = plan.network_and_vectors()

    def joint_lists(order: Sequence[int]) -> dict[str, Any]:
        return {
            "num_of_dofs": len(outputs),
            "wheel_indices": [place for place, index in enumerate(order) if index in wheels],
            # For standing up and lying down, for which the task has no gains of its own.
            "fixed_kp": [float(outputs[index].stiffness) for index in order],
            "fixed_kd": [float(outputs[index].damping) for index in order],
            "torque_limits": [float(outputs[index].effort_limit_nm) for index in order],
            "default_dof_pos": [plan.default_pose[index] for index in order],
            "joint_mapping": [plan.motor_ids[index] for index in order],
        }

    motors, decimation = task.robot.motor_order, max(1, round(task.control_dt_s / _MOTOR_PERIOD_S))
    base = {
        "dt": task.control_dt_s / decimation,
        "decimation": decimation,
        **joint_lists(list(map(plan.joints.index, motors))),
        "joint_names": motors,
        "joint_controller_names": [f"{x.removesuffix('_joint')}_controller" for x in motors],
    }
    config = {
        "model_name": "policy.onnx",
        **observations,
        "default_commands": [0.0] * 3,
        "clip_actions_lower": [-clip] * len(outputs),
        "clip_actions_upper": [clip] * len(outputs),
        "rl_kp": [float(out.stiffness) for out in outputs],
        "rl_kd": [float(out.damping) for out in outputs],
        "action_scale": [float(out.scale) for out in outputs],
        **joint_lists(range(len(outputs))),
    }
    robot = re.sub(r"\W", "_", task.robot.name.lower())
    ranges = ", ".join(f"{low:g} to {high:g}" for low, high in plan.command_ranges)
    notes = (
        f"In ../base.yaml, dt x decimation must be {task.control_dt_s:g} s.",
        f"rl_sar limits no command. Keep forward, sideways and yaw within {ranges}.",
    )
    return {
        f"{robot}/base.yaml": as_yaml({robot: base}),
        f"{robot}/{name}/config.yaml": as_yaml({f"{robot}/{name}": config}, *notes),
        f"{robot}/{name}/policy.onnx": network,
        f"{robot}/{name}/vectors.npz": vectors,
    }


def _observations(plan: Deployment, wheels: Sequence[int]) -> dict[str, Any]:
    names, history = {ours: theirs for theirs, ours in TERMS.items()}, plan.task.history
    terms, scales = plan.terms(names), dict[str, Any]()
    for function, term in terms:
        scale = factors(term)
        if term.joints and term.joints != plan.joints:
            plan.faults.append(f"{term.name} of other joints than the actions', or reordered")
        elif function == "joint_pos":
            if any(scale[index] for index in wheels):
                plan.faults.append(f"the angle of a wheel in {term.name}, which needs a scale of 0")
            scale = [factor for index, factor in enumerate(scale) if index not in wheels] or [1.0]
        value = scale if function == "command" else scale[0]
        if function not in SCALES and set(scale) != {1}:
            plan.faults.append(f"a scale on {term.name}")
        elif function != "command" and len(set(scale)) > 1:
            plan.faults.append(f"a scale that differs within {term.name}")
        elif function in SCALES and scales.setdefault(SCALES[function], value) != value:
            plan.faults.append(f"two scales of {function}")
    length, *others = {term.history for term in plan.task.actor}
    if others:
        plan.faults.append("histories of unequal length")
    elif length > 1 and history.start != "zeros":
        plan.faults.append(f"history.start: {history.start} (its own starts as zeros)")
    ages = sorted(range(length), reverse=history.order == "oldest_first")
    return {
        "num_observations": sum(term.width for _, term in terms),
        "observations": [names[function] for function, _ in terms],
        "observations_history": ages if length > 1 else [],
        "observations_history_priority": history.layout,
        "clip_obs": _clip_obs(plan, terms),
        **scales,
    }


def _clip_obs(plan: Deployment, terms: Sequence[tuple[str, Observation]]) -> float:
    """Return the one clip, after scaling, that does what each term's own does before it."""
    # For each column: where the task clips it, and how far it can get anyway.
    ends, reaches, names = [], [], []
    for function, term in terms:
        most, (low, high) = reach(function, plan.task.action_clip), term.clip or UNLIMITED
        for size in map(abs, factors(term)):
            ends += [size * min(-low, most), size * min(high, most)]
            reaches += [size * most] * 2
            names += [term.name] * 2
    binding = [end for end, most in zip(ends, reaches, strict=True) if end < most]
    clip = min(binding, default=max([_USUAL_CLIP, *reaches]))
    if not (alike := np.isclose(ends, np.minimum(reaches, clip))).all():
        plan.faults.append(
            f"clips that differ once scaled, as that of {names[alike.argmin()]} does from {clip:g}"
        )
    return float(clip)
