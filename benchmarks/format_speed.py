"""How fast a policy is judged on one core, against a plain MLP with as many weights.

    python benchmarks/format_speed.py POLICY TASK [POLICY TASK ...]

Robots that move otherwise cost MuJoCo more or less, so the MLP does not drive: it is given each
observation that the policy is, and its time stands in for the policy's. Times are CPU time.
"""

import argparse
import os
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from wq_evaluators.judging.judge import Exam, Judge
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.mlp import build_mlp
from wq_evaluators.suites.files import load_suite
from wq_onboard.networks import Mlp
from wq_tasks.catalog import get_task


@dataclass
class SideBySide:
    """Acts as `network`, and times it and `peer`."""

    network: object
    peer: Mlp
    seconds: Counter = field(default_factory=Counter)

    def __getattr__(self, name):
        return getattr(self.network, name)

    def step(self, obs, state):
        for name in ("peer", "network"):
            start = time.process_time()
            result = getattr(self, name).step(obs, state)
            self.seconds[name] += time.process_time() - start
        return result


def mlp_like(policy):
    """Return an ELU MLP of the usual proportions, 4 : 2 : 1, with a weight for 4 bytes of file."""
    if isinstance(policy.network, Mlp):
        return policy.network
    ends, rng = (policy.contract.obs_width, policy.contract.action_width), np.random.default_rng(0)
    weights = Path(policy.source).stat().st_size / 4
    last = max(np.roots([10, 4 * ends[0] + ends[1], -weights]))
    # Kernels are fastest on whole vectors.
    last = max(8, round(last / 8) * 8)
    widths = pairwise([ends[0], 4 * last, 2 * last, last, ends[1]])
    return build_mlp([(rng.normal(0, a**-0.5, (b, a)), np.zeros(b)) for a, b in widths])


def compare(path, task, episodes):
    policy = load_policy(path, task.contract)
    both = SideBySide(policy.network, mlp_like(policy))
    exam = Exam(task, load_suite("nominal", task))
    with closing(Judge(exam)) as judge:
        judge.columns(policy, ((0, 0),))
        (batch,), start = exam.batches(episodes), time.process_time()
        steps = sum(judge.columns(replace(policy, network=both), batch)["steps"])
    rest = time.process_time() - start - both.seconds.total()
    ours, peer = (steps / (rest + both.seconds[name]) for name in ("network", "peer"))
    print(
        f"{path}, as {type(policy.network).__name__}: {ours:,.0f} steps/s against {peer:,.0f}: "
        f"{ours / peer:.0%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="+", metavar="POLICY TASK")
    parser.add_argument("--episodes", type=int, default=64)
    args = parser.parse_args()
    for path, task in zip(args.pairs[::2], args.pairs[1::2], strict=True):
        compare(path, get_task(task), args.episodes)


if __name__ == "__main__":
    main()
