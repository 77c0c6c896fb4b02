"""A task: a robot, its terms and their settings. It knows nothing of any simulator."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

from wq_common.errors import WqError
from wq_common.files import digest
from wq_onboard.contract import Contract, History, Limits, Output, Wiring
from wq_tasks.mirror import Mirror
from wq_tasks.robots import Robot
from wq_tasks.settings import Setting, Settings, resolve
from wq_tasks.terms.contacts import Need
from wq_tasks.terms.events import Events
from wq_tasks.terms.objectives import Objective
from wq_tasks.terms.observations import Observation
from wq_tasks.terms.rewards import Reward
from wq_tasks.terms.terminations import Termination, tilted, too_low
from wq_tasks.terrain.ground import Terrain


class ChannelKeys(NamedTuple):
    """The start-up ranges that give a channel its delay, its target's top speed and its thrust."""

    delay: str = "delay.action_steps"
    slew: str = ""
    strength: str = "physics.motor_strength"


@dataclass(frozen=True, eq=False)
class Task:
    """What is learned. The critic sees the actor's present terms without noise, then `privileged`.

    With `ppo.informed_critic`, it sees `hints` after those.

    The `action_` fields have an entry for each of the robot's channels, as `Output` describes. With
    no mix, channel i follows action i. `memory` has the width of each array that terms remember.
    `needs` are the contact readings that they take, true for those that the judge must keep too.

    An episode ends in a fall past `fall_tilt_deg`, below `fall_height_m`, or by `terminations`.
    Past `kneel_tilt_deg` something other than the wheels can carry the robot, so the judge gives no
    credit there.

    `record` is the JSON that builds the task again. `reward_id` stands for what only training sees,
    and `code_id` for what else decides an episode and is not described here. `stored_as` gives an
    id, or the digest of a contract, the form that it has in stored runs and policies. Its
    `hashed_keys` are those of the task's own that stored suite ids hash even where nominal.
    """

    name: str
    summary: str
    robot: Robot
    action_scales: tuple[float, ...]
    action_offsets: tuple[float, ...]
    action_limits: tuple[Limits | None, ...]
    action_mix: tuple[tuple[float, ...], ...]
    action_keys: tuple[ChannelKeys, ...]
    action_clip: float
    actor: tuple[Observation, ...]
    privileged: tuple[Observation, ...]
    rewards: tuple[Reward, ...]
    settings: Mapping[str, Setting]
    fall_tilt_deg: float
    fall_height_m: float
    kneel_tilt_deg: float
    iterations: int
    envs: int
    terrain: Callable[[Settings], Terrain]
    control_dt_s: float
    substeps: int
    history: History
    terminations: tuple[Termination, ...]
    events: Events
    memory: Mapping[str, int]
    needs: Mapping[Need, bool] = field(repr=False)
    objective: Objective
    hints: tuple[Observation, ...]
    wiring: Wiring | None
    record: str = field(repr=False)
    reward_id: str
    code_id: str
    stored_as: Mapping[str, str] = field(repr=False)
    mirror: Mirror | None = None
    # Why it has no mirror.
    asymmetry: str = ""
    doubt: str = ""

    @property
    def physics_dt_s(self) -> float:
        return self.control_dt_s / self.substeps

    @property
    def critic_width(self) -> int:
        return sum(term.width for term in self.actor + self.privileged)

    @property
    def takes_commands(self) -> bool:
        return "command.period_s" in self.settings

    @cached_property
    def falls(self) -> tuple[Termination, ...]:
        """Every way to fall."""
        return (
            Termination("tilt", partial(tilted, limit_deg=self.fall_tilt_deg)),
            Termination("height", partial(too_low, limit_m=self.fall_height_m)),
            *self.terminations,
        )

    @cached_property
    def model_id(self) -> str:
        """Equal for tasks in which, under equal settings, a policy plays the same episodes."""
        limits = [self.substeps, self.fall_tilt_deg, self.fall_height_m, self.kneel_tilt_deg]
        more = [[term.name, term.version] for term in self.terminations]
        more += [[version] for version in (self.code_id, self.objective.version) if version]
        own = digest(self.robot.description, self.contract.to_json(), [*limits, *more])
        return self.stored_as.get(own, own)

    def require_rewards(self) -> None:
        if not self.rewards:
            raise WqError(f"{self.name} has no rewards, so it can be evaluated but not trained")

    @cached_property
    def schema(self) -> dict[str, Setting]:
        """Every key: the terms' own weights and noise levels, and the rest of the settings."""
        weights = {
            f"reward.{term.name}": Setting(
                float(term.weight), opt_in=not term.weight, scope="training"
            )
            for term in self.rewards
        }
        weights |= {key: each for term in self.rewards for key, each in term.keys.items()}
        noise = {
            f"noise.{term.name}": Setting(term.noise, 0, 100, scope="task")
            for term in self.actor
            if term.noise is not None
        }
        offered = {"ppo.symmetric": True, "ppo.informed_critic": self.hints}
        switches = {
            key: Setting(False, structural=True, opt_in=True, scope="training")
            for key in offered
            if offered[key]
        }
        return dict(sorted({**weights, **noise, **switches, **self.settings}.items()))

    def resolve(self, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Return every key's value, after checking `overrides`."""
        values = resolve(self.schema, overrides or {})
        if values.get("ppo.symmetric") and self.asymmetry:
            raise WqError(f"ppo.symmetric: {self.name} cannot be mirrored: {self.asymmetry}")
        return values

    @cached_property
    def nominal(self) -> Settings:
        """Every key's value for the robot as built, with nothing of training's."""
        return {key: setting.judged for key, setting in self.schema.items()}

    def structure(self, settings: Settings) -> tuple[Any, ...]:
        """Return what trials must have in common to share a pack."""
        return tuple(settings[key] for key, setting in self.schema.items() if setting.structural)

    def as_learned(self, settings: Settings) -> Self:
        """Return the task with the critic and the mirror that these settings ask for."""
        mirror = self.mirror if settings.get("ppo.symmetric") else None
        if not settings.get("ppo.informed_critic"):
            return replace(self, mirror=mirror)
        privileged = self.privileged + self.hints
        return replace(self, privileged=privileged, mirror=mirror and mirror.informed())

    def contract_under(self, settings: Settings) -> Contract:
        """Return the contract of a policy that is trained with these settings."""
        own = [(k, settings[k]) for k in self.schema if k.startswith("policy.")]
        return replace(
            self.contract, rules=tuple(r for r in own if r[1] != self.schema[r[0]].default)
        )

    @cached_property
    def contract(self) -> Contract:
        channels = self.robot.channels
        columns: Iterable[Any] = zip(
            channels,
            self.action_scales,
            self.action_offsets,
            self.action_limits,
            self.action_mix or [()] * len(channels),
            strict=True,
        )
        own = Contract(
            robot=self.robot.name,
            control_period_s=self.control_dt_s,
            inputs=tuple(term.input for term in self.actor),
            outputs=tuple(
                Output(
                    c.name, c.drive, scale, offset, c.stiffness, c.damping, c.effort_limit_nm, *rest
                )
                for c, scale, offset, *rest in columns
            ),
            action_clip=self.action_clip,
            history=self.history,
        )
        stored = self.stored_as.get(digest(own.to_json()))
        own = Contract.from_json(stored) if stored else own
        return replace(own, wiring=self.wiring, doubt=self.doubt)
