"""From a task file's entries to terms, each tried once before anything else is spent."""

import inspect
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from wq_common.errors import WqError, blaming
from wq_common.files import digest
from wq_onboard.contract import Limits, as_tuples
from wq_tasks import registry
from wq_tasks.arrays import Array, Backend
from wq_tasks.files.parts import PartFinder
from wq_tasks.files.rewards import tuned
from wq_tasks.files.schema import (
    ObservationEntry,
    RewardEntry,
    TaskFile,
    TermEntry,
    per_joint,
    select,
)
from wq_tasks.robots import Robot
from wq_tasks.settings import Settings
from wq_tasks.terms.bodies import Parts
from wq_tasks.terms.contacts import Need, Senses
from wq_tasks.terms.events import Events
from wq_tasks.terms.objectives import Objective
from wq_tasks.terms.observations import Observation
from wq_tasks.terms.records import Episode, RobotState, StepEffects, View
from wq_tasks.terms.rewards import Reward
from wq_tasks.terms.terminations import Termination
from wq_tasks.terrain.ground import Plane, Terrain, Tiles
from wq_tasks.terrain.surface import PlaneSurface

# No common width equals this, so a result with its axes swapped is noticed.
_ROWS = 101
_MOST_REMEMBERED = 10_000
_NAMES_PARTS = re.compile(r"feet|parts|\w+_parts")


@dataclass(frozen=True)
class _Noting(Senses):
    """Answers whatever a term asks with zeros, and keeps the question."""

    substeps: int = 1

    def read(self, need: Need) -> Any:
        if not any(need.parts.shapes):
            raise WqError(f"{need.parts.names[0]} has no shape that collides, so touches nothing")
        return self.readings.setdefault(need, need.blank(Backend(), _ROWS, self.substeps))


@dataclass(frozen=True)
class Terms:
    """Builds terms for one robot. `joints` is in the file's order, which entries default to.

    `keys` are those that terms can read. `memory` grows as terms declare theirs, and `needs` as
    they read contacts: it is true for those that an episode depends on, beyond its training.
    """

    robot: Robot
    joints: list[str]
    ranges: Mapping[str, Limits]
    actions: int
    control_dt_s: float
    keys: Sequence[str]
    memory: dict[str, int]
    parts: PartFinder
    substeps: int
    needs: dict[Need, bool] = field(default_factory=dict)
    _feet_judged: set[bool] = field(default_factory=set)

    def feet_id(self, judged: bool) -> list[str]:
        """Return the robot's feet for an id, if terms that are `judged`, or not, read them."""
        named = [self.parts.foot_patterns, self.parts.foot_sites]
        return [json.dumps(named)] if judged in self._feet_judged else []

    def events(self, entries: Sequence[TermEntry]) -> Events:
        bound = [self._bind("event", registry.EVENTS, entry)[0] for entry in entries]
        given = {"reset": [np.ones(_ROWS, bool)], "after_step": [self._zeros()]}
        for entry, event in zip(entries, bound, strict=True):
            with blaming(entry.term):
                self._run(event, *given.get(vars(event.func)["moment"], []))
        return Events._make(
            tuple(event for event in bound if vars(event.func)["moment"] == moment)
            for moment in Events._fields
        )

    def objective(self, entry: TermEntry) -> Objective:
        make, _ = self._bind("objective", registry.OBJECTIVES, entry)
        with blaming(entry.term):
            if not isinstance(made := _attempt(make), Objective):
                raise WqError("it must return an Objective")
            if made.arrived:
                with blaming("arrived"):
                    self._try_test(made.arrived)
        if entry == TaskFile.model_fields["objective"].default:
            return made
        code = own_code(make) and [own_code(function) for function in (make, *made.functions)]
        return replace(made, version=digest(made.version, entry.model_dump_json(), code))

    def terrain(self, entry: TermEntry, defaults: Settings) -> Callable[[Settings], Terrain]:
        make, _ = self._bind("terrain", registry.TERRAINS, entry)
        with blaming(entry.term):
            if not isinstance(_attempt(make, defaults), Plane | Tiles):
                raise WqError("it must return a Plane or Tiles")
        return make

    def observation(
        self, entry: ObservationEntry, history: int, judged: bool = True
    ) -> Observation:
        read, joints = self._bind("observation", registry.OBSERVATIONS, entry, judged)
        with blaming(entry.term):
            width = self._try(read, ndim=2, judged=judged).shape[1]
            scale = entry.scale
            if isinstance(scale, dict):
                if not joints:
                    raise WqError("it reads no joints, so its scale is a number or a list")
                factors = per_joint(scale, joints)
                scale = [factors.get(name, 1.0) for name in joints]
            if isinstance(scale, list) and len(scale) != width:
                raise WqError(f"it is {width} wide, but its scale has {len(scale)} numbers")
        return Observation(
            entry.name or _short(entry.term),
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
        bound, joints = self._bind("reward", registry.REWARDS, entry, judged=False)
        effects = StepEffects(self._zeros(), self._zeros(), *np.zeros((2, _ROWS), bool))
        with blaming(name):
            reward = tuned(name, entry, bound, joints)
            self._try(reward.value, effects, ndim=1, judged=False)
        return reward

    def termination(self, entry: TermEntry) -> Termination:
        test, _ = self._bind("termination", registry.TERMINATIONS, entry)
        with blaming(entry.term):
            self._try_test(test)
        return Termination(
            _short(entry.term), test, digest(entry.model_dump_json(), own_code(test))
        )

    def _bind(
        self, kind: str, known: Mapping[str, registry.Term], entry: TermEntry, judged: bool = True
    ) -> tuple[partial[Any], list[str]]:
        """Return the term with its parameters, and the joints that it reads."""
        function = registry.find(f"{kind} term", entry.term, known)
        wanted, robot = inspect.signature(function).parameters, self.robot
        with blaming(entry.term):
            if entry.joints and "joints" not in wanted:
                raise WqError("it takes no joints")
            joints = select(entry.joints, self.joints) if entry.joints else self.joints
        places = {joint.name: place for place, joint in enumerate(robot.joints)}
        offered: dict[str, Callable[[], Any]] = {
            "robot": lambda: robot,
            "joints": lambda: [places[name] for name in joints],
            "default_pos": lambda: [robot.joints[places[name]].default_pos for name in joints],
            "joint_ranges": lambda: [self.ranges[name] for name in joints],
            "base_outline_b": lambda: self._base_outline_b(),
            "com_b": lambda: robot.base_com_b.tolist(),
            "com_height_m": lambda: float(robot.standing_height_m + robot.base_com_b[2]),
            "weight_n": lambda: robot.weight_n,
            "target_m": lambda: robot.standing_height_m,
            "control_dt_s": lambda: self.control_dt_s,
            "physics_dt_s": lambda: self.control_dt_s / self.substeps,
            "feet": lambda: self.parts.feet,
            "links": lambda: self.parts.links,
        }
        params = {name: give() for name, give in offered.items() if name in wanted} | entry.params
        if "feet" in wanted and "feet" not in entry.params:
            self._feet_judged.add(judged)
        with blaming(entry.term):
            for name in filter(_NAMES_PARTS.fullmatch, wanted):
                given = params.get(name, wanted[name].default)
                if given is wanted[name].empty:
                    raise WqError(f"it needs params.{name}: patterns of bodies, shapes or sites")
                patterns = given if isinstance(given, list | tuple) else [given]
                if all(isinstance(pattern, str) for pattern in patterns):
                    with blaming(name):
                        params[name] = self.parts.find(patterns)
            self._remember(getattr(function, "memory", {}), params)
        return partial(function, **as_tuples(params)), joints if "joints" in wanted else []

    def _remember(self, widths: Mapping[str, int | str], params: Mapping[str, Any]) -> None:
        for name, given in widths.items():
            listed = params.get(given) if isinstance(given, str) else None
            width = len(listed) if isinstance(listed, list | Parts) else given
            if not isinstance(width, int) or not 0 < width <= _MOST_REMEMBERED:
                raise WqError(
                    f"the width of its memory {name} must be 1 to {_MOST_REMEMBERED:,}, "
                    f"or name a parameter that is a list; got {given!r}"
                )
            if (other := self.memory.setdefault(name, width)) != width:
                raise WqError(f"its memory {name} is {width} wide, and another term's is {other}")

    def _base_outline_b(self) -> Any:
        if not (points := self.robot.base_outline_b.tolist()):
            raise WqError("the base has no shape that can touch the ground")
        return points

    def _zeros(self) -> Array:
        return np.zeros((_ROWS, len(self.robot.joints)))

    def _run(self, term: registry.Term, *more: Any, judged: bool = True) -> Any:
        backend = Backend()
        senses = _Noting(np.tile(self.robot.base_com_b, (_ROWS, 1)), substeps=self.substeps)
        view = View(
            RobotState.at_rest(backend, _ROWS, len(self.robot.joints)),
            Episode.blank(backend, _ROWS, self.actions, self.memory),
            {key: np.ones(_ROWS) for key in self.keys},
            PlaneSurface(Plane()),
            senses,
        )
        result = _attempt(term, view, *more)
        self.needs.update({need: self.needs.get(need) or judged for need in senses.readings})
        return result

    def _try_test(self, test: registry.Term) -> None:
        if self._try(test, ndim=1).dtype != bool:
            raise WqError("it must return booleans")

    def _try(self, term: registry.Term, *more: Any, ndim: int, judged: bool = True) -> Array:
        result = np.asarray(self._run(term, *more, judged=judged))
        if result.ndim != ndim or len(result) != _ROWS:
            wanted = "(N, width)" if ndim == 2 else "(N,)"
            raise WqError(f"it must return {wanted}, but gives {result.shape} for N = {_ROWS}")
        return result


def _attempt(term: registry.Term, *given: Any) -> Any:
    try:
        with np.errstate(all="ignore"):
            return term(*given)
    except WqError:
        raise
    except Exception as error:
        raise WqError(f"it raises {error!r}") from error


def _short(term: str) -> str:
    """Return a term's name without its robot's."""
    return term.rpartition(".")[2]


def own_code(term: Any) -> str:
    """Return the source of a term that a user wrote, and nothing for one of ours."""
    function: Any = partial(term).func
    function = function if inspect.isroutine(function) else type(function).__call__
    if not hasattr(function, "__code__") or registry.is_shipped(function):
        return ""
    try:
        return inspect.getsource(function)
    except OSError:
        # Typed at a prompt.
        return str(function.__code__.co_code.hex())
