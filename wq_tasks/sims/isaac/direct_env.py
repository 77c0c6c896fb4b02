"""A task as an Isaac Lab `DirectRLEnv`, for Isaac Lab's own trainer and tools."""

from typing import Any

import numpy as np
import torch
from isaaclab.envs import DirectRLEnv

from wq_tasks.draws import keys_for
from wq_tasks.env import Env
from wq_tasks.sims import require_robot
from wq_tasks.sims.isaac.physx_touches import add_contact_sensor
from wq_tasks.sims.isaac.scene import scene_cfg
from wq_tasks.sims.isaac.simulator import IsaacSim
from wq_tasks.task import Task

_SIM_OF_PHYSICS = {"NewtonCfg": "newton", "OvPhysxCfg": "physx", "PhysxCfg": "isaacsim"}


class DirectEnv(DirectRLEnv):  # type: ignore[misc]
    """Isaac Lab builds the scene. Resets and steps are those of our `Env`, as in a sweep."""

    def __init__(self, task: Task, cfg: Any) -> None:
        if type(cfg.sim.physics).__name__ not in _SIM_OF_PHYSICS:
            from isaaclab_tasks.utils import resolve_presets

            cfg = resolve_presets(cfg)
        sim = _SIM_OF_PHYSICS[type(cfg.sim.physics).__name__]
        require_robot(sim, task.robot)
        self._settings = task.resolve({"episode_s": cfg.episode_length_s})
        terrain = task.terrain(self._settings)
        cfg.scene = scene_cfg(sim, task, terrain, cfg.scene.num_envs)
        add_contact_sensor(cfg.scene, task, sim)
        super().__init__(cfg)
        self._env = Env(task, IsaacSim(sim, task, terrain, self.sim, self.scene))
        self._seed, self._resets = cfg.seed or 0, 0

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._seed, self._resets = (self._seed, self._resets + 1) if seed is None else (seed, 0)
        keys = keys_for(["isaac", self._seed, self._resets], np.arange(self.num_envs))
        self._env.configure(slice(0, self.num_envs), self._settings, keys)
        return self._get_observations(), self.extras

    def step(self, action: torch.Tensor) -> tuple[Any, ...]:
        env = self._env
        result = env.step(action.to(self.device))
        env.sim.check_health()
        if self.sim.is_rendering:
            self.sim.render()
        self.common_step_counter += 1
        self.episode_length_buf = env.episode.age
        rates = result.reward_terms.mean(0) / env.task.control_dt_s
        self.extras["log"] = {
            f"reward/{term.name}": rate for term, rate in zip(env.task.rewards, rates, strict=True)
        }
        ended = (result.fell | result.blew_up | result.arrived, result.timed_out.clone())
        return self._get_observations(), result.reward.clone(), *ended, self.extras

    def _get_observations(self) -> dict[str, torch.Tensor]:
        # rsl-rl holds on to these across the next step, which overwrites the originals.
        last = self._env.last
        self.obs_buf = {"policy": last.actor_obs.clone(), "critic": last.critic_obs.clone()}
        return self.obs_buf
