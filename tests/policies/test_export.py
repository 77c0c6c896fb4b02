import json
from dataclasses import asdict, replace

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rsl_rl.models import MLPModel
from tensordict import TensorDict

from wq_common.errors import WqError
from wq_evaluators.policies import export
from wq_evaluators.policies.checkpoint import checkpoint_policy
from wq_evaluators.policies.export import export_checkpoint
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_evaluators.policies.policy import Training
from wq_evaluators.policies.torchscript import jit
from wq_onboard.contract import Contract, Input, Output
from wq_onboard.graphs import open_session
from wq_onboard.networks import ACTIVATIONS

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

HIP = Output("hip", "position", 0.25, -0.6, 80.0, 2.0, 30.0)
WHEEL = Output("wheel", "velocity", 5.0, 0.0, 0.0, 0.6, 10.0)
CONTRACT = Contract("robot", 0.02, (Input("gyro", 3), Input("command", 2)), (HIP, WHEEL), 1.5)
TRAINING = Training("WQ-Velocity-v0", "mujoco", 3, 40, {"ppo.gamma": 0.99})
OBS = np.random.default_rng(1).normal(5, 2, (50, 5)).astype(np.float32)
BATCH = TensorDict({"obs": torch.tensor(OBS)}, batch_size=[len(OBS)])


def trained(activation="elu", gain=3.0, seed=0, contract=CONTRACT):
    """Return rsl-rl's own actor, normalising by mean 5 and deviation 2, and its checkpoint."""
    torch.manual_seed(seed)
    gaussian = {"class_name": "GaussianDistribution"}
    shape = BATCH, {"a": ["obs"]}, "a", 2, [64, 32], activation, True
    actor = MLPModel(*shape, distribution_cfg=gaussian).eval()
    actor.obs_normalizer._mean.fill_(5)
    actor.obs_normalizer._std.fill_(2)
    for layer in actor.mlp.parameters():
        layer.data *= gain
    own = {
        "activation": activation,
        "contract": contract.to_json(),
        "training": json.dumps(asdict(TRAINING)),
    }
    return actor, {"actor_state_dict": actor.state_dict(), "iter": 40, "infos": {"wq_lab": own}}


def saved(folder, checkpoint):
    torch.save(checkpoint, folder / "model 40.pt")
    return folder / "model 40.pt"


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_exports_hold_the_normaliser_and_the_clip(tmp_path, activation):
    actor, checkpoint = trained(activation)
    path, out = saved(tmp_path, checkpoint), tmp_path / "new folder"
    export_checkpoint(path, CONTRACT, out)

    expected = actor(BATCH).detach().numpy().clip(-1.5, 1.5)
    (actions,) = open_session((out / "policy.onnx").read_bytes()).run(["actions"], {"obs": OBS})
    np.testing.assert_allclose(actions, expected, atol=2e-5)
    np.testing.assert_allclose(jit.load(out / "policy.pt")(BATCH["obs"]), expected, atol=2e-5)
    policies = [load_policy(file, CONTRACT) for file in (path, *out.iterdir())]
    assert [(p.id, p.training) for p in policies] == [(policies[0].id, TRAINING)] * 3


def test_the_onnx_file_is_valid_reproducible_and_describes_itself():
    data, again = (to_onnx(checkpoint_policy(trained()[1], name, CONTRACT)) for name in "ab")
    assert data == again
    model = onnx.load_from_string(data)
    onnx.checker.check_model(model, full_check=True)
    assert (model.ir_version, model.opset_import[0].version) == (8, 18)
    assert model.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert Contract.from_json(metadata.pop("wq_lab.contract")) == CONTRACT
    assert json.loads(metadata.pop("wq_lab.training")) == asdict(TRAINING)
    assert metadata == {
        "joint_names": "hip,wheel",
        "default_joint_pos": "-0.600,0.000",
        "joint_stiffness": "80.000,0.000",
        "joint_damping": "2.000,0.600",
        "action_scale": "0.250,5.000",
        "observation_names": "gyro,command",
    }


def without_normaliser(policy):
    neutral = {"obs_mean": np.zeros(5, np.float32), "obs_scale": np.ones(5, np.float32)}
    return replace(policy, network=replace(policy.network, **neutral))


def without_clip(policy):
    return replace(policy, contract=replace(policy.contract, action_clip=1e9))


@pytest.mark.parametrize("fault", [without_normaliser, without_clip])
@pytest.mark.parametrize(
    ("writer", "file"), [("to_onnx", "policy.onnx"), ("to_torchscript", "policy.pt")]
)
def test_a_planted_mismatch_raises_and_writes_nothing(tmp_path, monkeypatch, writer, file, fault):
    write = getattr(export, writer)
    monkeypatch.setattr(export, writer, lambda policy: write(fault(policy)))
    with pytest.raises(WqError, match=f"{file} differs from the checkpoint"):
        export_checkpoint(saved(tmp_path, trained()[1]), CONTRACT, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("gain", [1, 100])
def test_a_slight_misreading_is_caught_even_where_every_action_is_clipped(
    tmp_path, monkeypatch, gain
):
    monkeypatch.setattr("wq_evaluators.policies.checkpoint._NORMALISER_EPS", 0.0)
    with pytest.raises(WqError, match="differs from the checkpoint"):
        export_checkpoint(saved(tmp_path, trained(gain=gain)[1]), CONTRACT, tmp_path / "out")


@given(
    activation=st.sampled_from(list(ACTIVATIONS)),
    gain=st.sampled_from([0.01, 1, 10, 300]),
    clip=st.sampled_from([1.0, 1e12]),
    seed=st.integers(0, 1000),
)
def test_float32_rounding_raises_no_false_alarm(tmp_path_factory, activation, gain, clip, seed):
    folder, contract = tmp_path_factory.mktemp("export"), replace(CONTRACT, action_clip=clip)
    _, checkpoint = trained(activation, gain, seed, contract)
    checkpoint["actor_state_dict"]["obs_normalizer._std"][0, 0] = 0  # An input that never varied.
    export_checkpoint(saved(folder, checkpoint), contract, folder)
    assert load_policy(folder / "policy.onnx", contract).network.activation == activation


def test_exporting_leaves_torchs_random_stream_alone(tmp_path):
    path = saved(tmp_path, trained()[1])
    before = torch.get_rng_state()
    export_checkpoint(path, CONTRACT, tmp_path)
    assert torch.equal(torch.get_rng_state(), before)


def test_only_a_sound_checkpoint_of_this_task_is_exported(tmp_path):
    actor, checkpoint = trained()
    path, out = saved(tmp_path, checkpoint), tmp_path / "out"
    with pytest.raises(WqError, match="contract differs"):
        export_checkpoint(path, replace(CONTRACT, robot="another"), out)
    export_checkpoint(path, CONTRACT, tmp_path)
    with pytest.raises(WqError, match="only an rsl-rl checkpoint"):
        export_checkpoint(tmp_path / "policy.pt", CONTRACT, out)
    actor.mlp[0].weight.data[0, 0] = torch.nan
    with pytest.raises(WqError, match="non-finite"):
        export_checkpoint(saved(tmp_path, checkpoint), CONTRACT, out)
    assert not out.exists()


def test_the_published_checkpoint_exports_to_the_published_policy(published, tmp_path):
    folder = published / "policies" / "velocity"
    contract = Contract("wq", 0.02, (Input("all", 19),), (HIP, HIP, WHEEL, WHEEL), 100.0)
    export_checkpoint(folder / "model_2999.pt", contract, tmp_path)
    assert load_policy(tmp_path, contract).id == load_policy(folder / "policy.onnx", contract).id
