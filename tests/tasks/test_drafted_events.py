"""A trainer's commands and events become the keys that draw the same."""

import pytest

from tests.trainer_logs import init, settled, stock, trolley
from wq_tasks.settings import parse
from wq_tasks.world import at_iteration

pytestmark = pytest.mark.once

# The wheels' bodies are named as their joints.
MODEL = trolley().replace("<body pos", "<body name={!r} pos").format(*"abcd")
AROUND = [-0.5, 0.5]


def drafted(folder, changes):
    draft = init(folder, changes, MODEL)
    assert draft.todo == []
    return draft.notes, settled(folder / "task.yaml")


def event(kind, bodies=None, mode="reset", **params):
    asset = {"asset_cfg": {"name": "robot", "body_names": bodies}}
    return {"events.e": stock(kind, params | asset, mode=mode, interval_range_s=[1, 3])}


def mass(bodies, ends, operation="scale", **more):
    params = {"mass_distribution_params": ends, "operation": operation}
    return event("randomize_rigid_body_mass", bodies, **params, **more)


@pytest.mark.parametrize(
    ("changes", "keys"),
    [
        (
            event(
                "reset_root_state_uniform",
                pose_range={"x": AROUND, "y": AROUND, "z": [0, 0.2], "roll": [-3.14, 3.14]},
                velocity_range=dict.fromkeys(("x", "y", "z"), AROUND),
            ),
            {"reset": {"xy_m": 0.5, "lift_m": [0, 0.2], "lin_vel_m_s": 0.5}}
            | {"reset.roll_deg": [-179.9, 179.9], "reset.pitch_deg": 0},
        ),
        (
            event("reset_joints_by_scale", position_range=[0.5, 1.5], velocity_range=[0, 0]),
            {"reset.joint_scale": [0.5, 1.5]},
        ),
        (
            event("reset_joints_by_offset", position_range=AROUND, velocity_range=[-2, 2]),
            {"reset": {"joint_pos_rad": 0.5, "joint_vel_rad_s": 2}},
        ),
        (
            event("push_by_setting_velocity", velocity_range={"z": AROUND, "yaw": [-2, 2]}),
            {"push": {"interval_s": [1, 3], "up_m_s": 0.5, "tilt_rad_s": 0, "yaw_rad_s": 2}},
        ),
        (
            event("apply_external_force_torque", "deck", force_range=[-9, 9], torque_range=[0, 0]),
            {"physics": {"force_n": [-9, 9], "torque_nm": 0}},
        ),
        (event("apply_external_force_torque", "a", force_range=[0, 0], torque_range=[0, 0]), {}),
        (
            event(
                "randomize_actuator_gains", damping_distribution_params=[0.5, 2], operation="scale"
            ),
            {"physics.damping_scale": [0.5, 2]},
        ),
        (mass("deck", [-1, 3], "add"), {"physics.added_mass_kg": [-1, 3]}),
        (mass("^(?!.*deck).*", [0.7, 1.3]), {"physics.link_mass_scale": [0.7, 1.3]}),
        (
            mass(["deck", "b"], [0.8, 1.25], distribution="log_uniform"),
            {"physics": {"mass_scale": [0.8, 1.25], "body.b.mass_scale": [0.8, 1.25]}},
        ),
        (
            event("randomize_rigid_body_com", "deck", com_range={"x": AROUND, "z": [0, 0.1]}),
            {"physics": {"com_shift_m": AROUND, "com_up_m": [0, 0.1]}},
        ),
        (
            event("randomize_rigid_body_com", "c", com_range={"y": AROUND}),
            {"physics.body.c.com_left_m": AROUND},
        ),
        (
            event(
                "randomize_rigid_body_material",
                static_friction_range=[0.3, 1],
                dynamic_friction_range=[0.3, 0.8],
                restitution_range=[0, 0.5],
            ),
            {"physics": {"friction": [0.3, 1], "dynamic_friction": [0.3, 0.8]}}
            | {"physics.restitution": [0, 0.5]},
        ),
        (
            {"commands.go.resampling_time_range": [3, 8], "commands.go.heading_command": True}
            | {"commands.go.rel_heading_envs": 0.3, "commands.go.heading_control_stiffness": 2},
            {"command": {"period_s": 5.5, "period_spread_s": 2.5}}
            | {"command.heading_fraction": 0.3, "command.heading_gain": 2},
        ),
        (
            {"commands.go.class_type": "robot_lab.mdp:UniformThresholdVelocityCommand"},
            {"command.dead_band_m_s": 0.2},
        ),
    ],
)
def test_a_stock_event_or_command_sets_its_keys_and_no_others(tmp_path, changes, keys):
    usual_notes, plain = drafted(tmp_path, {})
    notes, task = drafted(tmp_path, changes)
    assert task.resolve() == plain.resolve() | parse(task.schema, keys)
    assert [note for note in notes if "each suite sets" not in note] == usual_notes


def test_without_events_training_meets_only_the_robot_as_built(tmp_path):
    task = drafted(tmp_path, {})[1]
    values = task.resolve()
    assert all(values[key] == task.nominal[key] for key in values if key.startswith("physics."))
    assert not any(values[key] for key in values if key.startswith("reset."))


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        (mass("nothing", [0.5, 2]), "left out"),
        (mass("deck", [0.5, 2]), "physics.mass_scale is log_uniform here"),
        (mass("deck", [-5, 5], "add"), "does not reach as far"),
        (event("apply_external_force_torque", "a", force_range=AROUND), "left out"),
        (event("push_by_setting_velocity", velocity_range={"x": [0, 1]}), "evenly around zero"),
        (
            {"events.f": mass("deck", [0, 1], "add")["events.e"]} | mass("deck", [0, 2], "add"),
            "event e draws is left out",
        ),
        ({"commands.go.rel_world_envs": 0.5}, "rel_world_envs"),
    ],
)
def test_what_is_drawn_otherwise_here_is_noted_and_still_loads(tmp_path, changes, note):
    assert any(note in each for each in drafted(tmp_path, changes)[0])


@pytest.mark.parametrize(("checkpoint", "judged"), [(None, 1), (4, 1), (7, 2), (30, 3)])
def test_stages_are_trained_and_suites_have_the_one_that_the_run_reached(
    tmp_path, checkpoint, judged
):
    if checkpoint:
        (tmp_path / f"model_{checkpoint}.pt").touch()
    stages = [{"step": 50 * n, "lin_vel_x": [0, n + 1]} for n in range(3)]
    changes = {"curriculum.c": stock("commands_vel", {"velocity_stages": stages})}
    assert not init(tmp_path, changes, agent={"clip_actions": 1, "num_steps_per_env": 10}).todo
    task = settled(tmp_path / "task.yaml")
    key = "command.forward_m_s.high"
    assert task.nominal[key] == judged
    assert [at_iteration(task.resolve(), n)[key] for n in (0, 4, 5, 9, 10)] == [1, 1, 2, 2, 3]
