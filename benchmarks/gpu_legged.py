"""Training speed on one GPU: sweeps of drafted tasks against the trainers that they came from.

    python benchmarks/gpu_legged.py \\
        --case go1.yaml 16,1 "python benchmarks/mjlab_task.py TASK_ID" 2048,32768

A case is a task, the trials of each of its sweeps, a peer's command, and the environments of each
of the peer's runs. A lone trial is held against 2,048 environments, and a sweep against the best.
Peers take a minute to start, so all do that at once, before anything is timed. They then wait for
their turn, and hold their memory meanwhile.
"""

import argparse
import multiprocessing
import shlex
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

from gpu_sweep import train_together

import wq_lab
from wq_tasks import get_task

ENVS = 2048


def sweep(task, trials, args):
    keys = {"trials": trials, "iterations": args.iterations, "envs": ENVS, "sampler": "random"}
    keys |= {"evaluation.every": args.every, "pruning.enabled": False, "confirm.finalists": 0}
    keys |= {"resources.evaluators": args.judges, "evaluation.tie_break": 0}
    with tempfile.TemporaryDirectory() as folder:
        return wq_lab.sweep(task, folder, sim="newton", set=keys, quiet=True).throughput


def our_rate(task, trials, args):
    """Time a sweep around the task's own weights, with judging on, in a fresh process."""
    start = time.monotonic()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        throughput = fresh.submit(sweep, task, trials, args).result()
    first_s, all_s = throughput.began_at - start, time.monotonic() - start
    print(f"{task}, {trials} trials: {throughput}")
    print(f"  first iteration after {first_s:.0f} s; {all_s:.0f} s in all", flush=True)
    return throughput.steps_per_s


def peer_rate(peer, steps_per_iteration, envs):
    iterations = 3 if envs > ENVS else 6
    with peer:
        rate = iterations * envs * steps_per_iteration / train_together([peer], iterations)
    print(f"{shlex.join(peer.args[-2:])}: {rate:,.0f} steps/s", flush=True)
    return rate


def numbers(text):
    return [int(number) for number in text.split(",") if number]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", nargs=4, action="append", required=True)
    parser.add_argument("--iterations", type=int, default=50)
    parser.add_argument("--every", type=int, default=25, help="iterations between checkpoints")
    parser.add_argument("--judges", type=int, default=8)
    args = parser.parse_args()

    subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    peers = [
        {
            n: subprocess.Popen([*shlex.split(peer), str(n)], text=True, **pipes)
            for n in numbers(envs)
        }
        for _, _, peer, envs in args.case
    ]
    train_together([peer for waiting in peers for peer in waiting.values()], 2)
    for (task, sizes, *_), waiting in zip(args.case, peers, strict=True):
        steps = get_task(task).resolve()["ppo.steps_per_env"]
        theirs = {envs: peer_rate(peer, steps, envs) for envs, peer in waiting.items()}
        for trials in numbers(sizes):
            rate = our_rate(task, trials, args)
            if theirs:
                against = theirs[ENVS] if trials == 1 else max(theirs.values())
                print(f"{task}, {trials} trials: {rate / against:.1f}x", flush=True)


if __name__ == "__main__":
    main()
