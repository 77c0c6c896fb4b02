"""The policy that ships, as it is judged and as its bundle flies it."""

import numpy as np
import pytest

import wq_lab
from tests.catalog.hopper.pilots import HOPPER
from tests.support import mujoco_env, write_suite
from wq_evaluators.export.episodes import readings
from wq_onboard import Controller

POLICY = "pretrained/hopper"


def test_it_hops_at_the_papers_speed_on_a_fraction_of_a_hovers_power(tmp_path):
    told = "command: {forward_m_s: 2, apex_m: 1, standing_fraction: 0}, episode_s: 15"
    suite = write_suite(tmp_path, f"scenarios: {{fast: {{set: {{{told}}}}}}}")
    result = wq_lab.evaluate(POLICY, HOPPER.name, suite, tmp_path / "run", episodes=4, workers=1)
    metrics = result.ranking[0].metrics
    assert metrics["kept_hopping"] == 1
    assert metrics["planar_vel_mae"] < 0.2
    assert metrics["apex_error_m"] < 0.05
    assert metrics["energy_saved"] > 0.7
    assert metrics["push_energy"] > 4 * metrics["descent_energy"]


@pytest.mark.once
def test_its_bundle_hops_by_pulse_widths(tmp_path):
    controller = Controller(wq_lab.export(POLICY, tmp_path / "bundle", task=HOPPER.name))
    told = {"command": {"forward_m_s": 1, "apex_m": 0.8, "standing_fraction": 0}}
    env, heights_m = mujoco_env(1, told, HOPPER, training=False), []
    # The first output is the leg's, which has no motor.
    to_actions = np.linalg.inv(HOPPER.action_mix[1:])
    for step in range(400):
        command = controller.step(readings(env), step / 100, step / 100)
        assert not command.stopped
        thrust_n = HOPPER.robot.rotors[0].curve.at(command.pwm_us / 1000 - 1)[0]
        env.step(to_actions @ ((thrust_n - 0.3) / 0.145))
        heights_m.append(env.view().height_m[0])
    assert max(heights_m[-100:]) == pytest.approx(0.8, abs=0.05)
    assert min(heights_m[-100:]) < HOPPER.robot.standing_height_m
