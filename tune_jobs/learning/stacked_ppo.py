"""rsl-rl's PPO for K trials at once, with no wait for the host.

Trials share kernels and nothing else: each has its own weights, normaliser, clipping, optimiser
state, learning rate and random stream. Tensors are (K, ...) throughout.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from rsl_rl.models import MLPModel
from torch import Tensor

from tune_jobs.learning.networks import StackedMlp
from tune_jobs.learning.stacked_adam import StackedAdam
from wq_common.files import digest
from wq_onboard.networks import Mlp
from wq_tasks.arrays import Backend
from wq_tasks.mirror import Mirror, Reflection
from wq_tasks.settings import Settings

# The settings that may differ between the trials of a pack.
_PER_TRIAL = (
    "adaptive", "desired_kl", "clip", "entropy_weight", "value_weight", "gamma", "lam",
    "max_grad_norm", "least_critic_rate",
)  # fmt: skip
_RATE_RANGE, _RATE_FACTOR = (1e-5, 1e-2), 1.5
LOSSES = ("value", "surrogate", "entropy")


class _Batch(NamedTuple):
    """Samples, each (K, samples, width)."""

    actor_input: Tensor
    critic_input: Tensor
    action: Tensor
    old_mean: Tensor
    old_log_prob: Tensor
    old_value: Tensor
    advantage: Tensor
    returns: Tensor


class StackedPPO:
    """An iteration is `draw`, then `act` and `process_env_step` for each step, then `update`."""

    def __init__(
        self,
        slots: int,
        envs: int,
        widths: tuple[int, int, int],
        settings: Settings,
        device: str,
        mirror: Mirror | None = None,
    ) -> None:
        """`widths` are the actor's input, the critic's input and the action.

        With a `mirror`, both networks treat left and right alike.
        """
        actor_width, critic_width, actions = widths
        hidden, activation = settings["ppo.hidden"], settings["ppo.activation"]
        self.steps = steps = settings["ppo.steps_per_env"]
        self._epochs, self._minibatches = settings["ppo.epochs"], settings["ppo.minibatches"]
        self._actor = StackedMlp(
            slots,
            (actor_width, *hidden, actions),
            activation,
            actor=True,
            device=device,
            mirrored=(mirror.actor, mirror.action) if mirror else None,
        )
        self._critic = StackedMlp(
            slots,
            (critic_width, *hidden, 1),
            activation,
            actor=False,
            device=device,
            mirrored=(mirror.critic, Reflection.flipping(1)) if mirror else None,
        )
        self._optimiser = StackedAdam((self._actor, self._critic))
        self._models: dict[int, tuple[MLPModel, MLPModel]] = {}
        self._generator = torch.Generator(device)

        def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros(shape, dtype=dtype, device=device)

        self._hyper = {name: zeros(slots) for name in _PER_TRIAL}
        self._actor_learns = zeros(slots, dtype=torch.bool)
        self._step = zeros(1, dtype=torch.long)
        self._actor_obs = zeros(slots, steps, envs, actor_width)
        self._critic_obs = zeros(slots, steps + 1, envs, critic_width)
        self._mean = zeros(slots, steps, envs, actions)
        self._reward, self._done, self._timed_out = (zeros(slots, steps, envs) for _ in range(3))
        self.noise = zeros(slots, steps, envs, actions)
        minibatch = steps * envs // self._minibatches
        self.order = zeros(slots, self._minibatches * minibatch, dtype=torch.long)
        self.losses = zeros(slots, len(LOSSES))
        # A weight's gradient is a small matrix summed over a long batch, which leaves most of a GPU
        # idle. Giving each network several copies to share the batch fills it.
        copies = 2 ** math.ceil(math.log2(max(1, 128 / slots))) if device != "cpu" else 1
        self._copies = math.gcd(minibatch, min(copies, 32))
        self._update = Backend(device).replayable(self._learn)

    @property
    def learning_rate(self) -> Tensor:
        return self._optimiser.rate

    @property
    def action_std(self) -> Tensor:
        return self._actor.action_std().mean((1, 2))

    def is_finite(self) -> Tensor:
        """Return whether each trial's weights and last losses are finite, (K,)."""
        return torch.cat([self._actor.flat, self._critic.flat, self.losses], 1).isfinite().all(1)

    def start(self, slot: int, settings: Settings, seed: int) -> None:
        """Put a new trial in `slot`."""
        options = {
            "normalise": settings["ppo.normalize"],
            "until": settings["ppo.normalize_iterations"] * self._reward[slot].numel(),
            "init_std": settings["ppo.init_std"],
        }
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            actor = self._actor.initialise(slot, **options)
            self._models[slot] = (actor, self._critic.initialise(slot, **options))
        self._optimiser.reset(slot, settings["ppo.learning_rate"])
        self._actor_learns[slot] = True
        for name, values in self._hyper.items():
            values[slot] = float(settings[f"ppo.{name}"])

    def adopt(self, slot: int, network: Mlp) -> None:
        """Make the new trial in `slot` act as `network` does."""
        self._actor.adopt(slot, network)

    def get_policy(self, slot: int) -> MLPModel:
        """Return the slot's live actor as a stock rsl-rl model."""
        return self._models[slot][0]

    def save(self, slot: int) -> dict[str, Any]:
        """Return a copy of the slot's state, laid out as stock PPO's."""
        actor, critic = (
            {name: tensor.to("cpu", copy=True) for name, tensor in model.state_dict().items()}
            for model in self._models[slot]
        )
        optimiser = self._optimiser.state_dict(slot)
        return {
            "actor_state_dict": actor,
            "critic_state_dict": critic,
            "optimizer_state_dict": optimiser,
        }

    def load(self, slot: int, saved: Mapping[str, Any]) -> None:
        for model, name in zip(self._models[slot], ("actor", "critic"), strict=True):
            model.load_state_dict(saved[f"{name}_state_dict"])
        self._optimiser.load_state_dict(slot, saved["optimizer_state_dict"])

    def draw(self, slot: int, seed: int, iteration: int) -> None:
        """Draw the slot's exploration noise and sample order for one iteration."""
        self._generator.manual_seed(int(digest(seed, iteration)[:15], 16))
        self.noise[slot].normal_(generator=self._generator)
        torch.randperm(self.order.shape[1], generator=self._generator, out=self.order[slot])

    def schedule(self, slot: int, settings: Settings, iteration: int, iterations: int) -> None:
        """Hold the slot's actor at the start, and shrink its steps and entropy bonus at the end."""
        if (held := settings["ppo.critic_warmup"]) and iteration <= held:
            self._actor_learns[slot] = iteration == held
            if iteration == held and settings["ppo.adaptive"]:
                # The critic's rate would wreck a good actor before the KL could lower it.
                self.learning_rate[slot] = _RATE_RANGE[0]
        if (left := 1 - iteration / iterations) < settings["ppo.anneal"]:
            for name in ("desired_kl", "entropy_weight"):
                self._hyper[name][slot] = settings[f"ppo.{name}"] * left / settings["ppo.anneal"]

    def act(self, actor_obs: Tensor, critic_obs: Tensor) -> Tensor:
        """Return sampled actions (K, envs, actions) for observations (K, envs, width)."""
        mean = self._actor.forward(self._actor.normalise(actor_obs))
        self._store(
            (self._actor_obs, actor_obs), (self._critic_obs, critic_obs), (self._mean, mean)
        )
        return mean + self._actor.action_std() * self.noise.index_select(1, self._step)[:, 0]

    def process_env_step(self, reward: Tensor, done: Tensor, timed_out: Tensor) -> None:
        """Record the outcome (K, envs) of the last action."""
        self._store((self._reward, reward), (self._done, done), (self._timed_out, timed_out))
        self._step += 1

    def update(self, critic_obs: Tensor) -> None:
        """Learn from the stored steps. `critic_obs` follows the last of them."""
        self._critic_obs[:, -1] = critic_obs
        self._update()

    def _store(self, *pairs: tuple[Tensor, Tensor]) -> None:
        for storage, values in pairs:
            storage.index_copy_(1, self._step, values[:, None].to(storage.dtype))

    def _learn(self) -> None:
        old_std = self._actor.action_std()
        samples = self._samples(old_std)
        minibatches = [
            _Batch(*(field.take_along_dim(rows[..., None], 1) for field in samples))
            for rows in self.order.chunk(self._minibatches, dim=1)
        ]
        self.losses.zero_()
        for batch in minibatches * self._epochs:
            self._descend(batch, old_std)
        self.losses /= self._epochs * self._minibatches
        self._actor.observe(self._actor_obs.flatten(1, 2))
        self._critic.observe(self._critic_obs[:, :-1].flatten(1, 2))
        self._step.zero_()

    def _samples(self, std: Tensor) -> _Batch:
        """Return the rollout with its advantages. The critic is unchanged since it began."""
        critic_input = self._critic.normalise(self._critic_obs.flatten(1, 2))
        values = self._critic.forward(critic_input).view(self._critic_obs.shape[:3])
        before, after = values[:, :-1], values[:, 1:]
        gamma = self._hyper["gamma"][:, None, None]
        discount = gamma * (1 - self._done)
        # A time-out is not a death, so the state's own value stands in for what would follow.
        advantage = self._reward + gamma * before * self._timed_out + discount * after - before
        decay = discount * self._hyper["lam"][:, None, None]
        for step in reversed(range(self.steps - 1)):
            advantage[:, step].addcmul_(decay[:, step], advantage[:, step + 1])

        old_value, advantage = before.flatten(1)[..., None], advantage.flatten(1)[..., None]
        spread, centre = torch.std_mean(advantage, dim=1, keepdim=True)
        mean = self._mean.flatten(1, 2)
        action = mean + std * self.noise.flatten(1, 2)
        return _Batch(
            actor_input=self._actor.normalise(self._actor_obs.flatten(1, 2)),
            critic_input=critic_input[:, : mean.shape[1]],
            action=action,
            old_mean=mean,
            old_log_prob=_log_prob(action, mean, std),
            old_value=old_value,
            advantage=(advantage - centre) / (spread + 1e-8),
            returns=old_value + advantage,
        )

    def _descend(self, batch: _Batch, old_std: Tensor) -> None:
        hyper, networks = self._hyper, (self._actor, self._critic)
        actor, critic = (
            [p.requires_grad_() for p in net.split(net.flat.repeat_interleave(self._copies, 0))]
            for net in networks
        )
        with torch.enable_grad():
            mean, std = self._actor.forward(batch.actor_input, actor), self._actor.action_std(actor)
            value = self._critic.forward(batch.critic_input, critic)
            clip = hyper["clip"][:, None, None]
            ratio = (_log_prob(batch.action, mean, std) - batch.old_log_prob).exp()
            gain = batch.advantage * ratio
            clipped_gain = batch.advantage * ratio.clamp(1 - clip, 1 + clip)
            surrogate = -torch.minimum(gain, clipped_gain).mean((1, 2))
            clipped_value = batch.old_value + (value - batch.old_value).clamp(-clip, clip)
            errors = (value - batch.returns).square(), (clipped_value - batch.returns).square()
            value_loss = torch.maximum(*errors).mean((1, 2))
            entropy = (std.log() + math.log(2 * math.pi * math.e) / 2).sum((1, 2))
            loss = (
                surrogate + hyper["value_weight"] * value_loss - hyper["entropy_weight"] * entropy
            )
            gradients = torch.autograd.grad(loss.sum(), actor + critic)

        with torch.no_grad():
            self._adapt_rate(batch.old_mean, old_std, mean, std)
            flat_gradients = [
                self._actor.gradient(gradients[: len(actor)]) * self._actor_learns[:, None],
                self._critic.gradient(gradients[len(actor) :]),
            ]
            rates = self.learning_rate, self.learning_rate.maximum(hyper["least_critic_rate"])
            self._optimiser.step(flat_gradients, rates, hyper["max_grad_norm"])
            self.losses += torch.stack([value_loss, surrogate, entropy], 1)

    def _adapt_rate(self, old_mean: Tensor, old_std: Tensor, mean: Tensor, std: Tensor) -> None:
        variance_ratio = (old_std / std).square()
        divergence = variance_ratio + ((old_mean - mean) / std).square() - 1 - variance_ratio.log()
        kl, wanted, rate = (
            divergence.sum(2).mean(1) / 2,
            self._hyper["desired_kl"],
            self.learning_rate,
        )
        slower = (rate / _RATE_FACTOR).clamp(min=_RATE_RANGE[0])
        faster = (rate * _RATE_FACTOR).clamp(max=_RATE_RANGE[1])
        adapted = torch.where(
            kl > 2 * wanted, slower, torch.where((kl > 0) & (kl < wanted / 2), faster, rate)
        )
        rate.copy_(torch.where((self._hyper["adaptive"] > 0) & self._actor_learns, adapted, rate))


def _log_prob(action: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    """Return the Gaussian's log density (K, samples, 1), less a constant that ratios cancel."""
    return (-((action - mean) / std).square() / 2 - std.log()).sum(2, keepdim=True)
