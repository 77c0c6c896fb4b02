"""Ranges that tune themselves: which ends move, by what, and what becomes of them."""

import json
from dataclasses import replace

import numpy as np
import pytest

from tests.tasks.test_capture import graphs, train  # noqa: F401
from tune_jobs.search.spec import build_sweep
from tune_jobs.training.messages import Plan, Trial
from tune_jobs.training.pack import Pack
from tune_jobs.training.ranges import Ranges, tuned_ends
from wq_evaluators.judging.judge import record_policy
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_results.store.run import Run
from wq_tasks.catalog import get_task, task_names
from wq_tasks.draws import draw_start_up, keys_for
from wq_tasks.settings import range_key
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Plane
from wq_tasks.world import with_optional_keys

AUTO = {"randomise.auto": True}
VELOCITY, BEE = (
    with_optional_keys(get_task(n), AUTO) for n in ("WQ-Velocity-v0", "DoubleBee-Stairs-v0")
)
DRIVER = load_policy("pretrained/velocity/policy.onnx", VELOCITY.contract)
# The actor stays as it starts, and ends move after each iteration of 4 s.
FROZEN = {"adaptive": False, "learning_rate": 1e-8, "init_std": 1e-3, "epochs": 1}
QUICK = AUTO | {"episode_s": 4, "ppo": FROZEN, "ppo.steps_per_env": 200}
PAYLOAD, FRICTION = "physics.added_mass_kg.high", "physics.friction.low"


def new_pack(settings, start=DRIVER, slots=1, envs=12, sim="mujoco", **plan):
    plan = Plan(VELOCITY, sim, "cpu", envs, 9, 1, start.network, **plan)
    return Pack(plan, open_simulator(sim, VELOCITY, Plane(), slots * envs), settings)


def iterate(pack, trials, iterations):
    """Return the first trial's last checkpoint."""
    for trial in trials:
        pack.join(trial)
    return [pack.iterate()[0] for _ in range(iterations)][-1]


@pytest.fixture(scope="module")
def widened():
    settings = VELOCITY.resolve(QUICK)
    pack = new_pack(settings, warm_ranges={FRICTION: 0.05, "noise.scale": 1e3})
    return pack, iterate(pack, [Trial("t", 0, settings)], 4)


def ranges_of(task, overrides=None, envs=256, seed=0):
    settings = task.resolve(AUTO | (overrides or {}))
    return Ranges(task, "newton", settings, seed, envs, envs, {}), settings


def test_ends_widen_where_the_policy_copes_and_narrow_where_it_does_not(widened):
    pack, checkpoint = widened
    reached = checkpoint.policy.training.reached
    assert reached[PAYLOAD] > 2.5
    assert reached["physics.motor_strength.low"] < 0.9
    assert 0.07 < reached[FRICTION] < 0.2
    assert 4 < reached["noise.scale"] < 8
    assert pack.env.params["physics.added_mass_kg"].max() == pytest.approx(reached[PAYLOAD])
    assert pack.env.params["push.speed_m_s"].max() == pytest.approx(reached["push.speed_m_s"])
    assert checkpoint.curve[-1][1][f"range/{PAYLOAD}"] == reached[PAYLOAD]


@pytest.mark.parametrize(("auto", "least", "most"), [(True, 200, 400), (False, 64, 64)])
def test_stressed_robots_share_as_few_physics_as_mujoco_can_afford(auto, least, most):
    settings = VELOCITY.resolve({"randomise.auto": auto, "ppo.steps_per_env": 2})
    pack = new_pack(settings, envs=512)
    pack.join(Trial("t", 0, settings))
    assert least <= len(np.unique(pack.env.params["physics.added_mass_kg"])) <= most


def test_a_resumed_trial_goes_on_from_its_ends(widened):
    _, checkpoint = widened
    settings = VELOCITY.resolve(QUICK | {"ppo.steps_per_env": 2})
    resumed = iterate(new_pack(settings), [Trial("t", 0, settings, checkpoint.file)], 1)
    assert resumed.policy.training.reached == pytest.approx(checkpoint.policy.training.reached)


def test_what_was_reached_is_stored_as_trained_and_opens_a_warm_start(widened, tmp_path):
    policy = widened[1].policy
    reached = policy.training.reached
    run = Run(tmp_path / "run")
    record_policy(run, policy, VELOCITY)
    (row,) = run.read("policies", ["trained_ranges"]).to_pylist()
    trained = json.loads(row["trained_ranges"])
    assert trained["payload"] == pytest.approx([-1, reached[PAYLOAD]], abs=1e-5)
    assert trained["noise"][1] == pytest.approx(100 * reached["noise.scale"])
    assert policy.training.recipe_id == replace(policy.training, reached={}).recipe_id

    (tmp_path / "start.onnx").write_bytes(to_onnx(policy))
    file = {"task": VELOCITY.name, "warm_start": str(tmp_path / "start.onnx"), "set": AUTO}
    assert build_sweep(file, {}).plan.warm_ranges == reached


def test_a_trial_is_the_same_beside_any_neighbour_and_unchanged_when_it_is_off(monkeypatch):
    monkeypatch.setattr("tune_jobs.training.ranges._REVIEW_S", 0.2)
    short = {"ppo.steps_per_env": 10, "episode_s": 0.2}
    on, off = (VELOCITY.resolve(QUICK | short | {"randomise.auto": x}) for x in (True, False))

    def last_point(*settings):
        trials = [Trial(f"t{n}", n, each) for n, each in enumerate(settings)]
        return iterate(new_pack(on, slots=2), trials, 3).curve[-1][1]

    assert last_point(on) == last_point(on, off)
    plain = get_task(VELOCITY.name)
    plan = Plan(plain, "mujoco", "cpu", 12, 9, 1, DRIVER.network)
    settings = {key: off[key] for key in plain.schema}
    pack = Pack(plan, open_simulator("mujoco", plain, Plane(), 24), settings)
    assert last_point(off, on) == iterate(pack, [Trial("t0", 0, settings)], 3).curve[-1][1]


def test_an_end_settles_where_the_asked_share_of_episodes_succeeds():
    rng = np.random.default_rng(0)
    for coping in (0.5, 0.9):
        ranges, settings = ranges_of(VELOCITY, {"randomise.coping": coping}, envs=1024)
        drawn = draw_start_up(VELOCITY.schema, settings, keys_for("k", np.arange(1024)))
        path = []
        for _ in range(150):
            failed = rng.random(1024) < ranges.stress(drawn)["physics.added_mass_kg"] / 40
            ranges.review(np.stack([np.ones(1024), failed, 0 * failed, 0 * failed], 1))
            path.append(ranges.values[PAYLOAD])
        assert np.mean(path[50:]) == pytest.approx(40 * (1 - coping), rel=0.2)


def test_nothing_widens_for_a_robot_that_stays_up_but_ignores_its_commands():
    ranges, _ = ranges_of(VELOCITY)
    start = dict(ranges.values)
    ranges.review(np.tile([1.0, 0, 90, 100], (256, 1)))
    assert ranges.values == pytest.approx(start)
    ranges.review(np.tile([1.0, 0, 10, 100], (256, 1)))
    assert all(ranges.values[key] != pytest.approx(start[key]) for key in start)


@pytest.mark.once
@pytest.mark.parametrize("name", [n for n in task_names() if "Play" not in n and "Rough" not in n])
def test_every_robot_stays_within_the_ranges_reported_and_those_within_their_keys(name):
    task = with_optional_keys(get_task(name), AUTO)
    ranges, settings = ranges_of(task, {"randomise.share": 0.5})
    drawn = draw_start_up(task.schema, settings, keys_for("k", np.arange(256)))
    for _ in range(3):
        for _ in range(20):
            ranges.review(np.tile([1.0, 0, 0, 0], (256, 1)))
        met, values = task.resolve({**settings, **ranges.reached}), ranges.stress(drawn)
        for key in ranges.values:
            stem = range_key(key)
            furthest = values[stem].min() if key.endswith(".low") else values[stem].max()
            assert furthest == pytest.approx(met[key])
            assert stem not in drawn or (values[stem][128:] == drawn[stem][128:]).all()
    ends = tuned_ends(task, settings, "newton")
    assert ranges.values == pytest.approx({key: end.limit for key, end in ends.items()})


def test_a_tasks_own_ranges_are_tuned_but_none_that_could_not_be_felt():
    ends = tuned_ends(BEE, BEE.resolve(), "newton")
    assert ends["physics.left_thrust_scale.low"].limit == pytest.approx(0.2)
    weak = BEE.resolve({"physics.left_thrust_scale.low": 0.5})
    assert tuned_ends(BEE, weak, "newton")["physics.left_thrust_scale.low"].limit > 0
    assert {"physics.gain_scale.high", "delay.rotor_steps.high"} <= ends.keys()
    assert "physics.dynamic_friction.low" not in ends
    assert "physics.dynamic_friction.low" in tuned_ends(BEE, BEE.resolve(), "physx")
    assert PAYLOAD not in tuned_ends(BEE, BEE.resolve({PAYLOAD: 50}), "newton")


@pytest.mark.isaac
def test_the_tallies_stay_captured_while_ends_move(graphs, monkeypatch):  # noqa: F811
    monkeypatch.setattr("tune_jobs.training.ranges._REVIEW_S", 0)
    train(BEE, "physx", graphs, AUTO)
