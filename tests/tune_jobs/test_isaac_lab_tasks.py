"""An outside project is swept in real Isaac Lab, and its trace tells a bad port from a good one."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import wq_lab
import wq_tasks
from tests.support import table, wq
from tune_jobs.search.isaac_lab import read_request
from tune_jobs.search.spec import load_sweep
from tune_jobs.search.sweep_file import SweepFile
from tune_jobs.training.messages import Checkpoint, Plan, Trial
from tune_jobs.training.stock.keys import read_keys, require_one_contract
from tune_jobs.training.stock.survey import survey
from wq_common.config import read_yaml, validate
from wq_common.errors import WqError
from wq_evaluators.policies.load import load_policy
from wq_evaluators.port.check import check_port
from wq_onboard import frames
from wq_tasks.files.build import build_task
from wq_tasks.sims.isaac.foreign import project
from wq_tasks.sims.port_trace import PortTrace

pytestmark = pytest.mark.isaac

EXAMPLE = Path(__file__).parents[2] / "examples" / "dicycle"
MODEL = (EXAMPLE / "dicycle.xml").read_text()
FLIPPED = MODEL.replace('<joint name="left_wheel"/>', '<joint name="left_wheel" axis="0 -1 0"/>')
WITHOUT_OWN_TERMS = {"env.observations.policy.charge": False, "env.terminations.heat": None}


@wq_tasks.observation
def gyro_in_the_world(view):
    return frames.to_world(view.rotation, view.robot.base_ang_vel_b)


@wq_tasks.observation
def origin_velocity(view):
    return view.com_lin_vel_b - np.cross(view.robot.base_ang_vel_b, [0, 0, -0.07])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("dicycle") / "run"
    keys = {
        "trials": 2,
        "envs": 16,
        "iterations": 2,
        "evaluation.every": 1,
        "evaluation.episodes": 2,
        "pruning.enabled": "false",
        "agent.run_name": "a",
        "agent.actor.hidden_dims": "[12]",
    }
    sets = [part for key, value in keys.items() for part in ("--set", f"{key}={value}")]
    done = wq("sweep", EXAMPLE / "sweep.yaml", "--out", out, *sets)
    assert done.returncode == 0, done.stderr
    return out


@pytest.fixture(scope="module")
def trace(run):
    return PortTrace.read(run / "best/port.trace")


@pytest.fixture
def document(run):
    return read_yaml(run / "task.yaml")


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(EXAMPLE)])


def request_for(task="Dicycle-Velocity-v0", section=None, **file):
    section = section or {"model": "dicycle.xml"}
    section |= {"module": "tests.isaac_project", "project": str(EXAMPLE)}
    file = validate(SweepFile, {"task": task, "sim": "physx", "isaac_lab": section, **file})
    return read_request(file, "cpu", {})


def surveyed(*arguments, **file):
    sent = []
    survey(request_for(*arguments, **file), sent.append)
    return sent[0]


def faults(document, trace):
    found = check_port(build_task(document, Path(), "planted"), trace).faults
    return [(fault.term, fault.cause) for fault in found]


def entry(document, name):
    return next(each for each in document["observations"] if each.get("name") == name)


def test_the_example_is_swept_in_physx_and_ranked_in_mujoco(run):
    trials, episodes = table(run, "trials"), table(run, "episodes")
    assert (
        trials[["state", "engine", "iterations"]].values.tolist()
        == [["finished", "physx-5", 2]] * 2
    )
    assert trials["env.rewards.tilt.weight"].between(-5, -0.1).all()
    assert trials["env.rewards.tilt.weight"].nunique() == 2
    assert trials["env_steps"].tolist() == [2 * 16 * 24] * 2
    assert len(episodes) == 2 * 2 * 2
    assert set(episodes.sim) == {"mujoco"}
    assert episodes.suite_id.nunique() == episodes.model_id.nunique() == 1
    assert {standing.policy_name[:4] for standing in wq_lab.rank(run)} == {"t000", "t001"}
    # Both have the same `run_name`.
    for trial in ("t000", "t001"):
        saved = torch.load(run / "checkpoints" / trial / "model_2.pt", weights_only=True)
        assert saved["actor_state_dict"]["mlp.0.weight"].shape == (12, 48)
    recipe = read_yaml(run / "best/sweep.yaml")
    assert recipe["isaac_lab"]["project"] == str(EXAMPLE.resolve())
    assert recipe["set"]["env.rewards.tilt.weight"] in trials["env.rewards.tilt.weight"].tolist()


def test_the_contract_has_the_order_that_isaac_lab_resolved(run):
    contract = wq_tasks.get_task(run / "task.yaml").contract
    # The project lists the right wheel first, without `preserve_order`.
    assert [(out.joint, out.scale, out.offset) for out in contract.outputs] == [
        ("left_wheel", 5, 0),
        ("right_wheel", 5, 0),
        ("mast", 0.25, 0.3),
    ]
    speeds = contract.inputs[4]
    assert (speeds.scale, speeds.clip, speeds.history) == ((0.1,) * 3, (-20, 20), 3)
    assert (contract.action_clip, contract.control_period_s) == (3, 0.02)


def test_the_run_is_checked_evaluated_and_exported_without_isaac_lab(run, tmp_path):
    script = f"""
import sys, wq_lab
run, out = {str(run)!r}, {str(tmp_path)!r}
checked = wq_lab.check_port(run + "/task.yaml", run + "/best/port.trace")
assert str(checked).startswith("The port matches its trace.")
wq_lab.evaluate(run, run + "/task.yaml", "nominal", out + "/again", episodes=2)
wq_lab.export(run, out + "/bundle")
assert not any(name.startswith(("isaaclab", "dicycle")) for name in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    again = table(tmp_path / "again", "episodes")
    swept = table(run, "episodes").merge(again, on=["policy_id", "episode", "suite_id", "model_id"])
    assert len(swept) == 2
    assert swept.score_x.tolist() == swept.score_y.tolist()
    assert (tmp_path / "bundle/policy.onnx").is_file()


def swap_terms(document):
    document["observations"][:2] = document["observations"][1::-1]


def change(name, **values):
    return lambda document: entry(document, name).update(values)


def wheels(**values):
    return lambda document: document["actions"][0].update(values)


EVERY_TERM = "gyro, gravity, command, mast_angle, speeds, actions"
WHEEL_ACTIONS = ["action of left_wheel", "action of right_wheel"]
PLANTED = {
    "joint order": (
        change("speeds", joints=["right_wheel", "mast", "left_wheel"]),
        ["speeds"],
        "order",
    ),
    "sign": (change("gravity", scale=-1), ["gravity"], "sign"),
    "frame": (change("gyro", term="gyro_in_the_world"), ["gyro"], "frame"),
    "scale": (change("speeds", scale=0.05), ["speeds"], "scale"),
    "default pose": (
        lambda document: document["robot"].update(default_pose={"mast": 0.25}),
        ["mast_angle", "action of mast"],
        "default pose",
    ),
    "history by time": (
        lambda d: d.update(history={"layout": "time"}),
        [EVERY_TERM],
        "history layout",
    ),
    "history backwards": (
        lambda d: d.update(history={"order": "newest_first"}),
        None,
        "history layout",
    ),
    "history from zeros": (lambda d: d.update(history={"start": "zeros"}), None, "history layout"),
    "history too short": (
        lambda d: [each.update(history=2) for each in d["observations"]],
        ["observations"],
        "history layout",
    ),
    "term order": (swap_terms, ["gravity", "gyro"], "order"),
    "wrong joint": (change("mast_angle", joints=["left_wheel"]), ["mast_angle"], "order"),
    "clip": (change("speeds", clip=[-1, 1]), ["speeds"], "clip"),
    "missing term": (lambda document: document["observations"].pop(3), ["speeds"], "width"),
    "action order": (wheels(joints=["right_wheel", "left_wheel"]), WHEEL_ACTIONS[::-1], "order"),
    "action sign": (wheels(scale={"left_wheel": -5, "right_wheel": 5}), WHEEL_ACTIONS[:1], "sign"),
    "action scale": (wheels(scale=4), WHEEL_ACTIONS, "scale"),
    "gain": (lambda d: d["robot"]["stiffness"].update(mast=5), ["mast"], "stiffness"),
    "rate": (lambda document: document.update(control_hz=100), ["control_hz"], "rate"),
}


@pytest.mark.parametrize(("plant", "terms", "cause"), PLANTED.values(), ids=PLANTED)
def test_a_planted_fault_is_named_and_nothing_else_is(document, trace, plant, terms, cause):
    plant(document)
    found = faults(document, trace)
    if cause == "stiffness":
        assert found.pop() == ("mast", "motion")
    assert {each for _, each in found} == {cause}
    assert terms is None or [term for term, _ in found] == terms


def test_several_faults_are_each_named(document, trace):
    for name in ("sign", "frame", "scale", "default pose", "history by time"):
        PLANTED[name][0](document)
    assert {cause for _, cause in faults(document, trace)} == {
        "sign", "frame", "scale", "default pose", "history layout"
    }  # fmt: skip


def test_any_one_wrong_factor_is_found_in_its_term(run, trace):
    task = wq_tasks.get_task(run / "task.yaml")

    @given(
        st.sampled_from([0, 1, 4, 5]), st.integers(0, 2), st.sampled_from([-2, -1, 0, 0.9, 57.3])
    )
    def check(index, column, factor):
        actor, term = list(task.actor), task.actor[index]
        scale = list(term.input.scale or [1.0] * 3)
        scale[column] *= factor
        actor[index] = replace(term, scale=tuple(scale))
        (fault,) = check_port(replace(task, actor=tuple(actor)), trace).faults
        assert (fault.term, fault.cause) == (term.name, "sign" if factor < 0 else "scale")

    check()


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (FLIPPED, [("left_wheel", "sign", True)]),
        (MODEL.replace('range="-1 1"', 'range="-1 1" axis="1 0 0"'), [("mast", "frame", True)]),
        (
            MODEL.replace('mass="4"', 'mass="4.2"'),
            [("robot", "mass", False), ("hull", "mass", False)],
        ),
        (MODEL.replace('mass="4"', 'mass="5"'), [("robot", "mass", True), ("hull", "mass", True)]),
        (MODEL.replace('range="-1 1"', 'range="-1 2"'), [("mast", "upper limit", False)]),
        (
            MODEL.replace('"0 0 -0.07"', '"0.05 0 -0.07"'),
            [("hull", "centre of mass", True), ("robot", "centre of mass", False)],
        ),
    ],
    ids=["flipped", "turned", "a little heavy", "heavy", "limit", "balance"],
)
def test_the_two_models_are_compared(document, trace, tmp_path, model, expected):
    (tmp_path / "dicycle.xml").write_text(model)
    document["robot"]["model"] = "dicycle.xml"
    found = check_port(build_task(document, tmp_path, "other"), trace).findings
    of_steps = ("motion", "time step", "not tested")
    assert [(f.term, f.cause, f.fault) for f in found if f.cause not in of_steps] == expected


def test_a_policy_whose_port_fails_is_not_ranked(run, document, tmp_path):
    (tmp_path / "dicycle.xml").write_text(FLIPPED)
    document["robot"]["model"] = "dicycle.xml"
    (task := tmp_path / "task.yaml").write_text(json.dumps(document))
    with pytest.raises(WqError, match=r"(?s)not ranked.*left_wheel: sign"):
        wq_lab.evaluate(run, task, "cruise", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    done = wq("check", "--task", task, "--trace", run / "best/port.trace")
    assert done.returncode == 1
    assert "FAULT left_wheel: sign" in done.stdout


def test_a_damaged_trace_is_refused(run, tmp_path):
    shutil.copy(run / "best/policy.onnx", tmp_path)
    (tmp_path / "port.trace").write_bytes((run / "best/port.trace").read_bytes()[:5000])
    with pytest.raises(WqError, match="is not a trace"):
        wq_lab.evaluate(tmp_path / "policy.onnx", run / "task.yaml", "cruise", tmp_path / "out")


def test_stock_assets_stay_local_and_a_bad_port_stops_the_sweep(tmp_path):
    (tmp_path / "dicycle.xml").write_text(FLIPPED)
    keys = {
        "task": "StockAssets-v0",
        "isaac_lab.module": "tests.isaac_project",
        "isaac_lab.model": str(tmp_path / "dicycle.xml"),
    }
    with pytest.raises(WqError, match=r"(?s)nothing was trained.*FAULT left_wheel: sign"):
        load_sweep(EXAMPLE / "sweep.yaml", keys)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ({"set": {"env.rewards.tilts.weight": -1}}, "in env.rewards, unknown name 'tilts'; did"),
        ({"set": {"env.rewards.tilt.wieght": -1}}, "did you mean 'weight'"),
        ({"set": {"env.scene.num_envs": 8}}, "use envs"),
        ({"set": {"reward.tilt": -1}}, "unknown key 'reward.tilt'"),
        ({"space": {"agent.algorithm.num_mini_batches": {"choices": [2.5]}}}, "valid integer"),
        ({"space": {"env.rewards.tilt.weight": {"low": 1, "high": 2}}}, "would reverse it"),
        ({"space": {"env.rewards.tilt": {"low": -2, "high": -1}}}, "it is a section"),
        ({"space": {"env.seed": {"choices": [1, 2]}}}, "use seed"),
        ({"sampler": "pbt", "space": {"agent.actor.activation": {"choices": ["elu"]}}}, "pbt"),
        ({"sim": "mujoco"}, "trains with --sim newton, physx or isaacsim"),
        ({"task": "Dicycle-Velocity-v1"}, "did you mean 'Dicycle-Velocity-v0'"),
    ],
)
def test_a_bad_key_is_refused_before_anything_starts(file, message):
    def read():
        request = request_for(**file)
        read_keys(project.load_configs(request.project), request)

    with pytest.raises(WqError, match=message):
        read()


def test_an_asset_on_a_server_is_refused():
    configs = project.load_configs(request_for().project)
    with pytest.raises(WqError, match=r"env\.scene\.robot\.spawn\.usd_path .* on a server"):
        project.configure(configs, {"env.scene.robot.spawn.usd_path": "https://a.invalid/r.usd"})


def test_overrides_reach_ranges_patterns_and_whole_terms():
    settings = {
        "env.commands.velocity.ranges.lin_vel_x.1": 2.0,
        "env.commands.velocity.ranges.lin_vel_x": (-0.5, 0.5),
        "env.events.push.params.velocity_range.x": (0.0, 1.0),
        "env.events.payload.params.operation": "scale",
        "env.events.payload": False,
    }
    env = (configs := project.load_configs(request_for().project))["env"]
    project.configure(configs, settings)
    assert env.commands.velocity.ranges.lin_vel_x == (-0.5, 2.0)
    assert env.events.push.params["velocity_range"]["x"] == (0.0, 1.0)
    assert env.events.payload is None


def test_only_keys_that_leave_the_contract_alone_may_be_swept():
    free = [
        "env.observations.policy.gyro.noise.n_max",
        "env.observations.critic.velocity.scale",
        "env.scene.robot.actuators.mast.armature",
        "env.commands.velocity.ranges.lin_vel_x.1",
        "agent.actor.hidden_dims",
    ]
    require_one_contract(free, ["policy"])
    for key in (
        "env.actions.wheels.scale",
        "env.observations.policy.history_length",
        "env.observations.policy.gyro",
        "env.decimation",
        "env.scene.robot.actuators.mast.stiffness",
        "env.scene.robot.init_state.joint_pos.mast",
        "agent.clip_actions",
    ):
        with pytest.raises(WqError, match="changes what a policy reads or drives"):
            require_one_contract([key], ["policy"])


def test_terms_that_cannot_be_evaluated_are_refused():
    with pytest.raises(WqError, match=r"(?s)observation charge is .*:battery.*Termination heat"):
        surveyed("OwnTerms-v0")


def test_a_rotation_in_isaac_lab_2s_order_is_refused(run):
    keys = {"env.scene.robot.init_state.rot": [1, 0, 0, 0], "env.terminations.tilt": False}
    with pytest.raises(WqError, match=r"init_state\.rot tilts the base"):
        surveyed(set=keys)
    with pytest.raises(WqError, match="base: frame: training starts it tilted by 180 degrees"):
        surveyed(section={"task_file": str(run / "task.yaml")}, set=keys)


@pytest.fixture(scope="module")
def foreign():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLE)
        keys = {
            **WITHOUT_OWN_TERMS,
            "env.scene.robot.actuators.mast.armature": 0.03,
            "env.observations.policy.history_order": "time",
            "agent.num_steps_per_env": 4,
        }
        space = {
            "env.rewards.fragile.params.breaks_at_step": {"choices": [9, 99]},
            "env.commands.velocity.ranges.lin_vel_x.1": {"low": 2, "high": 3},
        }
        return surveyed("OwnTerms-v0", set=keys, space=space), keys


def test_a_sweep_says_what_keeps_its_task_out_of_packs(foreign):
    assert "\n- Reward spin is left out of training" in foreign[0].notes[-1]
    assert "packed.yaml" not in foreign[0].files


def test_a_task_that_drafts_whole_leaves_a_file_for_packs(tmp_path):
    trainer = surveyed(set={"env.rewards.spin": False})
    assert "wq sweep RUN/packed.yaml" in trainer.notes[-1]
    (tmp_path / "packed.yaml").write_bytes(trainer.files["packed.yaml"])
    packed = wq_tasks.get_task(tmp_path / "packed.yaml")
    assert packed.contract == trainer.judged.contract
    assert [term.weight for term in packed.rewards] == [2, 1, -1, -0.02]


def test_set_keys_reach_the_port_and_swept_ones_do_not(foreign):
    foreign, _ = foreign
    assert foreign.judged.history.layout == "time"
    assert foreign.judged.nominal["command.forward_m_s.high"] == 1
    mast = foreign.judged.contract.outputs[2]
    assert (mast.stiffness, mast.damping, mast.effort_limit_nm) == (4, 0.2, 2)
    motor = foreign.judged.robot.joints[2]
    assert (motor.saturation_effort_nm, motor.free_speed) == (4, 20)
    assert "mast: armature: 0.03 in training and here, but 0 in the model's file" in foreign.notes


def test_a_trial_that_diverges_keeps_its_checkpoint_and_a_resumed_one_goes_on(foreign):
    foreign, keys = foreign
    plan = Plan(foreign.task, "physx", "cpu", 4, 5, 2)

    def messages(breaks_at_step, resume_from=None):
        fragile = {"env.rewards.fragile.params.breaks_at_step": breaks_at_step}
        sent = []
        trial = Trial("t", 0, plan.task.resolve(keys | fragile), resume_from)
        foreign.train(plan, trial, sent.append)
        return sent

    first, kept, breakdown = messages(9)
    assert (first, kept.iteration, breakdown.state) == (1, 2, "diverged")
    resumed = messages(99, kept.file)
    assert [each.iteration if isinstance(each, Checkpoint) else each for each in resumed] == [
        3,
        4,
        5,
    ]
    changed = replace(foreign, description={**foreign.description, "env.decimation": "2"})
    with pytest.raises(WqError, match=r"env\.decimation has changed since the sweep began"):
        changed.train(plan, None, None)


def test_a_direct_task_is_checked_against_its_own_task_file(document, tmp_path):
    document |= {"observations": ["base_lin_vel", "projected_gravity"], "commands": None}
    del document["actions"][1]
    (path := tmp_path / "task.yaml").write_text(json.dumps(document))
    with pytest.raises(WqError, match="not manager-based"):
        surveyed("Direct-v0")
    # Its first value changes nothing, so the task file has passed twice by the time of the second.
    space = {"env.wheel_scale": {"choices": [5, 6]}}
    with pytest.raises(WqError, match=r"wheel_scale=6.0 changes .* left_wheel: scale"):
        surveyed("Direct-v0", {"task_file": str(path)}, space=space)


@contextmanager
def played(settings):
    """The example's environment as a play script has it, with its noise and randomisation."""
    configs = project.load_configs(request_for().project)
    project.configure(configs, settings)
    with (
        project.launched(configs, "cpu"),
        project.open_runner("Dicycle-Velocity-v0", configs, 8, 1, "cpu") as runner,
    ):
        yield runner


def test_a_play_script_records_a_trace_of_its_own(run, document, tmp_path):
    with played({"agent.actor.hidden_dims": (12,)}) as runner:
        runner.load(str(run / "checkpoints/t000/model_2.pt"))
        policy = runner.get_inference_policy()
        wq_lab.record_trace(runner.env, tmp_path / "port.trace", policy=policy)
        wq_lab.record_trace(runner.env, tmp_path / "critic.trace", groups=["critic"])
    task, own = wq_tasks.get_task(run / "task.yaml"), PortTrace.read(tmp_path / "port.trace")
    exported = load_policy(run / "checkpoints/t000/model_2.pt", task.contract)
    assert check_port(task, own, [exported]).passed
    network = replace(exported.network, obs_scale=np.ones_like(exported.network.obs_scale))
    (fault,) = check_port(task, own, [replace(exported, network=network)]).faults
    assert "lost normaliser" in fault.detail

    # The hull's centre of mass is 7 cm from its origin.
    velocity = PortTrace.read(tmp_path / "critic.trace")
    assert faults(document | {"observations": ["base_lin_vel"]}, velocity) == []
    document["observations"] = [{"term": "origin_velocity", "name": "base_velocity"}]
    assert faults(document, velocity) == [("base_velocity", "frame")]
