import contextlib
import json
import subprocess
import sys
import threading
import time
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import polars
import psutil
import pytest

import wq_lab
from benchmarks.published import BUMPS, agrees, measure
from tests.support import VELOCITY, constant_policy, table, traces, wq, write_suite
from wq_evaluators.judging.evaluate import evaluate
from wq_evaluators.judging.judge import Exam, Judge
from wq_evaluators.suites.files import load_suite
from wq_evaluators.suites.metrics import ON_REQUEST
from wq_lab import WqError
from wq_results.store.run import Run
from wq_tasks.catalog import get_task
from wq_tasks.terrain.ground import Tiles
from wq_tasks.terrain.tiles import TILE_M, Bumps

score = VELOCITY.objective.score
KEY = ["policy_id", "scenario", "episode"]
DRIVE = "command: {forward_m_s: 0.9, yaw_rate_rad_s: 0, standing_fraction: 0}"


def rows(run):
    return table(run, "episodes").sort_values(KEY).reset_index(drop=True)


@pytest.mark.parametrize(
    ("name", "task", "suite", "episodes", "reference"),
    [
        ("velocity", "WQ-Velocity-v0", "cruise", 16, (1, 0.175, 0.004)),
        ("velocity", "WQ-Velocity-v0", "nominal", 192, (0.96, 0.139, 0.130)),
        ("balance", "WQ-Balance-v0", "nominal", 32, (1, 0.079, 0.076)),
    ],
)
def test_published_policies_score_their_reference_values(
    published, tmp_path, name, task, suite, episodes, reference
):
    measured = measure(published / "policies" / name, task, suite, suite, tmp_path, episodes)
    assert agrees(measured, reference), measured


@pytest.mark.once
@pytest.mark.faults
def test_on_rough_terrain_the_rough_policy_ranks_first_with_intervals_apart(published, tmp_path):
    policies = [published / "policies" / name for name in ("velocity", "velocity_rough")]
    first, second = wq_lab.evaluate(policies, "WQ-Velocity-Rough-v0", "nominal", tmp_path).ranking
    assert (first.policy_name, second.rank) == ("velocity_rough", 2)
    assert first.score_low > second.score_high


def kill_a_busy_judge():
    """Kill one of our own judges in the middle of a batch, which must then be played again."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if child.cmdline()[:1] == ["ray::Judge.judge"]:
                    return child.kill()
        time.sleep(0.05)
    raise AssertionError("no judge was seen at work")


@pytest.fixture(scope="module")
def on_bumps(rough_policy, tmp_path_factory):
    """An exam, and the traces of as many episodes as ever run side by side."""
    text = "set: {episode_s: 5}\nground: {bumps_cm: 5}\nscenarios: {bumps: }"
    exam = Exam(VELOCITY, load_suite(write_suite(tmp_path_factory.mktemp("bumps"), text), VELOCITY))
    return exam, list(Judge(exam).traces(rough_policy, tuple((0, n) for n in range(256))))


def test_episodes_on_bumps_are_the_same_bits_in_any_batch(rough_policy, on_bumps):
    exam, large = on_bumps
    judge, outcomes = Judge(exam), [trace.outcome for trace in large]
    survivor, fallen = outcomes.index("completed"), outcomes.index("fell")
    for numbers in ([survivor], [255, 3, survivor, 100, fallen, 7, 8, 9]):
        played = judge.traces(rough_policy, tuple((0, number) for number in numbers))
        for number, trace in zip(numbers, played, strict=True):
            np.testing.assert_array_equal(
                np.hstack(trace.signals), np.hstack(large[number].signals)
            )


@pytest.mark.once
@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_episodes_on_bumps_are_the_same_bits_in_any_worker_or_company(
    velocity_policy, rough_policy, on_bumps, tmp_path
):
    exam, large = on_bumps
    evaluate([rough_policy], exam, tmp_path / "alone", 40, workers=1)
    killer = threading.Thread(target=kill_a_busy_judge)
    killer.start()
    evaluate([velocity_policy, rough_policy], exam, tmp_path / "company", 40, workers=2)
    killer.join()
    alone, company = rows(tmp_path / "alone"), rows(tmp_path / "company")
    ours = company[company.policy_id == rough_policy.id].reset_index(drop=True)
    pd.testing.assert_frame_equal(ours, alone, check_exact=True)
    assert alone.score.tolist() == [score(trace) for trace in large[:40]]


def test_evaluating_again_plays_only_the_missing_episodes(tmp_path):
    exam, policy = Exam(VELOCITY, load_suite("nominal", VELOCITY)), constant_policy([0] * 4)
    totals = []
    for episodes in (5, 5, 8, 2):
        evaluate([policy], exam, tmp_path, episodes, 1, lambda _, total: totals.append(total))
    assert sorted(set(totals)) == [0, 3, 5]
    assert rows(tmp_path).episode.tolist() == list(range(8))
    with pytest.raises(WqError, match="seed is 0 there, 1 here"):
        evaluate([policy], replace(exam, seed=1), tmp_path, 5, 1)


def test_the_score_charges_for_standing_still_kneeling_and_falling(velocity_policy):
    (trace,) = traces(velocity_policy, "cruise", 1)
    signals = trace.signals

    def scored(outcome="completed", steps=1000, **changes):
        parts = (part[:steps] for part in signals._replace(**changes))
        return score(replace(trace, signals=type(signals)(*parts), outcome=outcome))

    perfect = {"com_lin_vel_b": signals.command, "base_ang_vel_b": 0 * signals.command}
    assert scored(**perfect) == 1
    assert scored(com_lin_vel_b=0 * signals.command) < 0.5 < 0.8 < scored()
    assert scored("fell", 400, **perfect) == scored("blew_up", 400, **perfect) == 0.2
    assert scored(projected_gravity_b=0 * signals.command + [-0.6, 0, -0.8]) == 0


def test_the_score_reads_no_reward_or_training_setting():
    defaults = {"reward.alive": 99.0, "ppo.gamma": 0.5, "reward.lin_vel_variance": 9.0}
    settings = {
        key: replace(setting, default=defaults.get(key, setting.default))
        for key, setting in VELOCITY.schema.items()
    }
    tasks, policy = (VELOCITY, replace(VELOCITY, settings=settings)), constant_policy([0] * 4)
    first, second = ([score(t) for t in traces(policy, "nominal", 4, task)] for task in tasks)
    assert first == second


def test_no_episode_can_leave_the_map(velocity_policy, tmp_path):
    suite = load_suite(write_suite(tmp_path, f"set: {{{DRIVE}}}\nscenarios: {{far: }}"), VELOCITY)
    far = replace(suite.scenarios[0], terrain=Tiles((Bumps(0.002),)))
    judge = Judge(Exam(VELOCITY, replace(suite, scenarios=(far,))))
    for trace in judge.traces(velocity_policy, tuple((0, number) for number in range(6))):
        assert trace.outcome == "completed"
        assert np.linalg.norm(trace.signals.travel_m[-1]) > 1.5 * TILE_M
        assert abs(trace.signals.base_pos_w[:, :2]).max() <= TILE_M / 2
        assert abs(np.diff(trace.signals.com_lin_vel_b[100:], axis=0)).max() < 0.15


@pytest.mark.parametrize("plant", ["huge velocity", "NaN action"])
def test_a_blow_up_is_its_own_outcome_and_is_flagged(velocity_policy, tmp_path, plant):
    judge = Judge(Exam(VELOCITY, load_suite("cruise", VELOCITY)))

    class Saboteur:
        calls, fingerprint, initial_state = 0, str, np.zeros(0)

        def step(self, obs, state):
            self.calls += 1
            actions = velocity_policy(obs)
            if self.calls == 100 and plant == "NaN action":
                actions[1] = np.nan
            elif self.calls == 100:
                judge._env.sim.state.com_lin_vel_w[1] = 1e12
                judge._env.sim.write(np.arange(3) == 1)
            return actions, state

    with Run.claim(tmp_path, {}) as run:
        judge.judge(run, replace(velocity_policy, network=Saboteur()), ((0, 0), (0, 1), (0, 2)))
    stored = rows(tmp_path)
    assert stored.outcome.tolist() == ["completed", "blew_up", "completed"]
    assert (stored.steps[1], stored.survived[1]) == (100, False)
    assert stored.score[1] < 0.05
    assert wq_lab.rank(tmp_path)[0].blow_ups == 1
    assert "velocity (1)" in wq("rank", tmp_path).stdout


def test_swapping_sibling_legs_in_the_mjcf_leaves_the_score(velocity_policy, tmp_path):
    text = VELOCITY.robot.mjcf.read_text()
    marks = ("front_left_leg", "front_right_leg", "rear_left_wheel", "rear_right_wheel")
    cuts = [text.index(f'<body name="{name}"') for name in marks]
    cuts.append(text.rindex("</body>"))
    bodies = [text[start:end] for start, end in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007
    swapped = tmp_path / VELOCITY.robot.mjcf.name
    swapped.write_text(text[: cuts[0]] + "".join(reversed(bodies)) + text[cuts[-1] :])
    (tmp_path / "t.yaml").write_text(f"extends: {VELOCITY.name}\nrobot: {{model: {swapped.name}}}")
    task = get_task(tmp_path / "t.yaml")
    assert task.robot.spec().compile().joint(1).name == "right_wheel"
    before, after = (
        [score(trace) for trace in traces(velocity_policy, "nominal", 3, each)]
        for each in (VELOCITY, task)
    )
    assert after == pytest.approx(before, abs=0.003)


@pytest.fixture(scope="module")
def wheels_run(published, tmp_path_factory):
    out = tmp_path_factory.mktemp("wheels")
    wq_lab.evaluate(published / "policies/velocity", VELOCITY.name, "wheels", out, episodes=3)
    return out


def test_the_wheels_suite_measures_each_fault_in_its_own_scenario(wheels_run):
    means = rows(wheels_run).groupby("scenario").mean(numeric_only=True)
    assert means[list(ON_REQUEST)].notna().sum(axis=1).max() == 1
    assert 0.2 < means.braking_distance_m["braking"] < 2
    assert means.drift_m["slope_hold_up"] != pytest.approx(means.drift_m["creep"], abs=0.1)
    assert means.heading_error_rad["unequal_radii"] > 0.05
    assert means.climb_m["kerb_2cm"] == pytest.approx(0.02, abs=0.005)
    chatter = means.action_chatter
    assert chatter["chatter_no_delay"] < chatter["chatter_delay_2_steps"]


def test_other_tools_open_the_datasets_as_they_are(wheels_run):
    folder = wheels_run / "episodes"
    assert len(polars.read_parquet(folder)) == len(pd.read_parquet(folder)) == 33
    assert len(duckdb.read_parquet(f"{folder}/*.parquet").fetchall()) == 33


def test_a_ladder_gives_a_breaking_point_in_physical_units(published, tmp_path):
    text = "set: {episode_s: 4}\nladders: {action_delay: [200, 20], friction: [0.01, 0.8]}"
    policy, suite = published / "policies/velocity", write_suite(tmp_path, text)
    result = wq_lab.evaluate(policy, VELOCITY.name, suite, tmp_path / "out", episodes=8)
    points = {p.axis: (p.holds_to, p.breaks_at, p.unit) for p in result.ranking[0].breaking_points}
    assert points == {"action_delay": (20, 200, "ms"), "friction": (0.8, 0.01, "μ")}


def test_bad_files_are_named_and_the_good_ones_still_saved(published, tmp_path):
    pointer = tmp_path / "lfs [bold].onnx"
    pointer.write_text("version https://git-lfs.github.com/spec/v1\n")
    files = [pointer, *(published / "policies" / name for name in ("balance", "velocity"))]
    options = ["--task", VELOCITY.name, "--suite", "cruise", "--episodes", 2]
    done = wq("evaluate", *files, *options, "--out", tmp_path / "my run")
    assert done.returncode == 1
    assert "lfs [bold].onnx: it is a Git LFS pointer" in done.stderr
    assert "it takes 16 inputs, but the task gives 19" in done.stderr
    assert "Traceback" not in done.stderr
    (best,) = json.loads(wq("rank", tmp_path / "my run", "--format", "json").stdout)
    assert (best["policy_name"], best["rank"]) == ("velocity", 1)
    assert best["score_low"] < best["score"] < best["score_high"]


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import wq_lab.cli", {"numpy", "ray", "torch", "mujoco", "pyarrow"}),
        (
            "wq_lab.evaluate(sys.argv[1], 'WQ-Velocity-v0', 'cruise', 'o', episodes=1)",
            {"ray", "torch"},
        ),
        ("import tune_jobs.scheduling.tuning", {"torch"}),
    ],
)
def test_light_paths_import_nothing_heavy(published, tmp_path, code, absent):
    script = f"import sys, wq_lab\n{code}\nprint(*sys.modules)"
    command = [sys.executable, "-c", script, published / "policies/velocity/policy.onnx"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not absent & set(done.stdout.split())


def test_the_example_suite_loads():
    assert [each.name for each in load_suite(BUMPS, VELOCITY).scenarios] == ["nominal", "cruise"]
