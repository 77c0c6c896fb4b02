"""What a task file and a plugin can add: other files, keys, memory, events, terrain and mirrors."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wq_tasks
from tests.own_robot import TASK, cart, write_task
from tests.support import STILL_START, VELOCITY, extending, mujoco_env, reflect
from wq_common.errors import WqError
from wq_evaluators.suites.files import load_suite
from wq_tasks import plugins, remembers
from wq_tasks.arrays import assign
from wq_tasks.catalog import get_task, task_names
from wq_tasks.terrain.ground import Plane

QUIET = {**STILL_START, "noise.scale": 0}
MIRROR = {"swap": {"fl_wheel": "fr_wheel", "hl_wheel": "hr_wheel"}}


@wq_tasks.event("reset")
@remembers(fuel=1)
def fill_up(view, mask):
    assign(mask, view.episode.memory["fuel"], view.params["tank.litres"][:, None])


@wq_tasks.event("after_step")
@remembers(fuel=1, strokes="joints")
def burn(view, torque_nm, joints):
    view.episode.memory["fuel"] -= 1
    view.episode.memory["strokes"] += 1


@wq_tasks.event("before_step")
def hold_the_arm(view):
    view.episode.action[:, 0] = 0


@wq_tasks.observation
def gauge(view):
    return view.episode.memory["fuel"]


@wq_tasks.observation
@remembers(fuel=2)
def two_gauges(view):
    return view.episode.memory["fuel"]


@wq_tasks.objective
def run_dry():
    return wq_tasks.Objective(lambda trace: 1.0, arrived=lambda view: gauge(view)[:, 0] <= 0)


@wq_tasks.objective
def no_objective():
    return 1.0


@wq_tasks.ground
def hillside(settings, sign):
    return Plane(sign * settings["terrain.grade"])


TANK = {
    "events": ["fill_up", {"term": "burn", "joints": ".*wheel"}, "hold_the_arm"],
    "observations": ["gauge", "last_action"],
    "objective": "run_dry",
    "settings": {"tank.litres": {"default": 3, "within": [0, 9], "scope": "task"}},
}


def test_memory_follows_events_and_starts_afresh_when_an_episode_arrives(tmp_path):
    env, seen = mujoco_env(2, QUIET, cart(tmp_path, **TANK)), []
    for _ in range(4):
        last = env.step(np.ones((2, 5)))
        strokes = env.episode.memory["strokes"]
        seen.append([last.actor_obs[0, 0], strokes[0].sum(), last.arrived[0], last.fell[0]])
    assert seen == [[2, 4, False, False], [1, 8, False, False], [3, 0, True, False], [2, 4, 0, 0]]
    assert last.actor_obs[0, 1:].tolist() == [0, 1, 1, 1, 1]


def test_whatever_changes_an_episode_or_its_score_changes_the_model_id(tmp_path):
    slow = {"physics.arm_rad_s": {"default": [1, 1], "scope": "world"}}
    slewed = [TASK["actions"][0] | {"slew_key": "physics.arm_rad_s"}, TASK["actions"][1]]
    edits = [
        {},
        {"events": TANK["events"][:2]},
        {"objective": None},
        {"actions": slewed, "settings": TANK["settings"] | slow},
        {"robot": {"inertia": {".*wheel": 0.0025}}},
        {"robot": {"target_limit": 5}},
    ]
    assert len({cart(tmp_path, **TANK | edit).model_id for edit in edits}) == len(edits)


def test_a_declared_key_has_a_scope_a_nominal_value_and_bounds(tmp_path):
    wind = {"default": [0, 4], "nominal": 1, "within": [0, 9], "scope": "world"}
    task = cart(tmp_path, settings={"wind.speed_m_s": wind, "physics.friction": 0.7})
    (scenario,) = load_suite("nominal", task).scenarios
    assert task.resolve({"wind.speed_m_s.low": 0.5})["wind.speed_m_s.high"] == 4
    assert scenario.settings["wind.speed_m_s.high"] == 1
    assert scenario.settings["physics.friction.low"] == 0.7
    with pytest.raises(WqError, match="outside 0 to 9"):
        task.resolve({"wind.speed_m_s": 10})


def test_a_terrain_of_the_users_reads_its_keys(tmp_path):
    grade = {"terrain.grade": {"default": 0.1, "scope": "task", "structural": True}}
    task = cart(tmp_path, terrain={"term": "hillside", "params": {"sign": -1}}, settings=grade)
    assert task.terrain(task.resolve({"terrain.grade": 0.2})) == Plane(-0.2)


def test_channels_follow_their_own_delay_and_slew(tmp_path):
    arm = TASK["actions"][0] | {"delay_key": "delay.arm_steps", "slew_key": "physics.arm_rad_s"}
    settings = {
        "delay.arm_steps": {"default": [2, 2], "within": [0, 5], "whole": True, "scope": "world"},
        "physics.arm_rad_s": {"default": [5, 5], "scope": "world"},
    }
    task = cart(tmp_path, actions=[arm, TASK["actions"][1]], settings=settings)
    env, targets = mujoco_env(1, QUIET, task), []
    for _ in range(5):
        env.step(np.full((1, 5), 0.5))
        targets.append(env.sim.targets[0, -1, :2].copy())
    assert np.transpose(targets) == pytest.approx(np.array([[0.3, 0.3, 0.4, 0.5, 0.55], [5] * 5]))


def test_a_file_extends_others_key_by_key(tmp_path):
    rewards = {"height": {"weight": -1, "params": {"target_m": 5}}, "tilt": -1, "alive": 1}
    base = write_task(tmp_path / "base", name="Base", rewards=rewards)
    (tmp_path / "few.yaml").write_text("envs: 8\niterations: 5")
    changes = {"rewards": {"height": -2, "tilt": None}, "robot": {"stiffness": {"arm": 30}}}
    task = extending(tmp_path, ["base/cart.yaml", "few.yaml"], iterations=7, **changes)
    assert (task.name, task.envs, task.iterations) == ("own", 8, 7)
    assert [(term.name, term.weight) for term in task.rewards] == [("height", -2), ("alive", 1)]
    assert task.resolve()[f"reward.{task.rewards[0].name}.target_m"] == 5
    assert (task.robot.joints[0].stiffness, task.robot.joints[0].damping) == (30, 0.5)
    assert extending(tmp_path, str(base)).model_id == get_task(base).model_id


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ("own.yaml", "own.yaml extends itself"),
        ("gone.yaml", "no task file"),
        ("WQ-Velocty-v0", "did you mean 'WQ-Velocity-v0'"),
        ([VELOCITY.name] * 40, "more than 32 files"),
    ],
)
def test_a_bad_base_is_refused(tmp_path, base, message):
    with pytest.raises(WqError, match=message):
        extending(tmp_path, base)


def test_a_registered_folder_has_the_powers_of_the_catalogs(tmp_path, monkeypatch):
    monkeypatch.setattr(plugins, "_FOLDERS", list(plugins._FOLDERS))
    monkeypatch.setattr("wq_tasks.catalog._TASKS", {})
    write_task(tmp_path / "tasks")
    (tmp_path / "suites").mkdir()
    (tmp_path / "suites/yard.yaml").write_text("scenarios: {calm: {}}")
    wq_tasks.register_folder(tmp_path)
    assert "cart" in task_names()
    assert load_suite("yard", get_task("cart")).scenarios[0].name == "calm"
    (tmp_path / f"tasks/{VELOCITY.name}.yaml").write_text(json.dumps(TASK))
    with pytest.raises(WqError, match="has the name of"):
        task_names()


@pytest.fixture(scope="module", params=["term", "time"])
def mirrored(request, tmp_path_factory):
    wheels = TASK["actions"][1] | {"mix": [[1, -1], [1, 1], [1, -1], [1, 1]]}
    return cart(
        tmp_path_factory.mktemp("cart"),
        actions=[TASK["actions"][0], wheels],
        history={"length": 3, "layout": request.param},
        commands={"forward_m_s": 1, "yaw_rate_rad_s": 0, "standing_fraction": 0},
        mirror=MIRROR,
    )


@given(seed=st.integers(0, 99))
def test_mirrored_actions_lead_to_mirrored_observations(mirrored, seed):
    env, mirror = mujoco_env(2, QUIET, mirrored), mirrored.mirror
    for move in np.random.default_rng(seed).normal(size=(4, 3)):
        last = env.step(np.stack([move, reflect(mirror.action, move)]))
    assert mirror.action == ((0, 1, 2), (1, 1, -1))
    assert reflect(mirror.actor, last.actor_obs[0]) == pytest.approx(last.actor_obs[1], abs=1e-3)
    assert reflect(mirror.critic, last.critic_obs[0]) == pytest.approx(last.critic_obs[1], abs=1e-3)


def declaring(key, **entry):
    return {"settings": {key: entry}}


def wheels(**more):
    return {"actions": [TASK["actions"][1] | more]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"settings": {"physics.frction": 1}}, "did you mean 'physics.friction'"),
        (declaring("episode_s", default=1, scope="world"), "episode_s exists"),
        (declaring("seed", default=1, scope="task"), "is named like"),
        (declaring("physics.wind", default=1, scope="world"), "its default is [low, high]"),
        (declaring("a.b", default="x", scope="task"), "goes with `choices`"),
        (declaring("a.b", default=5, within=[0, 1], scope="task"), "outside 0 to 1"),
        (declaring("a.b", default=[2, 1], scope="task"), "inverted"),
        (declaring("reward.action_rate", default=1, scope="training"), "is already a key"),
        ({"without": ["physics.friction"]}, "can do without"),
        ({"without": ["reward.lin_vel_variance"]}, "KeyError('reward.lin_vel_variance')"),
        ({"events": ["fill_up"]}, "fill_up: it raises KeyError('tank.litres')"),
        ({"observations": ["gauge"]}, "gauge: it raises KeyError('fuel')"),
        (TANK | {"observations": ["two_gauges"]}, "2 wide, and another term's is 1"),
        ({"objective": "no_objective"}, "must return an Objective"),
        ({"terrain": "rocks"}, "unknown terrain term 'rocks'"),
        (wheels(delay_key="delay.own"), "unknown range that is drawn"),
        (wheels(delay_key="physics.friction"), "must be `whole`"),
        (wheels(slew_key="physics.friction"), "only a position drive"),
        ({"mirror": {"swap": {"arm": "fl_wheel"}}}, "differ between the two sides"),
        ({"mirror": MIRROR | {"flip": ["arm"]}}, "differ between the two sides"),
        (TANK | {"mirror": MIRROR}, "gauge: give its `order`"),
        ({"mirror": {"observations": {"command": {"order": [1, 2, 0]}}}}, "mirrored twice"),
        ({"robot": {"tyres": "arm"}}, "unknown cylinder or sphere"),
        ({"robot": {"pwm_curve": [[2, 1000], [1, 1100]]}}, "rising thrust"),
        ({"robot": {"verbatim": True}}, "with robot.verbatim, it must hold one robot"),
    ],
)
def test_a_bad_addition_is_refused_with_its_cause(tmp_path, changes, message):
    with pytest.raises(WqError, match=f"cart.yaml: .*{re.escape(message)}"):
        cart(tmp_path, **changes)
