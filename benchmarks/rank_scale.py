"""Measure the time and memory of ranking many policies over millions of rows.

    python -m benchmarks.rank_scale [--policies 200] [--rows 5000000] [--parts 10]

The ranking runs in a fresh process, so the figures include imports and printing.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.synthetic_runs import robustness

SCENARIOS = 70
MOST_SECONDS = 10
MOST_GB = 2

RANK = """
import resource, sys
from wq_results.ranking.rank import rank
from wq_results.report.tables import print_ranking
standings = rank(sys.argv[1:])
print_ranking(standings, "table")
print(sum(s.episodes for s in standings), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policies", type=int, default=200)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--parts", type=int, default=10, help="Parquet parts per policy")
    parser.add_argument("--keep", type=Path, help="make the run here, or reuse the one there")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        if not (folder / "run.json").exists():
            episodes = math.ceil(options.rows / options.policies / SCENARIOS)
            robustness(folder, options.policies, episodes, parts=options.parts)
        start = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-c", RANK, folder], text=True)
        seconds = time.perf_counter() - start

    rows, peak = map(int, output.splitlines()[-1].split())
    peak_gb = peak * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"{rows:,} rows: {seconds:.1f} s, peak memory {peak_gb:.2f} GB")
    return int(seconds > MOST_SECONDS or peak_gb > MOST_GB)


if __name__ == "__main__":
    sys.exit(main())
