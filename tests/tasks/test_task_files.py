"""Task files: a user's model and wiring, from the file to a stored run."""

import pickle
import re
import shutil

import mujoco
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import wq_lab
from tests.own_robot import MESH_TYRE, TASK, cart, driver, every_stock, mjcf, urdf, write_task
from tests.support import STILL_START, mujoco_env, table, traces, wq
from tune_jobs.training.messages import Plan, Trial
from tune_jobs.training.pack import Pack
from wq_common.errors import WqError
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_evaluators.replay.episode import rerun
from wq_evaluators.suites.files import load_suite
from wq_onboard.contract import Contract, History, Input
from wq_onboard.wiring import Encoder
from wq_tasks.arrays import Backend
from wq_tasks.catalog import get_task
from wq_tasks.files.drafting.draft import Draft
from wq_tasks.robots.bare import bare_xml
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Plane

QUIET = {**STILL_START, "noise.scale": 0}


def test_mjcf_meshes_urdf_and_swapped_siblings_are_one_robot(tmp_path):
    variants = {
        "plain": (mjcf(), {}),
        "swapped": (mjcf(["hr", "fr", "hl", "fl"]), {}),
        "meshes": (mjcf(tyre=MESH_TYRE), {"model": "my cärt.mjcf"}),
        "ros": (urdf(), {"model": "urdf/cart.urdf"}),
    }
    ends = {}
    for name, (model, robot) in variants.items():
        task = pickle.loads(pickle.dumps(cart(tmp_path / name / "cart", model, robot)))
        shutil.rmtree(tmp_path / name)
        compiled = task.robot.spec().compile()
        assert compiled.body_mass.sum() == pytest.approx(8.4)
        assert task.robot.base_com_b == pytest.approx([0.02, 0, 0])
        assert task.robot.standing_height_m == pytest.approx(0.15, abs=1e-3)
        assert [joint.effort_limit_nm for joint in task.robot.joints] == [6] * 5
        assert (len(task.robot.left_tyres), len(task.robot.right_tyres)) == (2, 2)
        (trace,) = traces(driver(task), "cruise", 1, task)
        ends[name] = trace.signals.com_lin_vel_b[25:, 0].mean()
    assert ends["plain"] == pytest.approx(0.5, abs=0.03)
    assert ends["swapped"] == pytest.approx(ends["plain"], abs=1e-5)
    assert [ends["meshes"], ends["ros"]] == pytest.approx([ends["plain"]] * 2, abs=0.03)


def test_merging_fixed_links_keeps_the_dynamics(published, tmp_path):
    def inertia(model):
        data, matrix = mujoco.MjData(model), np.zeros((model.nv, model.nv))
        mujoco.mj_forward(model, data)
        for row, unit in zip(matrix, np.eye(model.nv), strict=True):
            mujoco.mj_mulM(model, data, row, unit)
        return matrix

    path = published / "mjcf/wheeled_quadruped.xml"
    whole, bare = (
        mujoco.MjModel.from_xml_path(str(path)),
        mujoco.MjModel.from_xml_string(bare_xml(path)),
    )
    assert bare.nbody == 6
    assert inertia(bare) == pytest.approx(inertia(whole), abs=1e-4)


@pytest.mark.parametrize("control_hz", [40, 100])
def test_a_model_with_meshes_works_in_every_suite_at_any_rate(tmp_path, control_hz):
    task = cart(tmp_path, mjcf(tyre=MESH_TYRE), control_hz=control_hz, set={"episode_s": 0.2})
    played = traces(driver(task), "robustness", 1, task)
    assert {trace.outcome for trace in played} == {"completed"}
    assert len(load_suite("wheels", task).scenarios) == 11


@pytest.mark.isaac
def test_a_file_with_meshes_and_history_plays_in_physx_as_in_mujoco(tmp_path):
    task = cart(tmp_path, mjcf(tyre=MESH_TYRE), history={"length": 2, "order": "newest_first"})
    ours, theirs = (traces(driver(task), "cruise", 1, task, sim)[0] for sim in ("mujoco", "physx"))
    for name in ("com_lin_vel_b", "height_m", "last_action"):
        wanted, got = (getattr(trace.signals, name)[25:].mean(0) for trace in (ours, theirs))
        # PhysX keeps 64 of a hull's vertices, so its tyres are less round.
        assert got == pytest.approx(wanted, abs=0.07)
    assert theirs.signals.com_lin_vel_b[25:, 0].mean() > 0.4


def test_smaller_right_tyres_turn_a_robot_right_even_as_meshes(tmp_path):
    task = cart(tmp_path, mjcf(tyre=MESH_TYRE))
    env = mujoco_env(1, {**QUIET, "physics.right_radius_scale": 0.85}, task, auto_reset=False)
    for _ in range(40):
        env.step(np.array([[0, 1, 1, 1, 1]]))
    assert env.view().projected_gravity_b[0, 1] == pytest.approx(-0.015 / 0.3, rel=0.3)


def test_shapes_that_meet_the_floor_only_in_pairs_meet_our_ground(tmp_path):
    model = mjcf().replace(
        'material="paint"/></default>', 'contype="0" conaffinity="0"/></default>'
    )
    model = re.sub(r'(name="(..)_wheel" axis="0 1 0"/><geom)', r'\1 name="\2"', model)
    pairs = "".join(f'<pair geom1="floor" geom2="{name}"/>' for name in ("fl", "fr", "hl", "hr"))
    task = cart(tmp_path, model.replace("<actuator>", f"<contact>{pairs}</contact><actuator>"))
    assert (task.robot.left_tyres, task.robot.right_tyres) == (("fl", "hl"), ("fr", "hr"))
    assert traces(driver(task), "cruise", 1, task)[0].outcome == "completed"


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        (History("term", "oldest_first"), [1, 10, 2, 20, 3, 30, 100, 200, 300]),
        (History("term", "newest_first"), [3, 30, 2, 20, 1, 10, 300, 200, 100]),
        (History("time", "oldest_first"), [1, 10, 100, 2, 20, 200, 3, 30, 300]),
        (History("time", "newest_first"), [3, 30, 300, 2, 20, 200, 1, 10, 100]),
    ],
)
@pytest.mark.parametrize("backend", [Backend(), Backend("cpu")])
def test_two_terms_with_three_frames_of_a_ramp(history, expected, backend):
    encode = Encoder([Input("a", 2, history=3), Input("b", 1, history=3)], history, backend, 1)
    for step in range(4):
        obs = encode(backend.array([[1.0 * step, 10 * step, 100 * step]]), backend.array([step]))
    assert obs[0].tolist() == expected


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.booleans(), st.integers(0, 6))
def test_a_history_holds_nothing_of_the_episode_before(lengths, zeros, age):
    inputs = [Input(f"t{i}", 1, (2.0,), (0, 5), length) for i, length in enumerate(lengths)]
    encode = Encoder(inputs, History(start="zeros" if zeros else "repeat"), Backend(), 1)
    for step in range(9):
        encode(np.full((1, len(inputs)), 4.5), np.array([step]))
    for step in range(age + 1):
        obs = encode(np.full((1, len(inputs)), step + 1.0), np.array([step]))
    steps = [age - lag for length in lengths for lag in reversed(range(length))]
    assert obs[0].tolist() == [0 if zeros and s < 0 else 2 * min(max(s, 0) + 1, 5) for s in steps]


def test_actions_are_mixed_offset_and_limited_and_other_joints_hold(tmp_path):
    wheels = {
        "drive": "velocity",
        "joints": ["fr_wheel", "fl_wheel"],
        "scale": 10,
        "clip": [-8, 12],
    }
    task = cart(tmp_path, actions=[wheels | {"mix": [[1, -0.5, 0], [1, 0.5, 0]]}])
    env = mujoco_env(2, QUIET, task)
    env.step(np.array([[0.5, 0.2, 9], [1, 1, 9]]))
    names = [output.joint for output in task.contract.outputs]
    assert names == ["fr_wheel", "fl_wheel", "arm", "hl_wheel", "hr_wheel"]
    assert env.sim.targets[:, 0] == pytest.approx(np.array([[4, 6, 0.3, 0, 0], [5, 12, 0.3, 0, 0]]))
    # Observations keep the file's order of joints, whatever the actions' is.
    assert env.last.actor_obs[:, 10:15] == pytest.approx(
        0.05 * env.sim.state.joint_vel[:, [2, 1, 0, 3, 4]]
    )
    assert Contract.from_json(task.contract.to_json()) == task.contract


def test_every_term_is_the_same_on_torch(tmp_path):
    from wq_tasks import registry
    from wq_tasks.terms.contacts import Senses, Timing
    from wq_tasks.terms.records import Episode, RobotState, StepEffects, View

    observations, rewards = every_stock(registry.OBSERVATIONS), every_stock(registry.REWARDS)
    observations["joint_pos"]["joints"] = ["hr_wheel", "arm"]
    task = cart(
        tmp_path,
        observations=[*observations.values()],
        rewards={name: entry | {"weight": 1} for name, entry in rewards.items()},
        terminations={"also": ["base_contact"]},
    )
    env, rng = mujoco_env(8, task=task), np.random.default_rng(0)
    for _ in range(5):
        env.step(rng.normal(size=(8, 5)))
    env.sim.state.base_pos_w[:4, 2] = 0.03
    env.sim.state.joint_pos[:, 0] *= 5
    view, move = env.view(), Backend("cpu").array
    effects = StepEffects(*rng.normal(size=(2, 8, 5)), *rng.random((2, 8)) < 0.5)
    params = {key: move(value) for key, value in view.params.items()}
    readings = {
        need: Timing(*map(move, kept)) if need.kind == "timing" else move(kept)
        for need, kept in view.senses.readings.items()
    }
    twin = View(
        RobotState(*map(move, view.robot)),
        Episode(*map(move, view.episode[:-1]), {}),
        params,
        view.surface,
        Senses(move(view.senses.com_b), readings),
    )
    pairs = [(term.read(view), term.read(twin)) for term in task.actor]
    pairs += [
        (t.value(view, effects), t.value(twin, StepEffects(*map(move, effects))))
        for t in task.rewards
    ]
    for ours, theirs in pairs:
        assert theirs.dtype == torch.float32
        assert theirs.numpy() == pytest.approx(ours, abs=1e-4, rel=1e-5)
    contact, _ = task.terminations
    assert contact.test(view).tolist() == contact.test(twin).tolist() == [True] * 4 + [False] * 4


def observing(*entries):
    return {"observations": list(entries)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (observing("foot_phase"), "unknown observation term 'foot_phase'"),
        (observing("joint_vel", "joint_vel"), "two are called 'joint_vel'"),
        (observing({"term": "joint_vel", "joints": "arn"}), "did you mean 'arm'"),
        (observing({"term": "joint_vel", "joints": "*wheel"}), "not a regular expression"),
        (observing({"term": "command", "scale": [1, 2]}), "3 wide, but its scale has 2"),
        (observing({"term": "command", "joints": "arm"}), "takes no joints"),
        (observing({"term": "command", "clip": [1, -1]}), "expected [low, high]"),
        (observing("clock"), "period_s"),
        ({"commands": None}, "needs a `commands` section"),
        ({"commands": {"forwards_m_s": 1}}, "did you mean 'command.forward_m_s'"),
        ({"rewards": {"track_speed": 1}}, "unknown reward term"),
        ({"set": {"reward.tilt": 1}}, "unknown key 'reward.tilt'"),
        ({"physics_hz": 120}, "whole multiple"),
        ({"terminations": {"height_m": 0.4}}, "above the 0.150 m"),
        ({"actions": [{"scale": 1}, {"joints": "arm", "scale": 1}]}, "arm is named twice"),
        ({"actions": [{"scale": 1, "drive": "thrust"}]}, "needs a rotor"),
        ({"actions": [{"scale": 1}]}, "a position drive needs robot.stiffness"),
        ({"actions": [{"joints": "arm", "scale": 1, "mix": [[1], [1]]}]}, "needs 1 rows"),
        ({"robot": {"joints": ["arm", "fl_wheel"]}}, "lacks the model's fr_wheel, hl_wheel"),
        ({"robot": {"stiffness": 20}}, "no robot.stiffness"),
        ({"robot": {"default_pose": {"arm": 30}}}, "outside its -1 to 1"),
        ({"robot": {"damping": {".*": 1, "arm": 2}}}, "arm is named twice"),
        ({"robot": {"damping": {"arm": 30, ".*wheel": 1}}}, "the model's arm is too light"),
        ({"model": "<mujoco><worldbody>"}, "XML"),
        (
            {"model": mjcf().replace('axis="0 1 0" range="-1 1"', 'type="ball"')},
            "one hinge, one slide or a rotor",
        ),
        ({"model": mjcf(tyre=MESH_TYRE).replace("tyre.obj", "gone.obj")}, "gone.obj"),
        ({"model": mjcf().replace('pos="0 0 1"', 'euler="1.57 0 0"')}, "z up"),
    ],
)
def test_a_bad_task_file_is_refused_with_its_cause(tmp_path, changes, message):
    with pytest.raises(WqError, match=f"cart.yaml: .*{re.escape(message)}"):
        cart(tmp_path, **changes)


def test_a_task_file_reads_the_same_however_it_was_saved(tmp_path):
    path = write_task(tmp_path / "my robots")
    clean, text = get_task(path), Draft(TASK).to_yaml().decode()
    typed = text.replace("0.05", "5e-2").replace("scale: 10", 'scale: "10"')
    for content in (
        typed.replace("\n", "  \r\n").encode("utf-8-sig"),
        text.replace("cart.xml", r"..\my robots\cart.xml").encode("utf-16"),
    ):
        path.write_bytes(content)
        task = get_task(path)
        assert (task.model_id, task.resolve()) == (clean.model_id, clean.resolve())


def test_a_light_wheel_with_high_damping_does_not_shake(tmp_path):
    task = cart(tmp_path, robot={"damping": {"arm": 0.5, ".*wheel": 5}})
    env, speeds = mujoco_env(1, QUIET, task, auto_reset=False), []
    for _ in range(40):
        env.step(np.array([[0, 0.5, 0.5, 0.5, 0.5]]))
        speeds.append([env.sim.state.joint_vel[0, 1], env.sim.earlier_joint_vel[0, 1]])
    assert np.array(speeds[30:]) == pytest.approx(5, abs=0.05)


def test_a_files_randomisation_never_reaches_a_suite(tmp_path):
    wild = {"physics.motor_strength": [0.5, 1], "delay.action_steps": [0, 2], "episode_s": 1}
    plain, trained = cart(tmp_path), cart(tmp_path, set=wild)
    assert trained.resolve()["delay.action_steps.high"] == 2
    assert load_suite("nominal", plain).id == load_suite("nominal", trained).id


def test_a_run_replays_without_its_files_and_refuses_changed_ones(tmp_path):
    path, run = write_task(tmp_path / "own"), tmp_path / "run"
    (tmp_path / "policy.onnx").write_bytes(to_onnx(driver(get_task(path))))

    def evaluate():
        wq_lab.evaluate(tmp_path / "policy.onnx", str(path), "nominal", run, episodes=2)

    evaluate()
    # How the model is saved is no change.
    write_task(tmp_path / "own", "\ufeff" + mjcf().replace("\n", "<!-- a remark -->\r\n"))
    evaluate()
    for changes in ({"model": mjcf().replace('"6"', '"7"')}, {"terminations": {"tilt_deg": 50}}):
        write_task(tmp_path / "own", **changes)
        with pytest.raises(WqError, match="model_id"):
            evaluate()
    shutil.rmtree(tmp_path / "own")
    assert rerun(run, None, None, None).matches


_PLUGIN = """
import pathlib, wq_tasks

@wq_tasks.observation
def lean(view, gain):
    return gain * view.projected_gravity_b[:, :2]

@wq_tasks.reward
def arm_up(view, step, joints):
    return -abs(view.robot.joint_pos[:, joints[0]])

wq_tasks.register_task(pathlib.Path(__file__).with_name("cart.yaml"))
"""


def test_a_package_of_the_users_brings_terms_and_a_task(tmp_path, monkeypatch):
    write_task(
        tmp_path,
        name="Cart-v0",
        observations=[{"term": "lean", "params": {"gain": 2}, "history": 2}],
        rewards={"arm_up": {"weight": 0.1, "joints": "arm"}},
    )
    (tmp_path / "cart_lab.py").write_text(_PLUGIN)
    (info := tmp_path / "cart_lab-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: cart-lab\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[wq_lab.plugins]\ncart = cart_lab\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    np.savez(tmp_path / "p.npz", n_layers=1, W0=np.ones((5, 4)), b0=np.ones(5))

    run = tmp_path / "run"
    done = wq(
        "evaluate", tmp_path / "p.npz", "--task", "Cart-v0", "--suite", "cruise", "--out", run
    )
    assert done.returncode == 0, done.stderr
    assert set(table(run, "episodes")["task"]) == {"Cart-v0"}
    (tmp_path / "cart_lab.py").write_text(_PLUGIN.replace("gain * view", "-gain * view"))
    assert "no longer what" in wq("replay", run).stderr


def test_a_task_file_with_rewards_learns_and_one_without_is_refused(tmp_path):
    ahead = {"forward_m_s": 0.6, "yaw_rate_rad_s": 0, "standing_fraction": 0}
    task = pickle.loads(pickle.dumps(cart(tmp_path, history={"length": 2}, commands=ahead)))
    settings = task.resolve({"ppo": {"hidden": [16], "normalize": True, "init_std": 0.3}})
    sim = open_simulator("mujoco", task, Plane(), 32)
    pack = Pack(Plan(task, "mujoco", "cpu", 32, 16, 16), sim, settings)
    pack.join(Trial("cart", 0, settings))
    (checkpoint,) = (report for _ in range(16) for report in pack.iterate())
    rewards = [point["reward/track_lin_vel"] for _, point in checkpoint.curve]
    assert rewards[-1] > rewards[0] + 0.1

    with pytest.raises(WqError, match="no rewards"):
        wq_lab.train(write_task(tmp_path, rewards={}), tmp_path / "run")
    assert not (tmp_path / "run").exists()
