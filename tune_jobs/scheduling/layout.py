"""How many packs, slots and judges a sweep gets on a cluster."""

import math
from dataclasses import dataclass

from tune_jobs.search.spec import Sweep
from wq_cluster.actors import Booking, Capacity
from wq_cluster.cards import SMALL_CARD_BYTES
from wq_common.errors import WqError
from wq_tasks.sims import no_gpu

# Past this many environments a GPU is full, and a larger pack only makes each trial slower.
_ENVS_PER_GPU = 32768
_FEWEST_BUSY_SLOTS, _MOST_SLOTS = 8, 32
_CORES_PER_CPU_JUDGE = 4
_JUDGES_PER_GPU = 32


@dataclass(frozen=True)
class Layout:
    """What suits the cluster at the start. Packs and judges then follow it; the slots stay."""

    packs: int
    slots: int
    judges: int


def plan_layout(
    sweep: Sweep, trials: int, capacity: Capacity, card_bytes: int = SMALL_CARD_BYTES
) -> Layout:
    """Return the layout for this many trials, or raise if the cluster can never give it."""
    plan, asked = sweep.plan, sweep.file.resources
    trials = sweep.trials if sweep.file.sampler == "pbt" else trials
    packs, slots = _packs(sweep, capacity, trials), asked.slots or 1
    if plan.device == "cuda":
        if not (capacity.gpus or capacity.can_grow):
            raise no_gpu(plan.sim)
        if packs > capacity.gpus and not capacity.can_grow:
            raise WqError(f"{packs} packs need a GPU each, and the cluster has {capacity.gpus}")
        wanted = math.ceil(trials / (packs * sweep.structures))
        if sweep.sampler == "gp":
            # Half the trials wait for the others' scores, unless that would leave the GPU idle.
            wanted = min(wanted, max(math.ceil(sweep.trials / (2 * packs)), _FEWEST_BUSY_SLOTS))
        by_memory = sweep.trainer.trials_per_gpu(plan.envs, sweep.extremes, card_bytes)
        fitting = min(_ENVS_PER_GPU // plan.envs, by_memory)
        slots = asked.slots or max(1, min(wanted, fitting, _MOST_SLOTS))
    else:
        # On a CPU a pack saves nothing, so each core trains one trial.
        packs = _packs(sweep, capacity, math.ceil(trials / slots))
    if sweep.file.sampler == "pbt":
        # A population is compared as it trains, so all of it trains at once.
        slots = max(slots, math.ceil(sweep.trials / packs))
    judges = _judges(sweep, capacity, packs, slots)
    capacity.require_room(packs + judges)
    return Layout(packs, slots, judges)


def open_at_once(sweep: Sweep, slots: int, packs: int) -> int:
    """Count more than the slots, so that one is refilled while its last trial is judged."""
    if sweep.file.sampler == "pbt":
        return sweep.trials
    return packs * slots * (sweep.structures if slots > 1 else 1) + math.ceil(packs * slots / 4)


def book_workers(
    sweep: Sweep, slots: int, trials: int, capacity: Capacity, *, lagging: bool
) -> tuple[list[Booking], list[Booking]]:
    """Return the packs and the judges to have now, with this many trials left.

    A cluster that can grow is asked for twice its GPUs while there are trials to fill them, and for
    twice the judges while they are `lagging`.

    No two sweeps can block each other: one that has a pack needs nothing else that another may
    hold, since its first judge books no core. Nor does a GPU pack, or judges could keep it out.
    """
    asked, on_gpu = sweep.file.resources, sweep.plan.device == "cuda"
    useful = max(1, min(trials, math.ceil(trials / slots) + sweep.structures - 1))
    packs = min(_packs(sweep, capacity, useful), useful)
    judges = _judges(sweep, capacity, packs, slots)
    cpus = capacity.cpu_share(packs + judges)
    if on_gpu and capacity.can_grow:
        if lagging and not asked.evaluators:
            judges = min(2 * judges, _JUDGES_PER_GPU * packs)
        packs = packs if asked.packs else min(2 * packs, useful)
    first, *rest = capacity.off_gpus(judges, cpus) if on_gpu else [Booking(cpus)] * judges
    free = Booking(nodes=first.nodes or tuple(node.id for node in capacity.nodes if node.cores))
    return [Booking(gpus=1) if on_gpu else Booking(cpus)] * packs, [free, *rest]


def _packs(sweep: Sweep, capacity: Capacity, useful: int) -> int:
    cores = capacity.cores - capacity.cores // _CORES_PER_CPU_JUDGE
    room = capacity.gpus if sweep.plan.device == "cuda" else cores
    return sweep.file.resources.packs or max(1, min(room, useful))


def _judges(sweep: Sweep, capacity: Capacity, packs: int, slots: int) -> int:
    if sweep.plan.device == "cuda":
        # One core stays free for the driver and Ray, or they would take turns with the packs.
        spare = min(capacity.cores - packs - 1, _JUDGES_PER_GPU * packs)
    else:
        spare = min(capacity.cores - packs, packs * slots)
    return sweep.file.resources.evaluators or max(1, spare)
