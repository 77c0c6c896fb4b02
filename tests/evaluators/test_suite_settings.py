"""What reaches a suite, what its id hashes, and what its rungs put a robot through."""

import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.own_robot import cart, driver
from tests.support import VELOCITY, traces, write_suite
from wq_common.errors import WqError
from wq_evaluators.suites.axes import AXES
from wq_evaluators.suites.files import load_suite
from wq_evaluators.suites.trained import trained_ranges, trained_shares
from wq_tasks.catalog import get_task
from wq_tasks.settings import span

ROUGH = get_task("WQ-Velocity-Rough-v0")


def test_a_share_of_randomisation_spares_no_episode_its_rung(tmp_path):
    suite = write_suite(tmp_path, "ladders: {motor_strength: [5]}\nscenarios: {calm: }")
    tasks = [cart(tmp_path, set={"episode_s": 1, **more}) for more in ({}, {"randomise.share": 0})]
    plain, rare = (
        [task.objective.score(t) for t in traces(driver(task), suite, 4, task)] for task in tasks
    )
    assert plain == rare
    assert np.mean(rare[4:]) < np.mean(rare[:4]) - 0.1
    # Release 0.3.1 stored spared episodes under the plain id, unless there was nothing to spare.
    assert len({load_suite(suite, task).id for task in tasks}) == 2
    assert len({load_suite("nominal", task).id for task in tasks}) == 1


def test_only_what_defines_the_task_reaches_a_suite(tmp_path):
    plain = cart(tmp_path, terrain="rough")
    (usual,) = load_suite("nominal", plain).scenarios
    reached = set()
    for key, setting in plain.schema.items():
        other = setting.minimum if key.endswith(".low") else setting.maximum
        if isinstance(setting.default, bool):
            other = not setting.default
        elif not isinstance(setting.default, int | float):
            continue
        schema = {**plain.schema, key: replace(setting, default=other)}
        (scenario,) = load_suite("nominal", replace(plain, settings=schema)).scenarios
        if (scenario.settings, scenario.terrain) != (usual.settings, usual.terrain):
            reached.add(key.removesuffix(".low").removesuffix(".high"))
    assert {key for key in reached if not key.startswith("command.")} == {
        *("episode_s", "reset.xy_m", "reset.yaw_deg"),
        *("terrain.bump_height_m", "terrain.bump_share", "terrain.grade"),
        *("noise.base_ang_vel", "noise.projected_gravity", "noise.joint_pos", "noise.joint_vel"),
    }


@pytest.mark.parametrize(
    ("task", "suite", "stored"),
    [
        (VELOCITY, "robustness", "1004774bcce5d998"),
        (VELOCITY, "wheels", "6ba9c375a6dcb7d1"),
        (ROUGH, "nominal", "b618fd89848f016a"),
        (get_task("WQ-Balance-Play-v0"), "robustness", "fddb550d2e5c9639"),
    ],
)
def test_ids_are_those_of_release_0_3_1_whatever_keys_are_added(task, suite, stored):
    more = span("physics.wind_m_s", 0.0, 5.0, within=(0, 50), nominal=0.0)
    grown = replace(task, settings={**task.settings, **more})
    assert load_suite(suite, task).id == load_suite(suite, grown).id == stored


def test_a_new_key_is_hashed_once_a_suite_moves_it(tmp_path):
    wind = span("physics.wind", 0.0, 0.0, within=(0, 9))
    task = replace(VELOCITY, settings={**VELOCITY.settings, **wind})
    ids = [
        load_suite(write_suite(tmp_path, f"scenarios: {{a: {{set: {keys}}}}}"), task).id
        for keys in ("{}", "{physics.wind: 0}", "{physics.wind: 1}")
    ]
    assert ids[0] == ids[1] != ids[2]


@settings(max_examples=8)
@given(st.floats(0.3, 9).map(lambda seconds: round(seconds, 2)))
def test_every_episode_of_a_push_rung_is_pushed_in_time(tmp_path_factory, episode_s):
    folder = tmp_path_factory.mktemp("push")
    task = cart(folder, set={"episode_s": episode_s}, commands={"forward_m_s": 0})
    for trace in traces(driver(task), write_suite(folder, "ladders: {push: [10]}"), 3, task):
        jumps = np.linalg.norm(np.diff(trace.signals.com_lin_vel_b, axis=0), axis=1)
        assert np.flatnonzero(jumps > 0.5)[0] * task.control_dt_s <= max(
            episode_s - 2, episode_s / 2
        )


@pytest.mark.parametrize(
    ("keys", "metrics", "message"),
    [
        ("episode_s: 8, push.speed_m_s: 1", "", "first push comes after 10 to 15 s"),
        ("episode_s: 4, push: {speed_m_s: 1, interval_s: 3.9}", "", "step to 2 s"),
        ("episode_s: 5.1, command.stop_after_s: 5", "braking_distance_m", "needs 2 s after a stop"),
        ("episode_s: 8", "braking_distance_m", "stop_after_s is 1000"),
        ("command: {stop_after_s: 5, period_s: 1}", "braking_distance_m", "lasts 1 s"),
        ("randomise.share: 0.5", "", "affects training only"),
        ("terrain.bump_height_m: 0.1", "", "its `ground`"),
    ],
)
def test_a_scenario_that_cannot_show_what_it_asks_is_refused(tmp_path, keys, metrics, message):
    text = f"scenarios: {{odd: {{set: {{{keys}}}, metrics: [{metrics}]}}}}"
    with pytest.raises(WqError, match=f"suite.yaml: odd: .*{message}"):
        load_suite(write_suite(tmp_path, text), VELOCITY)


def test_a_stress_that_no_observation_feels_is_no_ladder(tmp_path):
    task = cart(tmp_path, observations=["command", {"term": "joint_vel", "noise": 0}])
    axes = {each.rung.axis for each in load_suite("robustness", task).scenarios if each.rung}
    usual = {each.rung.axis for each in load_suite("robustness", VELOCITY).scenarios if each.rung}
    assert usual - axes == {"noise", "gyro_bias"}
    with pytest.raises(WqError, match="no observation of cart is affected by noise"):
        load_suite(write_suite(tmp_path, "ladders: {noise: [300]}"), task)


@pytest.mark.parametrize(
    ("axis", "own", "severity", "both"),
    [
        ("payload", 5, 3, 8),
        ("com_forward", 0.03, 2, 0.05),
        ("com_back", -0.03, 2, -0.05),
        ("motor_strength", 0.5, 70, 0.35),
        ("action_delay", 2, 20, 3),
        ("sensor_delay", 2, 20, 3),
        ("noise", 2, 150, 3),
        ("noise", 0, 150, 1.5),
        ("gyro_bias", 0.1, 0.05, 0.15),
        ("push", 0.5, 0.25, 0.75),
    ],
)
def test_a_rung_comes_on_top_of_its_suites_own_world(tmp_path, axis, own, severity, both):
    key = AXES[axis].key
    text = f"set: {{{key}: {own}}}\nladders: {{{axis}: [{severity}]}}"
    (rung,) = load_suite(write_suite(tmp_path, text), VELOCITY).scenarios
    assert rung.settings.get(f"{key}.low", rung.settings.get(key)) == pytest.approx(both)


@pytest.mark.parametrize(
    ("keys", "axis", "met", "share"),
    [
        ({}, "bumps", [0, 5], 0.6),
        ({"terrain.bump_share": 0.1}, "bumps", [0, 5], 0.1),
        ({"terrain.bump_share": 1}, "bumps", [0, 5], None),
        ({"terrain.bump_share": 1}, "slope", [0, 0], None),
        ({"randomise.share": 0.05}, "payload", [-1, 2], 0.05),
        ({"push.interval_s": [30, 40]}, "push", [0, 0], None),
        ({"push.interval_s": [15, 35]}, "push", [0, 0.5], 0.25),
        ({"noise.scale": 2, "noise.joint_vel": 0.75}, "noise", [0, 100], None),
    ],
)
def test_a_trained_range_is_what_training_met(keys, axis, met, share):
    values = ROUGH.resolve(keys)
    assert trained_ranges(values, ROUGH)[axis] == met
    assert trained_shares(values, ROUGH).get(axis) == share


def test_a_suite_is_named_as_its_rows_will_store_it(tmp_path):
    path = write_suite(tmp_path, "scenarios: {a: }", name=os.fsdecode(b"caf\xe9"))
    assert load_suite(path, VELOCITY).name.encode().startswith(b"caf")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scenarios: {late: {episodes: 4}}", "'episodes'; choose from ground, set, stress, metri"),
        ("scenarios: {late: {stres: {}}}", "late: unknown key 'stres'; did you mean 'stress'"),
        ("scenarios: {late: {ground: {bump_cm: 1}}}", "did you mean 'bumps_cm'"),
        ("bumps_cm: 5", "'bumps_cm'; choose from ground, set, episodes, scenarios"),
    ],
)
def test_a_wrong_key_is_answered_with_those_of_its_own_section(tmp_path, text, message):
    with pytest.raises(WqError, match=message):
        load_suite(write_suite(tmp_path, text), VELOCITY)
