"""A suite, resolved for one task."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from wq_common.files import digest
from wq_common.legend import Requirement
from wq_tasks.settings import START_UP, Settings, range_key, range_keys
from wq_tasks.task import Task
from wq_tasks.terms.events import KICKS
from wq_tasks.terrain.ground import Terrain

# Raise this when the same suite would give different rows, so old and new are never mixed.
_METHOD_VERSION = 1
# Stored ids hash these even where they are nominal. No key is ever added here.
_ALWAYS_HASHED = frozenset(
    """
    delay.action_steps delay.sensor_steps noise.gyro_bias_rad_s noise.scale physics.added_mass_kg
    physics.com_shift_m physics.dynamic_friction physics.friction physics.motor_strength
    physics.restitution physics.right_friction_scale physics.right_radius_scale push.interval_s
    push.speed_m_s reset.ang_vel_rad_s reset.joint_pos_rad reset.joint_vel_rad_s reset.lin_vel_m_s
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Rung:
    """A scenario's place on a ladder. Rung 1 is the mildest."""

    axis: str
    rung: int
    severity: float
    unit: str


@dataclass(frozen=True)
class Scenario:
    """One world. `settings` holds every key of the task, and `changed` those the suite set.

    `identity` holds what stands for the settings in the suite's id.
    """

    name: str
    settings: Settings
    changed: tuple[str, ...]
    identity: Settings
    terrain: Terrain
    metrics: tuple[str, ...] = ()
    rung: Rung | None = None


@dataclass(frozen=True)
class Suite:
    """Scenarios, and how many episodes of each to run unless told otherwise.

    Its `requirements` change no episode, and so are no part of its id.
    """

    name: str
    scenarios: tuple[Scenario, ...]
    episodes: int
    file: bytes = field(default=b"", repr=False)
    requirements: tuple[Requirement, ...] = ()

    @cached_property
    def id(self) -> str:
        """Equal for suites whose episodes are the same."""
        worlds = [
            [scenario.name, repr(scenario.terrain), scenario.metrics, scenario.identity]
            for scenario in self.scenarios
        ]
        return digest(_METHOD_VERSION, self.name, sorted(worlds, key=lambda world: str(world[0])))


def identify(values: Settings, changed: Collection[str], task: Task) -> Settings:
    """Return the settings as a suite's id hashes them. A new key is left out while nominal."""
    always = _ALWAYS_HASHED.union(task.stored_as.get("hashed_keys", "").split())
    identity = {
        key: values[key]
        for key, setting in task.schema.items()
        if setting.open_to_suites
        and (
            values[key] != setting.nominal
            or range_key(key) in always
            or (setting.scope == "task" and not setting.opt_in)
        )
    }
    # With no push the interval does nothing, and stored ids have training's.
    for key in () if is_pushed(values) else ("push.interval_s.low", "push.interval_s.high"):
        identity[key] = values[key] if key in changed else task.schema[key].default
    # In stored runs of such a task most episodes were spared their stress, under the plain id.
    if task.schema["randomise.share"].default != 1 and any(
        {values[f"{key}.low"], values[f"{key}.high"]} != {task.nominal[f"{key}.low"]}
        for key in range_keys(task.schema)
        if key.startswith(START_UP)
    ):
        identity["randomise.share"] = 1.0
    return identity


def is_pushed(values: Settings) -> bool:
    return any(map(values.get, KICKS))
