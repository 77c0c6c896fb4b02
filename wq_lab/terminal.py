"""What the command line prints besides rankings."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from wq_evaluators.suites.files import named_suites
from wq_results.report.terminal import open_console, print_grid, print_note
from wq_results.report.wording import Grid
from wq_tasks.catalog import get_task, task_names
from wq_tasks.plugins import named_files
from wq_tasks.sims import SIMS

_FIRST_LOG_S, _LOG_PERIOD_S = 5, 15


def print_tasks() -> None:
    tasks = map(get_task, task_names())
    rows = [[task.name, str(task.contract.obs_width), task.summary] for task in tasks]
    console = open_console()
    print_grid(console, Grid(["task", "inputs", "what it learns"], rows), names=(0, 2))
    print_note(console, f"Suites: {', '.join(named_suites())}.")
    print_note(console, f"Sweeps: {', '.join(named_files('sweeps'))}.")


def print_keys(name: str) -> None:
    task, rows = get_task(name), []
    for key, setting in task.schema.items():
        able = [sim for sim, info in SIMS.items() if not key.startswith(info.lacks)]
        notes = ["structural"] * setting.structural + [f"only {', '.join(able)}"] * (
            able != [*SIMS]
        )
        default = list(setting.default) if isinstance(setting.default, tuple) else setting.default
        rows.append([key, str(default).lower(), setting.accepts, "; ".join(notes)])
    console = open_console()
    print_note(console, f"{task.summary}. {task.envs} environments, {task.iterations} iterations.")
    print_grid(console, Grid(["key", "default", "accepts", "notes"], rows), names=(0, 2, 3))


@contextmanager
def episode_counter(unit: str = "episodes") -> Iterator[Callable[[int, int], None]]:
    """Give a progress callback. It rewrites a line in a terminal, and now and then logs one."""
    interactive, over = sys.stderr.isatty(), threading.Event()
    started, line = time.monotonic(), ""

    def show(done: int, total: int) -> None:
        nonlocal started, line
        now, text = time.monotonic(), f"{done:,} of {total:,} {unit}"
        if done:
            text += f", about {timedelta(seconds=round((now - started) * (total / done - 1)))} left"
        else:
            started = now
        line = text
        if interactive:
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)

    # By the clock and not by the results, which may be slow to come.
    def log() -> None:
        wait_s = _FIRST_LOG_S
        while not over.wait(wait_s):
            if line:
                print(line, file=sys.stderr, flush=True)
            wait_s = _LOG_PERIOD_S if line else 1

    if not interactive:
        threading.Thread(target=log, name="wq-progress", daemon=True).start()
    try:
        yield show
    finally:
        over.set()
        if interactive:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
