"""`wq init`, on a model alone, on what Isaac Lab logs, and on mjlab's metadata."""

import copy
import math
import re
from types import SimpleNamespace

import onnx
import pytest

import wq_lab
from tests.own_robot import JOINTS, cart, driver, urdf, write_task
from tests.support import VELOCITY, mujoco_env, wq
from tests.trainer_logs import NEWTON, init, settled, trolley
from wq_common.config import read_yaml
from wq_common.errors import WqError
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_tasks.catalog import get_task
from wq_tasks.files.build import build_task
from wq_tasks.files.drafting.isaac import from_isaac


def test_a_draft_of_a_model_is_refused_until_its_todo_is_gone(tmp_path):
    write_task(tmp_path / "my cart", urdf(), {"model": "cart.urdf"})
    done = wq("init", "my cart/cart.urdf", "--out", "lab/task.yaml", cwd=tmp_path)
    assert "guesses for arm, fl_wheel" in done.stdout
    path = tmp_path / "lab/task.yaml"
    with pytest.raises(WqError, match="it is a draft"):
        get_task(path)
    assert [joint.drive for joint in settled(path).robot.joints] == ["position"] + ["velocity"] * 4
    with pytest.raises(WqError, match="already exists"):
        wq_lab.init(tmp_path / "my cart/cart.urdf", path)


def test_a_models_own_servos_and_keyframe_are_kept(tmp_path):
    servos = '<position joint="mast" kp="30" kv="2" forcerange="-5 5"/>'
    servos += "".join(f'<velocity joint="{name}" kv="0.4" forcerange="-3 3"/>' for name in "abcd")
    key = '<keyframe><key qpos="0 0 1 1 0 0 0 1 1 1 1 0.2"/></keyframe></mujoco>'
    model = trolley(mast=True).replace("</mujoco>", f"<actuator>{servos}</actuator>{key}")
    (tmp_path / "m.xml").write_text(model)
    assert len(wq_lab.init(tmp_path / "m.xml", tmp_path / "t.yaml").todo) == 1
    assert [
        (joint.drive, joint.stiffness, joint.damping, joint.effort_limit_nm, joint.default_pos)
        for joint in settled(tmp_path / "t.yaml").robot.joints
    ] == [("position", 30, 2, 5, 0.2)] + [("velocity", 0, 0.4, 3, 0)] * 4


@pytest.mark.parametrize(
    ("engine", "order"),
    [({}, ["a", "b", "c", "d", "axle"]), (NEWTON, ["a", "b", "axle", "c", "d"])],
)
def test_each_engine_sorts_limbs_by_name_and_physx_goes_level_by_level(tmp_path, engine, order):
    model = re.sub(r'name="([a-d])"', lambda m: f'name="{"dcba"["abcd".index(m[1])]}"', trolley())
    axle = '<body><joint name="axle"/><geom size="0.01"/></body>'
    model = model.replace('<joint name="b"', f'{axle}<joint name="b"')
    draft = init(tmp_path, engine | {"scene.robot.joint_ordering": None}, model)
    assert draft.document["robot"]["joints"] == order
    assert draft.document["robot"]["order_guessed"]


def test_a_guessed_order_bars_only_policies_that_were_trained_elsewhere(tmp_path):
    assert init(tmp_path, {"scene.robot.joint_ordering": None}).todo == []
    task = get_task(tmp_path / "task.yaml")
    model = onnx.load_from_string(to_onnx(driver(task)))
    onnx.save(model, tmp_path / "p.onnx")
    assert load_policy(tmp_path / "p.onnx", task.contract).contract == task.contract
    del model.metadata_props[:]
    onnx.save(model, tmp_path / "p.onnx")
    with pytest.raises(WqError, match=r"delete robot\.order_guessed"):
        load_policy(tmp_path / "p.onnx", task.contract)


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """Our velocity task in Isaac Lab's own terms, as Isaac Lab's own code logs it."""
    from isaaclab.utils.io import dump_yaml

    from benchmarks.stock_task import stock_env_cfg

    cfg = stock_env_cfg(VELOCITY, VELOCITY.resolve(), "physx", "cpu", 1)
    # A task of a user's has classes here, which log as this does.
    cfg.observations = SimpleNamespace(**cfg.observations)
    folder = tmp_path_factory.mktemp("params")
    dump_yaml(str(folder / "env.yaml"), cfg)
    dump_yaml(
        str(folder / "agent.yaml"), {"clip_actions": 50.0, "obs_groups": {"actor": ["policy"]}}
    )
    return folder / "env.yaml"


@pytest.mark.isaac
def test_a_draft_of_isaac_labs_log_plays_as_the_built_in_task(logged, tmp_path):
    assert "!!python/" in logged.read_text()
    assert wq_lab.init(VELOCITY.robot.mjcf, tmp_path / "t.yaml", source=logged).todo == []
    task = get_task(tmp_path / "t.yaml")
    assert task.action_clip == 50
    assert task.resolve()["reward.yaw_rate_variance"] == pytest.approx(0.15)
    # In the air, where the two ways of finding the tyres' undersides cannot matter.
    envs = [mujoco_env(3, {"reset.joint_pos_rad": 0.1}, each) for each in (task, VELOCITY)]
    for env in envs:
        env.sim.state.base_pos_w[:, 2] = 1.2
        env.sim.write(env.episode.age == 0)
    for step in range(8):
        ours, built_in = (env.step(env.action * 0 + [0.2, -0.3, step / 9, 0.1]) for env in envs)
        assert ours.actor_obs == pytest.approx(built_in.actor_obs, abs=1e-3)
    assert ours.reward == pytest.approx(built_in.reward, abs=1e-2)


@pytest.mark.isaac
def test_python_tags_are_never_run(logged, tmp_path):
    path = tmp_path / "env.yaml"
    path.write_text(
        f"{logged.read_text()}\nx: !!python/object/apply:os.mkdir ['{tmp_path}/made']\n"
    )
    todo = wq_lab.init(VELOCITY.robot.mjcf, tmp_path / "t.yaml", source=path).todo
    assert not (tmp_path / "made").exists()
    assert [item.split()[0] for item in todo] == ["x:", "action_clip"]


NAMES = [joint.name for joint in VELOCITY.robot.joints]


@pytest.mark.parametrize("preserve", [False, True])
@pytest.mark.isaac
def test_wheels_listed_right_then_left_are_recorded_as_isaac_lab_resolves_them(logged, preserve):
    from isaaclab.utils.string import resolve_matching_names

    env, listed = read_yaml(logged, logged=True), ["right_wheel", "left_wheel"]
    env["actions"]["wheels"] |= {"joint_names": listed, "preserve_order": preserve}
    document = from_isaac(env, NAMES).document
    document["robot"]["model"] = str(VELOCITY.robot.mjcf)
    joints = [out.joint for out in build_task(document, logged.parent, "t").contract.outputs[2:]]
    assert joints == resolve_matching_names(listed, NAMES, preserve)[1]
    assert (joints == listed) == preserve


@pytest.mark.isaac
def test_a_rot_of_0001_is_a_half_turn_before_isaac_lab_3(logged):
    new = read_yaml(logged, logged=True)
    assert new["scene"]["robot"]["init_state"]["rot"] == [0, 0, 0, 1]
    new["events"]["base"]["params"]["pose_range"]["yaw"] = [0, math.pi / 2]
    old = copy.deepcopy(new)
    old["sim"]["physx"] = old["sim"].pop("physics")
    assert from_isaac(new, NAMES).document["set"]["reset.yaw_deg"] == [0, 90]
    assert from_isaac(old, NAMES).document["set"]["reset.yaw_deg"] == [180, 270]


@pytest.mark.isaac
def test_what_cannot_be_evaluated_is_marked(logged):
    env = read_yaml(logged, logged=True)
    policy = env["observations"]["policy"]
    policy |= {"history_length": 3, "history_order": "time"}
    # The name of one of ours, on a function that could do anything.
    policy["base_ang_vel"]["func"] = "my_lab.mdp:base_ang_vel"
    policy["joint_vel"]["modifiers"] = [{"func": "isaaclab.utils.modifiers:DigitalFilter"}]
    env["actions"]["wheels"]["class_type"] = "isaaclab.envs.mdp.actions:RelativeJointPositionAction"
    env["scene"]["robot"]["actuators"]["left_thigh"]["stiffness"] = None
    draft = from_isaac(env, NAMES)
    causes = ["RelativeJoint", "from the USD", "my_lab.mdp:base_ang_vel", "modifiers"]
    assert [cause in item for cause, item in zip(causes, draft.todo, strict=True)] == [True] * 4
    assert draft.document["history"] == {"layout": "time"}
    assert {entry["history"] for entry in draft.document["observations"]} == {3}


def test_mjlabs_metadata_gives_scales_clips_and_histories(tmp_path):
    task = cart(tmp_path)
    model = onnx.load_from_string(to_onnx(driver(task)))
    metadata = {
        "joint_names": ",".join(JOINTS),
        "default_joint_pos": "0.300,0.000,0.000,0.000,0.000",
        "joint_stiffness": "20.000,0.000,0.000,0.000,0.000",
        "joint_damping": "0.500,0.300,0.300,0.300,0.300",
        "action_scale": "0.500,10.000,10.000,10.000,10.000",
        "observation_names": "base_ang_vel,joint_vel,actions,command",
        "observation_terms_scale": "0.250,1.000,1.000,2.000;2.000;0.250",
        "observation_terms_clip": "-inf;inf,-30.000;30.000,-inf;inf,-inf;inf",
        "observation_terms_history_length": "3.000,0.000,0.000,0.000",
    }
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, tmp_path / "p.onnx")
    draft = wq_lab.init(tmp_path / "cart.xml", tmp_path / "t.yaml", source=tmp_path / "p.onnx")
    assert "control_hz" in draft.todo[0]
    contract = settled(tmp_path / "t.yaml").contract
    assert contract.outputs == task.contract.outputs
    assert [(i.term, i.scale, i.clip, i.history) for i in contract.inputs] == [
        ("base_ang_vel", (0.25,) * 3, None, 3),
        ("joint_vel", (), (-30, 30), 1),
        ("last_action", (), None, 1),
        ("command", (2, 2, 0.25), None, 1),
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("p.onnx", "junk", "not Isaac Lab's"),
        ("e.yaml", "a: 1", "manager-based"),
        ("e.yaml", "", "key: value"),
    ],
)
def test_a_source_of_another_kind_is_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(WqError, match=f"{name}: .*{cause}"):
        wq_lab.init(VELOCITY.robot.mjcf, tmp_path / "t.yaml", source=tmp_path / name)
    assert not (tmp_path / "t.yaml").exists()
