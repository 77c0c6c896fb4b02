"""One robot in MuJoCo, behind Gymnasium's interface."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from wq_tasks.draws import keys_for
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator, require_keys
from wq_tasks.task import Task
from wq_tasks.world import with_optional_keys

type Floats = NDArray[np.float32]


class SingleEnv(gymnasium.Env[Floats, Floats]):
    """The observation is the actor's, and `info["critic_obs"]` the critic's."""

    def __init__(self, task: Task, overrides: dict[str, Any] | None = None) -> None:
        task = with_optional_keys(task, overrides or {})
        self._settings = task.resolve(overrides)
        require_keys("mujoco", overrides or {})
        sim = open_simulator("mujoco", task, task.terrain(self._settings), 1)
        self._env = Env(task, sim, auto_reset=False)
        contract, clip = task.contract, task.action_clip
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (contract.obs_width,))
        self.action_space = gymnasium.spaces.Box(-clip, clip, (contract.action_width,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        keys = keys_for("gymnasium", self.np_random.integers(2**62, size=1))
        self._env.configure(slice(0, 1), self._settings, keys)
        return self._observe()

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        result = self._env.step(np.asarray(action)[None])
        obs, info = self._observe()
        terminated = bool(result.fell[0] | result.blew_up[0] | result.arrived[0])
        return obs, float(result.reward[0]), terminated, bool(result.timed_out[0]), info

    def close(self) -> None:
        self._env.sim.close()

    def _observe(self) -> tuple[Floats, dict[str, Any]]:
        last = self._env.last
        info = {"critic_obs": last.critic_obs[0].astype(np.float32), "blew_up": last.blew_up[0]}
        return last.actor_obs[0].astype(np.float32), info
