"""`wq limits` beside the full suite: how often they agree, and at what share of the steps.

    python benchmarks/limits.py REFERENCE --out DIR [--only NAME...]
                                [--episodes N] [--workers N] [--seed N]

REFERENCE holds the published policies, a folder for each robot. The command resumes.
Each search takes one core, beside the suites' workers. With a seed other than 0, it shares no
episode with the suite.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import pyarrow.parquet as pq

import wq_lab
from wq_cluster.session import ray_session
from wq_results.report.wording import number

EPISODES = 32
# Policy, task, suite. Paths are in REFERENCE, and the task of a run of mjlab's is drafted from it.
ROWS = {
    "go1": ("go1/playground.onnx", "go1/playground.yaml", "legged"),
    "go2": ("go2/policy.pt", "go2/task.yaml", "legged"),
    "g1": ("g1/policy.onnx", "g1/task.yaml", "legged"),
    "m20": ("m20/policy.onnx", "M20-Velocity-v0", "legged"),
    "go1_mjlab": ("go1/mjlab-run/policy.onnx", None, "legged"),
    "wheeled": ("wheeled-quadruped/policies/velocity/policy.onnx", "WQ-Velocity-v0", "robustness"),
    "balance": ("wheeled-quadruped/policies/balance/policy.onnx", "WQ-Balance-v0", "robustness"),
}


def row(name, reference, out):
    policy, task, suite = ROWS[name]
    if task is None and not (task := out / name / "task.yaml").is_file():
        wq_lab.init(reference / "go1/go1.xml", task, source=(reference / policy).parent)
    elif isinstance(task, str) and "/" in task:
        task = reference / task
    return {"policies": reference / policy, "task": task, "suite": suite}


def search(given, out, seed):
    start = time.process_time()
    (found,) = wq_lab.limits(**given, out=out / f"search_{seed}", seed=seed, workers=1)
    return found, time.process_time() - start


def whole_suite(given, out, episodes, workers):
    """Return its standing, and its steps as they come to at the suite's own number of episodes."""
    result = wq_lab.evaluate(**given, out=out / "suite", episodes=episodes, workers=workers)
    rows = pq.read_table(out / "suite/episodes", columns=["scenario", "steps"])
    means = rows.group_by("scenario").aggregate([("steps", "mean")])["steps_mean"]
    return result.ranking[0], round(EPISODES * sum(means.to_pylist()))


def rungs_apart(standing, axis, limit):
    """A break past the ladder's end counts as holding to its end, as the suite cannot see it."""
    ladder = [each.scenario.severity for each in standing.scenarios if each.scenario.axis == axis]
    point = next(each for each in standing.breaking_points if each.axis == axis)
    ours, theirs = (
        ladder.index(severity) if severity in ladder else len(ladder)
        for severity in (limit.breaks_at, point.breaks_at)
    )
    return abs(ours - theirs)


def cell(limit):
    if limit is None:
        return "-"
    held = "none" if limit.holds_to is None else number(limit.holds_to)
    return f"{held} / {'never' if limit.breaks_at is None else number(limit.breaks_at)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--workers", type=int)
    parser.add_argument("--episodes", type=int, default=EPISODES, help="a rung, in the suite")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    rows = {name: row(name, given.reference, given.out) for name in given.only}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        searches = {n: pool.submit(search, rows[n], given.out / n, given.seed) for n in rows}
        with nullcontext() if given.workers == 1 else ray_session():
            suites = {
                n: whole_suite(rows[n], given.out / n, given.episodes, given.workers) for n in rows
            }

    found, apart, steps = {}, [], [0, 0]
    print("| Policy | Axes | Same rung | Within one | Steps, search | Suite | Share | CPU, s |")
    for name, (standing, whole) in suites.items():
        found[name], seconds = searches[name].result()
        own = [rungs_apart(standing, *pair) for pair in found[name].axes.items()]
        played = found[name].steps
        apart, steps = apart + own, [steps[0] + played, steps[1] + whole]
        print(
            f"| {name} | {len(own)} | {own.count(0)} | {sum(n <= 1 for n in own)} | "
            f"{played:,} | {whole:,} | {played / whole:.0%} | {seconds:.0f} |"
        )
    within = sum(n <= 1 for n in apart) / len(apart)
    print(f"\n{within:.1%} of axes within one rung, with {steps[0] / steps[1]:.1%} of the steps\n")

    legged = {name: each.axes for name, each in found.items() if ROWS[name][2] == "legged"}
    units = {axis: limit.unit for axes in legged.values() for axis, limit in axes.items()}
    print("| Holds to / breaks at |", " | ".join(legged), "|")
    for axis, unit in units.items():
        print(f"| `{axis}`, {unit} |", " | ".join(cell(a.get(axis)) for a in legged.values()), "|")


if __name__ == "__main__":
    main()
