"""How long training from scratch takes to match the published velocity policy on `nominal`.

python benchmarks/time_to_policy.py [--sim newton]
"""

import argparse
import secrets
import tempfile
import time
from pathlib import Path

import wq_lab

TASK = "WQ-Velocity-v0"
PUBLISHED = {"survival": 0.96, "lin_vel_mae": 0.139, "yaw_rate_mae": 0.130}
RECIPE = {"ppo.normalize": True, "ppo.init_std": 0.5, "reward.track_lin_vel": 2}
BUDGETS = {
    "newton": {
        "envs": 2048,
        "iterations": 150,
        "set": RECIPE | {"evaluation.every": 15, "ppo.normalize_iterations": 150},
    },
    "mujoco": {
        "envs": 256,
        "iterations": 240,
        "set": RECIPE | {"evaluation.every": 30, "ppo.hidden": [64, 64]},
    },
}


def matches(standing):
    errors = all(
        standing.metrics[name] <= PUBLISHED[name] for name in PUBLISHED if name != "survival"
    )
    return errors and standing.survival >= PUBLISHED["survival"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sim", choices=BUDGETS, default="mujoco")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    args = parser.parse_args()
    budget = BUDGETS[args.sim]
    with tempfile.TemporaryDirectory() as folder:
        run, start = Path(folder, "run"), time.perf_counter()
        result = wq_lab.train(TASK, run, sim=args.sim, seed=args.seed, quiet=True, **budget)
        print(f"seed {args.seed}: {time.perf_counter() - start:.0f} s in all; {result.throughput}")
        candidates = filter(matches, wq_lab.rank(run, every_checkpoint=True))
        for iteration, policy_id in sorted(
            (int(s.policy_name.split("@")[1]), s.policy_id) for s in candidates
        ):
            file, out = run / "onnx" / f"{policy_id}.onnx", Path(folder, policy_id)
            (fresh,) = wq_lab.evaluate(file, TASK, "nominal", out, episodes=256, seed=1).ranking
            if matches(fresh):
                steps = iteration * budget["envs"] * 24
                print(
                    f"matched at iteration {iteration}, {steps / 1e6:.1f} M steps, "
                    f"{steps / result.throughput.steps_per_s:.0f} s after start-up; on 256 fresh "
                    f"episodes: survival {fresh.survival:.3f}, {fresh.metrics['lin_vel_mae']:.3f} "
                    f"m/s, {fresh.metrics['yaw_rate_mae']:.3f} rad/s"
                )
                return
    raise SystemExit("no checkpoint matched")


if __name__ == "__main__":
    main()
