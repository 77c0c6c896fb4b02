import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from rich.text import Text

from tests.synthetic_runs import add_episodes, add_policy, evaluation, new_run, robustness, sweep
from wq_common.errors import WqError
from wq_common.files import digest
from wq_results.ranking.engines import compare_engines
from wq_results.ranking.rank import rank
from wq_results.report.tables import print_engine_gap, print_ranking
from wq_results.store.run import Run
from wq_results.store.schema import SETTING_COLUMNS

GOOD, POOR = [0.9] * 32, [0.5] * 32


def names(standings):
    return [standing.policy_name for standing in standings]


@pytest.fixture
def printed(capsys):
    def run(folder, format="table"):
        print_ranking(rank([folder]), format)
        return capsys.readouterr().out

    return run


def test_best_comes_first_and_ties_share_a_rank(tmp_path):
    scores = {"poor": POOR, "close": [0.89] * 32, "good": GOOD}
    standings = rank([evaluation(tmp_path, scores)])
    assert [(s.policy_name, s.rank) for s in standings] == [("good", 1), ("close", 1), ("poor", 3)]
    assert standings[0].survival == standings[0].survival_high == 1
    assert standings[0].survival_low == pytest.approx(0.89, abs=0.005)


def test_ties_do_not_chain_down_the_table(tmp_path):
    scores = {f"p{i}": [0.9 - 0.07 * i] * 32 for i in range(5)}
    assert [s.rank for s in rank([evaluation(tmp_path, scores)])] == [1, 1, 3, 3, 5]


def test_episodes_are_paired_by_number_not_by_row(tmp_path):
    base = np.random.default_rng(0).uniform(0, 0.95, 400)
    with new_run(tmp_path) as run:
        add_episodes(run, "a", base + 0.02)
        add_episodes(run, "b", base[::-1], episode=np.arange(400)[::-1].copy())
    first, second = rank([tmp_path])
    assert first.score_low < second.score_high
    assert (first.rank, second.rank) == (1, 2)


def test_scenarios_weigh_equally(tmp_path):
    with new_run(tmp_path) as run:
        add_episodes(run, "a", [1.0] * 98, scenario="easy")
        add_episodes(run, "a", [0.2] * 2, scenario="hard")
    [standing] = rank([tmp_path])
    assert (standing.score, standing.survival) == pytest.approx((0.6, 0.5))
    assert standing.worst_tenth == pytest.approx(0.2)


def test_tracking_errors_are_pooled_by_steps_and_other_metrics_by_episode(tmp_path):
    columns = {"steps": [900, 100], "lin_vel_mae": [0.1, 1.1], "chatter": [0.1, 1.1]}
    with new_run(tmp_path) as run:
        add_episodes(run, "a", [0.9, 0.1], **columns, drift_m=[None, 0.3], unused=[None, None])
        add_episodes(run, "a", [0.1], first=2, steps=0, lin_vel_mae=np.nan, drift_m=[None])
    metrics = rank([tmp_path])[0].metrics
    expected = {"lin_vel_mae": 0.2, "yaw_rate_mae": 0.018, "chatter": 0.6, "drift_m": 0.3}
    assert metrics == pytest.approx(expected | {"planar_vel_mae": 0.108})


def test_blow_ups_are_failures_and_flagged_in_every_format(tmp_path, printed):
    evaluation(tmp_path, {"a": [1, np.nan]}, outcome=["completed", "blew_up"], survived=True)
    [standing] = rank([tmp_path])
    assert (standing.score, standing.survival, standing.blow_ups) == (0.5, 0.5, 1)
    assert "a!" in printed(tmp_path)
    assert "blew up in 1 episode" in printed(tmp_path)
    assert json.loads(printed(tmp_path, "json"), parse_constant=pytest.fail)[0]["blow_ups"] == 1
    assert next(csv.DictReader(io.StringIO(printed(tmp_path, "csv"))))["blow_ups"] == "1"


def test_a_half_evaluated_policy_is_named_and_skews_nothing(tmp_path, caplog):
    with new_run(tmp_path) as run:
        add_episodes(run, "whole", GOOD, scenario="easy")
        add_episodes(run, "whole", [0.0] * 32, scenario="hard")
        add_episodes(run, "half", POOR, scenario="easy")
    standings = rank([tmp_path])
    assert [(s.policy_name, s.episodes_left_out) for s in standings] == [("whole", 32), ("half", 0)]
    assert "Left out 32 episodes" in caplog.text
    assert "Least evaluated: half." in caplog.text


def test_runs_merge_without_counting_anything_twice(tmp_path, caplog):
    first = evaluation(tmp_path / "first", {"a": GOOD, "b": POOR})
    second = evaluation(tmp_path / "second", {"a": GOOD, "c": [0.7] * 32})
    standings = rank([first, second, first])
    assert [(s.policy_name, s.episodes) for s in standings] == [("a", 32), ("c", 32), ("b", 32)]
    assert rank([second, first]) == standings
    assert not caplog.text


def test_another_seed_adds_episodes(tmp_path):
    folders = [evaluation(tmp_path / str(seed), {"a": GOOD}, seed=seed) for seed in (0, 1)]
    assert rank(folders)[0].episodes == 64


def test_equal_names_are_told_apart(tmp_path):
    folders = [tmp_path / "x" / "run", tmp_path / "y" / "run", tmp_path / "other"]
    for index, folder in enumerate(folders):
        with new_run(folder) as run:
            add_episodes(run, "policy", [0.9 - 0.1 * index] * 4, policy_id=str(index) * 16)
    expected = ["run/policy#00000000", "run/policy#11111111", "other/policy"]
    assert names(rank(folders)) == expected


@pytest.mark.parametrize("column", SETTING_COLUMNS)
@pytest.mark.parametrize("second_policy", ["a", "b"])
def test_different_settings_are_refused(tmp_path, column, second_policy):
    first = evaluation(tmp_path / "first", {"a": GOOD})
    second = evaluation(tmp_path / "second", {second_policy: GOOD}, **{column: "changed"})
    with pytest.raises(WqError, match=f"{column} is '.*' in .*first but 'changed' in .*second"):
        rank([first, second])


def test_what_cannot_be_ranked_is_refused(tmp_path):
    with pytest.raises(WqError, match="at least one run"):
        rank([])
    with pytest.raises(WqError, match="not a wq-lab run"):
        rank([tmp_path / "missing"])
    with pytest.raises(WqError, match="no episodes"):
        rank([evaluation(tmp_path / "empty", {})])
    folders = [evaluation(tmp_path / n, {n: GOOD}, seed=seed) for seed, n in enumerate("ab")]
    with pytest.raises(WqError, match="no episode in common"):
        rank(folders)
    [part] = Run.open(folders[0]).parts("episodes")
    part.write_bytes(part.read_bytes()[:100])
    with pytest.raises(WqError, match=part.name):
        rank(folders[:1])


def test_a_sweep_in_progress_enters_each_trial_at_its_best(tmp_path):
    with new_run(tmp_path) as run:
        for name, score in {"t0@1": 0.5, "t0@2": 0.9, "t0@3": 0.6, "t1@1": 0.95}.items():
            add_policy(run, name, trial_id=name[:2])
            add_episodes(run, name, [score] * 32)
        trials = {"t0": ("running", "t0@2"), "t1": ("stalled", "t1@1"), "t2": ("running", None)}
        for trial_id, (state, best) in trials.items():
            row = {"trial_id": trial_id, "state": state, "best_policy_id": best and digest(best)}
            run.write_row("trials", trial_id, row)
        assert names(rank([tmp_path], every_checkpoint=True)) == ["t0@2", "t0@3", "t0@1"]
        add_episodes(run, "t2@1", [1.0] * 3)
        [standing] = rank([tmp_path])
    assert (standing.policy_name, standing.trial_id, standing.episodes) == ("t0@2", "t0", 32)


def test_seed_spread_is_kept_apart_from_the_interval(tmp_path, printed):
    policies = {"a": ("r", 0, 0.9), "b": ("r", 1, 0.5), "c": ("r", 1, 0.4), "d": ("lone", 0, 0.3)}
    with new_run(tmp_path) as run:
        for name, (recipe, seed, score) in policies.items():
            add_policy(run, name, recipe_id=recipe, train_seed=seed)
            add_episodes(run, name, [score] * 400)
    best, *_, lone = rank([tmp_path])
    spread = best.seed_spread
    assert (spread.seeds, spread.mean, spread.std) == pytest.approx((2, 0.7, 0.4 / 2**0.5))
    assert best.score_low > 0.88
    assert lone.seed_spread is None
    assert "training seeds" in printed(tmp_path)


def test_breaking_point_is_the_mildest_failing_rung(tmp_path, printed):
    ladders = {
        "delay": ("ms", {20: 10, 40: 8, 60: 10}),
        "friction": ("", {0.6: 10, 0.4: 7, 0.2: 10, 0.1: 0}),
        "payload": ("kg", {2: 0, 4: 0}),
    }
    with new_run(tmp_path) as run:
        add_policy(run, "a", trained_ranges=json.dumps({"friction": [0.5, 1.25]}))
        for axis, (unit, rungs) in ladders.items():
            for rung, (severity, survivors) in enumerate(rungs.items(), start=1):
                where = {"axis": axis, "rung": rung, "severity": severity, "unit": unit}
                scores = np.arange(10) < survivors
                add_episodes(run, "a", scores, scenario=f"{axis}_{severity}", **where)
    assert [tuple(vars(point).values())[:5] for point in rank([tmp_path])[0].breaking_points] == [
        ("delay", "ms", None, 60, None),
        ("friction", "", 0.4, 0.6, (0.5, 1.25)),
        ("payload", "kg", 2, None, None),
    ]
    for text in ("delay (ms)", "holds to 60", "0.4 [0.5 to 1.25]", "rest on 10 episodes a rung"):
        assert text in printed(tmp_path)
    assert next(csv.DictReader(io.StringIO(printed(tmp_path, "csv"))))["payload.breaks_at"] == "2.0"


def test_a_plain_run_prints_only_the_leaderboard(tmp_path, printed):
    name = "a/long/path/" * 6 + "policy"
    lines = printed(evaluation(tmp_path, {name: GOOD})).splitlines()
    assert lines[-3].split()[:3] == ["1", name, "0.900"]
    assert lines[-2] == "32 episodes per policy in 1 scenario."
    assert lines[-1] == "Doing nothing, without falling, scores 0.200."


@pytest.mark.parametrize("columns", [80, 100])
def test_tables_fit_a_terminal_and_lose_no_figure(tmp_path, printed, monkeypatch, columns):
    for name, value in {"COLUMNS": str(columns), "TTY_COMPATIBLE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    text = Text.from_ansi(printed(robustness(tmp_path, 10, episodes=2))).plain
    assert max(map(len, text.splitlines())) <= columns
    assert "…" not in text
    assert "braking:" in text
    assert "distance" in text
    assert "The best 8 are shown" in text
    for standing in rank([tmp_path]):
        assert f"{standing.score_low:.3f}-{standing.score_high:.3f}" in text


def test_names_stay_text(tmp_path, printed):
    odd = ["[/bold][red]x:smile:", '=SUM(1,"2")', "\x1b[2Jtwo\nlines"]
    evaluation(tmp_path, {name: [0.9 - 0.1 * index] * 4 for index, name in enumerate(odd)})
    assert odd[0] in printed(tmp_path)
    assert "\x1b" not in printed(tmp_path)
    rows = list(csv.DictReader(io.StringIO(printed(tmp_path, "csv"))))
    assert [row["policy_name"] for row in rows] == [odd[0], f"'{odd[1]}", r"\x1b[2Jtwo\nlines"]
    assert [row["policy_name"] for row in json.loads(printed(tmp_path, "json"))] == odd


def test_ranking_imports_nothing_slow(tmp_path):
    code = (
        "import sys; from wq_results.ranking.rank import rank;"
        "from wq_results.report.tables import print_engine_gap, print_ranking;"
        "print_ranking(rank(sys.argv[1:]));"
        "print({'pandas', 'scipy', 'matplotlib'} & sys.modules.keys())"
    )
    output = subprocess.check_output([sys.executable, "-c", code, sweep(tmp_path, 2)], text=True)
    assert output.endswith("set()\n")


def test_engine_gap_is_paired_per_policy(tmp_path, capsys):
    base = np.random.default_rng(0).uniform(0, 0.5, 400)
    before = {"a": base + 0.4, "b": base + 0.3, "c": base, "only here": base}
    after = {"a": base + 0.2, "b": base + 0.3, "c": base}
    baseline = evaluation(tmp_path / "mujoco", before)
    gap = compare_engines(evaluation(tmp_path / "x", after, sim="physx", engine="physx"), baseline)
    a, b, _ = gap.policies
    assert (a.policy_name, a.gap) == ("a", pytest.approx(-0.2))
    assert -0.22 < a.gap_low < a.gap_high < -0.18
    assert b.gap_low < 0 < b.gap_high
    assert gap.kendall_tau == pytest.approx(1 / 3)
    print_engine_gap(gap)
    text = capsys.readouterr().out
    assert "-0.200" in text
    assert "tau +0.33" in text
    assert "solver" not in text


def test_engine_gap_states_its_caveats(tmp_path, capsys):
    baseline = evaluation(tmp_path / "mujoco", {"a": GOOD})
    columns = {"sim": "newton", "engine": "mujoco-warp", "outcome": "blew_up", "model_id": "other"}
    gap = compare_engines(evaluation(tmp_path / "newton", {"a": [0] * 8}, **columns), baseline)
    assert gap.kendall_tau is None
    print_engine_gap(gap)
    text = capsys.readouterr().out
    for caveat in ("both run MuJoCo's solver", "blew up in 8", "Left out 24", "model_id"):
        assert caveat in text


@pytest.mark.parametrize(
    ("policy", "columns", "message"),
    [
        ("b", {"sim": "physx"}, "no policy in common"),
        ("a", {"sim": "physx", "suite": "wheels"}, "suite is 'wheels'"),
        ("a", {}, "both runs used mujoco"),
    ],
)
def test_engine_gap_refuses_unlike_runs(tmp_path, policy, columns, message):
    baseline = evaluation(tmp_path / "baseline", {"a": GOOD})
    with pytest.raises(WqError, match=message):
        compare_engines(evaluation(tmp_path / "other", {policy: GOOD}, **columns), baseline)


def test_a_dropped_policy_comes_last_and_costs_the_others_no_episode(tmp_path, printed, caplog):
    with new_run(tmp_path) as run:
        for name, (scores, dropped) in {
            "best": (GOOD, False),
            "short": ([0.6] * 16, True),
            "finished": (POOR, True),
        }.items():
            add_policy(run, name, dropped=dropped)
            add_episodes(run, name, scores)
    assert [(s.policy_name, s.episodes, s.dropped) for s in rank([tmp_path])] == [
        ("best", 32, False),
        ("finished", 32, False),
        ("short", 16, True),
    ]
    assert "Dropped early by --top: short (16 episodes)." in printed(tmp_path)
    assert not caplog.text
