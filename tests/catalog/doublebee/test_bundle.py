"""DoubleBee's bundle."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support import constant_policy, mujoco_env
from wq_common.errors import WqError
from wq_evaluators.export.episodes import readings, stands
from wq_evaluators.export.write import write_bundle
from wq_onboard import Controller
from wq_tasks.catalog import get_task


def test_it_gives_wheel_speeds_servo_angles_and_pwm(tmp_path):
    task = get_task("DoubleBee-Stairs-v0")
    assert not stands(task)
    policy = constant_policy([0.5, 0.25, -1, 3], task=task)
    write_bundle(policy, task, tmp_path / "bundle")
    controller = Controller(tmp_path / "bundle")
    assert controller.widths["term.height_scan"] == 16
    command = controller.step(readings(mujoco_env(1, task=task)), 0, 0)
    assert command.target[:4] == pytest.approx([12.8, 10.8, -np.pi / 4, -np.pi / 4])
    # The bench curve's pulse for a thrust of 0.55 of its weight, and its lowest one.
    assert command.pwm_us == pytest.approx([1336, 1336], abs=1)
    assert controller.stop().pwm_us == pytest.approx([1000, 1000], abs=1)

    held = replace(policy, contract=replace(task.contract, rules=(("policy.thrust", "fixed"),)))
    with pytest.raises(WqError, match="overrules its actions"):
        write_bundle(held, task, tmp_path / "baseline")
