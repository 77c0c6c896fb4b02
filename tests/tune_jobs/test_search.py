"""Samplers, objectives, budgets, warm starts, confirmation and the checks before a sweep."""

import random
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import wq_lab
from tests.support import VELOCITY, constant_policy, table, wq
from tune_jobs.learning.stacked_ppo import StackedPPO
from tune_jobs.scheduling.budget import hours_spent
from tune_jobs.search.finalists import finalists
from tune_jobs.search.samplers import population
from tune_jobs.search.samplers.proposals import Proposals
from tune_jobs.search.spec import build_sweep, load_sweep
from tune_jobs.search.trial_table import Entry, Judged, TrialTable
from wq_evaluators.judging.judge import Judge
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_evaluators.policies.policy import Policy
from wq_lab import WqError
from wq_onboard.networks import Mlp
from wq_results.ranking.objectives import pareto_front
from wq_results.ranking.winner import find_winner
from wq_results.store.run import Run
from wq_tasks.catalog import get_task

SMALL = """
task: WQ-Velocity-v0
envs: 16
resources: {packs: 1, slots: 4}
"""
CONFIRMED = """
iterations: 2
sampler: grid
repeats: 2
warm_start: start.onnx
objectives: {lin_vel_mae: min, yaw_rate_mae: min}
evaluation: {episodes: 3, every: 2}
confirm: {finalists: 1, seeds: 2, episodes: 4, baselines: {calm: {push.speed_m_s: 0}}}
set: {ppo.steps_per_env: 8}
space:
  physics.added_mass_kg.high: {choices: [5, 50]}
"""
POPULATION = """
trials: 4
iterations: 60
sampler: pbt
evaluation: {episodes: 2, every: 6}
pruning: {grace: 1}
set: {ppo: {steps_per_env: 16, hidden: [8]}}
space:
  reward.alive: {low: 0.1, high: 1, log: true}
"""
RANGE = {"low": 0.1, "high": 0.9}


def sweep_of(**document):
    return build_sweep({"task": VELOCITY.name, **document}, {})


def random_policy(seed=0):
    rng, width = np.random.default_rng(seed), VELOCITY.contract.obs_width

    def draw(*shape):
        return rng.normal(0, 0.3, shape).astype(np.float32)

    layers = ((draw(width, 8), draw(8)), (draw(8, 4), draw(4)))
    scale = np.geomspace(0.005, 5, width, dtype=np.float32)
    return Policy("start", Mlp(layers, "tanh", draw(width), scale), VELOCITY.contract)


@pytest.fixture(scope="module")
def confirmed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("confirmed")
    (folder / "sweep.yaml").write_text(SMALL + CONFIRMED)
    (folder / "start.onnx").write_bytes(to_onnx(random_policy()))
    return wq_lab.sweep(folder / "sweep.yaml", folder / "run")


def test_a_grid_trains_each_point_on_distinct_seeds_with_the_warm_starts_network(confirmed):
    trials = table(confirmed.out, "trials")
    assert trials["physics.added_mass_kg.high"].tolist() == [5, 5, 50, 50]
    assert trials.seed.is_unique
    assert set(trials["ppo.activation"]) == {"tanh"}
    assert all(each.seed_spread.seeds == 2 for each in confirmed.ranking if each.trial_id)


def test_finalists_and_baselines_get_fresh_seeds_and_unseen_episodes(confirmed):
    searched = table(confirmed.out, "trials")
    (training,) = confirmed.out.glob("confirm/*/training")
    (judged,) = confirmed.out.glob("confirm/*/nominal-*")
    again, fresh = table(training, "trials").set_index("trial_id"), table(judged, "episodes")
    assert not set(again.seed) & set(searched.seed)
    assert not set(fresh.seed) & set(table(confirmed.out, "episodes").seed)
    assert again.loc[["default.0", "calm.1"], "push.speed_m_s"].tolist() == [0.5, 0]
    assert again.loc["default.1", "physics.added_mass_kg.high"] == 2

    results = {one.name: one for one in confirmed.confirmed}
    start = fresh[fresh.policy_name == "warm_start"]
    assert (len(start), results.pop("warm_start").score) == (4, pytest.approx(start.score.mean()))
    (finalist,) = results.keys() - {"default", "calm"}
    means = searched.groupby("physics.added_mass_kg.high").best_score.mean()
    assert results[finalist].search_score == pytest.approx(means.max())
    assert again.loc[f"{finalist}.0", "physics.added_mass_kg.high"] == means.idxmax()
    for name, result in results.items():
        own = fresh[fresh.policy_name.str.startswith(f"{name}.")]
        assert (len(own), result.score) == (8, pytest.approx(own.score.mean()))
    assert load_policy(confirmed.best, VELOCITY.contract).id == confirmed.confirmed[0].policy_id


def test_the_report_shows_both_scores_and_the_front(confirmed):
    page = (confirmed.out / "report.html").read_text()
    (finalist,) = (one for one in confirmed.confirmed if one.search_score is not None)
    for text in (f"{finalist.search_score:.3f}", f"{finalist.score:.3f}", "default (baseline)"):
        assert text in page
    assert "Pareto front" in page


def test_a_confirmed_sweep_has_nothing_left_and_its_winner_has_a_recipe(confirmed):
    winner = confirmed.best.read_bytes()
    again = wq_lab.sweep(confirmed.out.with_name("sweep.yaml"), confirmed.out)
    assert (again.confirmed, again.throughput) == (confirmed.confirmed, None)
    assert again.best.read_bytes() == winner
    recipe = load_sweep(confirmed.best.with_name("sweep.yaml"), {})
    training = load_policy(confirmed.best, VELOCITY.contract).training
    assert (recipe.fixed, recipe.file.seed) == (VELOCITY.resolve(training.settings), training.seed)


def test_a_damaged_confirmation_is_repaired_without_training(confirmed, tmp_path):
    run = shutil.copytree(confirmed.out, tmp_path / "run")
    for pattern in ("confirm/*/training/trials/*", "confirm/*/nominal-*/episodes/*"):
        min(run.glob(pattern)).unlink()
    (run / "confirmation.json").write_text("{")
    again = wq_lab.sweep(confirmed.out.with_name("sweep.yaml"), run)
    assert again.confirmed == confirmed.confirmed
    assert find_winner(Run(run)).policy_id == load_policy(again.best, VELOCITY.contract).id


@pytest.mark.faults
def test_a_population_replaces_laggards_with_variants_of_its_leaders(tmp_path):
    (tmp_path / "sweep.yaml").write_text(SMALL + POPULATION)
    result = wq_lab.sweep(tmp_path / "sweep.yaml", tmp_path / "run", quiet=True)
    trials = table(result.out, "trials").set_index("trial_id")
    children = trials[trials.parent.notna()]
    assert len(trials) - len(children) == 4
    assert 0 < len(children) <= (trials.state == "pruned").sum()
    assert trials.iterations.max() == 60
    for _, child in children.iterrows():
        assert child.history[0]["iteration"] == child.first_iteration + 6
        assert child.env_steps == (child.iterations - child.first_iteration) * 16 * 16
        assert 0.6 < child["reward.alive"] / trials["reward.alive"][child.parent] < 1.6


def test_a_spent_budget_stops_trials_and_opens_no_more(tmp_path):
    file = tmp_path / "sweep.yaml"
    file.write_text(SMALL + "gpu_hours: 1e-6\niterations: 1000\nset: {ppo.hidden: [8]}")
    keys = {"evaluation.every": 2, "evaluation.episodes": 2, "resources.slots": 1}
    result = wq_lab.sweep(file, tmp_path / "run", set=keys)
    trials = table(result.out, "trials")
    assert (set(trials.state), set(trials.iterations), len(trials)) == ({"pruned"}, {2}, 2)
    assert hours_spent(Run(result.out)) > 1e-6
    assert wq_lab.sweep(file, result.out, set=keys).throughput is None


@pytest.mark.parametrize("normalize", [False, True])
def test_a_warm_started_trial_acts_as_its_policy_even_after_an_update(normalize):
    network = random_policy().network
    keys = {"hidden": [8], "activation": "tanh", "normalize": normalize, "steps_per_env": 2}
    settings = VELOCITY.resolve({"ppo": keys | {"learning_rate": 1e-8, "adaptive": False}})
    learner = StackedPPO(2, 4, (19, 23, 4), settings, "cpu")
    for slot in (0, 1):
        learner.start(slot, settings, seed=slot)
    learner.adopt(1, network)
    obs = torch.randn(2, 4, 19, generator=torch.Generator().manual_seed(0)) / 100
    critic = torch.zeros(2, 4, 23)
    for _ in range(2):
        for _ in range(learner.steps):
            actions = learner.act(obs, critic)
            learner.process_env_step(*torch.zeros(3, 2, 4))
        np.testing.assert_allclose(actions[1], network(obs[1].numpy()), atol=1e-4)
        learner.update(critic)


def test_no_key_of_a_sweep_changes_an_evaluation_episode():
    extreme = {
        key: max(setting.minimum, min(setting.maximum, 2 * setting.default + 0.25))
        for key, setting in get_task("WQ-Velocity-Rough-v0").schema.items()
        if type(setting.default) is float and not key.startswith("reward.")
    }
    extreme |= {"delay.action_steps": 3, "delay.sensor_steps": 2}
    lacking = ("physics.dynamic_friction", "physics.restitution")
    extreme = {key: value for key, value in extreme.items() if not key.startswith(lacking)}
    space = {"reward.alive": RANGE, "terrain.curriculum": {"choices": [True, False]}}
    common = {"task": "WQ-Velocity-Rough-v0", "evaluation": {"suite": "robustness"}}
    plain, swept = sweep_of(**common).exam, sweep_of(**common, set=extreme, space=space).exam
    assert (swept.setting, swept.suite.scenarios) == (plain.setting, plain.suite.scenarios)
    batch, policy = ((0, 0), (3, 1)), constant_policy([0, 0, 0.1, 0.1])
    for one, other in zip(*(Judge(e).traces(policy, batch) for e in (plain, swept)), strict=True):
        np.testing.assert_array_equal(np.hstack(one.signals), np.hstack(other.signals))


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"space": {"reward.height": {"low": -10, "high": 1}}}, "penalty, and 1 would reward it"),
        ({"set": {"reward.lin_vel_error": 2}}, "lin_vel_error is a penalty"),
        ({"space": {"reward.alive": {"choices": [-1, 1]}}}, "reward, and -1 would punish it"),
        (
            {"set": {"reward.track_lin_vel": 0}, "space": {"reward.lin_vel_variance": RANGE}},
            "no effect while reward.track_lin_vel is 0",
        ),
        ({"set": {"episode_s": 5}, "space": {"push.speed_m_s": RANGE}}, "while episode_s is 5"),
        ({"set": {"noise.scale": 0}, "space": {"noise.joint_vel": RANGE}}, "noise.scale is 0"),
        ({"set": {"ppo.adaptive": False}, "space": {"ppo.desired_kl": RANGE}}, "no effect"),
        ({"set": {"ppo.critic_warmup": 50}, "iterations": 50}, "leaves the actor none"),
        (
            {"set": {"ppo.critic_warmup": 5}, "confirm": {"finalists": 1, "iterations": 5}},
            "leaves the actor none of the 5",
        ),
        ({"sampler": "grid", "space": {"reward.alive": RANGE}}, "a grid takes `choices`"),
        ({"sampler": "pbt", "space": {"ppo.init_std": RANGE}}, "pbt cannot vary ppo.init_std"),
        ({"sampler": "pbt", "pruning": {"grace": 9}}, "would replace no trial"),
        ({"objectives": {"score": "max", "yaw_mae": "min"}}, "did you mean 'yaw_rate_mae'"),
        ({"trials": 4, "repeats": 3}, "not a multiple of repeats"),
        ({"confirm": {"finalists": 1, "baselines": {"a": {"rewad": 1}}}}, "baseline a: unknown"),
        ({"confirm": {"finalists": 1, "baselines": {"../a": {}}}}, "should match pattern"),
        ({"warm_start": "missing.onnx"}, "warm_start: missing.onnx"),
    ],
)
def test_a_slip_is_refused_before_anything_runs(document, message):
    with pytest.raises(WqError, match=message):
        sweep_of(**document)


def test_symmetric_trials_cannot_start_from_a_lopsided_policy(tmp_path):
    (start := tmp_path / "start.onnx").write_bytes(to_onnx(constant_policy([0, 0, 1, 0])))
    with pytest.raises(WqError, match=r"ppo\.symmetric False"):
        sweep_of(warm_start=str(start), set={"ppo.symmetric": True})


def test_a_dry_run_gives_the_cost_and_writes_nothing(tmp_path):
    done = wq("sweep", "quickstart", "--dry-run", "--out", "run", cwd=tmp_path)
    assert f"{4 * 256 * 24 * 180:,} if none is pruned" in done.stdout
    assert not list(tmp_path.iterdir())
    small, large = (wq_lab.dry_run("velocity", set={"trials": n}) for n in (32, 320))
    assert small.steps < small.most_steps
    assert 3 * small.training_hours < large.training_hours
    capped = wq_lab.dry_run("velocity", set={"trials": 10_000, "gpu_hours": 2})
    assert capped.training_hours == pytest.approx(2, rel=0.05)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=12))
def test_the_front_is_what_a_sorted_scan_finds(points):
    front = pareto_front(points, {"gain": "max", "cost": "min"})
    cheapest, scanned = 6, set()
    for gain, cost in sorted(set(points), key=lambda point: (-point[0], point[1])):
        if cost < cheapest:
            cheapest = cost
            scanned.add((gain, cost))
    assert {points[index] for index in front} == scanned


@given(st.integers(0, 1000))
def test_mutations_stay_in_the_space(seed):
    space = sweep_of(
        space={
            "reward.torque": {"low": -1e-3, "high": -1e-6, "log": True},
            "delay.action_steps.high": {"low": 0, "high": 2},
            "reward.alive": {"choices": [1, 2]},
        }
    ).space
    values, rng = (
        {key: dimension.extremes[0] for key, dimension in space.items()},
        random.Random(seed),
    )
    for _ in range(30):
        values = population.mutate(space, values, rng)
        assert all(min(d.extremes) <= values[k] <= max(d.extremes) for k, d in space.items())
        assert VELOCITY.resolve(values).items() >= values.items()


def test_a_resumed_search_goes_on_repeating_its_last_point(tmp_path):
    sweep = sweep_of(trials=6, repeats=3, space={"reward.alive": RANGE})
    with Run.claim(tmp_path, sweep.identity) as run:
        for _ in range(6):
            trials = TrialTable(run, sweep)
            trials.save(Proposals(trials).open())
        assert Proposals(trials).open() is None
    assert table(tmp_path, "trials").groupby("reward.alive").seed.nunique().tolist() == [3, 3]


def test_a_lucky_seed_does_not_make_a_finalist():
    def entry(alive, score):
        return Entry("t", 0, {"reward.alive": alive}, "finished", history=[Judged(1, "", score)])

    entries = [entry(1, 0.9), entry(1, 0.1), entry(2, 0.6), entry(2, 0.7)]
    assert finalists(entries, 1) == [[entries[3], entries[2]]]
