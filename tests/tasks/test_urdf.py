"""A URDF means here what it means in ROS, or the draft names what is lost."""

import itertools
import re

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from tests.model_files import bare, driven, extent, joint, link, saved, todo, trike, urdf
from wq_common.errors import WqError
from wq_tasks.files.drafting.draft import about_model, bare_model, from_model
from wq_tasks.robots.bare import bare_xml
from wq_tasks.robots.shapes import grips

MOMENTS = 'ixx="{}" iyy="{}" izz="{}" ixy="0" ixz="0" iyz="0"'


def base_tensor(model):
    axes = Rotation.from_quat(model.body_iquat[1], scalar_first=True).as_matrix()
    return axes * model.body_inertia[1] @ axes.T


def test_a_plain_urdf_leaves_nothing_to_do(tmp_path):
    looks = """<material name="red"><color rgba="1 0 0 1"/></material><!-- --- wheels --- -->
      <gazebo reference="hull"><material>Red</material><sensor><sensor:imu/></sensor></gazebo>"""
    assert todo(tmp_path, urdf(looks, port='<calibration rising="0"/>')) == ""


def test_a_mimic_joint_follows_under_load_and_takes_no_action(tmp_path):
    def flap(name, more=""):
        limit = '<limit lower="-1" upper="1" effort="20" velocity="0"/>'
        weight = link(name, 0.5, MOMENTS.format(*[1e-3] * 3), origin='<origin xyz="0.1 0 0"/>')
        return weight + joint(name, "revolute", "-0.1 0 0.1", limit + more)

    text = urdf(flap("a") + flap("b", '<mimic joint="a" multiplier="-2" offset="0.1"/>'))
    robot = {
        "joints": ["port", "starboard", "a", "b"],
        "stiffness": {"a": 30},
        "damping": {"port|starboard|a": 0.2, "b": 0},
    }
    task = trike(tmp_path, text, robot, actions=[{"joints": "a", "scale": 1}])
    names = [each.name for each in task.robot.joints]
    angles = dict(zip(names, driven(task, [0.3]).joint_pos[0], strict=True))
    assert angles["a"] == pytest.approx(0.3, abs=0.03)
    assert angles["b"] == pytest.approx(0.1 - 2 * angles["a"], abs=1e-3)
    assert task.robot.bare_model.neq == 1
    document = from_model(tmp_path / "trike.urdf").document
    assert [action["joints"] for action in document["actions"]] == [["a"], ["port", "starboard"]]
    assert (document["robot"]["damping"]["b"], document["robot"]["default_pose"]) == (0, {"b": 0.1})


@pytest.mark.parametrize(
    ("kind", "limit", "span", "speed", "locks"),
    [
        ("continuous", 'lower="-3.14" upper="3.14" velocity="0.5"', [0, 0], 0.5, 0),
        ("revolute", 'upper="0.7" velocity="0"', [0, 0.7], None, 0),
        ("prismatic", 'lower="-0.1" velocity="2"', [-0.1, 0], 2, 0),
        ("revolute", 'lower="0.2" upper="0.2" velocity="inf"', [0, 0], None, 1),
    ],
)
def test_limits_mean_what_urdf_says(tmp_path, kind, limit, span, speed, locks):
    model = bare(tmp_path, urdf(link("arm", 1) + joint("arm", kind, more=f"<limit {limit}/>")))
    assert (model.joint("arm").range.tolist(), model.neq) == (span, locks)
    found = {each.name: each.data[0] for each in map(model.numeric, range(model.nnumeric))}
    assert found == ({"speed_limit/arm": speed} if speed else {})


def test_a_link_with_no_inertial_has_no_mass_and_is_named(tmp_path):
    text = urdf(link("canopy", shape='<sphere radius="0.2"/>') + joint("canopy", at="0 0 0.3"))
    model = bare(tmp_path, text)
    assert (model.body_mass.sum(), model.ngeom) == (pytest.approx(3.6), 5)
    assert "no mass here: canopy" in todo(tmp_path, text)


def test_an_empty_link_may_lie_between_joints_or_above_the_base(tmp_path):
    gimbal = link("yoke") + joint("yoke", "continuous")
    gimbal += link("lamp", 1) + joint("lamp", "prismatic", parent="yoke")
    model = bare(tmp_path, urdf(gimbal + link("odom") + joint("hull", "floating", parent="odom")))
    assert (model.body(1).name, model.nv) == ("hull", 10)
    assert model.body_mass.sum() == pytest.approx(4.6, abs=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_fixed_links_add_their_inertia_as_written_turned_or_impossible(tmp_path, seed):
    rng, text = np.random.default_rng(seed), ""
    expected = np.diag([0.01, 0.03, 0.035])
    for index in range(3):
        moments = rng.choice([-1e-5, 0, 1e-6, 4e-4, 5e-4], 3)
        angles = rng.uniform(-3, 3, 3) * rng.integers(2)
        origin = '<origin rpy="{} {} {}"/>'.format(*angles)
        text += link(f"p{index}", 0.01, MOMENTS.format(*moments), origin=origin) + joint(
            f"p{index}"
        )
        turn = Rotation.from_euler("xyz", angles).as_matrix()
        expected += turn * moments @ turn.T
    model = bare(tmp_path, urdf(text))
    assert model.body_mass.sum() == pytest.approx(3.63)
    assert base_tensor(model) == pytest.approx(expected, abs=1e-6)


def test_a_wheel_whose_moments_were_rounded_keeps_its_spin(tmp_path):
    wheel = link("spare", 0.2, MOMENTS.format(0.001, 0.0021, 0.001)) + joint("spare", "continuous")
    moments = bare(tmp_path, urdf(wheel)).body("spare").inertia
    assert sorted(moments) == pytest.approx([0.00105, 0.00105, 0.0021], rel=1e-4)


def test_an_impossible_inertia_is_noted(tmp_path):
    path = saved(
        tmp_path, urdf(link("gps", 0.002, MOMENTS.format(1e-7, 1e-7, 1e-5)) + joint("gps"))
    )
    assert any("inertia of gps" in note for note in about_model(path).notes)


@pytest.mark.parametrize(
    "slippery",
    [
        '<gazebo reference="skid"><mu1>0.05</mu1><mu2>0.05</mu2></gazebo>',
        '<gazebo reference="skid"><mu1 value="0.025"/></gazebo>'
        + "".join(
            f'<gazebo reference="{n}"><mu1>0.5</mu1></gazebo>' for n in ("port", "starboard")
        ),
    ],
)
def test_gazebos_friction_makes_a_skid_slide(tmp_path, slippery):
    assert grips(bare(tmp_path, urdf(slippery))) == pytest.approx([1, 0.05, 1, 1])


TRANSMISSION = """<transmission name="belt"><joint name="port"/>
  <actuator name="m"><mechanicalReduction>{}</mechanicalReduction></actuator></transmission>"""


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (urdf('<gazebo reference="port"><kp>1e5</kp></gazebo>'), "<gazebo><kp> (of port)"),
        (urdf('<gazebo><plugin name="lift"/></gazebo>'), "<gazebo><plugin> (of lift)"),
        (urdf('<gazebo reference="port"><mu1>1</mu1><mu2>0</mu2></gazebo>'), "0 one way and 1"),
        (urdf(port='<safety_controller k_velocity="9"/>'), "<joint><safety_controller> (of port)"),
        (urdf(port='<dynamics damping="1" rotor_inertia="0.1"/>'), "<dynamics rotor_inertia>"),
        (urdf('<loop_joint name="bar"/>'), "<robot><loop_joint> (of bar)"),
        (urdf("<mujoco><equality/></mujoco>"), "<mujoco><equality>"),
        (urdf(TRANSMISSION.format(10)), "gears or couplings in belt"),
        (urdf(TRANSMISSION.format(1.0)), "No transmission drives starboard"),
        (urdf(link("a", 1) + joint("a", "revolute", more='<limit effort="1"/>')), "limits of a"),
        (urdf(link("forgotten", 1)), "joins hull, forgotten"),
    ],
)
def test_what_is_not_carried_over_is_a_todo(tmp_path, text, named):
    assert named in todo(tmp_path, text)


def collada(unit):
    """A cube of side 2, stretched and lifted by its nodes, with a material that does not exist."""
    corners = " ".join(map(str, np.ravel(list(itertools.product((-1, 1), repeat=3)))))
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
      <asset><unit meter="{unit}"/><up_axis>Z_UP</up_axis></asset>
      <library_geometries><geometry id="g"><mesh><source id="s">
        <float_array id="f" count="24">{corners}</float_array>
        <technique_common><accessor source="#f" count="8" stride="3">
          <param name="X"/><param name="Y"/><param name="Z"/></accessor></technique_common></source>
        <vertices id="v"><input semantic="POSITION" source="#s"/></vertices>
        <polylist count="2"><input semantic="VERTEX" source="#v" offset="0"/>
          <vcount>4 4</vcount><p>0 1 3 2 4 5 7 6</p></polylist>
      </mesh></geometry></library_geometries>
      <library_visual_scenes><visual_scene id="w"><node><translate>0 0 1</translate>
        <node><scale>15 3 2</scale><instance_geometry url="#g"><bind_material><technique_common>
          <instance_material symbol="a" target="#gone"/></technique_common></bind_material>
        </instance_geometry></node></node></visual_scene></library_visual_scenes>
      <scene><instance_visual_scene url="#w"/></scene></COLLADA>"""


@pytest.mark.parametrize("name", ["hull.DAE", "hull.stl", "hull.ply"])
def test_a_mesh_that_mujoco_cannot_read_collides_all_the_same(tmp_path, name):
    box = trimesh.creation.box(bounds=[[-0.15, -0.03, -0.01], [0.15, 0.03, 0.03]])
    texts = {"stl": box.export(file_type="stl_ascii"), "DAE": collada(0.01)}
    texts["ply"] = box.export(file_type="ply", encoding="ascii").decode()
    saved(tmp_path, texts[name[-3:]], f"my trike/meshes/{name}")
    text = urdf(hull=f'<mesh filename="package://trike/meshes/{name}" scale="1 2 1"/>')
    model = bare_model(saved(tmp_path, text, "my trike/urdf/trike.urdf"))
    assert extent(model) == pytest.approx(box.bounds * [1, 2, 1], abs=1e-5)
    saved(tmp_path, texts[name[-3:]][:90], f"my trike/meshes/{name}")
    with pytest.raises(WqError, match=name):
        bare_model(tmp_path / "my trike/urdf/trike.urdf")


def test_meshes_of_one_name_in_two_folders_are_two_meshes(tmp_path):
    for folder, side in (("big", 0.2), ("small", 0.1)):
        (tmp_path / folder).mkdir()
        trimesh.creation.box([side] * 3).export(tmp_path / folder / "part.stl")
    lid = link("lid", 1, shape='<mesh filename="small/part.stl"/>') + joint("lid", "continuous")
    model = bare(tmp_path, urdf(lid, hull='<mesh filename="big/part.stl"/>'))
    assert [extent(model, geom).max() for geom in (0, 4)] == pytest.approx([0.1, 0.05])


def test_a_urdf_reads_the_same_however_it_was_saved_and_without_its_visuals(tmp_path):
    clean = bare_xml(saved(tmp_path, urdf()))
    text = '\n<?xml version="1.0"?>\n<!-- Müller -->' + urdf().replace("\n", "\r\n")
    for data in (text.strip().encode("utf-8-sig"), text.encode("latin-1"), urdf().encode("utf-16")):
        (tmp_path / "a b.URDF").write_bytes(data)
        assert bare_xml(tmp_path / "a b.URDF") == clean
    shown = link("decal", more='<visual><geometry><mesh filename="gone.dae"/></geometry></visual>')
    kept = '<mujoco><compiler discardvisual="false"/></mujoco>' + shown + joint("decal")
    assert bare(tmp_path, urdf(kept)).body_mass.sum() == pytest.approx(3.6)


def tail(count):
    names = ["hull", *(f"t{index}" for index in range(count))]
    return "".join(link(b, 1) + joint(b, parent=a) for a, b in itertools.pairwise(names))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (urdf('<xacro:include filename="wheels.xacro"/>'), "it is a template"),
        (urdf(link("a", "${mass}") + joint("a")), "it is a template"),
        (urdf(port='<mimic joint="starbord"/>'), "did you mean 'starboard'"),
        (urdf(port='<limit velocity="fast"/>'), "'fast'"),
        (urdf(link("a", shape='<sphere radius="1"/>') + joint("a", "continuous")), "'a' moves"),
        (urdf(link("a", 1, MOMENTS.format(1, 1, 9)) + joint("a")), "A + B >= C"),
        (urdf(link("a", 1) + joint("a", "floating")), "joint 'a' is not supported"),
        (urdf(joint("hull", parent="port")), "loop of joints"),
        (urdf(tail(300)), "over 200 deep"),
        (urdf(tail(3000)), "1,000 links"),
        (urdf(hull='<box\nsize="1 1"/>'), "line 2"),
        (urdf('<link\nname="x"/>\n<link/>'), "line 11"),
        (urdf()[:-9], "not well-formed XML"),
    ],
    ids=range(13),
)
def test_a_bad_urdf_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(WqError, match=re.escape(message)):
        bare(tmp_path, text)
