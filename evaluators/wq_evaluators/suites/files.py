"""Suite files, built in or the user's own."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from wq_common.config import Config, find_file, read_yaml, validate
from wq_common.errors import WqError, blaming, unknown
from wq_common.files import Location, on_disk, write_atomically
from wq_common.text import storable
from wq_evaluators.suites.axes import AXES, Axis, bumps, latest_push_s, slope, stressed, two_digits
from wq_evaluators.suites.courses import Setup, walking
from wq_evaluators.suites.metrics import BRAKING_WINDOW_S, ON_REQUEST
from wq_evaluators.suites.requirements import Requirements, with_requirements
from wq_evaluators.suites.suite import Rung, Scenario, Suite, identify, is_pushed
from wq_results.store.run import Run
from wq_tasks import settings
from wq_tasks.plugins import named_files
from wq_tasks.progress import PROGRESS
from wq_tasks.robots.legs import legs_of
from wq_tasks.task import Task
from wq_tasks.terrain.ground import Plane, Terrain, Tiles, hardest
from wq_tasks.terrain.tiles import Course, Ramp, Ramps, Stairs
from wq_tasks.world import COMMANDS, SIDEWAYS, require_stable_gains, with_optional_keys

BUILT_IN = Path(__file__).parent
_MOST_SCENARIOS = 1000
_LONGEST_COURSE_CM = 240
_SIZE_STEP = 2 ** (1 / 3)


class _Ground(Config):
    slope_deg: float | None = Field(None, ge=-45, le=45)
    bumps_cm: float | None = Field(None, ge=0, le=30)
    ramp_deg: float | None = Field(None, ge=-45, le=45)
    kerb_cm: float | None = Field(None, gt=0, le=50)
    stairs_cm: float | None = Field(None, gt=0, le=50)
    ramps_deg: float | None = Field(None, gt=0, le=45)
    steps_cm: list[Annotated[float, Field(gt=0, le=50)]] | None = Field(None, min_length=1)
    tread_cm: int = Field(40, ge=10, multiple_of=10)
    soft_top: bool = False

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        details = self.model_fields_set & {"tread_cm", "soft_top"}
        if len(self.model_fields_set - details) > 1:
            raise ValueError("give one kind of ground")
        if details and not self.steps_cm:
            raise ValueError(f"{min(details)} goes with steps_cm")
        if self.steps_cm and (len(self.steps_cm) - 1) * self.tread_cm > _LONGEST_COURSE_CM:
            raise ValueError(f"the treads may add up to {_LONGEST_COURSE_CM} cm")
        return self

    def terrain(self) -> Terrain:
        if self.bumps_cm is not None:
            return bumps(self.bumps_cm)
        if self.ramp_deg is not None:
            return Tiles((Ramp(math.tan(math.radians(self.ramp_deg))),))
        if self.ramps_deg is not None:
            return Tiles((Ramps(math.tan(math.radians(self.ramps_deg))),))
        if self.steps_cm is not None:
            rises = tuple(rise / 100 for rise in self.steps_cm)
            return Tiles((Course(rises, self.tread_cm / 100, self.soft_top),))
        if self.kerb_cm is not None:
            return Tiles((Stairs(self.kerb_cm / 100),))
        if self.stairs_cm is not None:
            return Tiles((Stairs(self.stairs_cm / 100, steps=5),))
        return slope(self.slope_deg) if self.slope_deg else Plane()


def _flat_or_kind(given: Any) -> Any:
    if isinstance(given, str) and given != "flat":
        raise ValueError("expected `flat`, or a kind of ground such as {bumps_cm: 3}")
    return {} if given == "flat" else given


class _World(Config):
    ground: Annotated[_Ground | None, BeforeValidator(_flat_or_kind)] = None
    set: dict[str, Any] = Field(default_factory=dict)


class _Scenario(_World):
    stress: dict[str, Any] = Field(default_factory=dict)
    metrics: tuple[str, ...] = ()
    driving: bool = False


class _Size(Config):
    leg_m: float = Field(gt=0.001, le=100)
    mass_kg: float = Field(gt=0.001, le=1e5)
    if_base_under_kg: float | None = Field(None, gt=0)


class _SuiteFile(_World):
    episodes: int = Field(32, ge=1)
    scenarios: dict[str, _Scenario | None] = Field(default_factory=dict)
    ladders: dict[str, list[float]] = Field(default_factory=dict)
    round_delays: bool = False
    sized_for: _Size | None = None
    pace_m_s: float | None = Field(None, ge=0.01, le=10)
    to_the_end: bool = False
    requirements: Requirements = Field(default_factory=dict)


def named_suites(*, plugins: bool = True) -> dict[str, Path]:
    """Return each robot's own suites, those of plugins, and those that suit any robot."""
    general = {path.stem: path for path in BUILT_IN.glob("*.yaml")}
    return dict(sorted((named_files("suites", plugins=plugins) | general).items()))


def load_suite(name_or_path: str | Path, task: Task, *, to_the_end: bool = False) -> Suite:
    """Read a suite, and refuse it unless its episodes can show what it asks.

    With `to_the_end`, each ladder goes on for as far as its axis does.
    """
    suite = _read_suite(name_or_path, task, to_the_end=to_the_end)
    felt = tuple(
        each if _is_felt(each, task) else replace(each, rung=None) for each in suite.scenarios
    )
    with blaming(name_or_path):
        for scenario in suite.scenarios:
            with blaming(scenario.name):
                _require_pushes_in_time(scenario.settings, task)
                require_stable_gains(task.robot, scenario.settings, task.physics_dt_s)
                if "braking_distance_m" in scenario.metrics and task.takes_commands:
                    _require_time_to_brake(scenario.settings)
        if not any(_is_felt(scenario, task) for scenario in suite.scenarios):
            axes = ", ".join(sorted({each.rung.axis for each in suite.scenarios if each.rung}))
            raise WqError(f"no observation of {task.name} is affected by {axes}")
    return replace(suite, scenarios=felt)


def _is_felt(scenario: Scenario, task: Task) -> bool:
    return scenario.rung is None or AXES[scenario.rung.axis].felt(scenario.settings, task)


def _require_pushes_in_time(values: settings.Settings, task: Task) -> None:
    low, high = values["push.interval_s.low"], values["push.interval_s.high"]
    latest_s = latest_push_s(values, task)
    if is_pushed(values) and not task.control_dt_s / 2 < low <= high <= latest_s + 1e-9:
        raise WqError(
            f"the first push comes after {low:g} to {high:g} s, but every episode shows it only "
            f"from one control step to {latest_s:g} s; change push.interval_s or episode_s"
        )


def _require_time_to_brake(values: settings.Settings) -> None:
    stop_s, episode_s = values["command.stop_after_s"], values["episode_s"]
    if not 0 < stop_s <= episode_s - BRAKING_WINDOW_S + 1e-9:
        raise WqError(
            f"braking_distance_m needs {BRAKING_WINDOW_S:g} s after a stop, but "
            f"command.stop_after_s is {stop_s:g} and episode_s is {episode_s:g}"
        )
    if values["command.standing_fraction"] and values["command.period_s"] < min(
        stop_s, BRAKING_WINDOW_S
    ):
        raise WqError(
            f"braking_distance_m needs {BRAKING_WINDOW_S:g} s after a stop, but a command to stand "
            f"lasts {values['command.period_s']:g} s; set command.standing_fraction to 0"
        )


def _read_suite(name_or_path: str | Path, task: Task, *, to_the_end: bool = False) -> Suite:
    # Plugins may be slow to import, so they are asked last.
    at_hand = str(name_or_path) in named_suites(plugins=False) or Path(name_or_path).is_file()
    path = find_file("suite", name_or_path, named_suites(plugins=not at_hand))
    with blaming(name_or_path):
        document = read_yaml(path) | ({"to_the_end": True} if to_the_end else {})
        file = validate(_SuiteFile, document)
        if len(file.scenarios) + sum(map(len, file.ladders.values())) > _MOST_SCENARIOS:
            raise WqError(f"a suite may have at most {_MOST_SCENARIOS} scenarios")
        under_kg = file.sized_for.if_base_under_kg if file.sized_for else None
        if under_kg and task.robot.model.body_mass[1] >= under_kg:
            file = file.model_copy(update={"sized_for": None})
        entries = [*filter(None, file.scenarios.values())]
        named = (given for entry in entries for given in (entry.set, entry.stress))
        task = with_optional_keys(task, file.set, *named)
        scenarios = (*_named(file, task), *_ladders(file, task))
        task = with_optional_keys(task, *(dict.fromkeys(each.changed) for each in scenarios))
        # Scenarios share a simulator, so each needs the keys that only others name.
        scenarios = tuple(replace(s, settings={**task.nominal, **s.settings}) for s in scenarios)
        if not scenarios:
            raise WqError(f"it has no scenarios or ladders for {task.name}")
        name, count = Counter(scenario.name for scenario in scenarios).most_common(1)[0]
        if count > 1:
            raise WqError(f"two scenarios are called {name!r}")
        text = (
            json.dumps(document, ensure_ascii=False).encode() if to_the_end else path.read_bytes()
        )
        suite = Suite(storable(path.stem), scenarios, file.episodes, text)
        return with_requirements(suite, file.requirements, task)


def store_suite(run: Run, suite: Suite) -> None:
    """Keep the suite's file in the run, so that its episodes can be replayed."""
    write_atomically(stored_suite(run, suite.name), suite.file)


def run_suite(run: Run, name: str, task: Task) -> Suite:
    """Return the suite that a run keeps, even one that would be refused today."""
    return _read_suite(on_disk(stored_suite(run, name)), task)


def stored_suite(run: Run, name: str) -> Location:
    return run.root / "suite" / f"{name}.yaml"


def _named(file: _SuiteFile, task: Task) -> Iterator[Scenario]:
    for name, given in file.scenarios.items():
        entry = given or _Scenario()
        if entry.driving and not task.takes_commands:
            continue
        with blaming(name):
            for metric in entry.metrics:
                if metric not in ON_REQUEST:
                    raise unknown("metric", metric, ON_REQUEST)
            terrain = entry.ground.terrain() if entry.ground else None
            stress = _sized_stress(entry.stress, file, task) if file.sized_for else entry.stress
            scenario = _scenario(name, file, task, entry.set, stress, terrain)
            yield replace(scenario, metrics=entry.metrics)


def _ladders(file: _SuiteFile, task: Task) -> Iterator[Scenario]:
    for name, severities in file.ladders.items():
        if name not in AXES:
            raise unknown("axis", name, AXES)
        if AXES[name].applies(task) and severities:
            with blaming(name):
                yield from _ladder(name, severities, file, task)


def _ladder(name: str, given: list[float], file: _SuiteFile, task: Task) -> Iterator[Scenario]:
    """A rung that the file states is played or refused. One worked out here may be left out."""
    axis = AXES[name]
    task = with_optional_keys(task, {axis.key: None})
    stated = [] if file.sized_for else axis.reachable(given, task) if file.round_delays else given
    derived = [_sized(x, axis.powers, file, task) for x in given] if file.sized_for else []
    derived = [severity for severity in derived if axis.within(severity, task)]
    if file.to_the_end and (both := stated + derived):
        derived += axis.beyond(min(both) if axis.falling else max(both), task)
    severities = [*stated, *{*axis.reachable(derived, task)} - {*stated}]
    for rung, severity in enumerate(sorted(severities, reverse=axis.falling), start=1):
        try:
            scenario = _rung(f"{name}_{severity:g}", axis, severity, file, task)
        except WqError:
            # On top of the suite's own world, the axis may end sooner.
            if severity in stated or rung == 1:
                raise
            return
        yield replace(scenario, rung=Rung(name, rung, severity, axis.unit))


def _rung(name: str, axis: Axis, severity: float, file: _SuiteFile, task: Task) -> Scenario:
    if axis.most and not (severity >= 0 and axis.within(severity, task)):
        ends = f"at least {axis.end(task):g}" if axis.falling else f"0 to {axis.end(task):g}"
        raise WqError(f"{severity:g} {axis.unit} is outside {ends}")
    pace_m_s = task.nominal.get("command.forward_m_s.high", 0)
    if file.pace_m_s:
        pace_m_s = min(pace_m_s, _sized(file.pace_m_s, AXES["top_speed"].powers, file, task))
    own = walking(pace_m_s) if file.pace_m_s and pace_m_s > 0 else {}
    course = axis.course(severity, task, pace_m_s) if axis.course else Setup({})
    task = with_optional_keys(task, own, course.set)
    own = _parse(task, own) | _parse(task, course.set)
    terrain = axis.terrain(severity) if axis.terrain else course.terrain
    scenario = _scenario(name, file, task, own, axis.stress(severity, task), terrain)
    return replace(scenario, metrics=course.metrics)


def _sized_stress(given: dict[str, Any], file: _SuiteFile, task: Task) -> dict[str, Any]:
    """Size each key as its axis is, and keep it within what this robot allows."""
    powers = {axis.key: axis.powers for axis in AXES.values() if any(axis.powers)}
    sized = {key: s for key, s in task.schema.items() if settings.range_key(key) in powers}
    unbounded = {key: replace(s, minimum=-math.inf, maximum=math.inf) for key, s in sized.items()}
    values: dict[str, Any] = _parse(replace(task, settings={**task.settings, **unbounded}), given)
    for key in values.keys() & sized.keys():
        value = _sized(values[key], powers[settings.range_key(key)], file, task)
        values[key] = min(max(value, sized[key].minimum), sized[key].maximum)
    return values


def _sized(value: float, powers: tuple[float, float], file: _SuiteFile, task: Task) -> float:
    """Return what a figure of the file's robot comes to on the task's."""
    if not file.sized_for or not any(powers):
        return value
    length = legs_of(task.robot).length_m / file.sized_for.leg_m
    mass = float(task.robot.model.body_mass.sum()) / file.sized_for.mass_kg
    # In whole steps, so that robots of about one size share a ladder.
    length, mass = (_SIZE_STEP ** round(math.log(ratio, _SIZE_STEP)) for ratio in (length, mass))
    return two_digits(value * length ** powers[0] * mass ** powers[1])


def _scenario(
    name: str,
    file: _SuiteFile,
    task: Task,
    own: dict[str, Any],
    stress: dict[str, Any],
    terrain: Terrain | None,
) -> Scenario:
    """Layer a stress, over a scenario, over its suite, over the robot as built."""
    changes = _parse(task, file.set) | _parse(task, own)
    calm = {**task.nominal, **changes}
    changes |= _parse(task, stressed(calm, _parse(task, stress), task))
    values = settings.override(task.schema, calm, changes)
    common = file.ground.terrain() if file.ground else hardest(task.terrain(values))
    return Scenario(
        name, values, tuple(changes), identify(values, changes, task), terrain or common
    )


def _parse(task: Task, given: dict[str, Any]) -> dict[str, settings.Value]:
    # A task without commands to move always stands still, so one suite serves both kinds.
    schema = COMMANDS | SIDEWAYS | PROGRESS | task.schema
    values = settings.parse(schema, given)
    for key in values.keys() - task.schema.keys():
        if values.pop(key) and task.takes_commands:
            raise WqError(f"{task.name} takes no sideways command")
    for key in values:
        if not schema[key].open_to_suites:
            hint = "; a suite's terrain is its `ground`" * key.startswith("terrain.")
            raise WqError(f"{key} affects training only{hint}")
    return values
