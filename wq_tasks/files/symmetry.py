"""The reflections of all that a learner reads and writes, from the model and a file's `mirror`."""

import inspect
from collections.abc import Sequence

import numpy as np

from wq_common.errors import WqError, blaming, unknown
from wq_onboard.wiring import layout
from wq_tasks.files.schema import MirrorSection, select
from wq_tasks.mirror import Mirror, Reflection
from wq_tasks.robots import Robot
from wq_tasks.robots.twins import joint_reflection, tolerance_m, twins_of_points
from wq_tasks.task import Task
from wq_tasks.terms.observations import Observation, grid

# Of what a term reads at each place.
_SIGNS: dict[str, tuple[float, ...]] = {
    "base_ang_vel": (-1, 1, -1),
    "base_lin_vel": (1, -1, 1),
    "base_height": (1,),
    "projected_gravity": (1, -1, 1),
    "command": (1, -1, -1),
    "foot_force": (1, -1, 1),
    **dict.fromkeys(("foot_air_time", "foot_contact", "foot_height", "height_scan"), (1,)),
}


def mirror_of(section: MirrorSection, task: Task) -> Mirror:
    names = [channel.name for channel in task.robot.channels]
    known = [term.name for term in task.actor + task.privileged + task.hints]
    if strange := section.observations.keys() - known:
        raise unknown("observation", min(strange), known)
    channels = _of_channels(section, task.robot)

    def of_joints(joints: Sequence[str]) -> Reflection:
        places = list(map(names.index, joints))
        images = [names[channels.order[place]] for place in places]
        if absent := set(images) - set(joints):
            raise WqError(f"it reads the twin of {min(absent)}, but not that joint")
        signs = tuple(channels.signs[place] for place in places)
        return Reflection(tuple(map(joints.index, images)), signs)

    def of_term(term: Observation) -> Reflection:
        with blaming(term.name):
            if given := section.observations.get(term.name):
                order = given.order or tuple(range(term.width))
                found = Reflection(order, given.signs or (1.0,) * term.width)
            elif term.term in ("joint_pos", "joint_pos_abs", "joint_vel"):
                found = of_joints(term.joints)
            elif term.term == "last_action":
                found = action
            else:
                found = _of_places(term, tolerance_m(task.robot))
            _require_true(found, term)
        return found

    def joined(terms: Sequence[Observation]) -> Reflection:
        return Reflection.joined(map(of_term, terms))

    action = _of_actions(channels, task)
    frame, places = joined(task.actor), layout(task.contract.inputs, task.history)
    index = {place: number for number, place in enumerate(places)}
    actor = Reflection(
        tuple(index[frame.order[column], lag] for column, lag in places),
        tuple(frame.signs[column] for column, _ in places),
    )
    return Mirror(actor, joined(task.actor + task.privileged), action, joined(task.hints))


def _of_channels(section: MirrorSection, robot: Robot) -> Reflection:
    if not (section.swap or section.flip):
        if robot.rotors:
            raise WqError("give each rotor's twin, and each joint's, under mirror.swap")
        return joint_reflection(robot)
    names = [channel.name for channel in robot.channels]
    select([*section.swap, *section.swap.values()], names)
    twins = section.swap | {twin: name for name, twin in section.swap.items()}
    flipped = set(select(section.flip, names))
    return Reflection(
        tuple(names.index(twins.get(name, name)) for name in names),
        tuple(-1.0 if {name, twins.get(name)} & flipped else 1.0 for name in names),
    )


def _of_places(term: Observation, within_m: float) -> Reflection:
    """Return the reflection of a term that reads the same thing at the base, or at many places."""
    if term.term not in _SIGNS:
        raise WqError("give its `order` and `signs` under mirror.observations")
    given = {name: each.default for name, each in inspect.signature(term.read).parameters.items()}
    order: tuple[int, ...] = (0,)
    if point := given.get("pos_b"):
        twins_of_points([f"its point {list(point)}"], np.array([point]), within_m)
    if parts := given.get("feet") or given.get("parts"):
        order = twins_of_points(parts.names, parts.chains.pos, within_m)
    if term.term == "height_scan":
        xs, ys = grid(*(given[key] for key in ("size_m", "resolution_m", "order", "centre_m")))
        rays = {(x, round(y, 6)): index for index, (x, y) in enumerate(zip(xs, ys, strict=True))}
        if rays.keys() != {(x, -y) for x, y in rays}:
            raise WqError("its grid reaches further to one side")
        order = tuple(rays[x, -y] for x, y in rays)
    signs = _SIGNS[term.term]
    entries = tuple(place * len(signs) + entry for place in order for entry in range(len(signs)))
    return Reflection(entries, signs * len(order))


def _require_true(reflection: Reflection, term: Observation) -> None:
    order, signs = map(np.array, reflection)
    if len(signs) != term.width or sorted(order) != list(range(term.width)):
        raise WqError(f"it needs {term.width} signs, and each of 0 to {term.width - 1} in `order`")
    if (order[order] != np.arange(term.width)).any() or (signs * signs[order] != 1).any():
        raise WqError("mirrored twice, it must be as it was")
    scale = np.broadcast_to(term.scale, term.width)
    if (scale[order] != scale).any():
        raise WqError("its scale differs between the two sides")


def _of_actions(channels: Reflection, task: Task) -> Reflection:
    """Return the reflection of actions that gives the mirrored targets."""
    outputs, order, signs = task.contract.outputs, list(channels.order), np.array(channels.signs)
    mix = np.array(task.action_mix) if task.action_mix else np.eye(len(outputs))
    effects = mix.T * [output.scale for output in outputs]
    images, offsets = effects[:, order] * signs, np.array([output.offset for output in outputs])
    sources = [
        [(j, s) for j, image in enumerate(images) for s in (1, -1) if np.allclose(s * image, own)]
        for own in effects
    ]
    if any(len(found) != 1 for found in sources) or not np.allclose(
        offsets[order] * signs, offsets
    ):
        raise WqError("the actions' scales, offsets or mix differ between the two sides")
    return Reflection(*zip(*(found[0] for found in sources), strict=True))
