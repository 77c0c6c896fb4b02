"""Episodes per second on every core against one worker, and the memory of an evaluation.

Rates start when the workers are running. Memory is the peak of one process as episodes grow.

    python benchmarks/evaluator_scaling.py POLICY [--memory]
"""

import argparse
import multiprocessing
import os
import resource
import secrets
import tempfile
import time

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import mujoco

import wq_lab
from wq_cluster.session import usable_cores
from wq_tasks.catalog import get_task
from wq_tasks.sims.mujoco_model import physics_model
from wq_tasks.terrain.ground import Plane


def rate(policy, workers, episodes, seed):
    times = []
    with tempfile.TemporaryDirectory() as out:
        wq_lab.evaluate(
            *(policy, "WQ-Velocity-v0", "nominal", out),
            episodes=episodes,
            workers=workers,
            seed=seed,
            on_progress=lambda done, total: times.append(time.perf_counter()),
        )
    return episodes / (times[-1] - times[0])


def step_for(seconds):
    model = physics_model(get_task("WQ-Velocity-v0"), Plane())
    data, steps, end = mujoco.MjData(model), 0, time.perf_counter() + seconds
    while time.perf_counter() < end:
        mujoco.mj_resetData(model, data)
        mujoco.mj_step(model, data, 100)
        steps += 1
    return steps


def machine_scaling(cores):
    """How bare MuJoCo scales over processes that share nothing, which is the limit."""
    with multiprocessing.get_context("fork").Pool(cores) as pool:
        (one,) = pool.map(step_for, [2])
        return sum(pool.map(step_for, [2] * cores, chunksize=1)) / one


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy")
    parser.add_argument("--episodes", type=int, default=256, help="per worker")
    parser.add_argument("--memory", action="store_true")
    args, seed, cores = parser.parse_args(), secrets.randbelow(10**6), usable_cores()
    if args.memory:
        for episodes in (256, 1024, 3072):
            rate(args.policy, 1, episodes, seed)
            peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
            print(f"{episodes} episodes: peak {peak_mb:.0f} MB", flush=True)
        return
    print(f"bare MuJoCo in {cores} processes: {machine_scaling(cores):.1f}x", flush=True)
    one, many = (rate(args.policy, n, n * args.episodes, seed) for n in (1, cores))
    print(f"1 worker: {one:.1f} episodes/s; {cores} workers: {many:.1f}; {many / one:.1f}x")


if __name__ == "__main__":
    main()
