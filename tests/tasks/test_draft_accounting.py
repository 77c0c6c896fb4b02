"""Nothing that a trainer logged is dropped in silence, and a stock task needs little settling."""

import random

import onnx
import pytest

import wq_lab
from tests.trainer_logs import ISAAC, RANGES, WHEELS, changed, init, play, settled, stock, trolley
from wq_common.config import read_yaml
from wq_common.errors import WqError
from wq_tasks.files.drafting.isaac import from_isaac

SPAWN = "scene.robot.spawn"
GO = "observations.policy.go"


def event(name, **params):
    return {"events.e": stock(name, params, mode="startup")}


def mass(ends, operation, **more):
    params = {"mass_distribution_params": ends, "operation": operation}
    return event("randomize_rigid_body_mass", **params, **more)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sim.gravity": [0, 0, -3.7]}, "sim.gravity"),
        ({f"{SPAWN}.mass_props": {"func": "x:y", "mass": 9}}, "mass_props.mass: 9"),
        ({f"{SPAWN}.scale": [2, 2, 2]}, "scale"),
        ({f"{SPAWN}.rigid_props": [{"disable_gravity": True}]}, "disable_gravity"),
        ({f"{SPAWN}.rigid_props.linear_damping": 0.5}, "linear_damping"),
        ({f"{SPAWN}.rigid_props.max_linear_velocity": 0.5}, "max_linear_velocity"),
        ({f"{SPAWN}.articulation_props.fix_root_link": True}, "fix_root_link"),
        ({"scene.robot.init_state.joint_vel": {".*": 2}}, "joint_vel"),
        ({"scene.terrain.physics_material.static_friction": 0.1}, "static_friction"),
        ({"scene.crate": {"class_type": "x:RigidObject", "spawn": {"size": 1}}}, "scene.crate: "),
        ({f"{GO}.delay_min_lag": 2, f"{GO}.delay_max_lag": 2}, "delay_min_lag"),
        (
            {f"{GO}.noise": {"operation": "add", "bias": 1}}
            | {"observations.policy.enable_corruption": True},
            "may shift it",
        ),
        ({"observations.policy.v": stock("base_lin_vel", {"asset_cfg": {"name": "b"}})}, "reads b"),
        ({"commands.go.class_type": "my_lab:Rounded"}, "my_lab:Rounded"),
        ({"curriculum.up": {"func": "my_lab:faster", "params": {}}}, "curriculum up"),
        ({"events.e": {"func": "my_lab:load", "params": {"kg": 4}}}, "my_lab:load"),
        (mass([4, 4], "add"), "mass_distribution_params"),
        (mass([1.5, 2], "scale"), "mass_distribution_params"),
        (mass([0, 9], "abs"), "mass_distribution_params"),
        (mass([3, 0.1], "add", distribution="gaussian"), "mass_distribution_params"),
        (event("randomize_rigid_body_com", com_range={"x": [0.1, 0.1]}), "com_range"),
        (event("apply_external_force_torque", force_range=[5, 5]), "force_range"),
        (event("randomize_rigid_body_material", static_friction_range=[0.1, 0.1]), "friction"),
        (
            event(
                "randomize_physics_scene_gravity",
                gravity_distribution_params=[[0, 0, 2], [0, 0, 3]],
                operation="add",
            ),
            "gravity",
        ),
    ],
)
def test_what_is_not_carried_over_is_one_todo(changes, cause):
    (todo,) = from_isaac(changed(ISAAC, changes), list(WHEELS)).todo
    assert cause in todo


@pytest.mark.parametrize(
    "changes",
    [
        {"sim.gravity": [0, 0, -9.80665], f"{SPAWN}.scale": [1, 1, 1], "unheard_of": None},
        mass([-1, 3], "add"),
        mass([1, 0.1], "scale", distribution="gaussian"),
        {"curriculum.up": stock("modify_reward_weight", {"term_name": "x", "weight": 1})},
    ],
)
def test_stock_values_and_what_only_concerns_training_are_no_todo(changes):
    assert from_isaac(changed(ISAAC, changes), list(WHEELS)).todo == []


@pytest.fixture(scope="module")
def go2(tmp_path_factory):
    """Isaac Lab's own rough task for the Go2, as its own code logs it."""
    from isaaclab.utils.io import dump_yaml
    from isaaclab_tasks.core.velocity.config.go2.rough_env_cfg import UnitreeGo2RoughEnvCfg
    from isaaclab_tasks.utils.hydra import resolve_presets

    path = tmp_path_factory.mktemp("params") / "env.yaml"
    dump_yaml(str(path), resolve_presets(UnitreeGo2RoughEnvCfg()))
    parts = ("hip", "thigh", "calf")
    return read_yaml(path, logged=True), [
        f"{leg}_{p}_joint" for leg in ("FL", "FR", "RL", "RR") for p in parts
    ]


@pytest.mark.isaac
def test_a_whole_stock_task_leaves_nothing_to_do(go2):
    draft = from_isaac(*go2)
    assert draft.todo == []
    assert draft.document["robot"]["free_speed"]["FL_calf_joint"] == 15.7
    assert draft.document["observations"][-1]["params"]["size_m"] == [1.6, 1.0]


@pytest.mark.isaac
def test_a_key_of_no_known_kind_is_a_todo_wherever_it_could_matter(go2):
    env, joints = go2
    places = """sim sim.physics sim.physics.solver_cfg sim.physics_material scene scene.terrain
        scene.robot scene.robot.spawn scene.robot.spawn.rigid_props scene.robot.init_state
        scene.robot.actuators.base_legs scene.height_scanner scene.height_scanner.pattern_cfg
        actions actions.joint_pos observations.policy observations.policy.joint_pos
        observations.policy.joint_pos.params commands.base_velocity commands.base_velocity.ranges
        events.push_robot events.add_base_mass.params terminations.base_contact"""
    rng = random.Random(0)
    for place in ["", *(f"{each}." for each in places.split())]:
        key = f"{place}novel_{rng.randrange(99)}"
        value = rng.choice([0, False, 0.5, "on", [1, 2], {"x": 1, "y": 2}])
        (todo,) = from_isaac(changed(env, {key: value}), joints).todo
        assert todo.startswith(f"{key}: ")


def test_the_agent_is_accounted_for_too(tmp_path):
    agent = {"clip_actions": 2, "seed": 1, "obs_groups": {"student": ["few"]}, "smoothing": 0.8}
    draft = init(tmp_path, {"observations.few.g": stock("projected_gravity")}, agent=agent)
    assert [item.split(":")[0] for item in draft.todo] == ["agent.yaml.smoothing"]
    assert [entry["term"] for entry in draft.document["observations"]] == ["projected_gravity"]


@pytest.mark.parametrize(
    ("curriculum", "forward", "yaw"),
    [(None, 0.2, 0.3), ("widen_commands", 1.5, 2), ("lin_vel_cmd_levels", 1.5, 0.3)],
)
def test_commands_have_the_ranges_that_training_ends_with(tmp_path, curriculum, forward, yaw):
    limits = RANGES | {"lin_vel_x": [-1.5, 1.5], "ang_vel_z": [-2, 2]}
    term = curriculum and {"func": f"my_lab:{curriculum}", "params": {}}
    assert init(tmp_path, {"commands.go.limit_ranges": limits, "curriculum.c": term}).todo == []
    settings = settled(tmp_path / "task.yaml").resolve()
    assert settings["command.forward_m_s.high"] == forward
    assert settings["command.yaw_rate_rad_s.low"] == -yaw


MJLAB = """
decimation: 2
episode_length_s: 8.0
sim: {njmax: 50, mujoco: {timestep: 0.005, cone: elliptic, gravity: !!python/tuple [0, 0, -9.81]}}
scene:
  entities:
    robot:
      spec_fn: !!python/name:my_lab.get_spec ''
      init_state: {pos: [0, 0, 0.08], rot: [1, 0, 0, 0], joint_pos: {ma: 0.4, .*: 0.0}}
      articulation:
        actuators:
        - {target_names_expr: [mast], stiffness: 9, damping: 0.3, effort_limit: 4, armature: 0.02,
           transmission_type: !!python/object/apply:mjlab.actuator.TransmissionType [joint],
           delay_min_lag: 2, delay_max_lag: 2}
        - {target_names_expr: ['[a-d]'], damping: 0.4, effort_limit: null, viscous_damping: 0.2,
           frictionloss: 0.0}
actions:
  hubs: {entity_name: robot, actuator_names: [d, c, b, a], preserve_order: true, scale: 8,
         offset: 0.0, use_default_offset: true}
  mast: {entity_name: robot, actuator_names: [mast], scale: 0.1, use_default_offset: true}
observations:
  actor:
    terms:
      speed:
        func: !!python/name:mjlab.envs.mdp.observations.builtin_sensor ''
        params: {sensor_name: robot/speed}
      spin:
        func: !!python/name:mjlab.envs.mdp.observations.builtin_sensor ''
        params: {sensor_name: robot/spin}
commands:
  twist:
    resampling_time_range: [2, 4]
    ranges: {lin_vel_x: [-1, 1], lin_vel_y: [0, 0], ang_vel_z: [-1, 1]}
"""


def test_mjlabs_log_plays_as_it_trained(tmp_path):
    draft = init(tmp_path, model=trolley('frictionloss="1"', mast=True), env=MJLAB)
    assert draft.todo == []
    robot = draft.document["robot"]
    assert (robot["speed_limit"], robot["delay_s"]) == (0, {"mast": 0.01})
    assert draft.document["observations"][0]["params"] == {"pos_b": [0.1, -0.05, 0.02]}
    env, step = play(tmp_path, 1, 150)
    assert [out.joint for out in env.task.contract.outputs] == [*WHEELS, "mast"]
    assert env.task.control_dt_s == 0.01
    assert env.sim.state.joint_pos[0, -1] == pytest.approx(0.5, abs=0.01)
    assert step.actor_obs[0] == pytest.approx([0.08 * 8 * 0.4 / 0.6, 0, 0, 0, 0, 0], abs=0.01)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("robot/spin", "robot/askew", "observation spin"),
        ("-9.81", "-1.62", "gravity"),
        ("armature: 0.02", "network_file: x.pt", "a network"),
        ("scale: 0.1, use_default_offset: true", "scale: 0.1", "action mast"),
    ],
)
def test_the_rest_of_mjlabs_log_is_a_todo(tmp_path, old, new, cause):
    assert cause in init(tmp_path, model=trolley(mast=True), env=MJLAB.replace(old, new)).todo[0]


def from_metadata(folder, **changes):
    metadata = {
        "joint_names": "a,b,c,d",
        "default_joint_pos": "0.000,0.000,0.000,0.000",
        "joint_stiffness": "0.400,0.400,0.400,0.400",
        "joint_damping": "0.400,0.400,0.400,0.400",
        "action_scale": "8.0",
        "observation_names": "projected_gravity",
    }
    model = onnx.ModelProto()
    onnx.helper.set_model_props(model, metadata | changes)
    onnx.save(model, folder / "p.onnx")
    (folder / "m.xml").write_text(trolley('actuatorfrcrange="-3 3"'))
    return wq_lab.init(folder / "m.xml", folder / "task.yaml", source=folder / "p.onnx")


def test_equal_gains_in_metadata_are_a_velocity_drive(tmp_path):
    assert "a, b, c, d are taken for velocity drives" in from_metadata(tmp_path).todo[-1]
    env, _ = play(tmp_path, 1)
    assert env.sim.state.joint_vel[0] == pytest.approx(8, rel=0.01)


@pytest.mark.parametrize(
    ("stiffness", "damping", "cause"),
    [
        ("1.000,1.000,1.000,1.000", "-0.000,-0.000,-0.000,-0.000", "plain motors"),
        ("9.000", "0.500", "say whose"),
    ],
)
def test_gains_that_metadata_does_not_tell_are_left_out(tmp_path, stiffness, damping, cause):
    draft = from_metadata(tmp_path, joint_stiffness=stiffness, joint_damping=damping)
    assert cause in draft.todo[2]
    assert not draft.document["robot"].keys() & {"stiffness", "damping"}


def test_metadata_of_no_known_kind_is_a_todo(tmp_path):
    draft = from_metadata(tmp_path, run_path="local", anchor_body_name="deck")
    assert draft.todo[-1].startswith("anchor_body_name: 'deck'")
    assert "run_path" not in str(draft.todo)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sim.dt": 0}, "not Isaac Lab's"),
        ({"actions.hubs.asset_name": "robbot"}, "did you mean 'robot'"),
        ({"scene.robot.joint_ordering": ["a", "e"]}, "joint_ordering: unknown joint 'e'"),
        ({"actions.hubs.joint_names": ["("]}, "action hubs: .* not a regular expression"),
    ],
)
def test_a_log_that_makes_no_sense_is_refused_in_one_line(tmp_path, changes, cause):
    with pytest.raises(WqError, match=f"env.yaml: .*{cause}"):
        init(tmp_path, changes)
