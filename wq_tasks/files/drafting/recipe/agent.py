"""rsl-rl's `agent.yaml`, in its layouts from 2.x on, as the learner's keys."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wq_common.errors import WqError
from wq_tasks.files.drafting.draft import Draft
from wq_tasks.files.drafting.logged import Section, Training
from wq_tasks.ppo_settings import ppo_settings

_ALGORITHM = {
    "num_learning_epochs": "epochs",
    "num_mini_batches": "minibatches",
    "learning_rate": "learning_rate",
    "desired_kl": "desired_kl",
    "clip_param": "clip",
    "entropy_coef": "entropy_weight",
    "value_loss_coef": "value_weight",
    "gamma": "gamma",
    "lam": "lam",
    "max_grad_norm": "max_grad_norm",
}
# Logging and resuming.
_HARMLESS = """seed device init_at_random_ep_len check_for_nan save_interval experiment_name
    run_name logger neptune_* wandb_* resume load_run load_checkpoint upload_model class_name
    torch_compile_mode max_iterations empirical_normalization"""
# These change no trained policy's motion: its network and normaliser are in its own file.
_LEARNER = ("policy", "actor", "critic", "student", "teacher", "algorithm")


def training_of(agent: Section, actor: str, run: Path | None = None) -> Training:
    """`actor` is the trainer's usual observation group, and `run` the folder of checkpoints."""
    roles, steps = agent.take("obs_groups") or {}, agent.get("num_steps_per_env", 24)
    saved = [re.fullmatch(r"model_(\d+)", p.stem) for p in (run.glob("*.pt") if run else ())]
    last = max((int(match[1]) for match in saved if match), default=None)
    return Training(
        roles.get("student") or roles.get("actor") or roles.get("policy") or [actor],
        roles.get("critic") or (),
        steps,
        None if last is None else (last + 1) * steps,
    )


def add_agent(draft: Draft, agent: Section, env: Mapping[str, Any]) -> None:
    document, known = draft.document, ppo_settings()
    if clip := agent.get("clip_actions"):
        document["action_clip"] = clip
    if envs := env["scene"].get("num_envs"):
        document["envs"] = envs
    if iterations := agent.get("max_iterations"):
        document["iterations"] = iterations
    for name, value in _learner(agent).items():
        try:
            if value is not None:
                document["set"][f"ppo.{name}"] = known[f"ppo.{name}"].parse(name, value)
        except WqError as error:
            draft.notes.append(f"A setting of PPO is left out of training: {error}.")
    for key in _LEARNER:
        left = [item.partition(" is not carried")[0] for item in agent.part(key).unaccounted()]
        draft.notes += [f"{item} is left out of training." for item in left]
        agent.take(key)
    agent.excuse(_HARMLESS)
    draft.todo += agent.unaccounted()


def _learner(agent: Section) -> dict[str, Any]:
    """Read what has a key here, and excuse what our learner does in the same way."""
    algorithm, actor, both = (agent.part(key) for key in ("algorithm", "actor", "policy"))
    noise, schedule = actor.part("distribution_cfg"), algorithm.get("schedule")
    network = {
        "hidden_dims": actor.take("hidden_dims") or both.take("actor_hidden_dims"),
        "activation": actor.take("activation") or both.take("activation"),
    }
    switches = actor.take("obs_normalization"), both.take("actor_obs_normalization")
    normalize = any((*switches, agent.take("empirical_normalization")))
    plain_noise = {"noise_std_type": "scalar", "state_dependent_std": False}
    for model in (actor, agent.part("critic")):
        model.excuse(
            "rnn_hidden_dim rnn_num_layers",
            **network,
            **plain_noise,
            obs_normalization=normalize,
            class_name=lambda name: name.endswith("MLPModel"),
        )
    both.excuse(
        critic_hidden_dims=network["hidden_dims"],
        critic_obs_normalization=normalize,
        class_name="ActorCritic",
        **plain_noise,
    )
    noise.excuse(
        class_name=lambda name: re.split(r"\W", name)[-1] == "GaussianDistribution",
        std_type="scalar",
        std_range=lambda ends: ends[0] <= 1e-6 and ends[1] >= 1e6,
    )
    algorithm.excuse(
        "share_cnn_encoders use_mixed_precision",
        class_name="PPO",
        optimizer="adam",
        use_clipped_value_loss=True,
        normalize_advantage_per_mini_batch=False,
    )
    return {
        "hidden": network["hidden_dims"],
        "activation": network["activation"],
        "normalize": normalize or None,
        # rsl-rl's normaliser learns to the end.
        "normalize_iterations": agent.get("max_iterations") if normalize else None,
        "init_std": noise.take("init_std") or both.take("init_noise_std"),
        "steps_per_env": agent.get("num_steps_per_env"),
        "adaptive": schedule and schedule == "adaptive",
        **{ours: algorithm.take(key) for key, ours in _ALGORITHM.items()},
    }
