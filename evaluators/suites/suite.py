"""A suite, resolved for one task."""

from dataclasses import dataclass, field
from functools import cached_property

from wq_common.files import digest
from wq_tasks.settings import Settings
from wq_tasks.terrain.ground import Terrain

# Raise this when the same suite would give different rows, so old and new are never mixed.
_METHOD_VERSION = 1


@dataclass(frozen=True)
class Rung:
    """A scenario's place on a ladder. Rung 1 is the mildest."""

    axis: str
    rung: int
    severity: float
    unit: str


@dataclass(frozen=True)
class Scenario:
    """One world. `settings` holds every key of the task, and `changed` those the suite set."""

    name: str
    settings: Settings
    changed: tuple[str, ...]
    terrain: Terrain
    metrics: tuple[str, ...] = ()
    rung: Rung | None = None


@dataclass(frozen=True)
class Suite:
    """Scenarios, and how many episodes of each to run unless told otherwise."""

    name: str
    scenarios: tuple[Scenario, ...]
    episodes: int
    file: bytes = field(default=b"", repr=False)

    @cached_property
    def id(self) -> str:
        """Equal for suites whose episodes are the same."""
        worlds = [
            [
                scenario.name,
                repr(scenario.terrain),
                scenario.metrics,
                {k: v for k, v in scenario.settings.items() if not k.startswith(TRAINING_ONLY)},
            ]
            for scenario in self.scenarios
        ]
        return digest(_METHOD_VERSION, self.name, sorted(worlds, key=lambda world: str(world[0])))


TRAINING_ONLY = ("reward.", "ppo.", "terrain.", "randomise.", "policy.")
