"""The ids here are those that earlier releases wrote into runs and policies."""

import pytest

from tests.support import VELOCITY, extending, sweep_id
from wq_common.files import digest
from wq_evaluators.suites.files import load_suite
from wq_tasks import world
from wq_tasks.catalog import get_task
from wq_tasks.files.build import load_task
from wq_tasks.plugins import named_files
from wq_tasks.settings import span

# The model's id, and a digest of the contract, which a policy's id hashes.
BALANCE_IDS = "363c488b39297b90", "ccc0d25cee8513e4"
VELOCITY_IDS = "2924c8acc576ebda", "a4e1953d9ad8dda3"
SUITE_IDS = {"cruise": "fdfdc7a31adcc22f", "wheels": "6ba9c375a6dcb7d1"}
SUITE_IDS |= {"nominal": "f1d0580880352bca", "robustness": "1004774bcce5d998"}


def ids(task):
    return task.model_id, digest(task.contract.to_json())


@pytest.mark.parametrize("variant", ["", "-Play", "-Rough", "-Rough-Play"])
@pytest.mark.parametrize(("kind", "stored"), [("Balance", BALANCE_IDS), ("Velocity", VELOCITY_IDS)])
def test_tasks_keep_their_ids(kind, stored, variant):
    task = get_task(f"WQ-{kind}{variant}-v0")
    assert (*ids(task), task.reward_id) == (*stored, "")


def test_suites_and_sweeps_keep_their_ids():
    assert {name: load_suite(name, VELOCITY).id for name in SUITE_IDS} == SUITE_IDS
    assert load_suite("nominal", get_task("WQ-Balance-Rough-v0")).id == "cc6df145f8ec9cba"
    # A stored run goes on with the sampler that was the default then.
    assert sweep_id("quickstart", sampler="tpe") == "5212075c5551e4aa"
    assert sweep_id("velocity_rough") == "b3b29d1f4f38910b"
    assert sweep_id("balance") == "5c2a965dd55654e2"


def test_a_new_physics_key_changes_no_id(monkeypatch, tmp_path):
    new = span("physics.wind_m_s", 0.0, 0.0, within=(0, 9), opt_in=True)
    for key, setting in new.items():
        monkeypatch.setitem(world.WORLD, key, setting)
    task = load_task(file := named_files("tasks")[VELOCITY.name])
    assert new.keys() <= task.schema.keys()
    assert ids(task) == VELOCITY_IDS
    assert {name: load_suite(name, task).id for name in SUITE_IDS} == SUITE_IDS
    assert sweep_id("quickstart", task=str(file)) == sweep_id("quickstart")
    assert sweep_id("quickstart", task=str(file), **{"physics.wind_m_s": 1}) != sweep_id(
        "quickstart"
    )


@pytest.mark.parametrize(
    ("changes", "kept"),
    [
        ({"rewards": {"tilt": -3}, "set": {"push.speed_m_s": 1}}, [True, True, True]),
        ({"rewards": {"joint_deviation": -1}}, [True, True, False]),
        ({"robot": {"friction": 0.1}}, [False, True, True]),
        ({"robot": {"standing_height_m": 0.83}}, [False, True, True]),
        ({"robot": {"tyres": None}}, [False, True, True]),
        ({"terminations": {"tilt_deg": 50}}, [False, True, True]),
        ({"robot": {"stiffness": {".*_thigh": 900}}}, [False, False, True]),
    ],
)
def test_an_edit_loses_the_stored_ids_of_what_it_changes(tmp_path, changes, kept):
    task = extending(tmp_path, VELOCITY.name, **changes)
    now = (*ids(task), task.reward_id)
    assert [a == b for a, b in zip(now, (*VELOCITY_IDS, ""), strict=True)] == kept
