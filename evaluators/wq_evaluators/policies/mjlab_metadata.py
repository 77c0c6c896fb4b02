"""Holds the metadata that mjlab writes into its ONNX exports against a task's contract."""

import math
from collections.abc import Iterator, Mapping, Sequence

from wq_common.errors import WqError
from wq_evaluators.policies.onnx.names import term_called
from wq_onboard.contract import Contract, Input
from wq_tasks.registry import OBSERVATIONS, is_custom

# Half of its last decimal, and a little for a tie that float32 rounds the other way.
_ROUNDING = 5.01e-4


def check_mjlab_metadata(metadata: Mapping[str, str], contract: Contract) -> None:
    """Raise with the first difference of each kind. What the metadata cannot tell is let pass."""
    try:
        kinds = [*_joints(metadata, contract), *_observations(metadata, contract)]
        found = [text for kind in kinds if (text := next(kind, None))]
    except ValueError as error:
        raise WqError(f"its mjlab metadata is malformed: {error}") from None
    if found:
        raise WqError(f"its mjlab metadata differs from the task: {'; '.join(found)}")


def _entries(metadata: Mapping[str, str], key: str) -> list[str]:
    return [entry.strip() for entry in metadata.get(key, "").split(",") if entry.strip()]


def _says(what: str, theirs: object, ours: object) -> str:
    return f"{what} is {theirs} in the file and {ours} in the task"


def _differ(theirs: float, ours: float) -> bool:
    return not math.isclose(theirs, ours, rel_tol=1e-6, abs_tol=_ROUNDING)


def _numbers(what: str, theirs: Mapping[str, float], ours: Mapping[str, float]) -> Iterator[str]:
    for name, value in ours.items():
        if name in theirs and _differ(theirs[name], value):
            yield _says(f"the {what} of {name}", f"{theirs[name]:g}", f"{value:g}")


def _order(what: str, theirs: Sequence[str], ours: Sequence[str]) -> Iterator[str]:
    for index, (their, our) in enumerate(zip(theirs, ours, strict=False)):
        if their != our:
            yield _says(f"{what}[{index}]", repr(their), repr(our))


def _joints(metadata: Mapping[str, str], contract: Contract) -> Iterator[Iterator[str]]:
    if not (joints := _entries(metadata, "joint_names")):
        return
    outputs = {out.joint: out for out in contract.outputs if out.drive != "thrust"}
    driven = [name for name, out in outputs.items() if not out.mix or any(out.mix)]
    if missing := [name for name in driven if name not in joints]:
        yield iter([f"the task drives {missing[0]}, which is not among the file's joint_names"])
        return

    def by_joint(key: str, some: Sequence[str]) -> dict[str, float]:
        """A list covers every joint, or only `some`, in the order of `joint_names` either way."""
        values = [float(entry) for entry in _entries(metadata, key)]
        values *= len(joints) if key == "action_scale" and len(values) == 1 else 1
        names = joints if len(values) == len(joints) else [n for n in joints if n in some]
        return dict(zip(names, values, strict=True)) if len(names) == len(values) else {}

    def ordered(what: str, ours: Sequence[str]) -> Iterator[str]:
        return _order(what, [n for n in joints if n in ours], [n for n in ours if n in joints])

    # Under a mix, an action is no one joint's.
    if len(driven) == contract.action_width and all(
        set(out.mix) <= {0, 1} and sum(out.mix) <= 1 for out in outputs.values()
    ):
        acting = sorted(driven, key=lambda n: outputs[n].mix.index(1) if outputs[n].mix else 0)
        yield ordered("the joint of actions", acting)
        scales = {name: outputs[name].scale for name in driven}
        yield _numbers("action scale", by_joint("action_scale", driven), scales)
    yield (text for b in contract.inputs for text in ordered(f"the joint of {b.name}", b.joints))

    servos = [name for name, out in outputs.items() if out.stiffness or out.damping]
    kp, kd = by_joint("joint_stiffness", servos), by_joint("joint_damping", servos)
    told = [name for name in outputs if not _is_motor(kp.get(name), kd.get(name))]
    # A velocity actuator's gain is written as both, also where it is one half of a PD pair.
    stiffness = {name: outputs[name].stiffness for name in told if kp.get(name) != kd.get(name)}
    yield _numbers("stiffness", kp, stiffness)
    yield _numbers("damping", kd, {name: outputs[name].damping for name in told})

    pose = {name: out.offset for name, out in outputs.items() if out.drive == "position"}
    for block in contract.inputs:
        # An action may have an offset of its own, but this is always the default pose.
        pose |= dict(zip(block.joints, block.offset, strict=False))
    yield _numbers("default position", by_joint("default_joint_pos", joints), pose)


def _is_motor(stiffness: float | None, damping: float | None) -> bool:
    """An actuator that is no servo has no bias, whose negative is written as the damping."""
    return damping == 0 and (stiffness == 1 or math.copysign(1, damping) < 0)


def _stock(term: str) -> str | None:
    """Return the reading that a stock term gives. Any other name could stand for anything."""
    known = term in OBSERVATIONS and not is_custom(OBSERVATIONS[term])
    return term.removesuffix("_abs") if known else None


def _observations(metadata: Mapping[str, str], contract: Contract) -> Iterator[Iterator[str]]:
    names, blocks = _entries(metadata, "observation_names"), contract.inputs
    theirs = [_stock(term_called(name)) for name in names]
    ours = [_stock(block.term or block.name) for block in blocks]
    if len(names) != len(blocks):
        # A task may give one of their terms in several parts.
        whole = [[str(term) for term in dict.fromkeys(terms)] for terms in (theirs, ours)]
        if names and all(theirs + ours) and whole[0] != whole[1]:
            yield iter([_says("the observation", *(f"[{', '.join(terms)}]" for terms in whole))])
        return
    pairs = list(enumerate(zip(theirs, ours, strict=True)))
    yield (
        _says(f"observations[{index}]", repr(names[index]), repr(blocks[index].name))
        for index, (their, our) in pairs
        if their and our and their != our and names[index] != blocks[index].name
    )
    alike = [index for index, (their, our) in pairs if our and their == our]
    for key in ("scale", "clip", "history_length"):
        if len(rows := _entries(metadata, f"observation_terms_{key}")) == len(blocks):
            yield iter([text for i in alike for text in _treatment(key, rows[i], blocks[i])])


def _treatment(key: str, row: str, block: Input) -> Iterator[str]:
    theirs = [float(number) for number in row.split(";")]
    ours: Sequence[float] = block.clip or (-math.inf, math.inf)
    if key == "history_length":
        theirs, ours = [max(theirs[0], 1)], [block.history]
    elif key == "scale":
        ours = block.scale or [1] * block.width
        theirs *= block.width if len(theirs) == 1 else 1
    for their, our in zip(theirs, ours, strict=False):
        # A scale of zero is how a task blanks a column that training's own term left blank.
        if _differ(their, our) and (our or key != "scale"):
            yield _says(f"the {key.replace('_', ' ')} of {block.name}", f"{their:g}", f"{our:g}")
