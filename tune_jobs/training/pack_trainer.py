"""The trainer of a task file: its trials share one simulator and one learner."""

import math

from tune_jobs.training.messages import Plan
from tune_jobs.training.trainer import Extremes, Slots, Trainer
from wq_tasks.sims.isaac.newton.sizes import bytes_per_world

# For the context, the kernels and a desktop; and a share of the rest for the allocators' gaps.
_RESERVED_BYTES, _USABLE = 2 * 10**9, 0.9
# However few environments there are, a GPU takes this long over a physics step.
_LEAST_STEP_S = 0.0011
# About how long a running worker takes to build another pack.
_REBUILD_S = 10.0


class PackTrainer(Trainer):
    horizon_key = "ppo.steps_per_env"

    def open(self, plan: Plan, slots: int) -> Slots:
        # Only the worker loads torch.
        from tune_jobs.training.rebuilding import RebuildingPack

        return RebuildingPack(plan, slots, _REBUILD_S if plan.device == "cuda" else math.inf)

    def trials_per_gpu(self, envs: int, extremes: Extremes, card_bytes: int) -> int:
        # A sample is held about four times. A minibatch holds two networks' activations, each with
        # a gradient and a temporary.
        critic = self.task.as_learned({"ppo.informed_critic": True}).critic_width
        sample = 4 * (self.task.contract.obs_width + critic + 3 * self.task.contract.action_width)
        activations = 6 * max(map(sum, extremes("ppo.hidden"))) // min(extremes("ppo.minibatches"))
        floats = max(extremes(self.horizon_key)) * (sample + activations)
        physics = bytes_per_world(self.task.robot, self.task.terrain(self.task.resolve()))
        return int(_USABLE * (card_bytes - _RESERVED_BYTES) / (envs * (physics + 4 * floats)))

    def gpu_step_s(self, work_s: float, envs: int, trials: int) -> float:
        return max(work_s, _LEAST_STEP_S / (trials * envs))
