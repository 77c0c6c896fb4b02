"""How long a sweep's robot takes over one environment step, in training and in judging.

MuJoCo is timed here and now. Isaac Lab may be absent, so its figures go by the robot's size.
"""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import numpy as np

from tune_jobs.search.spec import Sweep
from tune_jobs.training.messages import Trial
from wq_evaluators.judging.judge import Exam
from wq_tasks.draws import keys_for
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator

# Seconds for one degree of freedom over one physics step. `docs/sweeps.md` has the measurements.
_GPU_S, _CPU_PHYSX_S, _CPU_NEWTON_S = 1.1e-8, 5e-6, 8e-5
# Past this many degrees of freedom, the time grows with their square.
_FEW_DOFS = 24

_TIMED_S, _TIMED_ENVS, _TIMED_SAMPLES = 0.3, 128, 1024


def training_step_s(sweep: Sweep) -> float:
    """Return the time on one core of this machine, or on an H200, with learning."""
    plan = sweep.plan
    if plan.sim == "mujoco":
        return _time_a_pack(sweep)
    dofs = plan.task.robot.model.nv
    size = dofs * max(1, dofs / _FEW_DOFS)
    if plan.device == "cpu":
        each_s = size * (_CPU_NEWTON_S if plan.sim == "newton" else _CPU_PHYSX_S)
    else:
        each_s = sweep.trainer.gpu_step_s(size * _GPU_S, plan.envs, sweep.trials)
    return float(each_s * plan.task.substeps)


def judging_step_s(exam: Exam, episodes: int) -> float:
    """Return the time on one core of this machine, on the suite's commonest ground."""
    scenarios = exam.suite.scenarios
    terrain, count = Counter(scenario.terrain for scenario in scenarios).most_common(1)[0]
    settings = next(each.settings for each in scenarios if each.terrain == terrain)
    rows = min(episodes * count, _TIMED_ENVS)
    with closing(open_simulator("mujoco", exam.task, terrain, rows)) as sim:
        env = Env(exam.task, sim, training=False)
        env.configure(slice(0, rows), settings, keys_for("timing", np.arange(rows)))
        return _seconds_each(env.step) / rows


def _time_a_pack(sweep: Sweep) -> float:
    """Train one trial on short iterations, whose minibatches are fewer to match."""
    import torch

    from tune_jobs.training.pack import Pack

    fixed, envs = sweep.fixed, min(sweep.plan.envs, _TIMED_ENVS)
    steps = min(fixed["ppo.steps_per_env"], _TIMED_SAMPLES // envs)
    share = envs * steps / (sweep.plan.envs * fixed["ppo.steps_per_env"])
    settings = {
        **fixed,
        "ppo.steps_per_env": steps,
        "ppo.minibatches": math.ceil(share * fixed["ppo.minibatches"]),
        # A trial that diverged would leave the pack with nothing to time.
        "ppo.learning_rate": 1e-5,
    }
    plan = replace(sweep.plan, envs=envs, iterations=10**9, checkpoint_every=10**9)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with closing(open_simulator("mujoco", plan.task, plan.task.terrain(fixed), envs)) as sim:
            pack = Pack(plan, sim, settings)
            pack.join(Trial("timing", 0, settings))
            return _seconds_each(pack.iterate) / (envs * steps)
    finally:
        torch.set_num_threads(threads)


def _seconds_each(work: Callable[[], object]) -> float:
    """Return the processor time of a call after the first, which other programs hardly change."""
    work()
    start, calls = time.process_time(), 0
    while (spent_s := time.process_time() - start) < _TIMED_S:
        work()
        calls += 1
    return spent_s / calls
