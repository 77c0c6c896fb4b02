"""Opens a user's task once, captures its port from the live environment, and checks that."""

import re
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import torch

from tune_jobs.training.stock.child import Send
from tune_jobs.training.stock.keys import Request, SweptTask, read_keys, require_one_contract
from tune_jobs.training.stock.trainer import StockTrainer
from tune_jobs.training.stock.training import activation
from wq_common.errors import WqError, blaming
from wq_common.files import digest
from wq_evaluators.policies.checkpoint import checkpoint_policy
from wq_evaluators.port.check import check_port
from wq_evaluators.port.rewards import compare_rewards
from wq_tasks import get_task, settings
from wq_tasks.files.build import build_task
from wq_tasks.files.drafting.init import draft_configs, left_out
from wq_tasks.sims.isaac.foreign import capture, project
from wq_tasks.sims.isaac.foreign.live import ROBOTS
from wq_tasks.sims.isaac.foreign.project import Configs
from wq_tasks.sims.isaac.foreign.record import record
from wq_tasks.sims.port_trace import TRACE_FILE, PortTrace
from wq_tasks.task import Task

_PACKED = "packed.yaml"


def survey(request: Request, send: Send) -> None:
    """Send the task's trainer, or raise with what stands in the way of sweeping it."""
    configs = project.load_configs(request.project)
    description, keys = project.describe(configs), read_keys(configs, request)
    budget = {"envs": configs["env"].scene.num_envs, "iterations": configs["agent"].max_iterations}
    fixed = settings.parse(keys, request.fixed)
    project.configure(configs, fixed)
    written = capture.as_written(configs) if request.model else {}
    # A cluster's head may have no GPU, and nothing that is captured depends on the device.
    device = request.device if torch.cuda.is_available() else "cpu"

    with project.launched(configs, device):
        trace, groups, saved = _record(request, configs, device)
        require_one_contract(list(request.varied), groups)
        port, files, assumed = _port(request, written, trace, groups)
        with blaming("its actor"):
            actor = checkpoint_policy(saved, "actor", port.contract, activation(configs))
        if not (checked := check_port(port, trace, [actor])).passed:
            raise WqError(f"nothing was trained. {checked}")
        if not capture.is_manager_based(configs):
            varied = {
                key: [keys[key].parse(key, value) for value in values]
                for key, values in request.varied.items()
            }
            _try_extremes(request, fixed, varied, port, device)

        parts = {each.name: getattr(port, each.name) for each in fields(port)}
        own: dict[str, Any] = {"rewards": (), "reward_id": digest(description), "keys": keys}
        # The untrained actor has served, and is not the policy that the trace will lie beside.
        trace = replace(trace, policy_action=trace.policy_action[..., :0])
        files[f"best/{TRACE_FILE}"] = trace.to_bytes()
        notes = (*assumed, *map(str, checked.findings))
        if request.model:
            notes += (_offer_packs(Path(request.model), written, trace, files),)
        swept = SweptTask(**parts | budget | own)
        send(StockTrainer(swept, port, files, request, description, notes))


def _record(request: Request, configs: Configs, device: str) -> tuple[PortTrace, list[str], Any]:
    """Return a trace of the robot as built, the groups that the actor reads, and its weights."""
    project.drop_randomisation(configs)
    with project.open_runner(request.project.task, configs, ROBOTS, 0, device) as runner:
        groups = list(runner.cfg["obs_groups"]["actor"])
        trace = record(runner.env, groups, runner.get_inference_policy())
        return trace, groups, runner.alg.save()


def _port(
    request: Request, written: dict[str, Any], trace: PortTrace, groups: list[str]
) -> tuple[Task, dict[str, bytes], list[str]]:
    """Return the task that judges, the files to keep of it, and what it only approximates."""
    if request.task_file:
        return get_task(request.task_file), {}, []
    draft = capture.capture(written, trace, groups, str(request.model))
    draft.document = {"name": re.sub(r"[^\w.+-]", "-", request.project.task), **draft.document}
    return build_task(draft.document, Path(), ""), {"task.yaml": draft.to_yaml()}, draft.notes


def _offer_packs(
    model: Path, written: dict[str, Any], trace: PortTrace, files: dict[str, bytes]
) -> str:
    """Say whether the task can be trained as a task file, and if so add that to `files`."""
    try:
        draft = draft_configs(model, written, trace.joints)
        lacking = draft.todo + left_out(draft)
        if not lacking:
            found = compare_rewards(build_task(draft.document, Path(), "packed"), trace)
            lacking = [str(finding) for finding in found if finding.cause != "unknown"]
    except WqError as error:
        lacking = [str(error)]
    if lacking:
        return "\n- ".join(
            ["It would not draft whole, so packs cannot train it as it is:", *lacking]
        )
    files[_PACKED] = draft.to_yaml()
    return (
        f"It drafts whole, as {_PACKED} in the run's folder. To sweep that in packs, "
        f"many trials at a time: wq sweep RUN/{_PACKED} --out DIR"
    )


def _try_extremes(
    request: Request,
    fixed: Mapping[str, Any],
    varied: Mapping[str, list[Any]],
    port: Task,
    device: str,
) -> None:
    """In a direct task any key may change the contract, and only a trace can tell."""
    varied = {key: values for key, values in varied.items() if key.startswith("env.") and values}
    for index in range(max(map(len, varied.values()), default=0)):
        values = {key: each[index % len(each)] for key, each in varied.items()}
        configs = project.load_configs(request.project)
        project.configure(configs, {**fixed, **values})
        if faults := check_port(port, _record(request, configs, device)[0]).faults:
            listed = ", ".join(f"{key}={value}" for key, value in values.items())
            raise WqError(f"one of {listed} changes what a policy reads or drives: {faults[0]}")
