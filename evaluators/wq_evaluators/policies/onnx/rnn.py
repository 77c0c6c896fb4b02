"""The ONNX nodes of an `Rnn`'s recurrent layers, with the inputs and outputs that rsl-rl uses."""

import numpy as np
import onnx
from onnx import numpy_helper

from wq_evaluators.policies.mlp import cell_weights
from wq_onboard.networks import Rnn

LATENT = "latent"

# ONNX's own LSTM and GRU want their gates in another order, and a time axis.
_PRODUCTS = """
    h# = Gather(h_in, layer#)
    given# = Gemm<transB=1>({x}, weight_ih_l#, bias_ih_l#)
    recalled# = Gemm<transB=1>(h#, weight_hh_l#, bias_hh_l#)
"""
_LSTM = """
    c# = Gather(c_in, layer#)
    gates# = Add(given#, recalled#)
    i#, f#, g#, o# = Split<axis=1, num_outputs=4>(gates#)
    enter# = Sigmoid(i#)  keep# = Sigmoid(f#)  fresh# = Tanh(g#)  emit# = Sigmoid(o#)
    kept# = Mul(keep#, c#)  added# = Mul(enter#, fresh#)  cell# = Add(kept#, added#)
    squashed# = Tanh(cell#)  y# = Mul(emit#, squashed#)
    c_out# = Unsqueeze(cell#, first_axis)
"""
_GRU = """
    ri#, zi#, ni# = Split<axis=1, num_outputs=3>(given#)
    rh#, zh#, nh# = Split<axis=1, num_outputs=3>(recalled#)
    r# = Add(ri#, rh#)  reset# = Sigmoid(r#)  z# = Add(zi#, zh#)  keep# = Sigmoid(z#)
    gated# = Mul(reset#, nh#)  n# = Add(ni#, gated#)  fresh# = Tanh(n#)
    gap# = Sub(h#, fresh#)  kept# = Mul(keep#, gap#)  y# = Add(fresh#, kept#)
"""


def state_names(rnn: Rnn) -> str:
    """Return the letter of each part of the state, which comes in `_in` and leaves as `_out`."""
    return "hc"[: rnn.state_shape[0]]


def write_cells(rnn: Rnn) -> tuple[list[onnx.NodeProto], list[onnx.TensorProto]]:
    """Return the nodes and constants from `obs` and the state to `LATENT` and the next state."""
    layers = range(len(rnn.cells))
    cell = _PRODUCTS + (_LSTM if "c" in state_names(rnn) else _GRU)
    cell += "h_out# = Unsqueeze(y#, first_axis)\n"
    text = "centred = Sub(obs, obs_mean)  scaled = Div(centred, obs_scale)"
    for layer in layers:
        text += cell.format(x=f"y{layer - 1}" if layer else "scaled").replace("#", str(layer))
    for part in state_names(rnn):
        text += f"{part}_out = Concat<axis=0>({', '.join(f'{part}_out{i}' for i in layers)})\n"
    graph = onnx.parser.parse_graph(
        f"cells () => () {{ {text} {LATENT} = Identity(y{layers[-1]}) }}"
    )
    constants = {
        "obs_mean": rnn.obs_mean,
        "obs_scale": rnn.obs_scale,
        "first_axis": np.array([0]),
        **{f"layer{layer}": np.array(layer) for layer in layers},
        **cell_weights(rnn),
    }
    return list(graph.node), [numpy_helper.from_array(x, name) for name, x in constants.items()]
