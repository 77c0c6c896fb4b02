"""A task: a robot, its terms and their settings. It knows nothing of any simulator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wq_tasks.contract import Contract, Input, Output
from wq_tasks.mdp.observations import Observation
from wq_tasks.mdp.rewards import Reward
from wq_tasks.robots import Robot
from wq_tasks.settings import Setting, Settings, resolve
from wq_tasks.terrain.ground import Plane, Terrain

MOST_DELAY_STEPS = 10


def flat(settings: Settings) -> Terrain:
    return Plane()


@dataclass(frozen=True, eq=False)
class Task:
    """What is learned. The critic sees the actor's terms without noise, then `privileged`.

    `nominal` overrides the settings to give the robot as built, with nobody pushing it.

    An episode ends in a fall past `fall_tilt_deg` or below `fall_height_m`. Past `kneel_tilt_deg`
    something other than the wheels can carry the robot, so the judge gives no credit there.
    """

    name: str
    summary: str
    robot: Robot
    action_scales: tuple[float, ...]
    actor: tuple[Observation, ...]
    privileged: tuple[Observation, ...]
    rewards: tuple[Reward, ...]
    settings: Mapping[str, Setting]
    nominal: Mapping[str, Any]
    fall_tilt_deg: float
    fall_height_m: float
    kneel_tilt_deg: float
    iterations: int
    envs: int = 2048
    terrain: Callable[[Settings], Terrain] = flat
    control_dt_s: float = 0.02
    substeps: int = 4
    action_clip: float = 100.0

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
    def schema(self) -> dict[str, Setting]:
        """Every key: the terms' own weights and noise levels, and the rest of the settings."""
        weights = {f"reward.{term.name}": Setting(float(term.weight)) for term in self.rewards}
        noise = {
            f"noise.{term.name}": Setting(term.noise, 0, 100)
            for term in self.actor
            if term.noise is not None
        }
        return dict(sorted({**weights, **noise, **self.settings}.items()))

    def resolve(self, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Return every key's value, after checking `overrides`."""
        return resolve(self.schema, overrides or {})

    def structure(self, settings: Settings) -> tuple[Any, ...]:
        """Return what trials must have in common to share a pack."""
        return tuple(settings[key] for key, setting in self.schema.items() if setting.structural)

    @cached_property
    def contract(self) -> Contract:
        return Contract(
            robot=self.robot.name,
            control_period_s=self.control_dt_s,
            inputs=tuple(Input(term.name, term.width) for term in self.actor),
            outputs=tuple(
                Output(j.name, j.drive, scale, 0.0, j.stiffness, j.damping, j.effort_limit_nm)
                for j, scale in zip(self.robot.joints, self.action_scales, strict=True)
            ),
            action_clip=self.action_clip,
        )
