"""Training speed on one GPU: a sweep of a drafted task against the trainer that it came from.

    python benchmarks/gpu_legged.py TASK_FILE [--trials 16 1] [--peer COMMAND]

The peer's command is run once for each of `--peer-envs`, with that number as its last argument. It
prints its training steps a second, without start-up, as the last number of its output.
"""

import argparse
import re
import shlex
import subprocess
import tempfile
import time

import wq_lab


def our_rate(task, trials, iterations):
    """Return the steps a second of a sweep around the task's own weights, with judging on."""
    keys = {"trials": trials, "iterations": iterations, "envs": 2048, "evaluation.every": 25}
    keys |= {"pruning.enabled": False, "confirm.finalists": 0}
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        result = wq_lab.sweep(task, folder, sim="newton", set=keys, quiet=True)
    print(f"{trials} trials: {result.throughput}\n  {time.perf_counter() - start:.0f} s in all")
    return result.throughput.steps_per_s


def peer_rate(command, envs):
    said = subprocess.check_output([*shlex.split(command), str(envs)], text=True)
    rate = float(re.findall(r"\d[\d,.]*", said)[-1].replace(",", ""))
    print(f"peer, {envs} environments: {rate:,.0f} steps/s")
    return rate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task")
    parser.add_argument("--trials", type=int, nargs="+", default=[16, 1])
    parser.add_argument("--iterations", type=int, default=50)
    parser.add_argument("--peer")
    parser.add_argument("--peer-envs", type=int, nargs="+", default=[2048, 16384, 32768])
    args = parser.parse_args()

    subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], check=True)
    ours = {trials: our_rate(args.task, trials, args.iterations) for trials in args.trials}
    if args.peer:
        peer = {envs: peer_rate(args.peer, envs) for envs in {2048, *args.peer_envs}}
        for trials, rate in ours.items():
            against = peer[2048] if trials == 1 else max(peer.values())
            print(f"{trials} trials: {rate / against:.1f}x")


if __name__ == "__main__":
    main()
