"""Wall clock, peak memory and the winner's figures for `wq sweep quickstart`.

python benchmarks/demo.py [--set KEY=VALUE]...
"""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

import psutil

import wq_lab


def summed_pss(process):
    total = 0
    with contextlib.suppress(psutil.Error):
        for member in [process, *process.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += member.memory_full_info().pss
    return total


def main():
    with tempfile.TemporaryDirectory() as folder:
        run, start, peak = Path(folder, "run"), time.perf_counter(), 0
        command = [sys.executable, "-m", "wq_lab", "sweep", "quickstart", "--out", run]
        process = psutil.Popen([*command, *sys.argv[1:]])
        while process.poll() is None:
            peak = max(peak, summed_pss(process))
            time.sleep(2)
        if process.returncode:
            sys.exit(process.returncode)
        print(f"\n{time.perf_counter() - start:.0f} s, peak {peak / 1e9:.2f} GB summed PSS")
        # Another seed, so that these are not the episodes that the winner was chosen on.
        (winner,) = wq_lab.evaluate(
            run, "WQ-Velocity-v0", "nominal", Path(folder, "fresh"), episodes=256, seed=1
        ).ranking
    print(
        f"winner on 256 fresh episodes: survival {winner.survival:.3f}, "
        f"{winner.metrics['lin_vel_mae']:.3f} m/s, {winner.metrics['yaw_rate_mae']:.3f} rad/s"
    )


if __name__ == "__main__":
    main()
