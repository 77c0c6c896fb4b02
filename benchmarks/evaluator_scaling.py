"""Episodes per second on every core against one worker, and the memory of an evaluation.

Rates start when the workers are running. Memory is the peak of one process as episodes grow.

    python benchmarks/evaluator_scaling.py POLICY [--memory]
"""

import argparse
import os
import resource
import secrets
import tempfile
import time

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import wq_lab
from cluster.session import usable_cores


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
    one, many = (rate(args.policy, n, n * args.episodes, seed) for n in (1, cores))
    print(f"1 worker: {one:.1f} episodes/s; {cores} workers: {many:.1f}; {many / one:.1f}x")


if __name__ == "__main__":
    main()
