"""How many packs, slots and judges a sweep gets on a cluster."""

import math
from dataclasses import dataclass

from cluster.actors import Capacity
from tune_jobs.spec import Sweep
from wq_common.errors import WqError
from wq_tasks.sims import no_gpu

# Past this many environments a GPU is full, and a larger pack only makes each trial slower.
_ENVS_PER_GPU = 32768
_MOST_SLOTS = 32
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


def plan_layout(sweep: Sweep, trials: int, capacity: Capacity) -> Layout:
    """Return the layout for this many trials, or raise if the cluster cannot give it."""
    plan, asked = sweep.plan, sweep.resources
    if plan.device == "cuda":
        if not capacity.gpus:
            raise no_gpu(plan.sim)
        packs = asked.packs or min(capacity.gpus, trials)
        if packs > capacity.gpus:
            raise WqError(f"{packs} packs need a GPU each, and the cluster has {capacity.gpus}")
        wanted = math.ceil(trials / (packs * sweep.structures))
        slots = asked.slots or max(1, min(wanted, _ENVS_PER_GPU // plan.envs, _MOST_SLOTS))
        # One core stays free for the driver and Ray, or they would take turns with the packs.
        spare = min(capacity.cores - packs - 1, _JUDGES_PER_GPU * packs)
    else:
        # On a CPU a pack saves nothing, so each core trains one trial.
        slots, judging = asked.slots or 1, capacity.cores // _CORES_PER_CPU_JUDGE
        packs = asked.packs or max(1, min(capacity.cores - judging, math.ceil(trials / slots)))
        spare = min(capacity.cores - packs, packs * slots)
    judges = asked.evaluators or max(1, spare)
    training = packs * slots * (sweep.structures if slots > 1 else 1)
    concurrent = min(trials, training + math.ceil(packs * slots / 4))
    return Layout(packs, slots, judges, concurrent, capacity.cpu_share(packs + judges))
