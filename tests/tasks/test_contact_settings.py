"""A task file's `shapes`, `cone`, `impratio` and `motor_order`."""

import json
import pickle

import numpy as np
import pytest

from tests.own_robot import cart, mjcf
from tests.trainer_logs import init, settled, trolley
from wq_common.errors import WqError
from wq_tasks.files.build import load_task

NAMED = mjcf().replace('<geom type="box" size="0.2', '<geom name="hull" type="box" size="0.2')
HULL = {"condim": 4, "priority": 1, "friction": [0.2, 0.03], "solref": 0.01}


def test_settings_in_a_task_file_are_as_if_the_model_had_them(tmp_path):
    shapes = {"h.*": {"condim": 1, "margin": 0.001}, "hull": HULL}
    edited = cart(tmp_path, NAMED, {"shapes": shapes, "cone": "elliptic", "impratio": 5})
    (tmp_path / "task.json").write_text(edited.record)
    assert load_task(tmp_path / "task.json").model_id == edited.model_id
    # It is drawn from its file, which has paint.
    assert pickle.loads(pickle.dumps(edited.robot)).dressed_spec().materials

    own = 'name="hull" type'
    attributes = 'condim="4" priority="1" friction="0.2 0.03" solref="0.01" margin="0.001" '
    written = NAMED.replace(own, attributes + own)
    written = written.replace("<asset>", '<option cone="elliptic" impratio="5"/><asset>')
    assert cart(tmp_path, written).model_id == edited.model_id != cart(tmp_path, NAMED).model_id


def test_the_motors_order_changes_no_id(tmp_path):
    task = cart(tmp_path, robot={"motor_order": [".r_wheel", "arm", ".l_wheel"]})
    assert task.robot.motor_order == ("fr_wheel", "hr_wheel", "arm", "fl_wheel", "hl_wheel")
    assert task.model_id == cart(tmp_path).model_id


@pytest.mark.parametrize(
    ("robot", "message"),
    [
        ({"motor_order": ".*wheel"}, "robot.motor_order: it leaves out arm"),
        ({"motor_order": ["arm", ".*"]}, "arm is named twice"),
        ({"shapes": {"hul": {"condim": 1}}}, "robot.shapes: .*did you mean 'hull'"),
        ({"shapes": {"hull": {"condim": 2}}}, "condim"),
        ({"shapes": {"hull": {"friction": -1}}}, "no negative"),
        ({"shapes": {".*": {"contype": 0, "conaffinity": 0}}}, "shapes can touch the ground"),
        ({"verbatim": True, "cone": "elliptic"}, "the model file's own"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, robot, message):
    with pytest.raises(WqError, match=message):
        cart(tmp_path, NAMED, robot)


MJLAB = {
    "decimation": 2,
    "episode_length_s": 8,
    "sim": {"mujoco": {"timestep": 0.005, "cone": "elliptic", "impratio": 10}},
    "actions": {"hubs": {"entity_name": "robot", "actuator_names": [".*"], "scale": 1}},
    "observations": {"actor": {"terms": {"g": {"func": "mjlab.envs.mdp:projected_gravity"}}}},
    "scene": {
        "entities": {
            "robot": {
                "init_state": {"pos": [0, 0, 0.08], "rot": [1, 0, 0, 0], "joint_pos": {}},
                "articulation": {"actuators": [{"target_names_expr": [".*"], "effort_limit": 3}]},
            }
        }
    },
}


def test_mjlabs_collisions_are_drafted_by_its_own_rules(tmp_path):
    model = trolley(mast=True).replace('<geom type="box"', '<geom name="deck" type="box"')
    for name in "abcd":
        model = model.replace('<geom size="0.08"', f'<geom name="tyre_{name}" size="0.08"', 1)
    rules = {
        # A pattern need only match a name's start, and the first to match wins.
        "geom_names_expr": ["tyre", "deck"],
        "contype": 1,
        "conaffinity": 1,
        "condim": {"tyre_[ab]": 6, "tyre": 4, ".*": 3},
        "priority": 1,
        "friction": {"^tyre_[ab]$": [1, 0.02, 0.01]},
        "solimp": None,
        "disable_other_geoms": True,
    }
    env = json.loads(json.dumps(MJLAB))
    env["scene"]["entities"]["robot"]["collisions"] = [rules]
    assert init(tmp_path, model=model, env=env).todo == []
    built = settled(tmp_path / "task.yaml").robot.model
    names = [built.geom(geom).name for geom in range(built.ngeom)]
    assert names == ["deck", "tyre_a", "tyre_b", "tyre_c", "tyre_d"]
    assert built.geom_condim.tolist() == [3, 6, 6, 4, 4]
    np.testing.assert_allclose(built.geom_friction[:, 1], [0.005, 0.02, 0.02, 0.005, 0.005])
    assert (built.opt.cone, built.opt.impratio) == (1, 10)

    rules |= {"contype": 2, "conaffinity": 2}
    assert "miss mjlab's ground" in init(tmp_path, model=model, env=env).todo[0]
