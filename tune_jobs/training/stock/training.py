"""One trial on stock rsl-rl. It reports through the runner's logger, so no output is parsed."""

import io
import math
from collections.abc import Mapping
from typing import Any

import torch

from tune_jobs.training.checkpoints import make_checkpoint
from tune_jobs.training.messages import Breakdown, CurvePoint, Plan, Trial
from tune_jobs.training.stock.child import Send
from wq_common.errors import WqError
from wq_tasks.sims.isaac.foreign.project import (
    Project,
    configure,
    describe,
    launched,
    load_configs,
    open_runner,
)


def train(
    project: Project, described: Mapping[str, str], plan: Plan, trial: Trial, send: Send
) -> None:
    # As Isaac Lab's own trainer does.
    torch.backends.cuda.matmul.allow_tf32 = True
    configs = load_configs(project)
    if changed := describe(configs).items() ^ described.items():
        raise WqError(f"the project's {min(changed)[0]} has changed since the sweep began")
    configure(configs, trial.settings)
    with (
        launched(configs, plan.device),
        open_runner(project.task, configs, plan.envs, trial.seed, plan.device) as runner,
    ):
        if trial.resume_from is not None:
            file = io.BytesIO(trial.resume_from)
            saved = torch.load(file, map_location=runner.device, weights_only=True)
            runner.alg.load(saved, None, strict=True)
            runner.current_learning_iteration = saved["iter"]
            # Isaac Lab's curricula count these steps.
            steps = saved["iter"] * runner.cfg["num_steps_per_env"]
            runner.env.unwrapped.common_step_counter = steps
        runner.logger = reporter = _Reporter(runner, plan, trial, send, activation(configs))
        try:
            runner.learn(plan.iterations - reporter.iteration, runner.cfg["init_at_random_ep_len"])
        except (FloatingPointError, ValueError, RuntimeError) as error:
            if "NaN" not in str(error) and _is_finite(runner):
                raise
            send(Breakdown(trial.id, "diverged", f"iteration {reporter.iteration + 1}: {error}"))


def activation(configs: Mapping[str, Any]) -> str:
    return str(configs["agent"].actor.activation)


def _is_finite(runner: Any) -> bool:
    parameters = runner.alg.get_policy().parameters()
    return bool(torch.cat([each.detach().flatten() for each in parameters]).isfinite().all())


class _Reporter:
    """Stands where rsl-rl's `Logger` does. With no `writer`, the runner saves nothing itself."""

    writer = None

    def __init__(self, runner: Any, plan: Plan, trial: Trial, send: Send, activation: str) -> None:
        self._runner, self._plan, self._trial, self._send = runner, plan, trial, send
        self._activation = activation
        self.iteration: int = runner.current_learning_iteration
        self._steps: list[torch.Tensor] = []
        self._logged: Mapping[str, Any] = {}
        self._curve: list[CurvePoint] = []

    def init_logging_writer(self) -> None:
        """Open nothing."""

    def process_env_step(
        self, rewards: torch.Tensor, dones: torch.Tensor, extras: Mapping[str, Any], _: Any
    ) -> None:
        fell = self._runner.env.unwrapped.reset_terminated
        self._steps.append(torch.stack([rewards, fell, dones.bool() & ~fell]).mean(1))
        self._logged = extras.get("log", {})

    def log(
        self, loss_dict: Mapping[str, float], learning_rate: float, action_std: Any, **_: Any
    ) -> None:
        if not (_is_finite(self._runner) and all(map(math.isfinite, loss_dict.values()))):
            raise FloatingPointError("its weights or losses are NaN or infinite")
        plan = self._plan
        reward, falls, time_outs = (
            torch.stack(self._steps).mean(0) / plan.task.control_dt_s
        ).tolist()
        logged = {
            name: torch.as_tensor(value).float().mean() for name, value in self._logged.items()
        }
        statistics = {
            "train/reward_per_s": reward,
            "train/falls_per_minute": 60 * falls,
            "train/time_outs_per_minute": 60 * time_outs,
            "train/blow_ups": 0,
            "train/learning_rate": learning_rate,
            "train/action_std": action_std.mean().item(),
            **{f"loss/{name}": float(loss) for name, loss in loss_dict.items()},
            **{name: value.item() for name, value in logged.items()},
        }
        self.iteration, self._steps = self.iteration + 1, []
        self._curve.append((self.iteration, statistics))
        if self.iteration < plan.iterations and self.iteration % plan.checkpoint_every:
            self._send(self.iteration)
        else:
            state = self._runner.alg.save()
            self._send(make_checkpoint(plan, self._trial, state, self._activation, self._curve))
            self._curve = []
