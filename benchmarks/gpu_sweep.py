"""Training steps per second on one GPU: `wq sweep` against stock Isaac Lab at its best.

Both sides train the task's default recipe with the same scene, solver settings, network and PPO
settings. Both rates leave out start-up. Ours counts only live trials' steps, with judging on.

    python benchmarks/gpu_sweep.py
"""

import argparse
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import wq_lab
from wq_tasks.catalog import get_task


def train_together(processes, iterations):
    """Have each process train so many iterations, and return the seconds until all are done."""
    start = time.perf_counter()
    for process in processes:
        print(iterations, file=process.stdin, flush=True)
    for process in processes:
        if "trained\n" not in iter(process.stdout.readline, ""):
            sys.exit("a stock process failed; run benchmarks/stock_task.py to see why")
    return time.perf_counter() - start


def stock_rates(args):
    """Return the summed steps per second for each number of processes."""
    steps = args.envs * get_task(args.task).resolve()["ppo.steps_per_env"] * args.stock_iterations
    script = Path(__file__).with_name("stock_task.py")
    command = [sys.executable, script, args.task, args.sim, args.device, str(args.envs)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    rates, processes = {}, []
    with ExitStack() as stack:
        for count in sorted(args.processes):
            fresh = [
                stack.enter_context(
                    subprocess.Popen([*command, str(args.seed + n)], text=True, **pipes)
                )
                for n in range(len(processes), count)
            ]
            train_together(fresh, 2)
            processes += fresh
            rates[count] = count * steps / train_together(processes, args.stock_iterations)
            print(f"stock, {count:2} processes: {rates[count]:11,.0f} steps/s", flush=True)
    return rates


def our_rate(args, trials):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "sweep.yaml")
        file.write_text("task: WQ-Velocity-v0\nspace: {reward.track_lin_vel: {low: 1, high: 2}}")
        keys = {name: getattr(args, name) for name in ("task", "envs", "iterations", "seed")}
        keys |= {"trials": trials, "pruning.enabled": False, "evaluation.every": 50}
        start = time.perf_counter()
        result = wq_lab.sweep(
            file, Path(folder, "run"), sim=args.sim, device=args.device, set=keys, quiet=True
        )
    best, seconds = result.ranking[0], time.perf_counter() - start
    print(
        f"wq sweep, {trials:2} trials:  {result.steps_per_s:11,.0f} steps/s "
        f"({seconds:.0f} s in all; winner: survival {best.survival:.2f}, "
        f"{best.metrics['lin_vel_mae']:.3f} m/s, {best.metrics['yaw_rate_mae']:.3f} rad/s)",
        flush=True,
    )
    return result.steps_per_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default="WQ-Velocity-v0")
    parser.add_argument("--sim", default="newton")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--envs", type=int, default=2048)
    parser.add_argument("--trials", type=int, default=16)
    parser.add_argument("--iterations", type=int, default=150)
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 4, 8, 12])
    parser.add_argument("--stock-iterations", type=int, default=8)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    args = parser.parse_args()

    if args.device == "cuda":
        subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], check=True)
    print(f"{args.task}, {args.sim}, {args.envs} environments, seed {args.seed}", flush=True)
    packed, alone = our_rate(args, args.trials), our_rate(args, 1)
    stock = stock_rates(args)
    print(f"sweep against stock at its best: {packed / max(stock.values()):.1f}x")
    if 1 in stock:
        print(f"one trial against one process:   {alone / stock[1]:.1f}x")


if __name__ == "__main__":
    main()
