"""A task file's `policy` section: how networks that were exported elsewhere are fed and read."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BeforeValidator, Field

from wq_common.config import Config
from wq_common.errors import WqError, blaming, unknown
from wq_onboard.contract import EVERY_OBSERVATION, STEP_COUNTER, Wiring

_MOST_ENCODERS = 8

Sources = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Field(min_length=1, max_length=200),
]


class _Network(Config):
    inputs: dict[str, Sources] = Field(default_factory=dict)
    frames_axis: dict[str, int] = Field(default_factory=dict)
    state: dict[str, str] = Field(default_factory=dict)
    output: str = ""

    def _wiring(self, observations: Sequence[str], others: Sequence[str]) -> Wiring:
        framed = [EVERY_OBSERVATION, *observations]
        known = [*framed, *others, *(f"{n}.{part}" for n in framed for part in ("now", "past"))]
        for name, sources in self.inputs.items():
            if name in self.state:
                raise WqError(f"{name} is in both `inputs` and `state`")
            if strange := [source for source in sources if source not in known]:
                raise WqError(f"inputs.{name}: {unknown('observation', strange[0], known)}")
        return Wiring(**self.model_dump(exclude={"encoders"}))


class EncoderEntry(_Network):
    file: str = Field(min_length=1)


class PolicySection(_Network):
    encoders: dict[Annotated[str, Field(pattern=r"^\w+$")], EncoderEntry] = Field(
        default_factory=dict, max_length=_MOST_ENCODERS
    )

    def wiring(self, observations: Sequence[str]) -> Wiring:
        """Check the names that it uses against those of the task's `observations`."""
        encoders: dict[str, Wiring] = {}
        for name, entry in self.encoders.items():
            with blaming(f"policy.encoders.{name}"):
                if name in (EVERY_OBSERVATION, STEP_COUNTER, *observations):
                    raise WqError("an observation has that name; give the encoder another")
                encoders[name] = entry._wiring(observations, [STEP_COUNTER, *encoders])
        with blaming("policy"):
            own = self._wiring(observations, [STEP_COUNTER, *encoders])
        return own._replace(encoders=encoders)
