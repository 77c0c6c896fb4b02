"""Finds a registered task, and opens it as Isaac Lab's own trainer does."""

import importlib
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import entry_points, version
from typing import Any

import gymnasium

from wq_common.errors import WqError, unknown
from wq_tasks.sims.isaac.foreign import keys
from wq_tasks.sims.isaac.foreign.offline import drop_remote_assets, stay_offline

# Each simulator's preset, and the class of its configuration.
_PHYSICS = {
    "newton": ("newton_mjwarp", "NewtonCfg"),
    "physx": ("ovphysx", "OvPhysxCfg"),
    "isaacsim": ("isaacsim_physx", "PhysxCfg"),
}

# The environment's and the agent's configuration, under `env` and `agent`.
type Configs = dict[str, Any]


@dataclass(frozen=True)
class Project:
    """A Gymnasium id that `module` registers, or else a package's `isaaclab.tasks` entry point."""

    task: str
    folder: str
    sim: str
    module: str | None = None
    agent: str = "rsl_rl_cfg_entry_point"
    presets: tuple[str, ...] = ()


def load_configs(project: Project) -> Configs:
    """Return the task's own configuration, with the presets chosen."""
    stay_offline()
    from isaaclab_tasks.utils import load_cfg_from_registry, resolve_presets
    from isaaclab_tasks.utils.hydra import collect_presets

    _register(project)
    try:
        configs = {
            "env": load_cfg_from_registry(project.task, "env_cfg_entry_point"),
            "agent": load_cfg_from_registry(project.task, project.agent),
        }
    except ValueError as error:
        raise WqError(" ".join(str(error).split())) from None
    offered = {
        name
        for cfg in configs.values()
        for group in collect_presets(cfg).values()
        for name in group
    }
    for name in set(project.presets) - offered:
        raise unknown("preset", name, sorted(offered))
    preset, kind = _PHYSICS[project.sim]
    configs = {k: resolve_presets(cfg, [preset, *project.presets]) for k, cfg in configs.items()}
    if (found := type(configs["env"].sim.physics).__name__) != kind:
        if configs["env"].sim.physics is not None or project.sim == "newton":
            raise WqError(
                f"its physics is {found}, with no preset {preset} for --sim {project.sim}"
            )
        if project.sim == "physx":
            from isaaclab_ov.physics import OvPhysxCfg

            configs["env"].sim.physics = OvPhysxCfg()
    return configs


def describe(configs: Configs) -> dict[str, str]:
    """Return every value as text, but for paths, which differ between machines."""
    from isaaclab.utils import to_dict

    return {key: repr(x) for key, x in keys.leaves(to_dict(configs)) if "/" not in str(x)}


def configure(configs: Configs, settings: Mapping[str, Any]) -> None:
    """Apply overrides: a list before its elements, and a section after what lies in it."""
    sections = [key for key in settings if not keys.is_value(keys.lookup(configs, key)[0])]
    for key in [*sorted(settings.keys() - sections), *sorted(sections, reverse=True)]:
        keys.override(configs, key, settings[key])
    drop_remote_assets(configs)


def drop_randomisation(configs: Configs) -> None:
    """Leave the robot as built."""
    for name, term in keys.children_of(configs["env"].events).items():
        if re.search("randomi[sz]e", str(getattr(term, "func", ""))):
            keys.override(configs, f"env.events.{name}", False)


@contextmanager
def launched(configs: Configs, device: str) -> Iterator[None]:
    """Start the runtime that the task needs. A process can do so once."""
    from isaaclab.app import launch_simulation

    from wq_tasks.sims.isaac.scene import prepare_warp

    prepare_warp()
    with launch_simulation(configs["env"], {"device": _torch_device(device)}):
        yield


@contextmanager
def open_runner(task: str, configs: Configs, envs: int, seed: int, device: str) -> Iterator[Any]:
    """Yield stock rsl-rl's runner, which writes and uploads nothing, around the environment."""
    from isaaclab_rl.rsl_rl import (
        RslRlVecEnvWrapper,
        create_rsl_rl_runner,
        handle_deprecated_rsl_rl_cfg,
    )

    cfg = configs["env"]
    agent = handle_deprecated_rsl_rl_cfg(configs["agent"], version("rsl-rl-lib"))
    if agent.class_name != "OnPolicyRunner":
        raise WqError(f"its agent is a {agent.class_name}; only an OnPolicyRunner can be swept")
    cfg.seed = agent.seed = seed
    cfg.sim.device = agent.device = _torch_device(device)
    cfg.scene.num_envs, cfg.sim.save_logs_to_file = envs, False
    with closing(gymnasium.make(task, cfg=cfg)) as env:
        yield create_rsl_rl_runner(RslRlVecEnvWrapper(env, agent.clip_actions), agent)


def _torch_device(device: str) -> str:
    return "cuda:0" if device == "cuda" else device


def _register(project: Project) -> None:
    if project.module:
        try:
            importlib.import_module(project.module)
        except ModuleNotFoundError as error:
            raise WqError(f"isaac_lab.module: {error}, installed or in {project.folder}") from None
    elif project.task not in gymnasium.registry:
        for plugin in entry_points(group="isaaclab.tasks"):
            plugin.load()
    tasks = [k for k, spec in gymnasium.registry.items() if "env_cfg_entry_point" in spec.kwargs]
    if project.task not in tasks:
        hint = "" if project.module else " (isaac_lab.module names the module that registers it)"
        raise WqError(f"{unknown('Isaac Lab task', project.task, tasks)}{hint}")
