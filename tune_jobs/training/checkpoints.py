"""A trial's checkpoint: rsl-rl's own file, which also says what it was trained for, and how."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import torch

from tune_jobs.training.messages import Checkpoint, CurvePoint, Plan, Trial
from wq_evaluators.policies.checkpoint import checkpoint_policy
from wq_evaluators.policies.policy import Training


def make_checkpoint(
    plan: Plan,
    trial: Trial,
    state: dict[str, Any],
    activation: str,
    curve: Sequence[CurvePoint],
    reached: Mapping[str, float] | None = None,
    **infos: Any,
) -> Checkpoint:
    """`state` is the learner's, at the last iteration of `curve`."""
    iteration, contract = curve[-1][0], plan.task.contract_under(trial.settings)
    training = Training(
        plan.task.name, plan.sim, trial.seed, iteration, trial.settings, reached or {}
    )
    ours = {
        "activation": activation,
        "contract": contract.to_json(),
        "training": json.dumps(asdict(training)),
    }
    saved, file = state | {"iter": iteration, "infos": {"wq_lab": ours, **infos}}, io.BytesIO()
    policy = checkpoint_policy(saved, f"{trial.id}@{iteration}", contract)
    torch.save(saved, file)
    return Checkpoint(trial.id, iteration, policy, file.getvalue(), tuple(curve))
