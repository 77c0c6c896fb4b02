import pytest

from tests.support import table
from tune_jobs.search.spec import build_sweep
from tune_jobs.search.trial_table import Judged, TrialTable, checkpoint_path
from wq_common.files import write_atomically
from wq_results.store.run import Run

SWEEP = build_sweep({"task": "WQ-Balance-v0", "trials": 3}, {})


@pytest.mark.parametrize(("state", "left"), [("finished", 2), ("diverged", 2), ("failed", 3)])
def test_the_middle_of_three_checkpoints_is_kept_if_it_is_the_best(tmp_path, state, left):
    with Run.claim(tmp_path, SWEEP.identity) as run:
        trials = TrialTable(run, SWEEP)
        entry = trials.add("t000", seed=0, values={"reward.alive": 3.0})
        for iteration, score in ((100, 0.4), (200, 0.9), (300, 0.6)):
            write_atomically(checkpoint_path(run, entry.id, iteration), b"weights")
            entry.history.append(Judged(iteration, f"policy-{iteration}", score))
            trials.save(entry)
        entry.state = state
        trials.save(entry)

    (row,) = table(tmp_path, "trials").itertuples()
    assert (row.state, row.best_policy_id, row.best_score) == (state, "policy-200", 0.9)
    kept = sorted(path.name for path in (tmp_path / "checkpoints/t000").iterdir())
    assert kept == ["model_200.pt", "model_300.pt"]
    reopened = TrialTable(run, SWEEP)
    assert reopened.entries == {"t000": entry}
    assert reopened.left == left
