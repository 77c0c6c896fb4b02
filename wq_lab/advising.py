"""The Python API for learning from a sweep."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wq_common.errors import WqError
from wq_common.files import Where, locate

if TYPE_CHECKING:
    from wq_results.advice.advice import Advice


def advise(folder: Where, out: Where | None = None) -> Advice:
    """Tell what mattered in a sweep, and write the sweep file to run next to `out`."""
    from wq_results.advice.advice import advise as from_trials
    from wq_results.ranking.entrants import read_rows
    from wq_results.store.outputs import Output
    from wq_results.store.run import Run

    run = Run.open(folder)
    if not (space := run.identity().get("space")):
        raise WqError(f"{run.root} swept no key, so there is nothing to advise on")
    trials = read_rows(run, "trials")
    if not any(trial["history"] or trial["state"] == "diverged" for trial in trials):
        raise WqError(f"no trial of {run.root} has been judged yet")
    advice = from_trials(space, trials)
    if out is not None:
        from tune_jobs.next_sweep import next_sweep

        Output("sweep file").write(locate(out), next_sweep(run, trials, advice))
    return advice
