"""What a policy reads and writes. Two tasks with equal contracts can swap policies."""

import json
from dataclasses import asdict, dataclass
from typing import Literal, Self

from wq_common.errors import WqError

FORMAT_VERSION = 1

type Drive = Literal["position", "velocity"]


@dataclass(frozen=True)
class Input:
    """One block of the observation vector."""

    name: str
    width: int


@dataclass(frozen=True)
class Output:
    """One action: the joint's target is `offset + scale * action`, in rad or rad/s."""

    joint: str
    drive: Drive
    scale: float
    offset: float
    stiffness: float
    damping: float
    effort_limit_nm: float


@dataclass(frozen=True)
class Contract:
    """Ordered inputs and outputs of a policy, and the rate it runs at."""

    robot: str
    control_period_s: float
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    action_clip: float

    @property
    def obs_width(self) -> int:
        return sum(block.width for block in self.inputs)

    @property
    def action_width(self) -> int:
        return len(self.outputs)

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            fields = json.loads(text)
            if (version := fields.pop("format_version")) != FORMAT_VERSION:
                raise WqError(f"its contract has format {version}; upgrade wq-lab to read it")
            fields["inputs"] = tuple(Input(**block) for block in fields["inputs"])
            fields["outputs"] = tuple(Output(**output) for output in fields["outputs"])
            return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise WqError(f"its contract is malformed: {error}") from error
