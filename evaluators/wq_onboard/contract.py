"""What a policy reads and writes. Two tasks with equal contracts can swap policies."""

import json
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from typing import Any, Literal, NamedTuple, Self

from .common import WqError

FORMAT_VERSION = 1
# What a `Wiring` can feed, besides single observations and encoders.
EVERY_OBSERVATION, STEP_COUNTER = "observations", "time_step"

type Drive = Literal["position", "velocity", "torque", "thrust"]
type Limits = tuple[float, float]


@dataclass(frozen=True)
class Input:
    """One block of the observation: a reading `width` wide, clipped, scaled, and kept a while.

    `scale` has a factor for each column, or none. `history` counts frames, the present included.
    The rest says what is read, where the name alone does not: `term` of `joints`, less `offset`.
    """

    name: str
    width: int
    scale: tuple[float, ...] = ()
    clip: Limits | None = None
    history: int = 1
    term: str = ""
    joints: tuple[str, ...] = ()
    offset: tuple[float, ...] = ()
    params: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class History:
    """How frames are laid out: all of one `term` together, or all of one `time` together.

    `start` is what stands for the time before an episode: its first frame, or zeros.
    """

    layout: Literal["term", "time"] = "term"
    order: Literal["oldest_first", "newest_first"] = "oldest_first"
    start: Literal["repeat", "zeros"] = "repeat"


@dataclass(frozen=True)
class Output:
    """One actuator, whose target is `offset + scale * action` within `limits`: rad, rad/s, N m, N.

    Its action is the one at its own index, or else the sum of all of them weighted by `mix`.
    """

    joint: str
    drive: Drive
    scale: float
    offset: float
    stiffness: float
    damping: float
    effort_limit_nm: float
    limits: Limits | None = None
    mix: tuple[float, ...] = ()


class Wiring(NamedTuple):
    """What a task file says of a network's inputs and outputs. Only an encoder has a `file`.

    `inputs` gives an input its sources, and `state` the output that feeds it.
    """

    inputs: Mapping[str, tuple[str, ...]] = {}
    frames_axis: Mapping[str, int] = {}
    state: Mapping[str, str] = {}
    output: str = ""
    encoders: Mapping[str, "Wiring"] = {}
    file: str = ""


@dataclass(frozen=True)
class Contract:
    """Ordered inputs and outputs of a policy, and the rate it runs at.

    `rules` are the `policy.` keys that it was trained with, where not at their default. They
    overrule some of its actions, so they are part of the policy and go wherever it goes.

    `wiring` is for reading files that carry no contract. It becomes part of their networks, so it
    is neither stored nor compared here. Nor is `doubt`, a reason to refuse all such files.
    """

    robot: str
    control_period_s: float
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    action_clip: float
    history: History = History()
    rules: tuple[tuple[str, Any], ...] = ()
    wiring: Wiring | None = field(default=None, compare=False)
    doubt: str = field(default="", compare=False)

    @property
    def obs_width(self) -> int:
        return sum(block.width * block.history for block in self.inputs)

    @property
    def action_width(self) -> int:
        return len(self.outputs[0].mix or self.outputs)

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **_plain(self)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            given = json.loads(text, object_hook=as_tuples)
            if (version := given.pop("format_version")) != FORMAT_VERSION:
                raise WqError(f"its contract has format {version}; upgrade wq-lab to read it")
            given["inputs"] = tuple(Input(**block) for block in given["inputs"])
            given["outputs"] = tuple(Output(**output) for output in given["outputs"])
            given["history"] = History(**given.get("history", {}))
            return cls(**given)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise WqError(f"its contract is malformed: {error}") from error


def as_tuples(value: Any) -> Any:
    """Return plain data with a tuple in place of every list."""
    if isinstance(value, dict):
        return {key: as_tuples(inner) for key, inner in value.items()}
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value


def _plain(value: Any) -> Any:
    """Leave out fields at their default, so that adding a field changes no policy's id."""
    if is_dataclass(value):
        return {
            each.name: _plain(getattr(value, each.name))
            for each in fields(value)
            if each.compare
            and (each.default is MISSING or getattr(value, each.name) != each.default)
        }
    return [_plain(inner) for inner in value] if isinstance(value, tuple) else value
