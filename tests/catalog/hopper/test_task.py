"""The hopper's objective, on flights drawn by hand, and its rewards, on flights that are flown."""

from dataclasses import replace

import numpy as np
import pytest

from tests.catalog.hopper import pilots
from tests.catalog.hopper.pilots import HOPPER
from tune_jobs.search.spec import load_sweep
from wq_evaluators.judging.rollout import still_trace
from wq_evaluators.suites.files import load_suite
from wq_tasks.terms.objectives import Signals

pytestmark = pytest.mark.once

STEPS, HOVER_W = 1500, 36.0
SECONDS = np.arange(STEPS) / 100
# A stance of 5 steps, and a flight of 75.
HOPPING = np.arange(STEPS) % 80 < 5


def flown(down=HOPPING, apex_m=1.0, speed_m_s=2.0, heading_rad=0.0, power_w=7.2, fell_at=None):
    """Return an episode that was told to make 2 m/s and 1 m, with the leg `down` in those steps."""
    blank = still_trace(HOPPER, load_suite("nominal", HOPPER).scenarios[0], "completed")
    steps, half = fell_at or STEPS, heading_rad / 2
    way = [np.cos(heading_rad), np.sin(heading_rad)]
    given = {
        "command": [2, 0, 0],
        "projected_gravity_b": [0, 0, -1],
        "travel_m": np.outer(speed_m_s * SECONDS, way)[:steps],
        "height_m": np.where(down, 0.25, apex_m)[:steps, None],
        "base_quat_w": [np.cos(half), 0, 0, np.sin(half)],
        "joint_pos": 0.03 * down[:steps, None],
        "thrust_n": (power_w / 4 / 30) ** (2 / 3),
        "apex_command_m": 1,
        "hover_w": HOVER_W,
    }

    def filled(arrays):
        return {k: np.zeros((steps, a.shape[1])) + given.get(k, 0) for k, a in arrays.items()}

    trace = replace(
        blank,
        signals=Signals(**filled(blank.signals._asdict())),
        memory=filled(blank.memory),
        outcome="fell" if fell_at else "completed",
        planned_steps=STEPS,
    )
    metrics = {metric.name: metric.value(trace) for metric in HOPPER.objective.metrics}
    return metrics | {"score": HOPPER.objective.score(trace)}


@pytest.mark.parametrize("seed", range(5))
def test_hops_are_measured_between_touchdowns_in_any_direction(seed):
    too_high, too_fast, saved, turn = np.random.default_rng(seed).uniform(0, 0.45, 4)
    found = flown(HOPPING, 1 + too_high, 2 + too_fast, 13 * turn, (1 - saved) * HOVER_W)
    expected = {
        "kept_hopping": True,
        "hop_rate_hz": 1.25,
        "apex_error_m": too_high,
        "planar_vel_mae": too_fast,
        "energy_saved": saved,
        "score": (1 - 2 * too_high) * (1 - too_fast) * saved,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    "down",
    [SECONDS < 0, SECONDS >= 0, np.arange(STEPS) % 200 < 5, np.arange(STEPS) % 20 < 5],
    ids=["hovering", "standing", "flying between touches", "chattering"],
)
def test_what_is_no_hop_earns_nothing_however_well_it_tracks(down):
    found = flown(down, power_w=1)
    assert (found["score"], found["kept_hopping"], found["hop_rate_hz"]) == (0, False, 0)
    assert found["apex_error_m"] is None


def test_a_hover_saves_nothing_and_standing_or_falling_has_no_saving():
    assert flown(SECONDS < 0, power_w=HOVER_W)["energy_saved"] == pytest.approx(0)
    assert flown(SECONDS >= 0, power_w=0)["energy_saved"] is None
    assert flown(fell_at=900)["energy_saved"] is None


def test_a_pause_or_a_fall_costs_its_time_but_settling_does_not():
    assert flown(HOPPING & (SECONDS > 3))["score"] == pytest.approx(0.8)
    for stopped in (HOPPING & (abs(SECONDS - 9) > 2.5), HOPPING | (abs(SECONDS - 9) < 2.5)):
        assert not flown(stopped)["kept_hopping"]
        assert 0.3 < flown(stopped)["score"] < 0.5
    assert flown(fell_at=900)["score"] == pytest.approx(0.8 * 0.5 * 0.5, abs=0.02)


def test_its_rewards_prefer_hopping_to_hovering_for_phase_and_power():
    hop, hover = map(pilots.reward_per_s, (pilots.hopping, pilots.hovering))
    assert hover["specific_energy"] > hop["specific_energy"]
    assert hop["phase"] > 0 > hover["phase"]
    assert hop["wasted_power"] > hover["wasted_power"] / 4
    assert sum(hop.values()) > sum(hover.values()) + 2


@pytest.mark.parametrize(("name", "trials"), [("hopper_ablation", 24), ("hopper_energy", 12)])
def test_a_ready_sweep_is_found_by_name(name, trials):
    sweep = load_sweep(name, {})
    assert (sweep.plan.task.name, sweep.trials) == (HOPPER.name, trials)


@pytest.mark.parametrize("name", ["hop_speeds", "hop_heights", "hop_robustness"])
def test_its_suites_have_the_robot_as_built_for_15_s(name):
    settings = load_suite(name, HOPPER).scenarios[0].settings
    assert settings["episode_s"] == 15
    assert settings["physics.spring_scale.low"] == settings["physics.lag_scale.high"] == 1
    assert settings["physics.joint.leg.viscous_friction.low"] == 2
