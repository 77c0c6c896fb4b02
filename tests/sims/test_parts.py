"""What terms see of a robot's parts: against MuJoCo's own kinematics, and on every engine."""

from contextlib import closing

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.own_robot import cart
from tests.sims.walker import JOINTS, LEGS, MJCF, trot, walker
from tests.support import STILL_START, configure, mujoco_env
from wq_common.errors import WqError
from wq_tasks.arrays import Backend, to_numpy
from wq_tasks.env import Env
from wq_tasks.files.parts import PartFinder
from wq_tasks.sims import open_simulator
from wq_tasks.terms.bodies import locate
from wq_tasks.terms.contacts import Contact, Timing
from wq_tasks.terrain.ground import Plane, Tiles
from wq_tasks.terrain.tiles import Bumps

OTHERS = ["trunk", "boom", ".*_calf", "imu"]
CALM = STILL_START | {"push.speed_m_s": 0}


def pressed(parts, against="ground"):
    return {"term": "pressed", "params": {"parts": parts, "against": against}}


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    watched = ["stride", *(pressed(OTHERS, against) for against in ("ground", "self", "any"))]
    watched.append({"term": "carried", "params": {"parts": "imu"}})
    return walker(tmp_path_factory.mktemp("walker"), privileged=watched)


def parts_of(task):
    """Return the feet, and `OTHERS`."""
    return list(dict.fromkeys(need.parts for need in task.needs))


def scramble(env):
    rng = np.random.default_rng(0)
    for part in env.sim.state:
        part[...] = env.sim.backend.array(rng.normal(size=part.shape))
    quat = env.sim.state.base_quat_w
    quat /= (quat * quat).sum(-1)[:, None] ** 0.5


def posed(env, row, com_shift_m=0.0):
    """Return MuJoCo's own account of a row's state, on the model as its author wrote it."""
    model, state = mujoco.MjModel.from_xml_string(MJCF), env.sim.state
    model.body_ipos[1, 0] += com_shift_m
    data = mujoco.MjData(model)
    data.qpos[:] = *state.base_pos_w[row], *state.base_quat_w[row], *state.joint_pos[row]
    spin_b, rotation = state.base_ang_vel_b[row], env.view().rotation[row]
    origin = state.com_lin_vel_w[row] - rotation @ np.cross(spin_b, model.body_ipos[1])
    data.qvel[:] = *origin, *spin_b, *state.joint_vel[row]
    mujoco.mj_forward(model, data)
    mujoco.mj_subtreeVel(model, data)
    return model, data


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("imu", mujoco.mjtObj.mjOBJ_SITE),
        ("hl", mujoco.mjtObj.mjOBJ_SITE),
        ("fr_foot", mujoco.mjtObj.mjOBJ_XBODY),
        ("boom", mujoco.mjtObj.mjOBJ_XBODY),
        ("fl_thigh", mujoco.mjtObj.mjOBJ_BODY),
    ],
)
def test_a_part_moves_as_mujoco_says(task, name, kind):
    env = mujoco_env(3, {"physics.com_shift_m": 0.03}, task)
    scramble(env)
    parts = PartFinder(task.robot).find([name, "mast"])
    at_com = kind == mujoco.mjtObj.mjOBJ_BODY
    motion = env.view().motion(parts.at_com if at_com else parts)
    for row in range(3):
        model, data = posed(env, row, 0.03)
        own = data.site(name) if kind == mujoco.mjtObj.mjOBJ_SITE else data.body(name)
        velocity = np.zeros(6)
        mujoco.mj_objectVelocity(model, data, kind, own.id, velocity, 0)
        wanted = own.xipos if at_com else own.xpos, own.xmat, velocity[3:], velocity[:3]
        for ours, theirs in zip(motion, wanted, strict=True):
            np.testing.assert_allclose(ours[row, 0].ravel(), theirs, atol=1e-4)


def test_angular_momentum_and_lowest_points_are_mujocos(task):
    env, finder = mujoco_env(5, task=task), PartFinder(task.robot)
    scramble(env)
    shapes = ["shell", "drum", "fl_femur", "hr_pad"]
    momentum = env.view().angular_momentum_w(finder.links)
    clearance_m = env.view().clearance_m(finder.find(shapes))
    spec = mujoco.MjSpec.from_string(MJCF)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], pos=[0, 0, -9])
    floored = spec.compile()
    for row in range(5):
        _, data = posed(env, row)
        np.testing.assert_allclose(momentum[row], data.subtree_angmom[1], atol=1e-4)
        twin = mujoco.MjData(floored)
        twin.qpos[:] = data.qpos
        mujoco.mj_kinematics(floored, twin)
        gaps = [mujoco.mj_geomDistance(floored, twin, 0, twin.geom(s).id, 99, None) for s in shapes]
        np.testing.assert_allclose(clearance_m[row], np.array(gaps) - 9, atol=1e-4)


def test_a_foot_with_a_site_is_as_high_as_that_over_the_highest_ground_near_it(tmp_path):
    robot = {"feet": ".*_foot", "foot_sites": list(LEGS)[::-1]}
    task = walker(tmp_path, robot, privileged=["stride"])
    view, (feet,) = mujoco_env(1, CALM, task, Plane(0.2)).view(), parts_of(task)
    assert feet.names == tuple(LEGS)
    assert feet.shapes == tuple((f"{leg}_pad",) for leg in LEGS)
    x, _, z = view.motion(feet).pos_w[0].T
    np.testing.assert_allclose(view.clearance_m(feet, 0.05)[0], z - 0.2 * (x + 0.05))


def test_an_empty_body_within_a_ball_foot_takes_it_from_the_shank(tmp_path):
    ball = '<geom name="fl_pad" size="0.02" mass="0.05"/></body>'
    model = MJCF.replace(ball, '</body><geom name="fl_pad" size="0.02" pos="0 0 -0.15"/>')
    assert model != MJCF
    parts = PartFinder(walker(tmp_path, model=model).robot).find(["f._foot", "fl_calf"])
    assert parts.shapes == (("fl_pad",), ("fr_pad",), ("fl_shin",))


@given(st.lists(st.lists(st.booleans(), min_size=4, max_size=4), min_size=1, max_size=12))
def test_timers_count_as_they_would_one_physics_step_at_a_time(steps):
    timing, air, stance, last_air = Timing.blank(Backend(), 1, 1), 0, 0, 0
    for flags in steps:
        timing.advance(Contact(np.outer(flags, [0, 0, 9.0])[None, :, None]), 0.005)
        for on in flags:
            last_air = air + 1 if on and air else last_air
            air, stance = (0, stance + 1) if on else (air + 1, 0)
        wanted = [0.005 * air, 0.005 * stance, 0.005 * last_air, float(0 < stance <= 4)]
        assert [float(each[0, 0]) for each in timing] == pytest.approx(wanted)


def test_a_swings_peak_lasts_through_its_touchdown(task):
    env, feet, heights, landings = mujoco_env(1, CALM, task), parts_of(task)[0], [0], 0
    env.episode.deadline[:] = 999
    for step in range(70):
        env.step(trot(step))
        view = env.view()
        if not view.contact(feet).touching[0, 0]:
            heights.append(view.clearance_m(feet)[0, 0])
        assert view.swing_peak_m(feet)[0, 0] == max(heights)
        if view.timing(feet).touchdown[0, 0]:
            heights, landings = [0], landings + (max(heights) > 0.03)
    assert landings >= 2


@pytest.mark.parametrize("grade", [0, 0.2])
def test_a_rolling_wheel_does_not_slip_and_a_locked_one_does(tmp_path, grade):
    task = cart(tmp_path, privileged=["stride"])
    env, (wheels,) = mujoco_env(1, CALM, task, Plane(grade), auto_reset=False), parts_of(task)
    for _ in range(60):
        env.step(np.array([0, 1, 1, 1, 1]))
    speed = np.linalg.norm(env.sim.state.com_lin_vel_w)
    assert speed > 0.5
    assert env.view().slip_m_s(wheels).max() < 0.05 * speed
    env.sim.state.joint_vel[:] = 0
    np.testing.assert_allclose(env.view().slip_m_s(wheels), speed, rtol=0.05)


def test_a_reset_and_a_push_leave_no_stale_reading(task):
    pushed = {"push.speed_m_s": 1, "push.interval_s": 0.1, "episode_s": 0.7}
    env, (feet, others) = mujoco_env(1, pushed, task), parts_of(task)
    env.episode.deadline[:], imu = 35, PartFinder(task.robot).find(["imu"])
    for step in range(35):
        assert step < 30 or env.view().timing(feet).last_air_s.any()
        critic = env.step(trot(step)).critic_obs
        now = locate(imu, env.sim.state, env.sim.com_b).lin_vel_w
        assert critic[0, -1] == now.sum()
    view = env.view()
    assert env.episode.age == 0
    readings = view.contact(feet).forces_w, view.contact(others, "any").forces_w
    assert not any(map(np.any, (*readings, *view.timing(feet), view.swing_peak_m(feet))))


def test_readings_do_not_depend_on_the_batch(task):
    def play(envs):
        env = mujoco_env(envs, task=task, terrain=Tiles((Bumps(0.02),)), auto_reset=False)
        active = np.arange(envs) % 2 == 0
        return [env.step(trot(step), active).critic_obs[2].tolist() for step in range(25)]

    assert play(3) == play(8)


def test_a_task_pays_only_for_what_it_reads_and_the_judge_not_for_training(task, tmp_path):
    def watched(task, **options):
        return mujoco_env(1, task=task, **options).sim.contact_force_w.shape[2]

    assert watched(walker(tmp_path, {"feet": ".*_foot"})) == 0
    assert (watched(task), watched(task, training=False)) == (4 + 3 * 7, 0)
    seen = walker(tmp_path, observations=[pressed("trunk")], privileged=["stride"])
    assert watched(seen, training=False) == 1
    with pytest.raises(WqError, match="not kept"):
        mujoco_env(1, task=task, training=False).view().contact(parts_of(task)[0])


def test_other_feet_change_just_the_id_that_depends_on_them(tmp_path):
    def changed(**sections):
        one, other = (walker(tmp_path, {"feet": f}, **sections) for f in ("f._foot", "h._foot"))
        return one.model_id != other.model_id, one.reward_id != other.reward_id

    assert changed() == (False, False)
    assert changed(privileged=["stride"]) == (False, True)
    assert changed(observations=["stride"]) == (True, False)


@pytest.mark.parametrize(
    ("robot", "term", "message"),
    [
        ({"feet": "fl_fot"}, "stride", "robot.feet: .*fl_foot"),
        ({"feet": "imu"}, "stride", "imu has no shape"),
        ({"foot_sites": "f."}, "stride", "0 of them are on the link of hl_pad"),
        ({}, "pressed", "needs params.parts"),
        ({}, pressed([]), "expected a pattern"),
        ({}, pressed("site:fl"), "fl has no shape"),
        ({}, pressed(["trunk", "tr.*"]), "trunk is named twice"),
        ({}, pressed("("), "not a regular expression"),
        ({}, pressed("trunk", "floor"), "floor"),
    ],
)
def test_parts_that_cannot_be_read_are_refused(tmp_path, robot, term, message):
    with pytest.raises(WqError, match=f"walker.yaml.*{message}"):
        walker(tmp_path, robot, privileged=[term])


def test_a_part_on_a_ball_joint_has_contacts_but_no_motion(tmp_path):
    tail = '<body name="tail" pos="-0.3 0 0"><joint type="ball"/><geom size="0.02"/></body>'
    model = MJCF.replace('<site name="imu"', tail + '<site name="imu"')
    assert walker(tmp_path, model=model, privileged=[pressed("tail")]).needs
    with pytest.raises(WqError, match="tail hangs from a ball joint"):
        walker(tmp_path, model=model, privileged=[{"term": "carried", "params": {"parts": "tail"}}])


@pytest.fixture(scope="module", params=["mujoco", "physx", "newton"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def env(name, task):
    with closing(open_simulator(name, task, Plane(), 2)) as sim:
        yield Env(task, sim, auto_reset=False)


def hold(env, action, steps=30):
    for _ in range(steps):
        env.step(env.sim.backend.array(action))
    return env.view()


def test_the_feet_carry_the_weight_and_a_fist_presses_on_the_trunk(env):
    feet, others = parts_of(env.task)
    view = hold(configure(env, CALM), 1.2 * (np.array(JOINTS) == "boom"), 40)
    carried = to_numpy(view.contact(feet).forces_w.sum(2))
    np.testing.assert_allclose(carried - [0, 0, env.task.robot.weight_n], 0, atol=3)
    ground, own, both = (view.contact(others, each) for each in ("ground", "self", "any"))
    assert not ground.forces_w.any()
    assert to_numpy(own.steps_over(5)).tolist() == [[4, 4, 0, 0, 0, 0, 0]] * 2
    assert (own.force_w[:, 0, 2] < -5).all()
    np.testing.assert_allclose(to_numpy(own.forces_w.sum(2)), 0, atol=1e-3)
    np.testing.assert_allclose(to_numpy(both.forces_w), to_numpy(own.forces_w), atol=1e-3)


def test_a_shin_on_the_ground_is_not_a_foot_in_its_row_alone(env):
    feet, others = parts_of(env.task)
    # The front knees are on the ground, with the feet folded up behind them.
    kneel = np.r_[[-0.7, -0.9] * 2, np.zeros(7)]
    view = hold(configure(env, CALM), np.stack([kneel, 0 * kneel]), 40)
    assert to_numpy(view.contact(feet).touching).tolist() == [[0, 0, 1, 1], [1] * 4]
    assert to_numpy(view.contact(others).touching).tolist() == [[0, 0, 1, 1, 0, 0, 0], [0] * 7]


def test_engines_agree_on_the_contact_flags_of_a_recorded_walk(env, name):
    feet, sim, flags = parts_of(env.task)[0], configure(env, CALM).sim, []
    recorded = mujoco_env(2, CALM, env.task, auto_reset=False)
    for step in range(60):
        for own, theirs in zip(sim.state, recorded.sim.state, strict=True):
            own[...] = sim.backend.array(theirs)
        sim.write(sim.backend.array([True, True]))
        action = np.stack([trot(step), trot(0.7 * step)])
        recorded.step(action)
        env.step(sim.backend.array(action))
        flags.append([to_numpy(each.view().contact(feet).forces_n) > 0 for each in (env, recorded)])
    ours, theirs = np.concatenate(flags, 2)
    assert 0.3 < theirs.mean() < 0.7
    # PhysX stops a foot in the physics step in which it would land, and MuJoCo in the next.
    assert (ours == theirs).mean() >= (0.94 if name == "physx" else 0.99)
    within_a_step = np.any([ours == np.roll(theirs, shift, 1) for shift in (-1, 0, 1)], 0)
    assert within_a_step.mean() >= 0.97


def test_every_engine_locates_parts_alike(env):
    configure(env, {"physics.com_shift_m": 0.03})
    scramble(env)
    parts, state = PartFinder(env.task.robot).find(["imu", "boom", "h._foot"]), env.sim.state
    com_b = np.tile(env.task.robot.base_com_b + np.array([0.03, 0, 0]), (2, 1))
    wanted = locate(parts, state._make(to_numpy(part).astype(float) for part in state), com_b)
    for ours, theirs in zip(env.view().motion(parts), wanted, strict=True):
        np.testing.assert_allclose(to_numpy(ours), theirs, atol=1e-4)
