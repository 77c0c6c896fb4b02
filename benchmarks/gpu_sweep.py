"""Training speed on one GPU: `wq sweep` against stock Isaac Lab at its best.

Both sides train the task's default recipe with the same scene, solver settings, network and PPO
settings. Rates leave out start-up. Ours counts only live trials' steps, with judging on.

    python benchmarks/gpu_sweep.py [--task TASK] [--search FOLDER]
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

SEARCH_TRIALS, SEARCH_ITERATIONS = 64, 300


def train_together(processes, iterations):
    """Have each process train so many iterations, and return the seconds until all are done."""
    start = time.perf_counter()
    for process in processes:
        print(iterations, file=process.stdin, flush=True)
    for process in processes:
        if "trained\n" not in iter(process.stdout.readline, ""):
            raise ChildProcessError(f"a peer failed; to see why, run {process.args}")
    return time.perf_counter() - start


def steps_per_iteration(args):
    return args.envs * get_task(args.task).resolve()["ppo.steps_per_env"]


def stock_rates(args):
    """Return the summed steps per second for each number of processes. The others sit idle."""
    script = Path(__file__).with_name("stock_task.py")
    command = [sys.executable, script, args.task, args.sim, args.device, str(args.envs)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    rates = {}
    with ExitStack() as stack:
        processes = [
            stack.enter_context(
                subprocess.Popen([*command, str(args.seed + n)], text=True, **pipes)
            )
            for n in range(max(args.processes))
        ]
        train_together(processes, 2)
        for count in args.processes:
            iterations = max(args.stock_iterations // count, 4)
            seconds = train_together(processes[:count], iterations)
            rates[count] = count * iterations * steps_per_iteration(args) / seconds
            print(f"stock, {count} processes: {rates[count]:,.0f} steps/s", flush=True)
        for process in processes:
            process.stdin.close()
    return rates


def timed_sweep(label, file, out, args, keys):
    start = time.perf_counter()
    keys = {"task": args.task, "envs": args.envs, "seed": args.seed, **keys}
    result = wq_lab.sweep(file, out, sim=args.sim, device=args.device, set=keys, quiet=True)
    best, seconds = result.ranking[0], time.perf_counter() - start
    print(
        f"{label}: {result.throughput}\n  {seconds:.0f} s in all; winner {best.policy_name}: "
        f"survival {best.survival:.2f}, {best.metrics['lin_vel_mae']:.3f} m/s, "
        f"{best.metrics['yaw_rate_mae']:.3f} rad/s",
        flush=True,
    )
    return result.throughput, seconds


def our_rate(args, trials):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "sweep.yaml")
        file.write_text("task: WQ-Velocity-v0\nspace: {reward.track_lin_vel: {low: 1, high: 2}}")
        keys = {"trials": trials, "iterations": args.iterations, "pruning.enabled": False}
        keys["evaluation.every"] = 25
        throughput, _ = timed_sweep(f"{trials} trials", file, Path(folder, "run"), args, keys)
    return throughput.steps_per_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default="WQ-Velocity-v0")
    parser.add_argument("--sim", default="newton")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--envs", type=int, default=2048)
    parser.add_argument("--trials", type=int, nargs="*", default=[16, 1])
    parser.add_argument("--iterations", type=int, default=100)
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 4, 8, 12])
    parser.add_argument("--stock-iterations", type=int, default=32, help="shared by the processes")
    parser.add_argument("--search", type=Path, help="also time a pruned 64-trial search into here")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    args = parser.parse_args()

    if args.device == "cuda":
        subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], check=True)
    print(f"{args.task}, {args.sim}, {args.envs} environments, seed {args.seed}", flush=True)
    ours = {trials: our_rate(args, trials) for trials in args.trials}
    stock = stock_rates(args)
    for trials, rate in ours.items():
        peer, name = (stock[1], "one process") if trials == 1 else (max(stock.values()), "its best")
        print(f"{trials} trials against stock at {name}: {rate / peer:.1f}x", flush=True)

    if args.search:
        # Random proposals do not depend on scores, so a run without pruning has the same trials.
        keys = {"trials": SEARCH_TRIALS, "iterations": SEARCH_ITERATIONS, "sampler": "random"}
        keys["confirm.finalists"] = 0
        throughput, seconds = timed_sweep("search", "velocity", args.search, args, keys)
        steps = SEARCH_TRIALS * SEARCH_ITERATIONS * steps_per_iteration(args)
        projected = steps / max(stock.values())
        print(f"search against stock's projected {projected:.0f} s: {projected / seconds:.1f}x")
        if throughput.start_s:
            print(f"suggestion to the end of a first iteration: {throughput.start_s:.2f} s")


if __name__ == "__main__":
    main()
