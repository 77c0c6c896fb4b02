import io
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from rsl_rl.algorithms import PPO
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

from tests.support import STILL_START, VELOCITY, mujoco_env, reflect
from tune_jobs.learning.stacked_ppo import StackedPPO
from tune_jobs.training.messages import Breakdown, Plan, Trial
from tune_jobs.training.pack import Pack
from wq_tasks.catalog import get_task
from wq_tasks.draws import keys_for
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Plane

ENVS, STEPS = 16, 8
SMALL = {"ppo.hidden": [16, 8], "ppo.steps_per_env": STEPS}
RECIPES = [
    {},
    {"ppo": {"normalize": True, "gamma": 0.9, "lam": 0.8, "clip": 0.1, "init_std": 0.4}},
    {"ppo": {"adaptive": False, "max_grad_norm": 0.05, "entropy_weight": 0.1, "value_weight": 3}},
]


def stock_cfg(settings):
    """What Isaac Lab's trainer hands to rsl-rl, which takes it apart."""
    ppo = {key.removeprefix("ppo."): value for key, value in settings.items()}
    network = {
        "class_name": "MLPModel",
        "hidden_dims": list(ppo["hidden"]),
        "activation": ppo["activation"],
        "obs_normalization": ppo["normalize"],
    }
    gaussian = {"class_name": "GaussianDistribution", "init_std": ppo["init_std"]}
    return {
        "num_steps_per_env": ppo["steps_per_env"],
        "save_interval": 50,
        "obs_groups": {"actor": ["policy"], "critic": ["critic"]},
        "actor": network | {"distribution_cfg": gaussian},
        "critic": network,
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": ppo["epochs"],
            "num_mini_batches": ppo["minibatches"],
            "schedule": "adaptive" if ppo["adaptive"] else "fixed",
            "clip_param": ppo["clip"],
            "entropy_coef": ppo["entropy_weight"],
            "value_loss_coef": ppo["value_weight"],
            "use_clipped_value_loss": True,
            "rnd_cfg": None,
            **{k: ppo[k] for k in ("learning_rate", "desired_kl", "gamma", "lam", "max_grad_norm")},
        },
    }


@pytest.mark.isaac
@pytest.mark.parametrize("recipe", RECIPES)
def test_isaac_labs_trainer_gets_the_configuration_that_is_compared_here(recipe):
    from isaaclab_rl.rsl_rl import handle_deprecated_rsl_rl_cfg

    from wq_tasks.sims.isaac.trainer_cfg import agent_cfg

    def shared(whole, part):
        return {k: shared(whole[k], v) for k, v in part.items()} if type(part) is dict else whole

    settings = VELOCITY.resolve(recipe)
    theirs = handle_deprecated_rsl_rl_cfg(agent_cfg(VELOCITY, settings), "5.5.1").to_dict()
    assert shared(theirs, stock_cfg(settings)) == stock_cfg(settings)


def stock_ppo(settings):
    env = SimpleNamespace(num_envs=ENVS, num_actions=4)
    obs = observations(torch.zeros(ENVS, 23))
    return PPO.construct_algorithm(obs, env, stock_cfg(settings) | {"multi_gpu": None}, "cpu")


def observations(critic):
    return TensorDict({"policy": critic[:, :19], "critic": critic}, batch_size=[ENVS])


def through_a_file(saved):
    file = io.BytesIO()
    torch.save(saved, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize("copies", [1, 4])
def test_each_slot_updates_as_stock_ppo_does_on_the_same_batch(copies):
    torch.manual_seed(0)
    recipes = [VELOCITY.resolve(SMALL | recipe) for recipe in RECIPES]
    ours = StackedPPO(len(recipes), ENVS, (19, 23, 4), recipes[0], "cpu")
    ours._copies = copies
    stocks = [stock_ppo(settings) for settings in recipes]
    for slot, (settings, stock) in enumerate(zip(recipes, stocks, strict=True)):
        ours.start(slot, settings, seed=slot)
        stock.load(through_a_file(ours.save(slot)), None, strict=True)

    for iteration in range(3):
        obs = 1 + 2 * torch.randn(STEPS + 1, len(recipes), ENVS, 23)
        reward = torch.randn(STEPS, len(recipes), ENVS)
        done = torch.rand_like(reward) < 0.2
        timed_out = done & (torch.rand_like(reward) < 0.5)
        losses = []
        for slot, stock in enumerate(stocks):
            with torch.no_grad():
                for step in range(STEPS):
                    action = stock.act(observations(obs[step, slot]))
                    mean, std = stock.actor.output_distribution_params
                    ours.noise[slot, step] = (action - mean) / std
                    extras = {"time_outs": timed_out[step, slot]}
                    stock.process_env_step(None, reward[step, slot], done[step, slot], extras)
                stock.compute_returns(observations(obs[-1, slot]))
            torch.manual_seed(iteration)
            ours.order[slot] = torch.randperm(STEPS * ENVS)
            torch.manual_seed(iteration)
            found = stock.update()
            # rsl-rl 6 adds statistics, and gives the entropy as a loss.
            if isinstance(found, tuple):
                found = found[0] | {"entropy": -found[0]["entropy"]}
            losses.append(list(found.values()))
        for step in range(STEPS):
            ours.act(obs[step, ..., :19], obs[step])
            ours.process_env_step(reward[step], done[step], timed_out[step])
        ours.update(obs[-1])

        np.testing.assert_allclose(ours.losses, losses, rtol=1e-3, atol=1e-5)
        np.testing.assert_allclose(ours.learning_rate, [s.learning_rate for s in stocks], rtol=1e-5)
        for slot, stock in enumerate(stocks):
            saved, expected = ours.save(slot), stock.save()
            for name in ("actor_state_dict", "critic_state_dict"):
                torch.testing.assert_close(saved[name], dict(expected[name]), rtol=1e-3, atol=2e-5)
            moments = (side["optimizer_state_dict"]["state"] for side in (saved, expected))
            torch.testing.assert_close(*moments, rtol=1e-2, atol=1e-5)


def new_pack(slots, iterations=4, every=2, like=None):
    plan = Plan(VELOCITY, "mujoco", "cpu", ENVS, iterations, checkpoint_every=every)
    sim = open_simulator("mujoco", VELOCITY, Plane(), slots * ENVS)
    return Pack(plan, sim, like.settings if like else VELOCITY.resolve(SMALL))


def trial(name, seed, overrides=None, resume_from=None):
    return Trial(name, seed, VELOCITY.resolve(SMALL | (overrides or {})), resume_from)


def finish(pack):
    """Return each trial's last report."""
    reports = []
    while pack.iterations:
        reports += pack.iterate()
    return {report.trial_id: report for report in reports}


@pytest.mark.parametrize("name", ["WQ-Balance-v0", "WQ-Velocity-v0"])
def test_the_mirror_is_the_robots_own(name):
    task = get_task(name).as_learned({"ppo.symmetric": True, "ppo.informed_critic": True})
    move = np.array([[0.04, -0.02, 0.15, -0.05]])
    env = mujoco_env(2, {**STILL_START, "noise.scale": 0}, task)
    if task.takes_commands:
        env.episode.command[:] = [0.5, 0, 0.7], [0.5, 0, -0.7]
    for _ in range(25):
        ours, image = env.step(np.concatenate([move, reflect(task.mirror.action, move)])).critic_obs
    np.testing.assert_allclose(reflect(task.mirror.critic, ours), image, atol=0.03, rtol=0.03)
    assert abs(ours - image).max() > 0.3
    assert task.mirror.critic.order[: task.contract.obs_width] == task.mirror.actor.order


@pytest.mark.parametrize("symmetric", [False, True])
def test_a_symmetric_trial_treats_left_and_right_alike(symmetric):
    keys = {"ppo.hidden": [16, 7], "ppo.symmetric": symmetric, "ppo.normalize": True}
    joining, mirror = trial("a", 1, keys), VELOCITY.mirror
    pack = new_pack(2, like=joining)
    pack.join(joining)
    policy = finish(pack)["a"].policy
    obs = np.random.default_rng(0).normal(size=(32, 19)).astype(np.float32)
    gap = policy(reflect(mirror.actor, obs)) - reflect(mirror.action, policy(obs))
    assert (abs(gap).max() < 1e-5) == symmetric
    assert abs(policy(obs)[:, 2] - policy(obs)[:, 3]).max() > 0.01


def test_an_informed_critic_sees_the_slope_and_the_stresses_and_the_actor_does_not():
    task = VELOCITY.as_learned({"ppo.informed_critic": True})
    stresses = {"physics.friction": 0.3, "physics.added_mass_kg": 5, "delay.sensor_steps": 2}
    env = mujoco_env(1, STILL_START | stresses, task, Plane(grade=0.1))
    hints = env.last.critic_obs[0, VELOCITY.critic_width :]
    ahead_m = np.array([-0.2, -0.1, -0.04, 0, 0.04, 0.1, 0.2])
    np.testing.assert_allclose(hints[:14] / 10, np.tile(0.104 - 0.1 * ahead_m, 2), atol=2e-3)
    np.testing.assert_allclose(hints[14:], [0.3, 0.5, 0, 1, 0, 0.4, 0])
    assert task.model_id == VELOCITY.model_id


def test_annealing_changes_only_the_end_of_its_own_trial_and_survives_a_resume():
    def run(keys, resume_from=None):
        joining = trial("a", 1, {"ppo.informed_critic": True, **keys}, resume_from)
        pack = new_pack(1, iterations=20, every=1, like=joining)
        pack.join(joining)
        return [pack.iterate()[0] for _ in range(20 - pack.iterations["a"])]

    def last_rate(reports):
        return reports[-1].curve[-1][1]["train/learning_rate"]

    steady, annealed = run({}), run({"ppo.anneal": 0.5})
    same = [a.policy.id == b.policy.id for a, b in zip(steady, annealed, strict=True)]
    assert same == [True] * 11 + [False] * 9
    assert last_rate(annealed) < last_rate(steady) / 2
    assert last_rate(run({"ppo.anneal": 0.5}, annealed[15].file)) < last_rate(steady) / 2


def test_a_warm_up_trains_the_critic_alone_and_then_lets_the_actor_go_slowly():
    held, free = trial("held", 1, {"ppo.critic_warmup": 3, "ppo.epochs": 1}), trial("free", 1)
    pack = new_pack(2, every=1, like=held)
    pack.join(held)
    pack.join(free)
    started, states, rates, reported = pack.learner.save(0), [], [], []
    for _ in range(4):
        reported.append({report.trial_id: report.policy.id for report in pack.iterate()})
        states.append(pack.learner.save(0))
        rates.append(float(pack.learner.learning_rate[0]))

    def unchanged(network):
        weights = [state[f"{network}_state_dict"]["mlp.0.weight"] for state in (started, *states)]
        return [torch.equal(*pair) for pair in pairwise(weights)]

    assert unchanged("actor") == [True, True, True, False]
    assert unchanged("critic") == [False] * 4
    assert ["held" in reports for reports in reported] == [False, False, False, True]
    assert len({reports["free"] for reports in reported}) == 4
    *early, last = rates
    assert early == pytest.approx([1e-3] * 3)
    assert last < 1e-4


def test_the_critic_keeps_its_least_rate_while_the_actor_creeps():
    slow = {"ppo.learning_rate": 1e-6, "ppo.adaptive": False}
    pack = new_pack(2, iterations=1)
    pack.join(trial("shared", 1, slow))
    pack.join(trial("own", 1, {**slow, "ppo.least_critic_rate": 1e-3}))
    before = [pack.learner.save(slot) for slot in range(2)]
    finish(pack)

    def moved(slot, network):
        old, new = (s[f"{network}_state_dict"] for s in (before[slot], pack.learner.save(slot)))
        return float((new["mlp.0.weight"] - old["mlp.0.weight"]).abs().max())

    assert moved(1, "critic") > 100 * moved(0, "critic") > 0
    assert moved(1, "actor") == moved(0, "actor") > 0


def test_neighbours_and_the_slots_past_change_nothing_in_a_trial():
    alone = new_pack(2)
    alone.join(trial("a", 1))
    expected = finish(alone)["a"].policy.id

    crowded = new_pack(2)
    crowded.join(trial("earlier", 5, RECIPES[1]))
    crowded.iterate()
    crowded.join(trial("wild", 7, {"reward.alive": 1e6, "push.speed_m_s": 5, **RECIPES[2]}))
    crowded.leave("earlier")
    crowded.iterate()
    crowded.join(trial("a", 1))
    crowded.iterate()
    crowded.leave("wild")
    crowded.join(trial("late", 1, {"reward.alive": 0}))
    reports = finish(crowded)
    assert reports["a"].policy.id == expected != reports["late"].policy.id


def test_a_trial_that_diverges_is_reported_and_harms_no_other():
    results = []
    for poisoned in (False, True):
        pack = new_pack(2)
        pack.join(trial("healthy", 1))
        pack.join(trial("other", 2))
        pack.iterate()
        if poisoned:
            pack.learner.get_policy(1).mlp[0].weight.data[0, 0] = np.nan
        results.append(finish(pack))
    assert results[0]["healthy"].policy.id == results[1]["healthy"].policy.id
    assert results[1]["other"] == Breakdown(
        "other", "diverged", "iteration 2: its weights or losses are not finite"
    )


def test_a_trial_resumes_with_its_optimiser_and_ends_at_its_budget():
    first = new_pack(1, iterations=2)
    first.join(trial("a", 1, RECIPES[1]))
    checkpoint = finish(first)["a"]

    second = new_pack(1, iterations=3)
    second.join(trial("a", 1, RECIPES[1], checkpoint.file))
    torch.testing.assert_close(second.learner.save(0), first.learner.save(0), rtol=0, atol=0)
    last = finish(second)["a"]
    assert [iteration for iteration, _ in last.curve] == [3]


def test_each_normaliser_stops_learning_at_its_own_iteration():
    pack = new_pack(2)
    for name, iterations in (("short", 2), ("long", 4)):
        pack.join(trial(name, 1, {"ppo.normalize": True, "ppo.normalize_iterations": iterations}))
    scales = {"short": [], "long": []}
    while pack.iterations:
        for checkpoint in pack.iterate():
            scales[checkpoint.trial_id].append(checkpoint.policy.network.obs_scale)
    np.testing.assert_array_equal(*scales["short"])
    assert not np.array_equal(*scales["long"])


def test_the_judged_policy_acts_as_the_learners_does():
    pack = new_pack(1, iterations=2)
    pack.join(trial("a", 1, RECIPES[1]))
    policy, obs = finish(pack)["a"].policy, torch.randn(ENVS, 23)
    expected = pack.learner.get_policy(0)(observations(obs)).detach()
    np.testing.assert_allclose(policy(obs[:, :19].numpy()), expected, atol=1e-5)


class StockVecEnv(VecEnv):
    """Our environment behind the interface that rsl-rl's own runner drives."""

    def __init__(self, settings, envs, seed):
        self.env = Env(VELOCITY, open_simulator("mujoco", VELOCITY, Plane(), envs))
        self.env.configure(slice(0, envs), settings, keys_for(["stock", seed], np.arange(envs)))
        self.num_envs, self.num_actions, self.cfg, self.device = envs, 4, {}, "cpu"
        self.rewards = []

    def get_observations(self):
        groups = {"policy": self.env.last.actor_obs, "critic": self.env.last.critic_obs}
        return TensorDict({k: torch.tensor(v).float() for k, v in groups.items()}, [self.num_envs])

    def step(self, actions):
        last = self.env.step(actions.numpy())
        self.rewards.append(last.reward.mean() / VELOCITY.control_dt_s)
        done, extras = last.fell | last.timed_out, {"time_outs": torch.tensor(last.timed_out)}
        return (
            self.get_observations(),
            torch.tensor(last.reward).float(),
            torch.tensor(done),
            extras,
        )


@pytest.mark.faults
def test_packed_trials_learn_like_lone_stock_ones_over_several_seeds():
    settings = VELOCITY.resolve({"ppo": {"hidden": [32, 32], "normalize": True, "init_std": 0.5}})
    envs, iterations, seeds = 64, 30, range(4)
    sim = open_simulator("mujoco", VELOCITY, Plane(), len(seeds) * envs)
    pack = Pack(Plan(VELOCITY, "mujoco", "cpu", envs, iterations, iterations), sim, settings)
    for seed in seeds:
        pack.join(Trial(str(seed), seed, settings))
    reports = finish(pack).values()
    packed = np.array([[x["train/reward_per_s"] for _, x in report.curve] for report in reports])

    lone = []
    for seed in seeds:
        torch.manual_seed(100 + seed)
        env = StockVecEnv(settings, envs, seed)
        OnPolicyRunner(env, stock_cfg(settings)).learn(iterations)
        lone.append(np.reshape(env.rewards, (iterations, -1)).mean(axis=1))

    (ours_early, ours_late), (stock_early, stock_late) = (
        curves.reshape(len(seeds), 3, -1).mean(axis=(0, 2))[::2]
        for curves in (packed, np.array(lone))
    )
    gain = stock_late - stock_early
    assert gain > 0.15
    assert abs(ours_early - stock_early) < gain / 4
    assert abs(ours_late - stock_late) < gain / 4
