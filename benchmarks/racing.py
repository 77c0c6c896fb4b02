"""Episodes that `wq evaluate --top` needs, against the full suite on every policy.

Every policy plays the full suite once. Each seed then resamples those episodes, and the race is run
on the resampled scores, so that twenty seeds cost one evaluation.

    python benchmarks/racing.py FOLDER_OF_POLICIES --out FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import wq_lab
from wq_results.ranking.racing import race


def race_once(scores, top):
    """Return the share of episodes played, and whether the best `top` came out the same."""
    played = np.zeros(len(scores))

    def play(policies, episodes):
        played[policies] = episodes
        return scores[policies, :episodes], np.zeros(episodes, int)

    finalists = race(range(len(scores)), play, top, scores.shape[1], scenarios=1)
    return played.sum() / scores.size, set(np.argsort(-scores.mean(axis=1))[:top]) <= set(finalists)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--top", type=int, default=3)
    args = parser.parse_args()
    wq_lab.evaluate(args.policies, "WQ-Velocity-v0", "nominal", args.out, seed=1)
    rows = pd.read_parquet(args.out / "episodes")
    scores = rows.pivot(index="policy_id", columns="episode", values="score").to_numpy()
    count, means = scores.shape[1], scores.mean(axis=1)
    samples = (np.random.default_rng(seed).integers(count, size=count) for seed in range(20))
    shares, same = zip(*(race_once(scores[:, each], args.top) for each in samples), strict=True)
    print(
        f"{len(scores)} policies scoring {means.min():.2f} to {means.max():.2f}, {count} episodes"
    )
    print(
        f"played {np.mean(shares):.0%} of them; the same best {args.top} in {sum(same)} of 20 seeds"
    )


if __name__ == "__main__":
    main()
