"""What an MJCF says reaches the judge, or the draft names it."""

import re

import mujoco
import numpy as np
import pytest

from tests.model_files import FLOOR, bare, driven, extent, mjcf, plain_speed, saved, todo, trike
from wq_common.errors import WqError
from wq_tasks.files.drafting.draft import from_model, joint_names
from wq_tasks.robots.bare import bare_xml
from wq_tasks.robots.shapes import grips
from wq_tasks.sims.mujoco_model import physics_model, variant
from wq_tasks.terrain.ground import Plane, Tiles
from wq_tasks.terrain.tiles import Course

SLIDES = 'priority="1" friction="0.02"'
MAST = """<body name="mast" pos="0 0 0.03"><joint name="mast" axis="0 1 0" {}/>
  <geom name="mast" size="0.01" pos="0 0 0.1" mass="0.2"/><site name="tip" pos="0 0 0.1"/></body>"""


def test_a_solver_is_replaced_as_a_whole_and_the_world_is_kept(tmp_path):
    world = 'gravity="0 0 -3.7" cone="elliptic" impratio="7" viscosity="0.1"'
    solver = 'iterations="1" ls_iterations="2" solver="PGS" tolerance="0.1" noslip_iterations="3"'
    flags = '<flag eulerdamp="disable" warmstart="disable" refsafe="disable" sleep="enable"/>'
    tuned = mjcf(f"<option {world} {solver}>{flags}</option>")
    assert bare_xml(saved(tmp_path, tuned)) == bare_xml(saved(tmp_path, mjcf(f"<option {world}/>")))
    option = bare(tmp_path, tuned).opt
    assert (option.gravity[2], option.cone, option.impratio, option.viscosity) == (-3.7, 1, 7, 0.1)
    assert re.search("no-slip.*gravity|gravity.*no-slip", todo(tmp_path, tuned))


def test_a_stiff_damper_written_for_an_implicit_integrator_does_not_blow_up(tmp_path):
    option = '<option integrator="implicit"><flag eulerdamp="disable"/></option>'
    text = mjcf(option, base=MAST.format('damping="5" stiffness="2"'), skid=SLIDES)
    robot = {"joints": ["port", "starboard", "mast"], "damping": {"port|starboard": 0.2, "mast": 0}}
    assert driven(trike(tmp_path, text, robot), [6, 6]).com_lin_vel_w[0, 0] == pytest.approx(
        0.47, abs=0.02
    )


def accelerations(model, rng):
    """Return those of a random state in the air."""
    data = mujoco.MjData(model)
    data.qpos[2], data.qpos[7:] = 5, rng.uniform(-0.5, 0.5, model.nq - 7)
    data.qvel = rng.normal(size=model.nv)
    mujoco.mj_forward(model, data)
    return data.qacc


@pytest.mark.parametrize("seed", range(25))
def test_the_bare_robot_accelerates_as_its_file_does(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def some(*parts):
        return " ".join(part for part in parts if rng.random() < 0.4)

    switches = ("limit", "spring", "damper", "frictionloss", "equality", "gravity", "constraint")
    flags = some(*(f'{flag}="disable"' for flag in switches))
    losses = some(
        'damping="0.1"', 'stiffness="2"', 'frictionloss="0.05"', 'range="-0.1 0.1"', 'ref="0.05"'
    )
    pod = f"""<body pos="0.1 0 0.2" euler="0.3 0.2 0.1" {some('gravcomp="3"')}>
      <geom type="box" size="0.01 0.02 0.03" mass="0.4"/><site name="anchor"/></body>"""
    pulley = '<geom name="pulley" size="0.02" pos="0.05 0 0.17" contype="0" conaffinity="0"/>'
    top = f"<option><flag {flags}/></option>" + some(
        '<equality><joint joint1="port" joint2="mast" polycoef="0 2 0 0 0"/></equality>',
        '<actuator><motor joint="mast" gear="-3" armature="0.002" damping="0.01 0.02"/></actuator>'
        * ("damper" not in flags),
        '<tendon><spatial stiffness="30" springlength="0.05" damping="1"><site site="tip"/>'
        '<geom geom="pulley"/><site site="anchor"/></spatial></tendon>',
        '<compiler settotalmass="9"/>',
    )
    text = mjcf(top, base=MAST.format(losses) + pod + pulley)
    ours, theirs = (
        accelerations(model, np.random.default_rng(seed))
        for model in (bare(tmp_path, text), mujoco.MjModel.from_xml_string(text))
    )
    assert ours == pytest.approx(theirs, rel=2e-3, abs=2e-3)


PAIR = '<contact><pair geom1="skid" geom2="floor" {}/></contact>'


@pytest.mark.parametrize(
    "text",
    [
        mjcf(PAIR.format('friction="0.03 0.03"'), world=FLOOR.format("")),
        mjcf(PAIR.format('condim="1"'), world=FLOOR.format(""), skid='contype="0" conaffinity="0"'),
        mjcf(world=FLOOR.format(""), skid=SLIDES),
        mjcf(world=FLOOR.format(""), skid='priority="2" condim="1"'),
        mjcf(world=FLOOR.format('friction="0.05"'), skid='friction="0.01"'),
        mjcf(world=FLOOR.format('condim="1"'), skid='condim="1"'),
        mjcf(
            '<default><geom condim="1"/></default>', world=FLOOR.format('condim="3"'), skid=SLIDES
        ),
        mjcf(world=FLOOR.format('condim="6" friction="1 0.005 0.01"'), skid=SLIDES),
        mjcf(world=FLOOR.format(""), skid='friction="0.01"'),
    ],
    ids=range(9),
)
def test_each_shape_meets_our_ground_as_it_met_its_floor(tmp_path, text):
    speed = driven(trike(tmp_path, text), [8, 8]).com_lin_vel_w[0, 0]
    assert speed == pytest.approx(plain_speed(text, 8), abs=0.025)


@pytest.mark.skipif(not hasattr(mujoco, "mjtFricMix"), reason="MuJoCo 3 has one rule")
@pytest.mark.parametrize("rule", ["max", "min", "geometric"])
def test_friction_is_mixed_by_the_models_rule(tmp_path, rule):
    text = mjcf(f'<option fricmix="{rule}"/>', world=FLOOR.format(""), skid='friction="0.01"')
    speed = driven(trike(tmp_path, text), [8, 8]).com_lin_vel_w[0, 0]
    assert speed == pytest.approx(plain_speed(text, 8), abs=0.01)
    assert "solmix" in todo(tmp_path, mjcf('<option solmix="series"/>'))


def test_the_grip_of_the_wheels_is_the_grounds_whatever_the_body_has(tmp_path):
    text = mjcf(tyre='priority="1" friction="0.4"', skid='priority="1" friction="0.1"')
    assert grips(bare(tmp_path, text)) == pytest.approx([1, 0.25, 1, 1])
    assert "priority" in todo(tmp_path, mjcf(skid='friction="0.01"'))
    assert "one way" in todo(
        tmp_path, mjcf(PAIR.format('friction="1 0.1"'), world=FLOOR.format(""))
    )


@pytest.mark.parametrize("tyre", ['priority="1"', 'solref="-20000 -300"', 'solmix="1e6"'])
def test_soft_ground_prevails_over_any_tyre_and_keeps_its_friction(tmp_path, tyre):
    def contacts(attributes):
        task = trike(tmp_path, mjcf(tyre=attributes))
        nominal = physics_model(task, Tiles((Course((0.03,), soft_top=True),)))
        data = mujoco.MjData(nominal)
        physics = dict.fromkeys(("right_friction_scale", "right_radius_scale", "motor_strength"), 1)
        physics |= {"friction": 0.6, "added_mass_kg": 0, "com_shift_m": 0}
        model = variant(nominal, data, task.robot, {f"physics.{k}": v for k, v in physics.items()})
        foam = np.flatnonzero((model.geom_solref[:, 0] == 0.1) & (model.geom_bodyid == 0))[0]
        data.qpos[:3] = model.geom_pos[foam] + [0, 0, model.geom_size[foam, 2] + 0.08]
        mujoco.mj_step(model, data, 200)
        return [data.qpos[2], data.ncon, *data.contact.friction[:, 0]]

    assert contacts(tyre) == pytest.approx(contacts(""), abs=3e-4)


def drafted(folder, actuators, attributes='range="-1 1"', **more):
    text = mjcf(f"<actuator>{actuators}</actuator>", base=MAST.format(attributes), **more)
    return from_model(saved(folder, text)), bare(folder, text)


@pytest.mark.parametrize(
    ("actuator", "gains", "clip"),
    [
        ('position kp="30" kv="2" ctrlrange="-0.2 0.4"', (30, 2), (-0.2, 0.4)),
        ('position kp="30" gear="-2" ctrlrange="-0.2 0.4"', (120, 0), (-0.2, 0.1)),
        ('position kp="30" inheritrange="0.5"', (30, 0), (-0.5, 0.5)),
        ('position kp="30" ctrllimited="false" ctrlrange="-0.2 0.4"', (30, 0), None),
        ('velocity kv="3" gear="2" ctrlrange="-8 8"', (0, 12), (-4, 4)),
        (
            'general gainprm="10" biastype="affine" biasprm="0 -40" ctrlrange="-1 1"',
            (40, 0),
            (-0.25, 0.25),
        ),
    ],
)
def test_a_draft_has_a_servos_gains_and_range_at_the_joint(tmp_path, actuator, gains, clip):
    draft, _ = drafted(tmp_path, f'<{actuator} joint="mast"/>')
    robot, (action,) = draft.document["robot"], draft.document["actions"]
    assert (robot["stiffness"].get("mast", 0), action["joints"]) == (gains[0], ["mast"])
    assert robot["damping"] == ({"mast": gains[1], "port": 0, "starboard": 0} if gains[1] else 0)
    assert action.get("clip") == clip
    assert ("`clip`" in todo(tmp_path, (tmp_path / "trike.xml").read_text())) == bool(clip)


@pytest.mark.parametrize(
    ("actuators", "efforts", "named"),
    [
        ('<motor joint="mast" gear="3" ctrlrange="-2 2" forcerange="-1 1"/>', [-3, 3], None),
        (
            '<motor joint="mast" ctrlrange="-2 2" forcelimited="false" forcerange="-1 1"/>',
            [-2, 2],
            None,
        ),
        ('<motor joint="mast" ctrlrange="-2 2"/>' * 2, [-4, 4], "Several actuators drive mast"),
        ('<motor joint="mast" gear="-1" ctrlrange="-1 5"/>', [-5, 1], "efforts of -5 to 1"),
        ('<position joint="mast" timeconst="0.03"/>', [0, 0], "filter on the target of mast (0.03"),
        ('<intvelocity joint="mast" actrange="-1 1"/>', [0, 0], "no plain motor or servo"),
        ('<damper joint="mast" kv="1" ctrlrange="0 1"/>', [0, 0], "no plain motor or servo"),
        ('<pid joint="mast" kp="3" ki="1" forcerange="-2 2"/>', [-2, 2], "no plain motor or servo"),
    ],
)
def test_an_actuator_leaves_its_limit_and_the_rest_is_named(tmp_path, actuators, efforts, named):
    draft, model = drafted(tmp_path, actuators)
    assert model.jnt_actfrcrange[model.joint("mast").id].tolist() == efforts
    left = [item for item in draft.todo if not item.startswith(("A model says", "robot."))]
    assert [named in item for item in left] == [True] * bool(named)


@pytest.mark.parametrize("gear", ["0 0 2 0 0 0.1", "3 0 4 -0.3 0 -0.4", "0 0 -1 0 0 0"])
def test_a_rotor_is_restated_in_newtons_along_its_site(tmp_path, gear):
    rotor = f'<actuator><motor site="fan" gear="{gear}" ctrlrange="0 3"/></actuator>'
    text = mjcf(rotor, base='<body pos="0.1 0 0.1"><site name="fan" euler="0.2 0.4 0"/></body>')
    ours, forces = bare(tmp_path, text), []
    for model in (ours, mujoco.MjModel.from_xml_string(text)):
        data = mujoco.MjData(model)
        data.ctrl = model.actuator_ctrlrange[:, 1]
        mujoco.mj_forward(model, data)
        forces.append(data.qfrc_actuator)
    assert forces[0] == pytest.approx(forces[1], abs=1e-4)
    assert ours.actuator_gear[0, :5].tolist() == [0, 0, 1, 0, 0]
    half = np.linalg.norm(forces[1][:3]) / 2
    action = from_model(tmp_path / "trike.xml").document["actions"][-1]
    assert (action["drive"], action["joints"]) == ("thrust", ["rotor_0"])
    assert [action["scale"], action["offset"]] == pytest.approx([half, half])


def test_a_wing_that_touches_nothing_still_meets_the_air(tmp_path):
    wing = '<geom type="ellipsoid" size="0.3 0.6 0.01" mass="0" contype="0" conaffinity="0" '
    text = mjcf('<option density="1.2"/>', base=wing + 'fluidshape="ellipsoid"/>')
    forces = []
    for model in (
        physics_model(trike(tmp_path, text), Plane()),
        mujoco.MjModel.from_xml_string(text),
    ):
        data = mujoco.MjData(model)
        data.qvel[:3] = 5, 0, -1
        mujoco.mj_forward(model, data)
        forces.append(data.qfrc_passive)
    assert forces[0] == pytest.approx(forces[1], abs=1e-4)


def test_a_passive_ball_joint_stays_and_takes_no_action(tmp_path):
    rod = """<body name="rod" pos="0 0 0.1"><joint type="ball"/>
      <geom size="0.005" type="capsule" fromto="0 0 0 0.1 0 0"/></body></body>"""
    loop = '<equality><connect body1="rod" body2="hull" anchor="0.1 0 0"/></equality>'
    text = mjcf(loop, base=MAST.format("").replace("</body>", rod))
    model = bare(tmp_path, text)
    assert (model.nv, model.neq, joint_names(model)) == (12, 1, ["port", "starboard", "mast"])
    assert any("closed linkage" in item for item in from_model(tmp_path / "trike.xml").todo)


def test_what_holds_a_robot_to_its_scene_is_dropped_and_named(tmp_path):
    ties = """<equality><weld name="stand" body1="hull"/></equality>
      <tendon><spatial name="rope" stiffness="99">
      <site site="hook"/><site site="tip"/></spatial></tendon>"""
    text = mjcf(ties, world='<site name="hook" pos="0 0 2"/>', base=MAST.format(""))
    model = bare(tmp_path, text)
    assert (model.neq, model.ntendon) == (0, 0)
    assert "moves freely: rope, stand" in todo(tmp_path, text)


def test_files_that_are_only_drawn_need_not_exist(tmp_path):
    assets = """<asset><mesh file="cowl.stl"/><mesh file="wall.obj"/><mesh file="unused.obj"/>
      <texture name="t" type="2d" file="t.png"/><material name="m" texture="t"/>
      <hfield name="h" file="h.png" size="1 1 1 1"/></asset>"""
    world = '<geom type="mesh" mesh="wall"/><geom type="hfield" hfield="h"/>'
    cowl = '<geom type="mesh" mesh="cowl" material="m" contype="0" conaffinity="0" {}/>'
    text = mjcf(assets, world=world, base=cowl.format('density="0"'))
    assert bare(tmp_path, text).body_mass.sum() == pytest.approx(3.65)
    assert trike(tmp_path, text).robot.dressed_spec().compile().ngeom == 4
    with pytest.raises(WqError, match=r"cowl\.stl"):
        bare(tmp_path, mjcf(assets, base=cowl.format('mass="1"')))


@pytest.mark.parametrize(
    "around",
    [
        '<frame pos="0.1 0 0.2" euler="0 0.5 1">{}</frame>',
        '<replicate count="2" offset="0 0 0.1" euler="0 0 1">{}</replicate>',
    ],
)
def test_a_mesh_in_a_frame_stays_where_it_is(tmp_path, around):
    wedge = '<asset><mesh name="m" vertex="0 0 0  0.3 0 0  0 0.1 0  0 0 0.05"/></asset>'
    text = mjcf(wedge, base=around.format('<geom type="mesh" mesh="m" pos="0 0.1 0" mass="1"/>'))
    ours, theirs = (
        extent(model, np.flatnonzero(model.geom_dataid >= 0)[-1])
        for model in (bare(tmp_path, text), mujoco.MjModel.from_xml_string(text))
    )
    assert ours == pytest.approx(theirs, abs=1e-5)


def test_an_mjcf_reads_its_includes_under_any_name(tmp_path):
    saved(tmp_path, '<mujoco><!-- ---- --><include file="more.xml"/></mujoco>', "my parts/a.xml")
    saved(tmp_path, '<mujoco><geom size="0.01" mass="1"/></mujoco>', "my parts/more.xml")
    text = mjcf(base='<include file="my parts/a.xml"/>')
    plain, other = (bare_xml(saved(tmp_path, text, name)) for name in ("a.xml", "a.mjcf"))
    assert plain == other
    assert 'mass="4.05"' in plain


def chain(folder, count, part):
    for index in range(count):
        saved(folder, f"<mujoco>{part.format(f'{index + 1}.xml')}</mujoco>", f"{index}.xml")
    saved(folder, mjcf(), f"{count}.xml")
    return folder / "0.xml"


DOUBLED = """<asset><model name="m" file="{}"/></asset><worldbody><body name="hull">
  <attach model="m" body="hull" prefix="a"/><attach model="m" body="hull" prefix="b"/>
  </body></worldbody>"""


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda at: chain(at, 3000, '<include file="{}"/>'), "more than 32 deep"),
        (lambda at: chain(at, 2, '<include file="./0.xml"/>'), "includes itself"),
        (lambda at: chain(at, 2, '<asset><model file="0.xml"/></asset>'), "includes itself"),
        (lambda at: chain(at, 25, DOUBLED), "1,000 bodies"),
        (
            lambda at: chain(at, 9, "<body>" * 150 + '<include file="{}"/>' + "</body>" * 150),
            "200 levels",
        ),
        (lambda at: chain(at, 1, '<include file="gone.xml"/>'), "gone.xml: the file is missing"),
        (lambda at: saved(at, mjcf(base="<body>" * 9000 + "</body>" * 9000)), "200 levels"),
        (
            lambda at: saved(at, mjcf(base='<replicate count="99999999"><body/></replicate>')),
            "bodies",
        ),
        (lambda at: saved(at, mjcf(base='<flexcomp name="f" type="grid"/>')), "soft body"),
        (lambda at: saved(at, mjcf(skid='margin="nan"')), "not a number"),
        (lambda at: saved(at, mjcf(skid='stickiness="1"')), "stickiness"),
        (
            lambda at: saved(
                at, mjcf('<actuator><adhesion body="hull" ctrlrange="0 1"/></actuator>')
            ),
            "other than",
        ),
        (lambda at: saved(at, '<sdf version="1.9"/>'), "neither MJCF nor URDF"),
    ],
)
def test_a_model_that_cannot_be_read_is_refused_in_a_line(tmp_path, make, message):
    with pytest.raises(WqError, match=re.escape(message)) as refusal:
        bare_xml(make(tmp_path))
    assert "\n" not in str(refusal.value)
