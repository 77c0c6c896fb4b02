"""How long a bundle takes from readings to a command: `bundle_step.py BUNDLE...`."""

import sys
import time
from pathlib import Path

import numpy as np

from wq_onboard.controller import Controller

STEPS = 20_000

for folder in map(Path, sys.argv[1:]):
    controller, vectors = Controller(folder), dict(np.load(folder / "vectors.npz"))
    frames = [
        {name: vectors[name][step] for name in controller.widths}
        for step in range(len(vectors["obs"]))
    ]
    times_us = []
    for step in range(STEPS):
        if step % len(frames) == 0:
            controller.reset()
        start = time.perf_counter()
        command = controller.step(frames[step % len(frames)], *[step * controller.period_s] * 2)
        _ = command.pwm_us
        times_us.append((time.perf_counter() - start) * 1e6)
        if command.stopped:
            sys.exit(f"{folder}: {command.stopped}")
    median, slow = np.percentile(times_us, [50, 99])
    print(f"{folder}: median {median:.0f} us, 99th percentile {slow:.0f} us")
