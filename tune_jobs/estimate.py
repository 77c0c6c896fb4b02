"""What a sweep will cost, worked out before it starts."""

import math
import statistics
from dataclasses import dataclass
from datetime import timedelta

from tune_jobs.rates import judging_step_s, training_step_s
from tune_jobs.search.spec import Sweep
from wq_results.phrases import counted


@dataclass(frozen=True)
class Estimate:
    """Environment steps, and the time that they take on one H200, or one core of this machine.

    `most_steps` is the cost if no trial is pruned. All figures include the confirmation.
    """

    trials: int
    steps: int
    most_steps: int
    training_hours: float
    judging_core_hours: float
    on_gpu: bool
    training_was_timed: bool

    def __str__(self) -> str:
        training, judging = (
            timedelta(minutes=math.ceil(60 * hours))
            for hours in (self.training_hours, self.judging_core_hours)
        )
        unpruned = f" ({self.most_steps:,} if none is pruned)" * (self.most_steps > self.steps)
        basis = "Training goes by the robot's size. Judging was timed"
        basis = "Both were timed" if self.training_was_timed else basis
        return (
            f"{counted(self.trials, 'trial')}, about {self.steps:,} environment steps{unpruned}.\n"
            f"Training: about {training} on one {'H200' if self.on_gpu else 'core'}. "
            f"Judging: at most {judging} on one core, beside it.\n"
            f"{basis} on this machine, with this robot. Start-up is left out."
        )


def estimate(sweep: Sweep) -> Estimate:
    plan, rate = sweep.plan, 1 / training_step_s(sweep)
    horizon = statistics.fmean(sweep.extremes(sweep.trainer.horizon_key))
    per_iteration, length = plan.envs * horizon, _mean_length(sweep)

    trials = sweep.trials
    if sweep.file.gpu_hours:
        trials = min(
            trials, math.ceil(sweep.file.gpu_hours * 3600 * rate / (length * per_iteration))
        )
    iterations, most = trials * length, float(trials * plan.iterations)
    judged_steps = 0.0
    if asked := sweep.confirmation:
        finalists = sweep.file.confirm.finalists
        retrained = (finalists + len(asked.baselines)) * sweep.file.confirm.seeds
        trials += retrained
        iterations, most = (n + retrained * asked.iterations for n in (iterations, most))
        judged_steps = (retrained + finalists) * asked.episodes * asked.exam.steps
    judged_steps += iterations / plan.checkpoint_every * sweep.episodes * sweep.exam.steps
    return Estimate(
        trials=trials,
        steps=round(iterations * per_iteration),
        most_steps=round(most * per_iteration),
        training_hours=iterations * per_iteration / rate / 3600,
        judging_core_hours=judged_steps * judging_step_s(sweep.exam, sweep.episodes) / 3600,
        on_gpu=plan.device == "cuda",
        training_was_timed=plan.sim == "mujoco",
    )


def _mean_length(sweep: Sweep) -> float:
    """Return a trial's iterations, if each rung keeps its share and stops the rest one later."""
    plan, pruning = sweep.plan, sweep.file.pruning
    if not pruning.enabled or sweep.file.sampler == "pbt":
        return plan.iterations
    length, alive, rung = 0.0, 1.0, sweep.first_rung
    while rung < plan.iterations:
        kept = alive / pruning.reduction
        length += (alive - kept) * min(rung + plan.checkpoint_every, plan.iterations)
        alive, rung = kept, rung * pruning.reduction
    return length + alive * plan.iterations
