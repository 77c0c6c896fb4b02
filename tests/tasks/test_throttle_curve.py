"""Rotors whose thrust and torque are curves of their throttle, and the drop that tests a step."""

import numpy as np
import pytest

from tests.support import VELOCITY
from wq_common.errors import WqError
from wq_evaluators.judging.check import drop, print_drop
from wq_tasks.catalog import get_task
from wq_tasks.files.build import build_task
from wq_tasks.robots.actuators import ThrottleCurve

pytestmark = pytest.mark.once

HOPPER = "Hopper-Velocity-v0"


def with_curve(folder, thrust_n, extends=HOPPER):
    curve = {"thrust_n": thrust_n, "torque_nm": [0, 0, 0.0172]}
    return build_task({"extends": extends, "robot": {"throttle_curve": curve}}, folder, "curved")


@pytest.mark.parametrize("thrust_n", [(0, 0, 7), (0.1, 3, 0), (0.01, 0.8, -0.3), (0, 1, 2)])
def test_a_curve_finds_the_throttle_of_any_thrust(thrust_n):
    curve = ThrottleCurve(thrust_n, (0, 0, 1))
    throttle = np.append(np.random.default_rng(0).uniform(size=50), [0, 1])
    assert curve.throttle(curve.at(throttle)[0]) == pytest.approx(throttle)
    assert curve.throttle(np.array([-1.0])) == 0


def test_another_curve_is_another_robot(tmp_path):
    assert with_curve(tmp_path, [0.0113, 0.813, -0.2371]).model_id == get_task(HOPPER).model_id
    assert with_curve(tmp_path, [0, 0, 0.6]).model_id != get_task(HOPPER).model_id


@pytest.mark.parametrize(
    ("thrust_n", "extends", "cause"),
    [
        ([0, 2, -1.2], HOPPER, "must rise all the way"),
        ([0, 0, 0.3], HOPPER, "reaches 0.3 N at full throttle"),
        ([0, 0, 1], VELOCITY.name, "needs a rotor"),
    ],
)
def test_a_curve_that_the_rotors_cannot_have_is_refused(tmp_path, thrust_n, extends, cause):
    with pytest.raises(WqError, match=f"robot.throttle_curve: .*{cause}"):
        with_curve(tmp_path, thrust_n, extends)


def test_a_drop_finds_a_step_that_swallows_energy_or_makes_it(tmp_path, capsys):
    task, coarse = get_task(HOPPER), {"extends": HOPPER, "physics_hz": 200}
    (tmp_path / "soft.xml").write_text(task.robot.xml.replace('priority="1"', ""))
    swallowing = drop(build_task(coarse, tmp_path, "coarse"))
    soft = {"physics_hz": 100, "robot": {"model": "soft.xml"}}
    making = drop(build_task(coarse | soft, tmp_path, "soft"))
    assert drop(task).passed
    assert drop(VELOCITY).passed
    assert not swallowing.passed
    assert not making.passed
    assert max(making.usual) > 1
    print_drop(swallowing)
    assert "TOO LONG; raise physics_hz" in capsys.readouterr().out
