"""From a task file's entries to terms, each tried once before anything else is spent."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from wq_common.errors import WqError, blaming
from wq_common.files import digest
from wq_tasks import registry
from wq_tasks.arrays import Array, Backend
from wq_tasks.contract import Limits, as_tuples
from wq_tasks.files.schema import ObservationEntry, RewardEntry, TermEntry, per_joint, select
from wq_tasks.robots import Robot
from wq_tasks.terms.observations import Observation
from wq_tasks.terms.records import Episode, RobotState, StepEffects, View
from wq_tasks.terms.rewards import Reward
from wq_tasks.terms.terminations import Termination
from wq_tasks.terrain.ground import Plane
from wq_tasks.terrain.surface import PlaneSurface

# No common width equals this, so a result with its axes swapped is noticed.
_ROWS = 101


@dataclass(frozen=True)
class Terms:
    """Builds terms for one robot. `joints` is in the file's order, which entries default to."""

    robot: Robot
    joints: list[str]
    ranges: Mapping[str, Limits]
    actions: int
    control_dt_s: float

    def observation(self, entry: ObservationEntry, history: int) -> Observation:
        read, joints = self._bind("observation", registry.OBSERVATIONS, entry)
        with blaming(entry.term):
            width = self._try(read, ndim=2).shape[1]
            scale = entry.scale
            if isinstance(scale, dict):
                if not joints:
                    raise WqError("it reads no joints, so its scale is a number or a list")
                factors = per_joint(scale, joints)
                scale = [factors.get(name, 1.0) for name in joints]
            if isinstance(scale, list) and len(scale) != width:
                raise WqError(f"it is {width} wide, but its scale has {len(scale)} numbers")
        return Observation(
            entry.name or entry.term,
            width,
            read,
            noise=registry.SENSOR_NOISE.get(entry.term) if entry.noise is None else entry.noise,
            scale=as_tuples(scale),
            clip=entry.clip,
            history=entry.history or history,
            term=entry.term,
            joints=tuple(joints),
            offset=read.keywords.get("default_pos", ()),
            params=tuple(sorted(as_tuples(entry.params).items())),
        )

    def reward(self, name: str, entry: RewardEntry) -> Reward:
        entry = entry.model_copy(update={"term": entry.term or name})
        value, _ = self._bind("reward", registry.REWARDS, entry)
        zeros = np.zeros((_ROWS, len(self.joints)))
        with blaming(name):
            self._try(
                lambda view: value(view, StepEffects(zeros, zeros, *[zeros[:, 0] > 0] * 2)), ndim=1
            )
        return Reward(name, entry.weight, value)

    def termination(self, entry: TermEntry) -> Termination:
        test, _ = self._bind("termination", registry.TERMINATIONS, entry)
        with blaming(entry.term):
            if self._try(test, ndim=1).dtype != bool:
                raise WqError("it must return booleans")
        return Termination(entry.term, test, digest(entry.model_dump_json(), own_code(test)))

    def _bind(
        self, kind: str, known: Mapping[str, registry.Term], entry: TermEntry
    ) -> tuple[partial[Array], list[str]]:
        """Return the term with its parameters, and the joints that it reads."""
        function = registry.find(f"{kind} term", entry.term, known)
        wanted, robot = inspect.signature(function).parameters, self.robot
        with blaming(entry.term):
            if entry.joints and "joints" not in wanted:
                raise WqError("it takes no joints")
            joints = select(entry.joints, self.joints) if entry.joints else self.joints
        places = {joint.name: place for place, joint in enumerate(robot.joints)}
        offered: dict[str, Callable[[], Any]] = {
            "joints": lambda: [places[name] for name in joints],
            "default_pos": lambda: [robot.joints[places[name]].default_pos for name in joints],
            "joint_ranges": lambda: [self.ranges[name] for name in joints],
            "base_outline_b": lambda: self._base_outline_b(),
            "com_b": lambda: robot.base_com_b.tolist(),
            "target_m": lambda: robot.standing_height_m,
            "control_dt_s": lambda: self.control_dt_s,
        }
        params = {name: give() for name, give in offered.items() if name in wanted} | entry.params
        return partial(function, **as_tuples(params)), joints if "joints" in wanted else []

    def _base_outline_b(self) -> Any:
        if not (points := self.robot.base_outline_b.tolist()):
            raise WqError("the base has no shape that can touch the ground")
        return points

    def _try(self, term: Callable[[View], Array], ndim: int) -> Array:
        backend = Backend()
        view = View(
            RobotState.at_rest(backend, _ROWS, len(self.joints)),
            Episode.blank(backend, _ROWS, self.actions),
            defaultdict(lambda: np.ones(_ROWS)),
            PlaneSurface(Plane()),
        )
        try:
            with np.errstate(all="ignore"):
                result = np.asarray(term(view))
        except Exception as error:
            raise WqError(f"it raises {error!r}") from error
        if result.ndim != ndim or len(result) != _ROWS:
            wanted = "(N, width)" if ndim == 2 else "(N,)"
            raise WqError(f"it must return {wanted}, but gives {result.shape} for N = {_ROWS}")
        return result


def own_code(term: Any) -> str:
    """Return the source of a bound term that a user wrote, and nothing for one of ours."""
    if not registry.is_custom(term.func):
        return ""
    try:
        return inspect.getsource(term.func)
    except OSError:
        # Typed at a prompt.
        return str(term.func.__code__.co_code.hex())
