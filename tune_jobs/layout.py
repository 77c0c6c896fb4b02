"""How many packs, slots and judges a sweep gets on a cluster."""

import math
from dataclasses import dataclass
from typing import Any

from cluster.actors import Capacity
from tune_jobs.spec import Sweep
from wq_common.errors import WqError
from wq_tasks.sims import no_gpu

# Past this many environments a GPU is full, and a larger pack only makes each trial slower.
_ENVS_PER_GPU = 32768
_MOST_SLOTS = 32
# What a 16 GB card has left for trials, after its context and the kernels.
_GPU_BYTES = 12 * 10**9
_PHYSICS_BYTES_PER_ENV = 60_000
_CORES_PER_CPU_JUDGE = 4
_JUDGES_PER_GPU = 32
# Each of Tune's trial actors is a process that mostly waits.
TRIAL_CPUS = 0.002


@dataclass(frozen=True)
class Layout:
    """`concurrent` exceeds the slots, so that a slot is refilled while its last trial is judged."""

    packs: int
    slots: int
    judges: int
    concurrent: int
    cpus_each: float


def _bytes_per_trial(sweep: Sweep) -> int:
    """Estimate the GPU memory of the space's largest trial, erring high."""
    task = sweep.plan.task

    def values(key: str) -> tuple[Any, ...]:
        return sweep.space[key].extremes if key in sweep.space else (sweep.fixed[key],)

    # A sample is held about four times. A minibatch holds two networks' activations, each with a
    # gradient and a temporary.
    sample = 4 * (task.contract.obs_width + task.critic_width + 3 * task.contract.action_width)
    activations = 6 * max(map(sum, values("ppo.hidden"))) // min(values("ppo.minibatches"))
    floats = max(values("ppo.steps_per_env")) * (sample + activations)
    return int(sweep.plan.envs * (_PHYSICS_BYTES_PER_ENV + 4 * floats))


def plan_layout(sweep: Sweep, trials: int, capacity: Capacity) -> Layout:
    """Return the layout for this many trials, or raise if the cluster cannot give it."""
    plan, asked = sweep.plan, sweep.resources
    trials = sweep.trials if sweep.sampler == "pbt" else trials
    if plan.device == "cuda":
        if not capacity.gpus:
            raise no_gpu(plan.sim)
        packs = asked.packs or min(capacity.gpus, trials)
        if packs > capacity.gpus:
            raise WqError(f"{packs} packs need a GPU each, and the cluster has {capacity.gpus}")
        wanted = math.ceil(trials / (packs * sweep.structures))
        fitting = min(_ENVS_PER_GPU // plan.envs, _GPU_BYTES // _bytes_per_trial(sweep))
        slots = asked.slots or max(1, min(wanted, fitting, _MOST_SLOTS))
        # One core stays free for the driver and Ray, or they would take turns with the packs.
        spare = min(capacity.cores - packs - 1, _JUDGES_PER_GPU * packs)
    else:
        # On a CPU a pack saves nothing, so each core trains one trial.
        slots, judging = asked.slots or 1, capacity.cores // _CORES_PER_CPU_JUDGE
        packs = asked.packs or max(1, min(capacity.cores - judging, math.ceil(trials / slots)))
        spare = min(capacity.cores - packs, packs * slots)
    if sweep.sampler == "pbt":
        # A population is compared as it trains, so all of it trains at once.
        slots = max(slots, math.ceil(sweep.trials / packs))
    judges = asked.evaluators or max(1, spare)
    training = packs * slots * (sweep.structures if slots > 1 else 1)
    concurrent = min(trials, training + math.ceil(packs * slots / 4))
    return Layout(packs, slots, judges, concurrent, capacity.cpu_share(packs + judges))
