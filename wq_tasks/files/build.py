"""From a task file to a `Task`."""

import json
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import mujoco

from wq_common.config import read_yaml, validate
from wq_common.errors import WqError, blaming
from wq_common.files import digest
from wq_tasks.contract import History, as_tuples
from wq_tasks.files.actuation import action_fields, servos
from wq_tasks.files.schema import TaskFile
from wq_tasks.files.terms import Terms, own_code
from wq_tasks.ppo_settings import ppo_settings
from wq_tasks.robots import Robot, joint_range
from wq_tasks.robots.bare import bare_xml
from wq_tasks.robots.model_file import mujoco_errors
from wq_tasks.settings import Setting, span
from wq_tasks.task import Task
from wq_tasks.terms.terminations import Termination, sunk
from wq_tasks.world import COMMANDS, SIDEWAYS, WORLD, on_rough_ground

_RECORD_FORMAT = 2
_LONGEST_DELAY_S = 0.2
# Longer than a landing or a stumble.
_COLLAPSE_S = 0.5
_MOST_INPUTS = 100_000


def load_task(path: Path) -> Task:
    """Read a task file, or the `task.json` that a run keeps of one."""
    if not path.is_file():
        raise WqError(f"there is no task file {path}")
    with blaming(path):
        if path.name == "task.json":
            return _restore(path)
        folder = path.parent.resolve()
        return build_task(
            read_yaml(path), folder, folder.name if path.stem == "task" else path.stem
        )


def build_task(document: Mapping[str, Any], folder: Path, name: str) -> Task:
    """Build the task that a file in `folder` describes. `name` is for one that gives none."""
    if todo := document.get("todo"):
        first = todo[0] if isinstance(todo, list) else todo
        raise WqError(f"it is a draft; settle and delete its `todo`, which starts: {first}")
    file = validate(TaskFile, {key: value for key, value in document.items() if key != "todo"})
    file = file.model_copy(update={"policy": file.policy and file.policy.anchored(folder)})
    source = (folder / Path(file.robot.model.replace("\\", "/")).expanduser()).resolve()
    with blaming(source):
        xml = bare_xml(source)
    return _assemble(file, file.name or name, source, xml)


def _restore(path: Path) -> Task:
    try:
        kept = json.loads(path.read_bytes())
        if kept["format_version"] == 1:
            # Its episodes were played with no such rule.
            kept["file"]["terminations"]["collapse"] = False
        elif kept["format_version"] != _RECORD_FORMAT:
            raise WqError(f"it has format {kept['format_version']}; upgrade wq-lab to read it")
        parts = validate(TaskFile, kept["file"]), kept["name"], Path(kept["source"]), kept["xml"]
    except (ValueError, KeyError, TypeError) as error:
        raise WqError(f"it is not the task of a run: {error!r}") from None
    return _assemble(*parts)


def _assemble(file: TaskFile, name: str, source: Path, xml: str) -> Task:
    substeps = file.physics_hz / file.control_hz
    if not math.isclose(substeps, round(substeps), rel_tol=1e-4):
        raise WqError("physics_hz must be a whole multiple of control_hz")
    with mujoco_errors():
        model = mujoco.MjModel.from_xml_string(xml)
        robot = Robot.build(
            source,
            xml,
            servos(file, model),
            self_collisions=file.robot.self_collisions,
            spawn_height_m=file.robot.spawn_height_m,
        )
    control_dt_s, ends = 1 / file.control_hz, file.terminations
    robot.require_stable(control_dt_s / round(substeps))
    if ends.height_m is not None and ends.height_m >= robot.standing_height_m:
        raise WqError(
            f"terminations.height_m is above the {robot.standing_height_m:.3f} m at which it stands"
        )
    width, actions = action_fields(file, robot)
    ranges = {joint: joint_range(model, joint) for joint in file.robot.joints}
    terms = Terms(robot, file.robot.joints, ranges, width, control_dt_s)
    record = {"name": name, "source": str(source), "file": file.model_dump(mode="json"), "xml": xml}
    task = Task(
        name=name,
        summary=f"The task file of {source.name}",
        robot=robot,
        **actions,
        action_clip=float(file.action_clip),
        **_terms(file, terms),
        history=History(**file.history.model_dump(exclude={"length"})),
        settings=_settings(file, float(model.body(robot.base_body).mass[0])),
        fall_tilt_deg=float(ends.tilt_deg),
        fall_height_m=-math.inf if ends.height_m is None else float(ends.height_m),
        kneel_tilt_deg=float(ends.kneel_tilt_deg or ends.tilt_deg),
        iterations=file.iterations,
        envs=file.envs,
        control_dt_s=control_dt_s,
        substeps=round(substeps),
        record=json.dumps({"format_version": _RECORD_FORMAT, **record}),
    )
    if task.contract.obs_width > _MOST_INPUTS:
        raise WqError(f"its observation has more than {_MOST_INPUTS:,} numbers")
    return _with_defaults(on_rough_ground(task) if file.terrain == "rough" else task, file)


def _terms(file: TaskFile, terms: Terms) -> dict[str, Any]:
    with blaming("observations"):
        actor = tuple(terms.observation(each, file.history.length) for each in file.observations)
        name, count = Counter(term.name for term in actor).most_common(1)[0]
        if count > 1:
            raise WqError(f"two are called {name!r}; give one a `name`")
        if file.commands is None and any(term.term == "command" for term in actor):
            raise WqError("`command` needs a `commands` section that gives their ranges")
    with blaming("privileged"):
        privileged = tuple(terms.observation(each, 1) for each in file.privileged)
    with blaming("rewards"):
        rewards = tuple(terms.reward(*each) for each in file.rewards.items())
    with blaming("terminations"):
        terminations = tuple(map(terms.termination, file.terminations.also))
        terminations += (_collapse(terms.robot),) * file.terminations.collapse
    code = "".join(own_code(term.read) for term in actor)
    # Weights are keys, which a run records for itself.
    unweighted = {
        name: each.model_dump_json(exclude={"weight"}) for name, each in file.rewards.items()
    }
    training_code = [own_code(term.value) for term in rewards] + [
        own_code(t.read) for t in privileged
    ]
    return {
        "actor": actor,
        "wiring": file.policy and file.policy.wiring([term.name for term in actor]),
        "privileged": privileged,
        "rewards": rewards,
        "terminations": terminations,
        "code_id": code and digest(code),
        "reward_id": digest(
            unweighted, [e.model_dump_json() for e in file.privileged], training_code
        ),
    }


def _collapse(robot: Robot) -> Termination:
    """Return the fall of a base that stays at half its height, or on its belly if that is sooner.

    A belly that clears the ground by little in the default pose is meant to scrape it.
    """
    com_m = robot.standing_height_m + robot.base_com_b[2]
    belly_m = robot.standing_height_m + robot.base_outline_b[:, 2].min(initial=math.inf)
    drop_m = min(com_m / 2, 0.9 * belly_m if belly_m > com_m / 4 else math.inf)
    points_b = as_tuples([robot.base_com_b.tolist(), *robot.soles_b.tolist()])
    test = partial(sunk, points_b=points_b, least_m=float(com_m - drop_m))
    return Termination("collapse", test, held_s=_COLLAPSE_S)


def _settings(file: TaskFile, base_mass_kg: float) -> dict[str, Setting]:
    longest = (0, max(10, math.ceil(_LONGEST_DELAY_S * file.control_hz)))
    return {
        **WORLD,
        **span("physics.added_mass_kg", 0.0, 0.0, within=(-0.9 * base_mass_kg, 1000)),
        **span("delay.action_steps", 0, 0, within=longest),
        **span("delay.sensor_steps", 0, 0, within=longest),
        # The spawn height is that of the default pose, so any other could start in the ground.
        "reset.joint_pos_rad": replace(WORLD["reset.joint_pos_rad"], default=0.0, nominal=0.0),
        **({} if file.commands is None else COMMANDS | SIDEWAYS),
        "reward.lin_vel_variance": Setting(0.25, 1e-4, 100, scope="training"),
        "reward.yaw_rate_variance": Setting(0.25, 1e-4, 100, scope="training"),
        **ppo_settings(hidden=(256, 128, 64)),
    }


def _with_defaults(task: Task, file: TaskFile) -> Task:
    """Make the file's `commands` and `set` the defaults of their keys."""
    own = [f"reward.{term.name}" for term in task.rewards] + [f"noise.{t.name}" for t in task.actor]
    if taken := task.settings.keys() & own:
        raise WqError(f"{min(taken)} is already a key; give that term another name")
    commands = {f"command.{key}": value for key, value in (file.commands or {}).items()}
    values = task.resolve(commands | file.set)
    return replace(
        task, settings={k: replace(s, default=values[k]) for k, s in task.schema.items()}
    )
