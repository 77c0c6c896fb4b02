"""What parts touch, and what is remembered of it from step to step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from wq_common.errors import WqError
from wq_tasks.arrays import Array, Backend, constant, namespace
from wq_tasks.terms.bodies import Motion, Parts, locate

AGAINST = ("ground", "self", "any")


class Touch(NamedTuple):
    """Shapes of one link, whose contacts with the ground, the robot itself or either are summed."""

    shapes: tuple[str, ...]
    against: str


@dataclass(frozen=True)
class Contact:
    """The contacts of P parts. All is 0 until an episode's first step. Results are (N, P)."""

    # (N, substeps, P, 3): the net force on each part, in each physics step of the last control step
    forces_w: Array

    @property
    def force_w(self) -> Array:
        """The force in the last physics step, (N, P, 3)."""
        return self.forces_w[:, -1]

    @cached_property
    def forces_n(self) -> Array:
        """The force's size in each physics step, (N, substeps, P)."""
        return (self.forces_w * self.forces_w).sum(-1) ** 0.5

    @cached_property
    def touching(self) -> Array:
        return self.forces_n[:, -1] > 0

    def peak_n(self, steps: int = 0) -> Array:
        """Return the largest force of the last `steps` physics steps, by default all."""
        return namespace(self.forces_w).amax(self.forces_n[:, -steps:], 1)

    def steps_over(self, force_n: float) -> Array:
        """Return in how many physics steps the force was above this."""
        return (self.forces_n > force_n).sum(1)


class Timing(NamedTuple):
    """How long P parts have been off and on, counted in physics steps as Isaac Lab does. (N, P)."""

    air_s: Array  # 0 while it touches
    stance_s: Array  # 0 while it does not
    last_air_s: Array  # the last whole swing, with the physics step that ended it
    touchdown: Array  # whether its stance began in the last control step

    @classmethod
    def blank(cls, backend: Backend, *shape: int) -> Self:
        times = (backend.zeros(*shape) for _ in range(3))
        return cls(*times, backend.zeros(*shape, dtype=bool))  # type: ignore[call-arg]

    def advance(self, contact: Contact, physics_dt_s: float) -> None:
        xp, on = namespace(self.air_s), contact.forces_n > 0
        ends = tuple((physics_dt_s * (step + 1),) for step in range(on.shape[1]))
        clock = constant(ends, self.air_s)
        # Times count from the start of this control step.
        was_on, was_off = -self.air_s[:, None], -self.stance_s[:, None]

        def last(holds: Array, otherwise: Array) -> Array:
            return xp.amax(xp.where(holds, clock, otherwise), 1)

        last_on, last_off = last(on, was_on), last(~on, was_off)
        swing_end = last(~on & (clock < last_on[:, None]), was_off)
        swing_s = swing_end - last(on & (clock < swing_end[:, None]), was_on)
        landed = (last_on > 0) & (swing_s > 0)
        self.last_air_s[...] = xp.where(landed, swing_s + physics_dt_s, self.last_air_s)
        self.touchdown[...] = on[:, -1] & (last_off >= 0)
        self.air_s[...] = clock[-1] - last_on
        self.stance_s[...] = clock[-1] - last_off


class Need(NamedTuple):
    """A reading that the state alone does not give, so that it must be kept up in every step."""

    kind: Literal["force", "timing", "peak"]
    parts: Parts
    against: str = "ground"
    radius_m: float = 0.0

    @property
    def touches(self) -> tuple[Touch, ...]:
        return tuple(Touch(shapes, self.against) for shapes in self.parts.shapes)

    def blank(self, backend: Backend, num_envs: int, substeps: int) -> Any:
        shape = num_envs, len(self.parts)
        if self.kind == "force":
            return backend.zeros(num_envs, substeps, len(self.parts), 3)
        return Timing.blank(backend, *shape) if self.kind == "timing" else backend.zeros(*shape)


@dataclass(frozen=True)
class Senses:
    """What `View` needs to read parts. `com_b` (N, 3) is each base's centre of mass."""

    com_b: Array = None
    readings: dict[Need, Any] = field(default_factory=dict)
    locate: Callable[..., Motion] = locate

    def read(self, need: Need) -> Any:
        if need not in self.readings:
            raise WqError(
                f"the contacts of {', '.join(need.parts.names)} are not kept, since no term read "
                "them when the task file was loaded; read them on every call"
            )
        return self.readings[need]
