"""What an objective tells the readers of its results. A task declares it, and a run stores it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self


@dataclass(frozen=True)
class Measure:
    """What a column of episodes means.

    Attributes:
        unit: `share` is for a value from 0 to 1.
        better: None where it only describes.
        per_step: It is a mean over steps, so a short episode weighs less in a mean over episodes.
        headline: It has a column in the leaderboard, and in `wq check`.
        stands_in_for: A metric whose place it takes in tables, where older rows lack that one.
    """

    name: str
    label: str
    unit: str = ""
    better: Literal["min", "max"] | None = "min"
    per_step: bool = False
    headline: bool = False
    stands_in_for: str = ""

    @property
    def title(self) -> str:
        return self.label if self.unit in ("", "share") else f"{self.label} {self.unit}"


@dataclass(frozen=True)
class Chart:
    """Recipes compared over scenarios that differ in one number, such as the height of a step.

    Attributes:
        scenarios: Their name, with `{}` where the number is.
        label: What that number is, in `unit`.
        metrics: Each is drawn against the number. The last is also tabled, and set against `costs`.
        usual: The number at which costs are compared, and one episode is shown.
        note: What a reader must know about the metrics.
    """

    title: str
    scenarios: str
    label: str
    unit: str
    metrics: tuple[str, ...]
    usual: float
    costs: tuple[str, ...] = ()
    note: str = ""


@dataclass(frozen=True)
class Requirement:
    """Limits on the mean of a metric, `score` or `survival`: in one scenario, or else in all."""

    metric: str
    min: float | None = None
    max: float | None = None
    scenario: str = ""

    def allows(self, value: float | None) -> bool:
        """What was not measured is not shown to be within them."""
        if value is None:
            return False
        return (self.min is None or value >= self.min) and (self.max is None or value <= self.max)


@dataclass(frozen=True)
class Legend:
    """All that tables and reports know of a task, so that they need neither it nor its plugin.

    Attributes:
        coping: Those that coped with an episode, in words: "under 80% ...".
        rules: The default of each key that a policy's contract may set otherwise.
        requirements: What a policy must meet to rank by its score.
    """

    measures: tuple[Measure, ...] = ()
    coping: str = "cope"
    chart: Chart | None = None
    rules: Mapping[str, object] = field(default_factory=dict)
    requirements: tuple[Requirement, ...] = ()

    def measure(self, name: str) -> Measure:
        """A column that nothing describes is known by its name alone."""
        plain = Measure(name, name, per_step=name.endswith(("_mae", "_power_w")))
        return next((each for each in self.measures if each.name == name), plain)

    def joined(self, others: Iterable["Legend"]) -> Self:
        """Add what other runs describe, and require, so that their order does not matter."""
        every: list[Legend] = [self, *others]
        measures = {each.name: each for legend in every for each in legend.measures}
        required = dict.fromkeys(each for legend in every for each in legend.requirements)
        return replace(self, measures=tuple(measures.values()), requirements=tuple(required))

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        kept = json.loads(text)
        measures = tuple(Measure(**each) for each in kept["measures"])
        given = (kept["chart"] or {}).items()
        fields: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in given}
        chart = Chart(**fields) if fields else None
        required = tuple(Requirement(**each) for each in kept.get("requirements", ()))
        return cls(measures, kept["coping"], chart, dict(kept["rules"]), required)
