"""A trainer's configuration, read so that no key of it can pass unnoticed.

A key is read, or excused as harmless, or excused at its stock value. Any other is a `todo`.
"""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import mujoco

from wq_tasks.files.drafting.draft import Draft

UNACCOUNTED = "is not carried over; if it changes motion or commands, put it in the model or here"
_BASE_NAMES = ("base", "base_link", "trunk")

type Place = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Section(Mapping[str, Any]):
    """A map that remembers what was read of it. Getting a map reads none of that map's keys."""

    data: Mapping[str, Any]
    place: Place = ()
    settled: set[Place] = field(default_factory=set)

    def __getitem__(self, key: str) -> Any:
        value = self.data[key]
        if isinstance(value, Mapping):
            return Section(value, (*self.place, key), self.settled)
        self.settled.add((*self.place, key))
        return value

    def __contains__(self, key: object) -> bool:
        return key in self.data

    def __iter__(self) -> Iterator[str]:
        return iter(self.data)

    def __len__(self) -> int:
        return len(self.data)

    def part(self, key: str) -> "Section":
        """Return the map under `key`, or a list as a map by index. It is empty for no value."""
        return Section(_children(self.data.get(key)), (*self.place, key), self.settled)

    def parts(self, having: str | None = None) -> Iterator[tuple[str, "Section"]]:
        """Yield the maps in this one, such as a manager's terms, and not its options."""
        for key, value in self.data.items():
            if isinstance(value, Mapping) and (having is None or having in value):
                yield key, self[key]

    def nested(self) -> Iterator["Section"]:
        """Yield this map and all those within it, at any depth."""
        yield self
        for key, value in self.data.items():
            if _children(value):
                yield from self.part(key).nested()

    def take(self, key: str, *older: str) -> Any:
        """Read the whole of a value as plain data, under its name or the first older one given."""
        self.settled.update((*self.place, name) for name in (key, *older))
        return next((self.data[k] for k in (key, *older) if self.data.get(k) is not None), None)

    def settle(self) -> None:
        self.settled.add(self.place)

    def excuse(self, harmless: str = "", /, **stock: Any) -> None:
        """Excuse keys that match a word of `harmless`, and those that have their `stock` value.

        A stock value may be a test, for a key that is harmless over a range.
        """
        for key, value in self.data.items():
            if any(fnmatchcase(str(key), word) for word in harmless.split()) or (
                key in stock and value is not None and _is_stock(value, stock[key])
            ):
                self.settled.add((*self.place, key))

    def unaccounted(self) -> list[str]:
        """Return a `todo` for each value that is left, or one for a whole map that is."""
        return [
            f"{'.'.join(map(str, place))}: {reprlib.repr(value)} {UNACCOUNTED}"
            for place, value in self._left(self.place, self.data)
        ]

    def _left(self, place: Place, value: Any) -> list[tuple[Place, Any]]:
        # Trainers log every option, and None or nothing for one that is not in use.
        if place in self.settled or value is None or _is_stock(value, []) or _is_stock(value, {}):
            return []
        if not (children := _children(value)):
            return [(place, value)]
        left = [each for key, v in children.items() for each in self._left((*place, key), v)]
        whole = len(left) > 1 and not any(known[: len(place)] == place for known in self.settled)
        return [(place, value)] if whole else left


def _children(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, list | tuple) and any(isinstance(each, Mapping) for each in value):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else {}


def _is_stock(value: Any, stock: Any) -> bool:
    if callable(stock):
        return bool(stock(value))
    value = list(value) if isinstance(value, tuple) else value
    return isinstance(value, list | dict | str | int | float) and bool(value == stock)


class Training(NamedTuple):
    """What a run says beside its task: who reads which observation groups, and how far it got.

    `steps` are those of each environment up to the last checkpoint, if there is one. Without
    `critic`, the critic reads the group of that name, or else what the actor does.
    """

    actor: Sequence[str] = ("policy",)
    critic: Sequence[str] = ()
    steps_per_iteration: int = 24
    steps: int | None = None


@dataclass(frozen=True)
class Source:
    """A manager-based task that is being drafted. mjlab's has the same managers as Isaac Lab's.

    `robot` is its name in the scene, `joints` is in the trainer's order, and `model` is the bare
    one, if it is at hand. `mjcf` is the model's file, which has the sensors that `model` lacks.
    """

    trainer: str
    env: Section
    robot: str
    joints: Sequence[str]
    model: mujoco.MjModel | None
    quat_order: str = "wxyz"
    training: Training = field(default_factory=Training)
    mjcf: Element | None = None
    draft: Draft = field(default_factory=Draft)

    def todo(self, text: str, instead_of: Section | None = None) -> None:
        """Add a `todo`, which may stand for all that is left of a section."""
        self.draft.todo.append(text)
        if instead_of is not None:
            instead_of.settle()

    def note(self, text: str, instead_of: Section | None = None) -> None:
        self.draft.notes.append(text)
        if instead_of is not None:
            instead_of.settle()

    def finish(self) -> Draft:
        """Return the draft, with a `todo` for whatever nothing has accounted for."""
        todo, notes = self.draft.todo + self.env.unaccounted(), self.draft.notes
        return Draft(self.draft.document, [*dict.fromkeys(todo)], [*dict.fromkeys(notes)])

    def stock_name(self, qualified: str) -> str:
        """Return the short name of one of the trainer's own functions or classes, or else none."""
        module, _, name = qualified.rpartition(":")
        return name if module.split(".")[0] in (self.trainer, f"{self.trainer}_tasks") else ""

    def is_base(self, body: str) -> bool:
        return self.model is None or self.in_model(body) == self.model.body(1).name

    def in_model(self, body: str) -> str:
        """Return the model's name for a body. One robot's files often differ in the base's."""
        if self.model is None or body not in _BASE_NAMES:
            return body
        base = str(self.model.body(1).name)
        if (
            mujoco.mj_name2id(self.model, mujoco.mjtObj.mjOBJ_BODY, body) >= 0
            or base not in _BASE_NAMES
        ):
            return body
        self.note(f"Its body {body} is taken to be the model's {base}.")
        return base

    def wxyz(self, quat: Sequence[float]) -> list[float]:
        return [quat[self.quat_order.index(part)] for part in "wxyz"]

    @property
    def is_flat(self) -> bool:
        return bool(self.env.part("scene").part("terrain").get("terrain_type", "plane") == "plane")
