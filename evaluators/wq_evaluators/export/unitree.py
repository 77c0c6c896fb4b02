"""The files that the C++ controllers of unitree_rl_lab read."""

from itertools import groupby
from typing import Any

from wq_evaluators.export.controllers import UNLIMITED, Deployment, as_yaml, factors
from wq_evaluators.policies.policy import Policy
from wq_tasks.files.drafting.deployed.unitree import ACTIONS, COMMANDS, TERMS
from wq_tasks.files.drafting.draft import finite
from wq_tasks.task import Task

# Each robot has its own program. Only that for wheels sends speeds, and to just these actions.
_WITH_WHEELS = ["position"] * 12 + ["velocity"] * 4


def unitree_files(policy: Policy, task: Task) -> dict[str, bytes]:
    plan = Deployment.of("unitree_rl_lab", policy, task)
    drives = [out.drive for out in plan.outputs]
    if "velocity" in drives and drives != _WITH_WHEELS:
        plan.faults.append("velocity drives other than 4 that follow 12 position drives")
    observations = _observations(plan)
    network, vectors = plan.network_and_vectors()
    by_motor = sorted(plan.outputs, key=lambda out: task.robot.motor_order.index(out.joint))
    ranges = dict(zip(COMMANDS, map(finite, plan.command_ranges), strict=True))
    document = {
        "joint_ids_map": plan.motor_ids,
        "step_dt": task.control_dt_s,
        "stiffness": [float(out.stiffness) for out in by_motor],
        "damping": [float(out.damping) for out in by_motor],
        "default_joint_pos": plan.default_pose,
        "commands": {"base_velocity": {"ranges": {**ranges, "heading": None}}},
        "actions": _actions(plan),
        "observations": observations,
    }
    return {
        "params/deploy.yaml": as_yaml(document),
        "exported/policy.onnx": network,
        "vectors.npz": vectors,
    }


def _actions(plan: Deployment) -> dict[str, Any]:
    actions, limits = {}, plan.target_limits
    names = {drive: name for name, drive in ACTIONS.items()}
    for drive, run in groupby(enumerate(plan.outputs), lambda each: each[1].drive):
        ids, outputs = zip(*run, strict=True)
        whole, clips = len(ids) == len(plan.outputs), [limits[i] for i in ids]
        actions[names[drive]] = {
            "clip": None if set(clips) == {UNLIMITED} else list(map(finite, clips)),
            "joint_names": [".*"] if whole else [out.joint for out in outputs],
            "scale": [float(out.scale) for out in outputs],
            "offset": [float(out.offset) for out in outputs],
            "joint_ids": None if whole else ids,
        }
    return actions


def _observations(plan: Deployment) -> dict[str, Any]:
    observations: dict[str, Any] = {}
    names, history = {ours: theirs for theirs, ours in TERMS.items()}, plan.task.history
    for function, term in plan.terms(names):
        params: dict[str, Any] = {}
        if function == "command":
            params = {"command_name": "base_velocity"}
        elif function == "clock":
            params = {"period": dict(term.params)["period_s"]}
        elif term.joints and term.joints != plan.joints:
            params = {"asset_cfg": {"joint_ids": list(map(plan.joints.index, term.joints))}}
        if names[function] in observations:
            plan.faults.append(f"a second observation of {function}")
        observations[names[function]] = {
            "params": params,
            "clip": term.clip,
            "scale": factors(term),
            "history_length": term.history,
        }
    if (lengths := {term.history for term in plan.task.actor}) != {1}:
        if history.order != "oldest_first":
            plan.faults.append(f"history.order: {history.order}")
        if history.start != "repeat":
            plan.faults.append(f"history.start: {history.start}")
        if history.layout == "time":
            plan.faults.extend(["histories of unequal length, by time"] * (len(lengths) > 1))
            # Last, since the controller takes the first key for a term.
            observations["use_gym_history"] = True
    return observations
