"""What an objective tells the readers of its results. A task declares it, and a run stores it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Measure:
    """What a column of episodes means.

    Attributes:
        unit: `share` is for a value from 0 to 1.
        per_step: It is a mean over steps, so a short episode weighs less in a mean over episodes.
        headline: It has a column in the leaderboard, and in `wq check`.
        stands_in_for: A metric whose place it takes in tables, where older rows lack that one.
    """

    name: str
    label: str
    unit: str = ""
    better: Literal["min", "max"] = "min"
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
