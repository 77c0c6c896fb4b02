"""A reward's gate, and the keys that let each trial have its own numbers in a term."""

import inspect
from collections.abc import Sequence
from functools import partial, wraps
from typing import Any, Literal, get_args, get_origin

from wq_common.errors import WqError, blaming, unknown
from wq_tasks.arrays import Array
from wq_tasks.files.schema import RewardEntry, per_joint
from wq_tasks.registry import is_shipped
from wq_tasks.settings import Setting
from wq_tasks.terms.gates import Gate, gated
from wq_tasks.terms.records import StepEffects, View
from wq_tasks.terms.rewards import PerJoint, Positive, Reward, Tunable

_LEAST_UPRIGHT = 1e-3


def tuned(name: str, entry: RewardEntry, bound: partial[Array], joints: Sequence[str]) -> Reward:
    """Return the reward of a term that is `bound` to its entry's parameters, and reads `joints`."""
    term, params, gate = bound.func, dict(bound.keywords), entry.when or Gate()
    declared, own = inspect.signature(term).parameters, {}
    for key in entry.params:
        kind = getattr(declared.get(key), "annotation", None)
        if kind is PerJoint:
            with blaming(key):
                params[key] = _by_joint(params[key], joints)
        elif kind in (Tunable, Positive):
            own[key] = _setting(key, params.pop(key), *kind.__metadata__)
        elif kind in (bool, int) and is_shipped(term):
            params[key] = Setting(kind(), 0).parse(key, params[key])
        elif get_origin(kind) is Literal and params[key] not in get_args(kind):
            raise unknown(key, str(params[key]), map(str, get_args(kind)))
    limits = {
        key: _setting(key, value, _LEAST_UPRIGHT if key == "upright" else 0)
        for key, value in gate.model_dump(exclude={"size"}, exclude_none=True).items()
    }

    def read(view: View, settings: dict[str, Setting]) -> dict[str, Array]:
        # A term is tried before its keys exist.
        return {k: view.params.get(f"reward.{name}.{k}", s.default) for k, s in settings.items()}

    @wraps(term)
    def value(view: View, step: StepEffects, **fixed: Any) -> Array:
        whole = term(view, step, **fixed, **read(view, own))
        return gated(whole, view, gate.size, read(view, limits))

    keys = {f"reward.{name}.{key}": each for key, each in (own | limits).items()}
    return Reward(name, entry.weight, partial(value if keys else term, **params), keys)


def _setting(key: str, given: Any, least: float) -> Setting:
    number = Setting(0.0, least).parse(key, given)
    return Setting(number, least, opt_in=True, scope="training")


def _by_joint(given: Any, joints: Sequence[str]) -> tuple[Any, ...]:
    values = per_joint(given if isinstance(given, dict) else {".*": given}, joints)
    if missing := [joint for joint in joints if joint not in values]:
        raise WqError(f"it has no number for {missing[0]}")
    return tuple(Setting(0.0).parse(joint, values[joint]) for joint in joints)
