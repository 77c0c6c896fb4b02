"""Blame for lost packs, and the workers that a sweep asks for."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tune_jobs.scheduling.assignments import Assignments
from tune_jobs.scheduling.layout import book_workers
from tune_jobs.search.spec import build_sweep
from tune_jobs.training.messages import Checkpoint, PackStatus, Trial
from wq_cluster.actors import Capacity, Node

LAST = 4


@given(
    # Each trial's structure, and the checkpoint before which it kills its pack, if it does.
    st.lists(st.tuples(st.booleans(), st.none() | st.integers(1, LAST)), min_size=1, max_size=12),
    st.integers(1, 6),
    st.sets(st.integers(0, 30)),
)
def test_only_trials_that_kill_their_pack_are_closed_and_none_repeats_a_checkpoint(
    trials, slots, lost_nodes
):
    assignments, pack = Assignments(lambda settings: (settings["kind"],)), 0
    kills = {str(n): at for n, (_, at) in enumerate(trials)}
    assignments.waiting = {str(n): Trial(str(n), 0, {"kind": k}) for n, (k, _) in enumerate(trials)}
    reached, reports, heard, closed = {}, [], {name: [] for name in kills}, []
    for turn in range(200):
        status = PackStatus(pack, reached, reports, 0.0)
        for report in assignments.accept(status):
            heard[report.trial_id].append(report.iteration)
        reached = {name: n for name, n in reached.items() if name in assignments.members(pack)}
        for trial in assignments.fill(pack, slots):
            reached[trial.id] = int(trial.resume_from or 0)
        assert len(reached) <= slots
        assert len({trials[int(name)][0] for name in reached}) <= 1

        reached = {name: n + 1 for name, n in reached.items()}
        if turn in lost_nodes or any(kills[name] == n for name, n in reached.items()):
            closed += filter(None, [assignments.lose(pack, blame=turn not in lost_nodes)])
            pack, reached = pack + 1, {}
        reports = [Checkpoint(name, n, None, b"%d" % n, ()) for name, n in reached.items()]
        reached = {name: n for name, n in reached.items() if n < LAST}
    assert sorted(closed) == sorted(name for name, at in kills.items() if at)
    assert heard == {name: list(range(1, at or LAST + 1)) for name, at in kills.items()}


@pytest.mark.parametrize(
    ("trials", "can_grow", "lagging", "packs", "judges"),
    [
        (1000, False, True, 2, 9),
        (1000, True, False, 4, 9),
        (1000, True, True, 4, 18),
        (40, True, False, 3, 9),
        (5, True, False, 1, 10),
    ],
)
def test_workers_follow_the_trials_left_and_the_cluster(trials, can_grow, lagging, packs, judges):
    sweep = build_sweep({"task": "WQ-Velocity-v0", "sim": "newton"}, {})
    nodes = (Node("head", "", 0, 0), Node("cpu", "", 4, 0), Node("gpu", "", 8, 2))
    booked = book_workers(sweep, 16, trials, Capacity(12, 2, can_grow, nodes), lagging=lagging)
    assert [(pack.cpus, pack.gpus) for pack in booked[0]] == [(0, 1)] * packs
    assert [judge.nodes for judge in booked[1]] == [("cpu",)] * 4 + [()] * (judges - 4)
    # With a pack, a sweep needs nothing that another could hold.
    assert [judge.cpus for judge in booked[1]] == [0] + [1] * (judges - 1)
