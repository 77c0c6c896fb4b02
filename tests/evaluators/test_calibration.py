"""Calibration, on logs of a small robot that a loop of our own plays with planted values."""

import io
import json
import pickle

import mujoco
import numpy as np
import pandas as pd
import pytest

import wq_lab
from tests.support import VELOCITY, wq
from wq_evaluators.calibration.bench import Bench, Candidate, Segment
from wq_evaluators.calibration.logs import read_log
from wq_tasks.catalog import get_task

# Not the model's order, nor that of the actions.
JOINTS = ["right_hip", "right_knee", "left_hip", "left_knee", "wheel"]
POSE = np.array([0, -1.2, 0, -1.2, 0])
STIFFNESS, DAMPING, IS_WHEEL = np.array([[15, 15, 15, 15, 0], [0.4] * 5, [0, 0, 0, 0, 1]])
LOSSES = ("armature", "friction", "viscous_friction")
DT_S, DELAY_STEPS = 0.005, 3


def leg(side, y):
    return f"""<body pos="0 {0.1 * y} 0"><joint name="{side}_hip" axis="1 0 0" range="-0.5 0.5"/>
      <geom type="capsule" size="0.02" fromto="0 {0.1 * y} 0 0 {0.1 * y} -0.15" mass="1"/>
      <body pos="0 {0.1 * y} -0.15"><joint name="{side}_knee" axis="0 1 0" range="-2.4 -0.9"/>
        <geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.2" mass="0.3"/></body></body>"""


def model(base_joint=""):
    return f"""<mujoco><compiler angle="radian"/><default><joint armature="0.01"/></default>
      <worldbody><body name="base">{base_joint}<geom type="box" size="0.1 0.05 0.02" mass="3"/>
        {leg("left", 1)}{leg("right", -1)}
        <body pos="-0.2 0 0"><joint name="wheel" axis="0 1 0"/><geom size="0.05" mass="0.5"/></body>
      </body></worldbody></mujoco>"""


def write_task(folder, **robot):
    (folder / "walker.xml").write_text(model("<freejoint/>"))
    own = {
        "model": "walker.xml",
        "joints": JOINTS,
        "default_pose": {".*knee": -1.2},
        "stiffness": {".*(hip|knee)": 15},
        "damping": 0.4,
        "effort_limit": 12,
        "friction": {".*": 0.01},
    }
    actions = [
        {"drive": "velocity", "joints": "wheel", "scale": 5},
        {"joints": ".*(hip|knee)", "scale": 0.25},
    ]
    document = {"robot": own | robot, "actions": actions, "observations": ["joint_vel"]}
    (folder / "walker.yaml").write_text(json.dumps(document))
    return folder / "walker.yaml"


def planted(seed):
    return np.random.default_rng(seed).uniform([0.01, 0.1, 0.05], [0.04, 0.5, 0.3], (5, 3)).T


def record(targets, losses, stiffness=STIFFNESS, gravity=-9.81):
    """Return the log of the fixed robot under a PD law, with late targets and noisy encoders."""
    robot = mujoco.MjModel.from_xml_string(model())
    robot.opt.timestep, robot.opt.gravity[2] = DT_S, gravity
    data, dofs = mujoco.MjData(robot), [robot.joint(name).id for name in JOINTS]
    robot.dof_armature[dofs], robot.dof_frictionloss[dofs], robot.dof_damping[dofs] = losses
    # What the engines add to a velocity servo's inertia, so that it converges.
    robot.dof_armature[dofs] += IS_WHEEL * DAMPING * DT_S
    mujoco.mj_setConst(robot, data)
    data.qpos[dofs], angles = POSE, []
    for step in range(len(targets)):
        angles.append(data.qpos[dofs])
        target = targets[max(0, step - DELAY_STEPS)]
        torque = stiffness * (target - angles[-1]) + DAMPING * (IS_WHEEL * target - data.qvel[dofs])
        data.qfrc_applied[dofs] = torque.clip(-12, 12)
        mujoco.mj_step(robot, data)
    noisy = angles + np.random.default_rng(0).normal(0, 0.001, np.shape(angles))
    return {"time": DT_S * np.arange(len(targets)), "dof_pos": noisy, "des_dof_pos": targets}


def table(log, angle="{}_pos", target="{}_target"):
    names = ["time", *(each.format(name) for each in (angle, target) for name in JOINTS)]
    return pd.DataFrame(np.c_[log["time"], log["dof_pos"], log["des_dof_pos"]], columns=names)


def estimates(found):
    """Return (value, low and high; kind; joint)."""
    fits = [[getattr(found.joints[name], key) for name in JOINTS] for key in LOSSES]
    return np.moveaxis(fits, -1, 0)


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return write_task(tmp_path_factory.mktemp("my robot"))


@pytest.fixture(scope="module")
def signal(task):
    wq_lab.calibration_signal(task, task.with_name("signal.csv"))
    return pd.read_csv(task.with_name("signal.csv"))


@pytest.fixture(scope="module")
def targets(signal):
    """The first sweep and a part of the next, at the rate of the log."""
    return signal[[f"target_{name}" for name in JOINTS]].to_numpy()[:650].repeat(4, 0)


@pytest.fixture(scope="module")
def log(targets):
    return record(targets, planted(0))


@pytest.fixture
def fit(task, tmp_path):
    def fit(log, out="fitted.yaml", **options):
        np.savez(tmp_path / "log.npz", **log)
        return wq_lab.calibrate(tmp_path / "log.npz", task, tmp_path / out, **options)

    return fit


def test_planted_values_come_back_inside_their_ranges(fit, targets, tmp_path):
    truth = planted(1)
    found = fit(record(targets, truth))
    value, low, high = estimates(found)
    np.testing.assert_allclose(value, truth, rtol=0.05)
    assert np.all((low <= truth) & (truth <= high) & (high - low < 0.5 * truth))
    assert found.delay_s.value == pytest.approx(DELAY_STEPS * DT_S)
    assert found.held_out_error_rad < 0.0015 < 0.01 < found.uncalibrated_error_rad
    assert not found.confounded

    written = get_task(tmp_path / "fitted.yaml")
    joints = {joint.name: joint for joint in written.robot.joints}
    kept = [(j.armature, j.friction_nm, j.viscous_friction) for j in map(joints.get, JOINTS)]
    np.testing.assert_allclose(np.transpose(kept), value, rtol=1e-3)
    assert {joint.delay_s for joint in joints.values()} == {(0.015, 0.015)}
    for key, *ends in zip(LOSSES, low, high, strict=True):
        for end, wanted in zip(("low", "high"), ends, strict=True):
            ranges = [written.resolve()[f"physics.joint.{name}.{key}.{end}"] for name in JOINTS]
            np.testing.assert_allclose(ranges, wanted, rtol=1e-3)


def test_a_catalog_task_is_extended_by_name_and_can_be_calibrated_again(tmp_path):
    wq_lab.calibration_signal(VELOCITY.name, tmp_path / "signal.csv")
    sent = pd.read_csv(tmp_path / "signal.csv")[:400]
    bench, values = Bench(VELOCITY), sent.to_numpy()
    truth = Candidate(bench.own.losses + np.array([[0.02], [0.5], [0.2]]), 0)
    at_rest = Segment(values[:, 0], 0 * values[:, 1:], values[:, 1:])
    ((angles,),) = bench.replay([at_rest], [truth])
    sent[bench.names] = angles
    sent.to_csv(log := tmp_path / "log.csv")
    wq_lab.calibrate(log, VELOCITY.name, first := tmp_path / "first.yaml")
    wq_lab.calibrate(log, first, second := tmp_path / "second.yaml")
    assert f"extends: {VELOCITY.name}" in first.read_text()
    assert "extends: first.yaml" in second.read_text()
    task = get_task(second)
    assert [j.friction_nm for j in task.robot.joints] == pytest.approx(truth.losses[1], rel=0.05)
    assert task.contract == VELOCITY.contract
    assert task.model_id != VELOCITY.model_id


def test_the_held_out_part_does_not_reach_the_fit(fit, log):
    changed = log["dof_pos"] + 0.02 * (log["time"] > 0.71 * log["time"][-1])[:, None]
    first, second = fit(log), fit(log | {"dof_pos": changed}, "second.yaml")
    np.testing.assert_array_equal(estimates(first), estimates(second))
    assert second.held_out_error_rad > 0.015


def test_a_slow_log_says_what_it_cannot_tell_apart_and_which_joints_were_still(fit):
    time_s = DT_S * np.arange(2000)[:, None]
    targets = POSE + [1, 1, 1, 0, 0] * (0.25 * np.sin(time_s * [2, 2.3, 2.6, 0, 0]))
    found = fit(record(targets, truth := planted(0)))
    assert [*found.joints] == JOINTS[:3]
    assert "right_hip" in found.confounded["viscous friction", "delay"]
    assert any("hardly move" in note and "left_knee, wheel" in note for note in found.notes)
    assert found.delay_s.low <= DELAY_STEPS * DT_S <= found.delay_s.high
    for joint, values in zip(found.joints.values(), truth.T, strict=False):
        for key, value in zip(LOSSES, values, strict=True):
            assert getattr(joint, key).low <= value <= getattr(joint, key).high


def test_the_command_fits_an_untidy_log_at_its_own_gains_and_replaces_nothing(
    task, targets, tmp_path
):
    truth, rng = planted(0), np.random.default_rng(0)
    rows = table(record(targets, truth, stiffness=2 * STIFFNESS, gravity=9.81))
    rows["wheel_pos"] %= 2 * np.pi
    rows["time"] += 1.8e9 + 100 * (rows.index > 1300) + rng.uniform(-2e-4, 2e-4, len(rows))
    rows.loc[600:700, "left_hip_pos"] = np.nan
    rows = rows[(rng.random(len(rows)) > 0.03)][sorted(rows)]
    rows.to_csv(path := tmp_path / "my log.csv", sep=";", decimal=",", encoding="utf-8-sig")
    out = tmp_path / "new folder/fitted.yaml"
    command = ["calibrate", path, "--task", task, "--out", out, "--stiffness", 30, "--upside-down"]
    done = wq(*command)
    assert "3 unbroken stretches" in done.stdout, done.stderr
    assert out.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    joints = {joint.name: joint for joint in get_task(out).robot.joints}
    np.testing.assert_allclose([joints[n].friction_nm for n in JOINTS], truth[1], rtol=0.15)
    assert joints["left_hip"].stiffness == 15

    before = out.read_bytes()
    with pytest.raises(wq_lab.WqError, match="already exists"):
        wq_lab.calibrate(path, task, out)
    (tmp_path / "mine.png").write_bytes(b"a photograph")
    with pytest.raises(wq_lab.WqError, match=r"mine\.png already exists"):
        wq_lab.calibrate(path, task, tmp_path / "mine.yaml")
    assert out.read_bytes() == before


def as_npz(log):
    np.savez(data := io.BytesIO(), **log)
    return data.getvalue()


def with_lists(log):
    time = pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(log["time"], "s")
    columns = {"stamp": time, "q": list(log["dof_pos"]), "q_des": list(log["des_dof_pos"])}
    return pd.DataFrame(columns).to_parquet()


def numbered(log):
    names = ["t", *(f"{role}{5 * index}" for role in ("q", "cmd_q") for index in range(5))]
    return table(log).set_axis(names, axis=1).sort_index(axis=1).to_csv(index=False)


def with_other_columns(log):
    others = {"base_pos_x": 1, "left_hip_vel": 2, "left_hip_target_vel": 0, "mode": "air"}
    return table(log, "/joint_states/{}/position", "cmd.{}").assign(**others).to_csv()


def reversed_by_name(log):
    arrays = {key: log[key][:, ::-1] for key in ("dof_pos", "des_dof_pos")}
    return as_npz(log | arrays | {"joint_names": JOINTS[::-1]})


def by_savetxt(log):
    np.savetxt(text := io.StringIO(), table(log), header=" ".join(table(log)))
    return text.getvalue()


@pytest.mark.parametrize(
    "save",
    [
        lambda log: table(log).to_parquet(),
        lambda log: table(log).to_csv(index=False, header=False),
        lambda log: table(log).to_csv(index=False, sep="\t", lineterminator="\r\n"),
        lambda log: "Bench test, run 2\n\n" + table(log).to_csv(index=False) + "13.0,0.1",
        with_lists,
        numbered,
        with_other_columns,
        reversed_by_name,
        by_savetxt,
    ],
)
def test_every_way_to_save_a_log_reads_alike(task, log, tmp_path, save):
    data, bench = save(log), Bench(get_task(task))
    (path := tmp_path / "log").write_bytes(data.encode() if isinstance(data, str) else data)
    (segment,) = read_log(path, bench, JOINTS, None).segments
    columns = [bench.names.index(name) for name in JOINTS]
    np.testing.assert_allclose(segment.time_s, log["time"], atol=1e-8)
    np.testing.assert_allclose(segment.angles[:, columns], log["dof_pos"])
    np.testing.assert_allclose(segment.targets[:, columns], log["des_dof_pos"])


def test_a_long_log_is_fitted_on_pieces_from_all_over_it(task, log, tmp_path):
    rows = pd.concat([table(log)] * 8)
    rows.to_parquet(path := tmp_path / "long.parquet")
    found = wq_lab.calibrate(path, task, tmp_path / "fitted.yaml")
    np.testing.assert_allclose(estimates(found)[0], planted(0), rtol=0.05)


def test_a_restarted_clock_or_a_new_mark_starts_a_segment(task, log, tmp_path):
    rows, bench = table(log), Bench(get_task(task))
    text = rows.assign(segment=rows.index // 2000).to_csv(index=False)
    (path := tmp_path / "log.csv").write_text(text + text)
    lengths = [len(each.time_s) for each in read_log(path, bench, JOINTS, None).segments]
    assert lengths == [2000, 600, 2000, 600]


def both(change):
    return lambda log: {key: change(log[key]) for key in ("dof_pos", "des_dof_pos")}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (both(np.degrees), "angles reach .* in degrees"),
        (lambda log: {"des_dof_pos": np.degrees(log["des_dof_pos"])}, "targets reach .* degrees"),
        (lambda log: {"time": 1000 * log["time"]}, "in milliseconds"),
        (lambda log: {"time": log["time"].round()}, "stands still"),
        (both(lambda x: x[:, [0, 2, 1, 3, 4]]), "outside that joint's .* another joint order"),
        (both(lambda x: x[:, [2, 3, 0, 1, 4]]), "gravity pulls on its .*_hip .* another order"),
        (lambda log: {"dof_pos": log["dof_pos"][:, [2, 3, 0, 1, 4]]}, "different joint orders"),
        (both(lambda x: x[:, :4]), r"4 angles .* robot.joints has 5"),
        (both(lambda x: 0 * x + POSE), "no joint moves"),
        (lambda log: {"dof_pos": log["dof_pos"] * [1, 1, 1, 1, -1]}, "replay follow wheel"),
        (lambda log: {"time": log["time"][1:]}, "has 2,600 rows, and its time has 2,599"),
        (lambda log: {key: values[:300] for key, values in log.items()}, "a fit needs 3 s"),
        (lambda log: {"notes": np.array([{}])}, "notes .* pickled"),
    ],
)
def test_a_mistake_is_named_and_no_task_is_written(fit, log, tmp_path, mistake, message):
    with pytest.raises(wq_lab.WqError, match=rf"log\.npz: .*{message}"):
        fit(log | mistake(log))
    assert not (tmp_path / "fitted.yaml").exists()


def test_a_robot_on_its_back_or_at_other_gains_is_noticed(fit, targets):
    with pytest.raises(wq_lab.WqError, match="add --upside-down"):
        fit(record(targets, planted(0), gravity=9.81))
    with pytest.raises(wq_lab.WqError, match="give the log's own --stiffness"):
        fit(record(targets, planted(0), stiffness=STIFFNESS / 2))


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda log: b"", "no rows of numbers"),
        (pickle.dumps, "not an .npz, a Parquet file or a CSV"),
        (lambda log: as_npz(log)[:5000], "cannot be read"),
        (lambda log: table(log).drop(columns="time").to_csv().encode(), "--rate-hz"),
        (lambda log: table(log).drop(columns="wheel_pos").to_csv().encode(), "no angle for wheel"),
        (
            lambda log: table(log).replace({0.01: "?"}).to_csv().encode(),
            r"line 4 has '\?' for time",
        ),
    ],
)
def test_an_unreadable_file_is_named(task, log, tmp_path, save, message):
    (path := tmp_path / "log.csv").write_bytes(save(log))
    with pytest.raises(wq_lab.WqError, match=message):
        wq_lab.calibrate(path, task, tmp_path / "fitted.yaml")


def test_the_signal_is_gentle_and_keeps_even_a_frictionless_robot_in_range(signal):
    sent = signal.to_numpy()[:, 1:]
    np.testing.assert_allclose(sent[[0, -1]], [POSE, POSE], atol=1e-3)
    assert abs(np.diff(sent[:, :4], axis=0)).max() < 5 * 0.02
    angles = record(sent.repeat(4, 0), [[0.01] * 5, [0] * 5, [0] * 5])["dof_pos"]
    for values in (sent, angles):
        assert np.all(abs(values[:, [0, 2]]) < 0.48)
        assert np.all(abs(values[:, [1, 3]] + 1.65) < 0.73)
        assert np.all(np.ptp(values, axis=0) > 0.2)


def test_the_signal_keeps_parts_apart_and_is_refused_where_none_is_safe(tmp_path, signal):
    path = write_task(tmp_path, self_collisions=False)
    post = '<freejoint/><geom size="0.02" pos="0.2 0.27 -0.22" mass="0.01"/>'
    (tmp_path / "walker.xml").write_text(model(post))
    wq_lab.calibration_signal(path, tmp_path / "near.csv")
    near = pd.read_csv(tmp_path / "near.csv")
    robot = mujoco.MjModel.from_xml_string(model(post.removeprefix("<freejoint/>")))

    def touches(sent):
        data, dofs = mujoco.MjData(robot), [robot.joint(name).id for name in JOINTS]
        for data.qpos[dofs] in record(sent.to_numpy()[:, 1:].repeat(4, 0), planted(0))["dof_pos"]:
            mujoco.mj_fwdPosition(robot, data)
            if data.ncon:
                return True
        return False

    assert touches(signal)
    assert not touches(near)
    assert np.ptp(near["target_left_hip"]) > 0.2
    assert near["target_right_hip"].equals(signal["target_right_hip"])

    with pytest.raises(wq_lab.WqError, match=r"no safe signal.*half of its torque"):
        wq_lab.calibration_signal(write_task(tmp_path, effort_limit=1.5), tmp_path / "weak.csv")
