"""One sweep on two Ray nodes of this machine, of which one is killed while both train.

On a GPU, each node is told that it has the one card.

    python benchmarks/two_nodes.py [--sim newton] [--envs 1024] [--iterations 100]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import wq_lab
from tests.nodes import ray_nodes
from tests.processes import running, titled
from tests.tune_jobs.test_faults import judged, trials


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sim", default="newton")
    parser.add_argument("--envs", type=int, default=1024)
    parser.add_argument("--iterations", type=int, default=100)
    parser.add_argument("--slots", type=int, default=4)
    args = parser.parse_args()

    gpus, every = int(args.sim != "mujoco"), args.iterations // 4
    keys = {"trials": 2 * args.slots, "envs": args.envs, "iterations": args.iterations}
    keys |= {"evaluation.every": every, "evaluation.episodes": 8, "evaluation.tie_break": 0}
    keys |= {"pruning.enabled": False, "resources.slots": args.slots}
    options = [f"--sim={args.sim}", *(f"--set={key}={value}" for key, value in keys.items())]
    with tempfile.TemporaryDirectory() as folder, ray_nodes() as nodes:
        out, start = Path(folder, "run"), time.perf_counter()
        nodes.add(num_cpus=4 * gpus, num_gpus=0)
        pair = [nodes.add(num_cpus=1, num_gpus=gpus) for _ in range(2)]
        command = ["sweep", "quickstart", "--out", out, *options]
        with running(Path(folder), *command, variables=nodes.variables) as sweep:
            sweep.until(lambda: judged(out) and all(titled(n["pid"], "[t") for n in pair))
            before, killed_s = judged(out), time.perf_counter() - start
            nodes.kill(pair[0])
            code, lost = sweep.process.wait(), sweep.log.count("its node was lost")
        rows = trials(out).values()
        wanted = list(range(every, args.iterations + 1, every))
        whole = sum([each["iteration"] for each in row["history"]] == wanted for row in rows)
        print(
            f"A node was killed after {killed_s:.0f} s, and {lost} pack was lost with it. "
            f"Exit code {code} after {time.perf_counter() - start:.0f} s; "
            f"the run is {wq_lab.status(out).state}. "
            f"{whole} of {len(rows)} trials have each checkpoint once, and "
            f"{len(before & judged(out))} of the {len(before)} judged before the kill are kept."
        )
        sys.exit(bool(code or not lost or whole != keys["trials"]))


if __name__ == "__main__":
    main()
