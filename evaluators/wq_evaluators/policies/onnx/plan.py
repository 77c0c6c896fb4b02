"""What each input and output of an ONNX graph is for: as the task file says, or as names settle."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import onnx

from wq_common.errors import WqError, unknown
from wq_evaluators.policies.checks import FROZEN_STATE
from wq_evaluators.policies.onnx.feeds import Feed, Pool, Sources
from wq_evaluators.policies.onnx.names import (
    Shape,
    action_output,
    ports,
    source_named,
    state_output,
    term_called,
)
from wq_onboard.contract import EVERY_OBSERVATION, Wiring
from wq_tasks.registry import OBSERVATIONS

_WHOLE = (EVERY_OBSERVATION,)


class Plan(NamedTuple):
    """`state` maps each input that remembers to the output that feeds it."""

    feeds: Mapping[str, Feed]
    state: Mapping[str, str]
    output: str


class UnsettledError(WqError):
    """Names leave a doubt. `guess` is the wiring with a likely answer, for the user to confirm."""

    def __init__(self, doubt: str, guess: Wiring) -> None:
        super().__init__(doubt)
        self.guess = guess


def as_yaml(wiring: Wiring) -> str:
    """Return the task file's `policy` section, on one line."""

    def flow(value: Any) -> str:
        if isinstance(value, Wiring):
            return flow({key: inner for key, inner in value._asdict().items() if inner})
        if isinstance(value, Mapping):
            return "{" + ", ".join(f"{flow(k)}: {flow(v)}" for k, v in value.items()) + "}"
        if isinstance(value, tuple):
            return f"[{', '.join(map(flow, value))}]"
        return value if re.fullmatch(r"[A-Za-z][\w.]*", str(value)) else json.dumps(value)

    return f"policy: {flow(wiring)}"


def plan(graph: onnx.GraphProto, wiring: Wiring, pool: Pool, latent: str = "") -> Plan:
    """Return how to run a policy, or the encoder of `latent`."""
    inputs, outputs = ports(graph)
    if len(inputs) == len(wiring.inputs) == 1:
        # Most formats have no names, and with one input none is needed.
        wiring = wiring._replace(inputs=dict(zip(inputs, wiring.inputs.values(), strict=True)))
    for name in (*wiring.inputs, *wiring.frames_axis, *wiring.state):
        if name not in inputs:
            raise WqError(f"the task file's `policy` has an {unknown('input', name, inputs)}")
    for name, axis in wiring.frames_axis.items():
        if not -len(inputs[name]) <= axis < len(inputs[name]):
            raise WqError(f"its input {name!r} has the shape {inputs[name]}, so no axis {axis}")
    for name in (*wiring.state.values(), *([wiring.output] if len(outputs) > 1 else [])):
        if name and name not in outputs:
            raise WqError(f"the task file's `policy` has an {unknown('output', name, outputs)}")

    planner = _Planner(inputs, outputs, wiring, pool, latent)
    state = planner.state()
    free = {name: shape for name, shape in outputs.items() if name not in state.values()} or outputs
    chosen = next((name for name in (wiring.output, latent) if name in outputs), None)
    output = chosen or action_output(free, 0 if latent else pool.contract.action_width)
    feeds = planner.feeds([name for name in inputs if name not in state])
    unfed = [name for name in inputs if name not in state and name not in feeds]
    if unfed or output is None:
        raise planner.doubt(unfed, feeds, free, output)
    # Over a history, a recurrent layer needs no state from the step before.
    recurrent = any(node.op_type in {"LSTM", "GRU", "RNN"} for node in graph.node)
    if recurrent and not state and not any(feed.frames > 1 for feed in feeds.values()):
        raise WqError(FROZEN_STATE)
    return Plan(feeds, state, output)


@dataclass(frozen=True)
class _Planner:
    inputs: Mapping[str, Shape]
    outputs: Mapping[str, Shape]
    wiring: Wiring
    pool: Pool
    latent: str

    def state(self) -> dict[str, str]:
        state = {}
        for name, shape in self.inputs.items():
            free = len(self.inputs) > 1 and not self._stated(name)
            output = self.wiring.state.get(name) or (free and state_output(name, self.outputs))
            if output:
                after = self.outputs[output]
                if all(shape + after) and math.prod(shape) != math.prod(after):
                    raise WqError(f"its state {name!r} is {shape}, but {output!r} is {after}")
                state[name] = output
        return state

    def feeds(self, names: list[str]) -> dict[str, Feed]:
        """Return the feeds of those inputs that are settled."""
        if len(names) == 1 and not self.wiring.inputs and (whole := self._feed(names[0], _WHOLE)):
            return {names[0]: whole}
        stated = {name: sources for name in names if (sources := self._stated(name))}
        feeds = {name: self._stated_feed(name, sources) for name, sources in stated.items()}

        # Of the rest, one may be named as the history, and one is then the observation.
        rest = [name for name in names if name not in stated and not self._lacks_term(name)]
        history = [name for name in rest if re.search(r"hist|stack|frames", name.lower())]
        main = ["obs"] if "obs" in rest else [name for name in rest if name not in history]
        unnamed = self._unused(feeds)
        framed = tuple(b.name for b in self.pool.contract.inputs if b.history > 1)
        inferred: dict[str, Feed] = {}
        if len(history) == 1 and framed:
            own = tuple(name for name in framed if name in unnamed)
            inferred |= self._only(history[0], own, framed, _WHOLE, _part(framed, "past"))
        if len(main) == 1:
            left = self._unused(feeds | inferred)
            inferred |= self._only(main[0], left, unnamed, _WHOLE, _part(unnamed, "now"))
        # A policy that would leave an observation out was more likely made for another task.
        return feeds if not self.latent and self._unused(feeds | inferred) else feeds | inferred

    def doubt(
        self,
        unfed: list[str],
        feeds: Mapping[str, Feed],
        free: Mapping[str, Shape],
        output: str | None,
    ) -> WqError:
        """Return the error that names what is unsettled, with a guess where there is one."""
        wiring, doubts, width = self.wiring, [], self.pool.contract.obs_width
        if output is None:
            wanted = self.pool.contract.action_width
            output = min(free, key=lambda name: free[name][-1:] != (wanted,))
            doubts.append(f"which of its outputs {list(free)} is the {self.latent or 'action'}")
            wiring = wiring._replace(output=output)
        spare = {name: shape for name, shape in free.items() if name != output}
        for name in filter(self._lacks_term, unfed):
            return WqError(
                f"the task gives nothing for its input {name!r}; add `{term_called(name)}` to the "
                "task file's `observations`"
            )
        taken = dict(feeds)
        for name in unfed:
            shape = self.inputs[name]
            doubts.append(f"what its input {name!r} takes")
            twin = next((each for each in spare if spare[each] == shape), None)
            sources, axis, feed = next(self._guesses(name, self._unused(taken)), ((), -2, None))
            if twin and taken and not (feed and self._unused(taken)):
                wiring = wiring._replace(state={**wiring.state, name: twin})
                del spare[twin]
            elif feed and (len(self.inputs) > 1 or len(shape) > 2 or self.latent):
                axes = {} if axis == -2 else {name: axis}
                wiring = wiring._replace(
                    inputs={**wiring.inputs, name: sources},
                    frames_axis={**wiring.frames_axis, **axes},
                )
                taken[name] = feed
            elif len(shape) == 3 and shape[2] == width:
                return WqError(
                    f"its input {name!r} takes {shape[1]} frames, but the task gives one; add "
                    f"`history: {{length: {shape[1]}}}` to the task file"
                )
            elif len(self.inputs) == 1 and len(shape) in (1, 2):
                return WqError(f"it takes {shape[-1]} inputs, but the task gives {width}")
            else:
                return WqError(
                    f"nothing that the task gives fits its input {name!r}, of shape {shape}; add "
                    f"its `observations`, and `{as_yaml(Wiring({name: ('NAME',)}))}` with their "
                    "names, to the task file"
                )
        return UnsettledError(f"nothing says {', or '.join(doubts)}", wiring)

    def _guesses(self, name: str, unused: Sources) -> Iterator[tuple[Sources, int, Feed]]:
        shape = self.inputs[name]
        counter = [("time_step",)] if math.prod(shape) <= 1 else []
        for sources in (unused, *counter, *self.pool.guesses()):
            for axis in (-2, *range(len(shape) if len(shape) > 2 else 0)):
                if feed := self.pool.feed(sources, shape, axis, fold=True):
                    yield sources, axis, feed

    def _stated(self, name: str) -> Sources:
        """Return what the task file gives an input, or else what it is named after."""
        named = source_named(name, self.pool.contract.inputs, self.pool.latents)
        return self.wiring.inputs.get(name) or ((named,) if named else ())

    def _stated_feed(self, name: str, sources: Sources) -> Feed:
        feed = self._feed(name, sources, fold=True)
        if name not in self.wiring.inputs:
            feed = feed or self._feed(name, _part(sources, "now"))
        if not feed:
            raise WqError(
                f"its input {name!r} has the shape {self.inputs[name]}, which the "
                f"{len(self.pool.numbers(sources))} numbers of {', '.join(sources)} do not fit"
            )
        return feed

    def _lacks_term(self, name: str) -> bool:
        return len(self.inputs) > 1 and term_called(name) in OBSERVATIONS

    def _feed(self, name: str, sources: Sources, *, fold: bool = False) -> Feed | None:
        axis = self.wiring.frames_axis.get(name, -2)
        return self.pool.feed(sources, self.inputs[name], axis, fold=fold)

    def _only(self, name: str, *options: Sources) -> dict[str, Feed]:
        """Return the input's feed if the options that fit it all come to the same."""
        fits = [feed for sources in options if (feed := self._feed(name, sources))]
        return {name: fits[0]} if len({feed.columns.tobytes() for feed in fits}) == 1 else {}

    def _unused(self, feeds: Mapping[str, Feed]) -> Sources:
        used = {column for feed in feeds.values() for column in feed.columns.ravel().tolist()}
        return tuple(
            block.name
            for block in self.pool.contract.inputs
            if used.isdisjoint(column for column, _ in self.pool.numbers((block.name,)))
        )


def _part(names: Sources, part: str) -> Sources:
    return tuple(f"{name}.{part}" for name in names)
