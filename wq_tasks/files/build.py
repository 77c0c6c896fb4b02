"""From a task file to a `Task`."""

import json
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import mujoco

from wq_common.config import read_yaml, validate
from wq_common.errors import WqError, blaming
from wq_common.files import digest
from wq_onboard.contract import History, as_tuples
from wq_tasks.files.actuation import action_fields, servos, throttle_curve
from wq_tasks.files.contacts import contact_edit
from wq_tasks.files.extending import extended
from wq_tasks.files.keys import loss_ranges, settings_of
from wq_tasks.files.parts import PartFinder
from wq_tasks.files.schema import MirrorSection, TaskFile, select
from wq_tasks.files.symmetry import mirror_of
from wq_tasks.files.terms import Terms, own_code
from wq_tasks.robots import Robot, joint_range
from wq_tasks.robots.bare import bare_xml
from wq_tasks.robots.model_file import mujoco_errors
from wq_tasks.robots.shapes import colliding, is_round
from wq_tasks.robots.verbatim import verbatim_xml
from wq_tasks.settings import range_key, resolve, term_keys
from wq_tasks.task import Task
from wq_tasks.terms.terminations import Termination, sunk
from wq_tasks.world import require_stable_gains

_RECORD_FORMAT = 2
# Longer than a landing or a stumble.
_COLLAPSE_S = 0.5
_MOST_INPUTS = 100_000
_GUESSED = (
    "it was trained elsewhere, and the order of robot.joints is a guess; compare it with "
    "`robot.joint_names` in Isaac Lab, then delete robot.order_guessed"
)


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
    document = extended(document, folder)
    if todo := document.get("todo"):
        first = todo[0] if isinstance(todo, list) else todo
        raise WqError(f"it is a draft; settle and delete its `todo`, which starts: {first}")
    file = validate(TaskFile, {key: value for key, value in document.items() if key != "todo"})
    source, edit = Path(file.robot.model).resolve(), contact_edit(file.robot)
    with blaming(source):
        xml = verbatim_xml(source) if file.robot.verbatim else bare_xml(source, edit)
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
    robot = _robot(file, source, xml)
    control_dt_s, ends = 1 / file.control_hz, file.terminations
    robot.require_stable(control_dt_s / round(substeps))
    if ends.height_m is not None and ends.height_m >= robot.standing_height_m:
        raise WqError(
            f"terminations.height_m is above the {robot.standing_height_m:.3f} m at which it stands"
        )
    settings = settings_of(file, robot)
    losses = loss_ranges(file, robot, control_dt_s / round(substeps))
    robot, settings = replace(robot, loss_keys=frozenset(map(range_key, losses))), settings | losses
    width, actions = action_fields(file, robot, settings)
    ranges = {joint: joint_range(robot.bare_model, joint) for joint in file.robot.joints}
    keys = [*chain(*term_keys(settings)), *(f"reward.{name}" for name in file.rewards)]
    memory = {"thrust_n": len(robot.rotors)} if robot.rotors else {}
    parts = PartFinder(robot, file.robot.feet, file.robot.foot_sites)
    terms = Terms(
        robot, file.robot.joints, ranges, width, control_dt_s, keys, memory, parts, round(substeps)
    )
    with blaming("terrain"):
        terrain = terms.terrain(file.terrain, resolve(settings, {}))
    record = {"name": name, "source": str(source), "file": file.model_dump(mode="json"), "xml": xml}
    task = Task(
        name=name,
        summary=file.summary or f"The task file of {source.name}",
        robot=robot,
        **actions,
        action_clip=float(file.action_clip),
        **_terms(file, terms),
        history=History(**file.history.model_dump(exclude={"length"})),
        settings=settings,
        terrain=terrain,
        stored_as=file.stored_as,
        doubt=_GUESSED if file.robot.order_guessed else "",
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
    try:
        task = replace(task, mirror=mirror_of(file.mirror or MirrorSection(), task))
    except WqError as error:
        if file.mirror:
            raise WqError(f"mirror: {error}") from None
        task = replace(task, asymmetry=str(error))
    return _with_defaults(task, file)


def _robot(file: TaskFile, source: Path, xml: str) -> Robot:
    section = file.robot
    with mujoco_errors():
        model = mujoco.MjModel.from_xml_string(xml)
        round_shapes = [model.geom(g).name for g in colliding(model) if is_round(model, g)]
        with blaming("robot.tyres"):
            tyres = select(section.tyres or [], round_shapes, "cylinder or sphere")
        robot = Robot.build(
            source,
            xml,
            servos(file, model),
            self_collisions=section.self_collisions,
            spawn_height_m=section.spawn_height_m,
            standing_height_m=section.standing_height_m,
            tyres=tyres,
            throttle_curve=throttle_curve(file, model),
        )
    order = _motor_order(file, robot)
    return replace(
        robot,
        pwm_curve=section.pwm_curve,
        motor_order=order,
        foot_patterns=tuple(section.feet or ()),
        edit=contact_edit(section),
    )


def _motor_order(file: TaskFile, robot: Robot) -> tuple[str, ...]:
    if not file.robot.motor_order:
        return ()
    with blaming("robot.motor_order"):
        order = select(file.robot.motor_order, file.robot.joints)
        driven = [j.name for j in robot.joints if j.stiffness or j.damping or j.drive == "torque"]
        if missing := [name for name in driven if name not in order]:
            raise WqError(f"it leaves out {missing[0]}, which has a motor")
    return tuple(order)


def _terms(file: TaskFile, terms: Terms) -> dict[str, Any]:
    with blaming("events"):
        events = terms.events(file.events)
    with blaming("observations"):
        actor = tuple(terms.observation(each, file.history.length) for each in file.observations)
        name, count = Counter(term.name for term in actor).most_common(1)[0]
        if count > 1:
            raise WqError(f"two are called {name!r}; give one a `name`")
        if file.commands is None and any(term.term == "command" for term in actor):
            raise WqError("`command` needs a `commands` section that gives their ranges")
    with blaming("privileged"):
        privileged = tuple(terms.observation(each, 1, judged=False) for each in file.privileged)
    with blaming("hints"):
        hints = tuple(terms.observation(each, 1, judged=False) for each in file.hints)
    with blaming("rewards"):
        rewards = tuple(terms.reward(*each) for each in file.rewards.items())
    with blaming("terminations"):
        terminations = tuple(map(terms.termination, file.terminations.also))
        terminations += (_collapse(terms.robot),) * file.terminations.collapse
    with blaming("objective"):
        objective = terms.objective(file.objective)

    # What a file leaves out is no part of an id, so a new section changes no stored one.
    code = "".join(own_code(term.read) for term in actor)
    code += "".join([*(e.model_dump_json() for e in file.events), *map(own_code, chain(*events))])
    routes = [[e.delay_key, e.slew_key, e.strength_key] for e in file.actions]
    code += json.dumps(routes) if any(chain(*routes)) else ""
    code += "".join(terms.feet_id(judged=True))
    # Weights are keys, which a run records for itself.
    unweighted = {
        name: each.model_dump_json(exclude={"weight"}) for name, each in file.rewards.items()
    }
    unseen = [e.model_dump_json() for e in (*file.privileged, *file.hints, file.mirror) if e]
    training_code = [own_code(term.value) for term in rewards]
    training_code += [own_code(term.read) for term in privileged + hints]
    reward_id = digest(unweighted, unseen, training_code, *terms.feet_id(judged=False))
    return {
        "actor": actor,
        "wiring": file.policy and file.policy.wiring([term.name for term in actor]),
        "privileged": privileged,
        "hints": hints,
        "events": events,
        "memory": terms.memory,
        "needs": terms.needs,
        "objective": objective,
        "rewards": rewards,
        "terminations": terminations,
        "code_id": code and digest(code),
        "reward_id": file.stored_as.get(reward_id, reward_id),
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


def _with_defaults(task: Task, file: TaskFile) -> Task:
    """Make the file's `commands` and `set` the defaults of their keys."""
    own = [f"reward.{term.name}" for term in task.rewards] + [f"noise.{t.name}" for t in task.actor]
    if taken := task.settings.keys() & own:
        raise WqError(f"{min(taken)} is already a key; give that term another name")
    commands = {f"command.{key}": value for key, value in (file.commands or {}).items()}
    values = task.resolve(commands | file.set)
    require_stable_gains(task.robot, values, task.physics_dt_s)
    return replace(
        task, settings={k: replace(s, default=values[k]) for k, s in task.schema.items()}
    )
