"""What the names of an ONNX graph's inputs and outputs settle. Shapes alone settle nothing."""

import re
from collections.abc import Iterable, Mapping, Sequence

import onnx

from wq_common.errors import WqError
from wq_onboard.contract import STEP_COUNTER, Input
from wq_tasks.registry import OBSERVATIONS

# A free axis has size 0.
type Shape = tuple[int, ...]

_TERMS = {
    **dict.fromkeys(("commands", "cmd", "velocity_command", "velocity_commands"), "command"),
    **dict.fromkeys(("actions", "last_actions", "prev_action", "prev_actions"), "last_action"),
    **dict.fromkeys(("timestep", "step", "step_count", "step_counter"), STEP_COUNTER),
}
# The words by which a state going in differs from the same state coming out.
_BEFORE = {"in", "input", "prev", "previous", "init", "initial"}
_AFTER = {"out", "output", "next", "new"}
_TORCH_STATE = {"h0": "hn", "c0": "cn", "h_0": "h_n", "c_0": "c_n"}
_ACTION = re.compile(r"actions?")
_MEAN = re.compile(r"mus?|loc|(actions?_)?mean(_actions?)?|deterministic_\w*actions?")
_NO_ACTION = re.compile(
    r"(actions?_)?(log_?)?(std|std_?dev|sigma|var|prob)s?|(state_)?values?|entropy"
)


def ports(graph: onnx.GraphProto) -> tuple[dict[str, Shape], dict[str, Shape]]:
    """Return the inputs, `obs` first, and the outputs, `actions` first."""

    def shapes(values: Iterable[onnx.ValueInfoProto], first: str) -> dict[str, Shape]:
        tensors = {
            v.name: v.type.tensor_type for v in sorted(values, key=lambda v: v.name != first)
        }
        # A graph may declare no shape at all.
        return {
            name: tuple(max(d.dim_value, 0) for d in t.shape.dim) if t.HasField("shape") else (0, 0)
            for name, t in tensors.items()
        }

    # Older exporters list the weights among the inputs.
    weights = {tensor.name for tensor in graph.initializer}
    inputs = shapes((each for each in graph.input if each.name not in weights), "obs")
    if not inputs or not graph.output:
        raise WqError(f"its graph has no {'output' if inputs else 'input'}")
    return inputs, shapes(graph.output, "actions")


def term_called(name: str) -> str:
    """Return our name for the term that others call `name`."""
    return _TERMS.get(name.lower(), name.lower())


def source_named(name: str, blocks: Sequence[Input], latents: Iterable[str]) -> str | None:
    """Return the observation, the encoder or the step counter that an input is named after."""
    if name in (*(block.name for block in blocks), *latents):
        return name
    term = term_called(name)
    alike = [block.name for block in blocks if term in (term_called(block.name), block.term)]
    return alike[0] if len(alike) == 1 else STEP_COUNTER if term == STEP_COUNTER else None


def is_reading(name: str, blocks: Sequence[Input] = ()) -> bool:
    """Whether an input's name is that of something which the world gives, and so of no state."""
    return (
        name == "obs" or term_called(name) in OBSERVATIONS or bool(source_named(name, blocks, ()))
    )


def state_output(name: str, outputs: Iterable[str]) -> str | None:
    """Return the output whose name makes it the next value of the input `name`."""

    def stem(text: str, marks: set[str]) -> list[str]:
        return [word for word in re.findall(r"[a-z]+|\d+", text.lower()) if word not in marks]

    if is_reading(name):
        return None
    # torch appends `.1` to an input that has an output's name.
    own = stem(name.removesuffix(".1"), _BEFORE)
    found = [o for o in outputs if o == _TORCH_STATE.get(name) or stem(o, _AFTER) == own]
    return found[0] if len(found) == 1 and not _ACTION.fullmatch(found[0]) else None


def action_output(outputs: Mapping[str, Shape], width: int) -> str | None:
    """Return the action among the outputs that are no state."""
    left = [name for name in outputs if not _NO_ACTION.fullmatch(name.lower())] or list(outputs)
    fitting = [name for name in left if outputs[name][-1:] in ((0,), (width,))]
    named = [name for name in left if _ACTION.fullmatch(name.lower())]
    # An encoder inside may have a `mu` too, so no other output may be as wide as the action.
    means = fitting if all(_MEAN.fullmatch(name.lower()) for name in fitting) else []
    return next((names[0] for names in (left, named, means) if len(names) == 1), None)
