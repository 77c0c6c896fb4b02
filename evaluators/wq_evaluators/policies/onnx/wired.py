"""From a graph, any encoders and the task's wiring to a network of the whole observation."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from wq_common.errors import WqError
from wq_evaluators.policies.onnx.feeds import Pool
from wq_evaluators.policies.onnx.join import join
from wq_evaluators.policies.onnx.names import ports
from wq_evaluators.policies.onnx.plan import Plan, UnsettledError, as_yaml, plan
from wq_evaluators.policies.onnx.reader import feedback, plain_part, standard_network
from wq_onboard.contract import EVERY_OBSERVATION, Contract, Wiring
from wq_onboard.networks import Network

type Stage = tuple[onnx.ModelProto, Plan]
type ReadGraph = Callable[[Path], onnx.ModelProto]

_ENCODER_FILE = re.compile(r".*(enc|adapt|estim|latent|hist|vae).*\.(onnx|pt|jit)", re.IGNORECASE)


def wired_network(
    model: onnx.ModelProto, path: Path, contract: Contract, read_graph: ReadGraph
) -> Network:
    """Return the network of the policy at `path`. `read_graph` reads an encoder's file."""
    said = contract.wiring or Wiring()
    try:
        stages = _stages(model, path, contract, said, read_graph)
    except WqError:
        if said.encoders:
            raise
        # The wiring is then for other files, and this is a baseline that needs none.
        inputs, _ = ports(model.graph)
        if len(inputs) == 1 and {*said.inputs, *said.state, *said.frames_axis} - inputs.keys():
            with suppress(WqError):
                return _network([(model, plan(model.graph, Wiring(), Pool(contract)))], contract)
        _suggest_encoder(model, path, contract, read_graph)
        raise
    return _network(stages, contract)


def _stages(
    model: onnx.ModelProto, path: Path, contract: Contract, said: Wiring, read_graph: ReadGraph
) -> list[Stage]:
    stages, pool = [], Pool(contract)
    for name, encoder in said.encoders.items():
        try:
            stages.append(_encoder_stage(read_graph(path.parent / encoder.file), said, pool, name))
            pool = replace(pool, latents={**pool.latents, name: _width(stages, contract)})
        except WqError as error:
            raise WqError(f"its encoder {path.parent / encoder.file}: {error}") from error
    with _suggesting(lambda guess: guess):
        stages.append((model, plan(model.graph, said, pool)))
    fed = {
        column for _, each in stages for feed in each.feeds.values() for column in feed.columns.flat
    }
    for name in pool.latents:
        if pool.numbers((name,))[0][0] not in fed:
            raise WqError(f"no input takes the encoder {name!r}; name it in `policy.inputs`")
    return stages


def _encoder_stage(model: onnx.ModelProto, said: Wiring, pool: Pool, name: str) -> Stage:
    with _suggesting(lambda guess: said._replace(encoders={**said.encoders, name: guess})):
        return model, plan(model.graph, said.encoders[name], pool, name)


@contextmanager
def _suggesting(section: Callable[[Wiring], Wiring]) -> Iterator[None]:
    try:
        yield
    except UnsettledError as error:
        lines = as_yaml(section(error.guess))
        raise WqError(f"{error}; if this is right, put `{lines}` in the task file") from None


def _width(stages: list[Stage], contract: Contract) -> int:
    """Return the width of the last stage's output, which a graph need not declare."""
    network = standard_network(join(stages, contract.obs_width), contract)
    obs = np.zeros((1, contract.obs_width), np.float32)
    return int(network.step(obs, network.initial_state[None])[0].size)


def _network(stages: list[Stage], contract: Contract) -> Network:
    """Join the stages, unless the graph is fit to run as it is, and so keeps its id."""
    model, (feeds, state, output) = stages[-1]
    inputs, outputs = ports(model.graph)
    source, *others = inputs
    if len(stages) == 1 and list(feeds) == [source]:
        columns, rows, _ = feeds[source]
        if np.array_equal(columns.reshape(rows, -1)[0], range(contract.obs_width)):
            flat = columns.ndim <= 2 and columns.shape[-1:] == (contract.obs_width,)
            if flat and output == next(iter(outputs)) and feedback(others, outputs) == state:
                return standard_network(model, contract)
            if not state and (mlp := plain_part(model.graph, source, output, contract)):
                return mlp
    return standard_network(join(stages, contract.obs_width), contract)


def _suggest_encoder(
    model: onnx.ModelProto, path: Path, contract: Contract, read_graph: ReadGraph
) -> None:
    """Raise with the wiring under which a file beside a policy would give it what it lacks."""
    inputs, _ = ports(model.graph)
    beside = [f for f in sorted(path.parent.iterdir()) if _ENCODER_FILE.fullmatch(f.name)]
    for file in [] if _ENCODER_FILE.fullmatch(path.name) else beside:
        guess = None
        with suppress(WqError):
            guess = _guess_chain(inputs, read_graph(file), file.name, contract)
        if guess:
            raise WqError(
                f"its input {next(iter(guess.inputs))!r} seems to take the output of {file.name}; "
                f"if this is right, in this order, put `{as_yaml(guess)}` in the task file"
            )


def _guess_chain(
    inputs: dict[str, tuple[int, ...]], encoder: onnx.ModelProto, file: str, contract: Contract
) -> Wiring | None:
    pool, said = Pool(contract), Wiring(file=file)
    try:
        first = plan(encoder.graph, said, pool, "latent")
    except UnsettledError as error:
        said = error.guess
        first = plan(encoder.graph, said, pool, "latent")
    pool = Pool(contract, {"latent": _width([(encoder, first)], contract)})
    present = tuple(block.name for block in contract.inputs if block.history == 1)
    options = [(), present, (f"{EVERY_OBSERVATION}.now",), *pool.guesses()]
    return next(
        (
            Wiring({name: (*sources, "latent")}, encoders={"latent": said})
            for sources in options
            for name, shape in inputs.items()
            if pool.feed((*sources, "latent"), shape)
        ),
        None,
    )
