import pytest

from tune_jobs.search.spec import load_sweep


@pytest.mark.parametrize(
    ("name", "trials"), [("doublebee", 32), ("doublebee_baselines", 24), ("doublebee_energy", 9)]
)
def test_a_ready_sweep_is_found_by_name_and_judged_on_steps(name, trials):
    sweep = load_sweep(name, {})
    assert (sweep.plan.task.name, sweep.trials) == ("DoubleBee-Stairs-v0", trials)
    assert sweep.exam.suite.name == "steps"
