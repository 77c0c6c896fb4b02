"""Gymnasium registration, in the form that Isaac Lab's own trainer looks for."""

from collections.abc import Callable
from typing import Any

import gymnasium

from wq_tasks.catalog import get_task, task_names


def register_tasks() -> None:
    for name in task_names(plugins=False):
        gymnasium.register(
            name,
            entry_point=f"{__name__}:make_env",
            disable_env_checker=True,
            kwargs={
                "task": name,
                "env_cfg_entry_point": _isaac_config("env_cfg", name),
                "rsl_rl_cfg_entry_point": _isaac_config("agent_cfg", name),
                "default_agent": "rsl_rl",
            },
        )


def make_env(
    task: str, cfg: Any = None, settings: dict[str, Any] | None = None, **ignored: Any
) -> gymnasium.Env[Any, Any]:
    """Return Isaac Lab's batched environment if given its `cfg`, or else one robot in MuJoCo."""
    if cfg is None:
        from wq_tasks.gym_env import SingleEnv

        return SingleEnv(get_task(task), settings)
    from wq_tasks.sims.isaac.direct_env import DirectEnv

    env: gymnasium.Env[Any, Any] = DirectEnv(get_task(task), cfg)
    return env


def _isaac_config(kind: str, task: str) -> Callable[[], Any]:
    def build() -> Any:
        from wq_tasks.sims.isaac import trainer_cfg

        return getattr(trainer_cfg, kind)(get_task(task))

    return build
