"""What the default sampler is worth, against random search with twice and four times its trials.

Both have the same slots, pruning and prior, and are the product's own code. Only training is
replaced, by curves fitted to each run folder, which should hold unpruned random trials. The recipe
that a search chose is scored afresh, with no noise. With no folder, made-up curves stand in.

    python benchmarks/search.py [RUN_FOLDER...] [--repeats 20]
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import optimize, special, stats

from tune_jobs.search.pruning import METRIC, TIME, pruner
from tune_jobs.search.samplers.guided import Guided
from tune_jobs.search.samplers.proposals import Proposals
from tune_jobs.search.spec import build_sweep
from tune_jobs.search.sweep_file import Pruning
from tune_jobs.search.trial_table import Judged, TrialTable
from wq_evaluators.judging.judge import stored_task
from wq_results.ranking.entrants import read_rows
from wq_results.store.run import Run

TRIALS, SLOTS = 32, 16


class Objective:
    """`mean` gives curves (points, checkpoints) at points (points, keys), and `luck` a seed's."""

    def __init__(self, name, sweep, mean, luck):
        self.name, self.sweep, self.mean, self.luck = name, sweep, mean, luck

    def curve(self, values, rng=None):
        at = point(self.sweep.space, values)
        mean = self.mean(at[None])[0]
        return mean if rng is None else np.clip(mean + self.luck(at, mean, rng), 0, 1)

    def recipe_at(self, quantile):
        """Return the recipe that is better than this share of random ones."""
        rng, space = np.random.default_rng(0), self.sweep.space
        recipes = [
            {k: d.at(rng.random() * (len(d.choices) or 1)) for k, d in space.items()}
            for _ in range(400)
        ]
        return sorted(recipes, key=lambda values: self.curve(values).max())[int(quantile * 400)]


def point(space, values):
    return np.array([d.place(values[k]) / max(len(d.choices) - 1, 1) for k, d in space.items()])


def made_up(seed):
    """Ten keys of falling weight, a cliff, and good recipes that are slow to start."""
    rng = np.random.default_rng(seed)
    keys = ["alive", "track_lin_vel", "track_yaw_rate", "lin_vel_variance", "yaw_rate_variance"]
    keys = [f"reward.{key}" for key in keys]
    keys += [f"ppo.{key}" for key in ["clip", "gamma", "lam", "init_std", "value_weight"]]
    space = {key: {"low": 0.1, "high": 0.9} for key in keys}
    plan = {"task": "WQ-Velocity-v0", "iterations": 100, "space": space}
    peak, weights = rng.uniform(0.1, 0.9, 10), rng.permutation(2.5 * 0.65 ** np.arange(10))
    cliff, pace = rng.normal(size=(2, 10)) / np.sqrt(10)
    times = np.linspace(0.1, 1, 10)

    def mean(points):
        final = 0.9 * np.exp(-((points - peak) ** 2) @ weights)
        final *= special.expit(12 * (0.45 - (points - peak) @ cliff))
        onset = 0.18 * np.exp(1.5 * (points - 0.5) @ pace)[:, None]
        return final[:, None] * special.expit(4 * (times / onset - 1))

    def luck(at, mean, rng):
        late = np.interp(times * np.exp(rng.normal(0, 0.15)), [0, *times], [0, *mean])
        return late * (1 + rng.normal(0, 0.04)) + rng.normal(0, 0.02, 10) - mean

    return Objective(f"made up {seed}", build_sweep(plan, {}), mean, luck)


def fitted(folder):
    """Yield two fits of a run's curves: a smooth one, and one in steps, which suits no GP."""
    run = Run.open(folder)
    identity = run.identity()
    document = {key: identity[key] for key in ("task", "iterations", "space")}
    if stored_task(run).is_file():
        document["task"] = str(stored_task(run))
    sweep = build_sweep(document | {"evaluation": {"every": identity["evaluation"]["every"]}}, {})
    rows = [row for row in read_rows(run, "trials") if row["state"] == "finished"]
    points = np.array([point(sweep.space, row) for row in rows])
    curves = np.array([[judged["score"] for judged in row["history"]] for row in rows])
    print(f"{folder}: {len(rows)} whole curves, whose best scores are", end=" ")
    print(np.quantile(curves.max(axis=1), [0, 0.25, 0.5, 0.75, 1]).round(3))
    for grace in (2, 4):
        kept = kept_by_pruning(sweep, curves, grace)
        print(f"  {kept:.0%} of its best eighth outlast pruning with a grace of {grace}")
    for fit in (smooth_fit, tree_fit):
        mean, held_out = fit(points, curves)
        agreement = stats.spearmanr(held_out.max(axis=1), curves.max(axis=1)).statistic

        def luck(at, mean, rng, held_out=held_out):
            """What the fit missed in one of the real trials that it expected most like this."""
            alike = np.argsort(((held_out - mean) ** 2).sum(axis=1))[:8]
            return (curves - held_out)[rng.choice(alike)]

        name = f"{Path(folder).name}, {fit.__name__} (held-out rank correlation {agreement:.2f})"
        yield Objective(name, sweep, mean, luck)


def kept_by_pruning(sweep, curves, grace, orders=20):
    """Return how often one of the real curves that end best is trained to the end."""
    best, kept = curves.max(axis=1) >= np.quantile(curves.max(axis=1), 7 / 8), []
    changes = {"sampler": "random", "pruning": Pruning(grace=grace)}
    sweep = replace(sweep, file=sweep.file.model_copy(update=changes))
    for seed in range(orders):
        order = np.random.default_rng(seed).permutation(len(curves))
        played = iter(curves[order])
        trials = play(replace(sweep, trials=len(curves)), lambda entry, rest=played: next(rest))
        kept += [e.state == "finished" for e, n in zip(trials, order, strict=True) if best[n]]
    return np.mean(kept)


def smooth_fit(points, curves):
    """Kernel regression of log-odds, with a length for each key. Also gives held-out curves."""
    odds = special.logit(np.clip(curves, 0.01, 0.99))
    centre, scale = odds.mean(axis=0), odds.std(axis=0) + 1e-6
    targets = (odds - centre) / scale

    def kernel(logs, others):
        return np.exp(-(((others[:, None] - points) * np.exp(logs[1:])) ** 2).sum(axis=2))

    def noisy(logs):
        return kernel(logs, points) + np.exp(logs[0]) * np.eye(len(points))

    def misfit(logs):
        fit = np.mean(np.sum(targets * np.linalg.solve(noisy(logs), targets), axis=0))
        return fit + np.linalg.slogdet(noisy(logs))[1] + np.sum((logs + 1) ** 2) / 2

    logs = optimize.minimize(misfit, np.full(1 + points.shape[1], -1.0), method="L-BFGS-B").x
    inverse = np.linalg.inv(noisy(logs))
    weights = inverse @ targets
    held_out = special.expit(centre + scale * (targets - weights / inverse.diagonal()[:, None]))
    return lambda at: special.expit(centre + scale * (kernel(logs, at) @ weights)), held_out


def tree_fit(points, curves, count=100):
    """A forest of randomised trees. A held-out curve comes from the trees that did not see it."""
    rng = np.random.default_rng(0)

    def grow(rows, low, high):
        cuts = rng.uniform(points[rows].min(axis=0), points[rows].max(axis=0))
        splits = [(key, points[rows, key] < cut) for key, cut in enumerate(cuts)]
        splits = [(key, left) for key, left in splits if 2 <= left.sum() <= len(rows) - 2]
        if not splits:
            return [(low, high, curves[rows].mean(axis=0))]
        key, left = min(
            splits,
            key=lambda s: sum(curves[rows[p]].var(axis=0).sum() * p.sum() for p in (s[1], ~s[1])),
        )
        cut = np.arange(len(cuts)) == key
        below = grow(rows[left], low, np.where(cut, cuts, high))
        return below + grow(rows[~left], np.where(cut, cuts, low), high)

    seen, edge = rng.random((count, len(points))) < 0.8, np.full(points.shape[1], 2.0)
    leaves = [
        (n, *leaf) for n in range(count) for leaf in grow(np.flatnonzero(seen[n]), -edge, edge)
    ]
    tree, low, high, value = map(np.array, zip(*leaves, strict=True))

    def mean(at, counted=True):
        inside = ((at[:, None] >= low) & (at[:, None] < high)).all(axis=2) & counted
        return inside @ value / inside.sum(axis=1, keepdims=True)

    return mean, mean(points, ~seen[tree].T)


def search(objective, recipe, trials, seed, *, learn):
    sweep = objective.sweep
    space = {k: d.model_copy(update={"start": recipe[k]}) for k, d in sweep.space.items()}
    file = sweep.file.model_copy(update={"seed": 1000 * seed})
    return play(
        replace(sweep, file=file, space=space, trials=trials),
        lambda entry: objective.curve(entry.settings, np.random.default_rng(entry.seed)),
        None if learn else Unlearning(space, recipe, file.seed),
    )


class Unlearning(Guided):
    """Told of no score, the sampler goes on drawing as it does at the start."""

    def ask(self, entries):
        # One unscored trial or two: their count decides whether the draw is near the recipe.
        blank = [replace(entry, history=[], state="running") for entry in entries[:2]]
        return super().ask(blank[: 2 - len(entries) % 2])


def play(sweep, train, sampler=None):
    """Return a sweep's trials. A checkpoint is a tick, at which the worst report first."""
    with tempfile.TemporaryDirectory() as folder:
        table = TrialTable(Run(Path(folder)), sweep)
    proposals, scheduler = Proposals(table), pruner(sweep, table.entries)
    proposals._guided = sampler or proposals._guided
    curves = {}

    def fill():
        while len(curves) < SLOTS and (entry := proposals.open()):
            curves[entry.id] = train(entry)
            scheduler.on_trial_add(None, SimpleNamespace(config={"name": entry.id}))

    fill()
    while curves:
        for score, name in sorted((c[len(table.entries[n].history)], n) for n, c in curves.items()):
            entry = table.entries[name]
            entry.history.append(Judged(entry.iterations + sweep.plan.checkpoint_every, "", score))
            trial = SimpleNamespace(config={"name": name})
            result = {TIME: entry.iterations, METRIC: entry.best_score}
            if scheduler.on_trial_result(None, trial, result) == scheduler.STOP:
                entry.state = "finished" if entry.iterations >= sweep.plan.iterations else "pruned"
                del curves[name]
                fill()
    return list(table.entries.values())


def outcome(objective, trials):
    """Return the chosen recipe's true score, the checkpoints trained, and pruning's regret."""
    chosen = max(trials, key=lambda entry: entry.best_score)
    whole = [objective.curve(e.settings, np.random.default_rng(e.seed)).max() for e in trials]
    trained = sum(len(entry.history) for entry in trials)
    return objective.curve(chosen.settings).max(), trained, max(whole) - chosen.best_score


def compare(objective, prior, recipe, repeats):
    def run(trials, learn):
        searches = (search(objective, recipe, trials, n, learn=learn) for n in range(repeats))
        return np.array([outcome(objective, each) for each in searches])

    start = time.process_time()
    ours = run(TRIALS, learn=True)
    each_s = (time.process_time() - start) / repeats / (TRIALS - SLOTS)
    print(f"  {prior}: guided {TRIALS}: {ours[:, 0].mean():.3f}", end=" ")
    print(f"({ours[:, 1].mean():.0f} checkpoints, {each_s:.2f} s a proposal)")
    for trials in (TRIALS, 2 * TRIALS, 4 * TRIALS):
        theirs = run(trials, learn=False)
        gain, (score, trained, regret) = ours[:, 0] - theirs[:, 0], theirs.mean(axis=0)
        margin = stats.t.ppf(0.975, repeats - 1) * stats.sem(gain)
        print(
            f"    random {trials}: {score:.3f}, gain {gain.mean():+.3f} ± {margin:.3f} "
            f"({trained:.0f} checkpoints; pruning cost {regret:.3f})",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*")
    parser.add_argument("--repeats", type=int, default=20)
    args = parser.parse_args()
    real = [objective for folder in args.folders for objective in fitted(folder)]
    for objective in real or map(made_up, range(2)):
        print(objective.name)
        priors = {"good prior": objective.recipe_at(0.9), "bad prior": objective.recipe_at(0.1)}
        priors |= {"the task's recipe": objective.sweep.recipe} if real else {}
        for prior, recipe in priors.items():
            compare(objective, prior, recipe, args.repeats)


if __name__ == "__main__":
    main()
