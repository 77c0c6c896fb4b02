"""A run folder drafts a whole trainable task: rewards, critic, falls and the learner's keys."""

import os
from pathlib import Path

import pytest

import wq_lab
from tests.conftest import REFERENCE
from tests.sims import walker
from tests.support import mujoco_env
from tests.trainer_logs import changed, init
from wq_common.errors import WqError
from wq_tasks.catalog import get_task
from wq_tasks.files.drafting.init import left_out
from wq_tasks.plugins import CATALOG


def whole(folder, model, run):
    """Return the task of a run that drafts with nothing to do or left out, after a few steps."""
    draft = wq_lab.init(model, folder / "task.yaml", source=run)
    assert draft.todo + left_out(draft) == []
    env = mujoco_env(2, task=get_task(folder / "task.yaml"))
    for _ in range(3):
        assert not env.step(env.action).blew_up.any()
    return env.task


@pytest.mark.once
@pytest.mark.parametrize(
    ("run", "widths", "rewards"),
    [
        ("go1/mjlab-run", (48, 72), 10),
        ("go1/mjlab-rough", (235, 259), 13),
        ("g1/mjlab-flat", (99, 111), 13),
    ],
)
def test_mjlabs_stock_runs_draft_whole(tmp_path, run, widths, rewards):
    folder = Path(os.environ.get("WQ_REFERENCE", REFERENCE)) / run
    if not folder.is_dir():
        pytest.skip(f"there is no {folder}")
    task = whole(tmp_path, folder.with_name(f"{folder.parent.name}.xml"), folder)
    assert (task.contract.obs_width, task.critic_width, len(task.rewards)) == (*widths, rewards)
    assert task.resolve()["ppo.hidden"] == (512, 256, 128)


def humanoid():
    """Return balls on hinges, under the names of the G1 that Isaac Lab's recipe is for."""

    def chain(names, start, step, mass, tip=""):
        for name in reversed(names):
            at = start if name == names[0] else step
            tip = f"""<body name="{name}_link" pos="{at}"><joint name="{name}_joint" range="-2 2"
                axis="0 1 0" actuatorfrcrange="-99 99"/><geom size="0.03"/>
                <inertial pos="0 0 0" mass="{mass}" diaginertia="0.1 0.1 0.1"/>{tip}</body>"""
        return tip

    def both(parts, x_y_z, step):
        return "".join(
            chain([f"{side}_{part}" for part in parts.split()], x_y_z.format(sign), step, 0.5)
            for side, sign in (("left", ""), ("right", "-"))
        )

    arm = "shoulder_pitch shoulder_roll shoulder_yaw elbow_pitch elbow_roll zero one two three"
    arms = both(f"{arm} four five six", "0 {}0.2 0.2", "0 0 -0.03")
    leg = "hip_pitch hip_roll hip_yaw knee ankle_pitch ankle_roll"
    return f"""<mujoco><compiler angle="radian"/><worldbody><body name="pelvis"><freejoint/>
        <geom size="0.05" mass="5"/>{both(leg, "0 {}0.1 -0.1", "0 0 -0.12")}
        {chain(["torso"], "0 0 0.1", "", 5, arms)}</body></worldbody></mujoco>"""


@pytest.mark.isaac
@pytest.mark.parametrize(
    ("name", "width", "rewards", "hidden"),
    [
        ("Flat-UnitreeGo2", 48, 10, (128, 128, 128)),
        ("Rough-UnitreeGo2", 235, 9, (512, 256, 128)),
        ("Flat-G1", 123, 16, (256, 128, 128)),
        ("Rough-G1", 310, 15, (512, 256, 128)),
    ],
)
def test_isaac_labs_stock_configurations_draft_whole(tmp_path, name, width, rewards, hidden):
    from isaaclab.utils.io import dump_yaml
    from isaaclab_tasks.utils import load_cfg_from_registry, resolve_presets

    for file, kind in (("env", "env"), ("agent", "rsl_rl")):
        cfg = load_cfg_from_registry(f"Isaac-Velocity-{name}", f"{kind}_cfg_entry_point")
        dump_yaml(str(tmp_path / "params" / f"{file}.yaml"), resolve_presets(cfg))
    (tmp_path / "g1.xml").write_text(humanoid())
    task = whole(
        tmp_path, tmp_path / "g1.xml" if "G1" in name else CATALOG / "go2/go2.xml", tmp_path
    )
    assert (task.contract.obs_width, task.critic_width, len(task.rewards)) == (
        width,
        width,
        rewards,
    )
    assert (task.resolve()["ppo.hidden"], task.envs) == (hidden, 4096)
    assert [term.name for term in task.terminations] == ["contact", "collapse"]


def mjlab(name, weight=None, **params):
    term = {"func": f"mjlab.tasks.velocity.mdp:{name}", "params": params}
    return term if weight is None else term | {"weight": weight}


def contact(name, mode, pattern, history=0):
    primary = {"mode": mode, "pattern": pattern, "entity": "robot"}
    ground = {"mode": "body", "pattern": "terrain", "entity": None}
    return {"name": name, "primary": primary, "secondary": ground, "history_length": history}


MJLAB = {
    "decimation": 4,
    "episode_length_s": 8,
    "sim": {"mujoco": {"timestep": 0.005}},
    "scene": {
        "entities": {
            "robot": {
                "init_state": {"pos": [0, 0, 0.33], "rot": [1, 0, 0, 0], "joint_pos": {".*": 0}},
                "articulation": {
                    "actuators": [
                        {"target_names_expr": ".*", "stiffness": 9, "damping": 1, "effort_limit": 9}
                    ]
                },
            }
        },
        "sensors": [
            contact("pads", "geom", [".*_pad"]),
            contact("front", "subtree", "f._calf"),
            contact("legs", "subtree", ".*_thigh", 4),
            contact("shins", "geom", ".*_shin", 2),
        ],
    },
    "actions": {"a": {"entity_name": "robot", "actuator_names": ".*", "use_default_offset": True}},
    "observations": {
        "actor": {"terms": {"down": mjlab("foot_contact", sensor_name="pads")}},
        "critic": {
            "terms": {
                "same": mjlab("foot_contact", sensor_name="pads"),
                "air": mjlab("foot_air_time", sensor_name="front"),
                "secret": {"func": "my_lab:secret"},
            }
        },
    },
    "rewards": {
        "knock": mjlab("self_collision_cost", -1, sensor_name="shins", force_threshold=5),
        "idle": mjlab("soft_landing", 0, sensor_name="pads"),
        "limbs": mjlab("self_collision_cost", -1, sensor_name="legs"),
        "newer": mjlab("soft_landing", -1, sensor_name="pads", power=2),
        "own": {"func": "my_lab:upright", "weight": 1, "params": {"std": 1}},
    },
    "terminations": {"hit": mjlab("illegal_contact", sensor_name="front")},
}


def test_what_has_no_equal_is_left_out_and_said_to_be(tmp_path):
    draft = init(tmp_path, model=walker.MJCF, env=MJLAB)
    document, causes = draft.document, ["my_lab:secret", "links below", "power", "my_lab:upright"]
    assert draft.todo == []
    assert all(cause in note for cause, note in zip(causes, left_out(draft), strict=True))
    assert document["robot"]["feet"] == "shape:.*_pad"
    assert document["privileged"] == [
        {"term": "foot_air_time", "name": "air", "params": {"feet": "body:f._calf"}}
    ]
    knock = {"parts": "shape:.*_shin", "above_n": 5, "count": "steps", "steps": 2}
    assert document["rewards"] == {"knock": {"term": "contacts", "weight": -1, "params": knock}}
    assert document["terminations"]["also"][0]["params"]["above_n"] == 0
    assert any('To use it, add: {"term": "landing_force"' in note for note in draft.notes)


def test_weights_that_mjlab_paid_by_the_step_are_made_per_second(tmp_path):
    env = changed(MJLAB, {"scale_rewards_by_dt": False})
    assert init(tmp_path, model=walker.MJCF, env=env).document["rewards"]["knock"]["weight"] == -50


NETWORK = {"hidden_dims": [9, 7], "activation": "tanh", "obs_normalization": True}
AGENTS = {
    "5": {"actor": NETWORK | {"distribution_cfg": {"init_std": 0.4}}, "critic": NETWORK},
    "2": {
        "empirical_normalization": True,
        "policy": {"class_name": "ActorCritic", "init_noise_std": 0.4, "activation": "tanh"}
        | dict.fromkeys(("actor_hidden_dims", "critic_hidden_dims"), (9, 7)),
    },
}


@pytest.mark.parametrize("version", AGENTS)
def test_the_agent_becomes_the_learners_keys(tmp_path, version):
    algorithm = {"schedule": "fixed", "entropy_coef": 0, "gamma": 0.9, "num_mini_batches": 3}
    agent = AGENTS[version] | {"algorithm": algorithm, "max_iterations": 70}
    draft = init(tmp_path, {"scene.num_envs": 96}, agent=agent | {"num_steps_per_env": 12})
    assert draft.todo + left_out(draft) == []
    task = get_task(tmp_path / "task.yaml")
    expected = {"hidden": (9, 7), "activation": "tanh", "init_std": 0.4, "adaptive": False}
    expected |= {"normalize": True, "normalize_iterations": 70, "entropy_weight": 0, "gamma": 0.9}
    expected |= {"minibatches": 3, "steps_per_env": 12}
    assert {key: task.resolve()[f"ppo.{key}"] for key in expected} == expected
    assert (task.envs, task.iterations) == (96, 70)


def test_what_our_learner_lacks_is_said_and_is_no_todo(tmp_path):
    actor = NETWORK | {"activation": "selu", "rnn_type": "lstm"}
    agent = {"actor": actor, "critic": {"hidden_dims": [5]}, "algorithm": {"rnd_cfg": {"a": 1}}}
    draft = init(tmp_path, agent=agent)
    assert draft.todo == []
    causes = ["selu", "actor.rnn_type", "critic.hidden_dims", "rnd_cfg"]
    assert all(cause in note for cause, note in zip(causes, left_out(draft), strict=True))


def test_a_runs_last_checkpoint_tells_how_far_its_commands_got(tmp_path):
    stages = [{"step": step, "lin_vel_x": [-1, step / 240]} for step in (240, 480, 720)]
    curriculum = mjlab("commands_vel", command_name="go", velocity_stages=stages)
    command = {"resampling_time_range": [4, 4], "ranges": {"lin_vel_x": [-1, 0.5]}}
    command["ranges"] |= {"lin_vel_y": [0, 0], "ang_vel_z": [0, 0]}
    (run := tmp_path / "my run" / "params").mkdir(parents=True)
    init(run, {"curriculum.c": curriculum, "commands.go": command}, walker.MJCF, MJLAB)
    for name in ("model_9.pt", "model_25.pt", "model_best.pt"):
        (run.parent / name).touch()
    draft = wq_lab.init(run / "m.xml", tmp_path / "t.yaml", source=run.parent)
    assert draft.document["commands"]["forward_m_s"] == [-1, 2]
    with pytest.raises(WqError, match=r"no params/env.yaml.*such as .*my run"):
        wq_lab.init(run / "m.xml", tmp_path / "u.yaml", source=tmp_path)
