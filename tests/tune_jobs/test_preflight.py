"""What is checked and estimated for a task file before it trains."""

import json

import pytest

import wq_lab
from tests.own_robot import cart, driver, every_stock, write_task
from tune_jobs.search.spec import build_sweep
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_lab import WqError
from wq_tasks import registry
from wq_tasks.catalog import get_task, task_names

GAINS = {"alive", "arrival", "track_lin_vel", "track_yaw_rate", "upright", "upward", "posture"}
GAINS |= {"air_time", "feet_aloft", "single_stance", "touchdowns"}


def sweep_of(task, **document):
    return build_sweep({"task": str(task), **document}, {})


def test_every_stock_term_has_its_kind_whatever_its_weight(tmp_path):
    stock = every_stock(registry.REWARDS).items()
    entries = {f"w{i}_{n}": entry | {"weight": i - 1} for n, entry in stock for i in range(3)}
    for term in cart(tmp_path, rewards=entries).rewards:
        assert term.sign == (1 if term.name[3:] in GAINS else -1)
    for task in map(get_task, task_names()):
        assert all(term.sign * term.weight >= 0 for term in task.rewards)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rewards": {"joint_acc": 1e-6}}, "reward.joint_acc is a penalty, and 1e-06 would reward"),
        ({"rewards": {"effort": {"term": "torque", "weight": 1}}}, "reward.effort is a penalty"),
        ({"rewards": {"track_lin_vel": -1}}, "reward.track_lin_vel is a reward"),
        ({"set": {"reward.action_rate": 0.1}}, "reward.action_rate is a penalty"),
    ],
)
def test_a_task_file_with_a_wrong_sign_is_judged_but_not_trained(tmp_path, changes, message):
    file = write_task(tmp_path, **changes)
    with pytest.raises(WqError, match=f"cart.yaml: {message}"):
        wq_lab.train(file, tmp_path / "run")
    assert not (tmp_path / "run").exists()
    task = cart(tmp_path, **changes)
    (tmp_path / "driver.onnx").write_bytes(to_onnx(driver(task)))
    judged = wq_lab.evaluate(tmp_path / "driver.onnx", file, "nominal", tmp_path / "b", episodes=1)
    assert judged.ranking[0].survival == 1


def test_a_cost_that_is_off_may_be_swept_below_zero_only(tmp_path):
    file = write_task(tmp_path, rewards={"alive": 1, "tilt": 0})
    assert sweep_of(file, space={"reward.tilt": {"low": -2, "high": 0}}).fixed["reward.tilt"] == -2
    for document in (
        {"set": {"reward.tilt": 2}},
        {"space": {"reward.tilt": {"choices": [-2, 2]}}},
        {"confirm": {"finalists": 1, "baselines": {"b": {"reward.tilt": 2}}}},
    ):
        with pytest.raises(WqError, match=r"reward\.tilt is a penalty, and 2 would"):
            sweep_of(file, **document)


def test_no_swept_warm_up_may_outlast_a_trial_and_pruning_waits_for_the_longest():
    def swept(*choices):
        return sweep_of(
            "WQ-Balance-v0", iterations=100, space={"ppo.critic_warmup": {"choices": choices}}
        )

    assert [swept(0, longest).first_rung for longest in (19, 20, 45)] == [20, 40, 80]
    with pytest.raises(WqError, match="leaves the actor none"):
        swept(0, 100)


def test_the_estimate_follows_the_robot(tmp_path):
    def dry_run(sim, **changes):
        task = write_task(tmp_path, **changes).name
        (tmp_path / "sweep.yaml").write_text(json.dumps({"task": task, "sim": sim}))
        return wq_lab.dry_run(tmp_path / "sweep.yaml")

    cart_on_gpu, finer = dry_run("newton"), dry_run("newton", physics_hz=1000)
    assert finer.training_hours == pytest.approx(5 * cart_on_gpu.training_hours)
    quadruped = wq_lab.dry_run(tmp_path / "sweep.yaml", set={"task": "WQ-Balance-v0"})
    per_step = [each.training_hours / each.steps for each in (cart_on_gpu, quadruped)]
    assert per_step[0] / per_step[1] == pytest.approx(11 / 10)
    assert "Both were timed on this machine" in str(dry_run("mujoco"))
