"""What one of the two environments writes, read by the other."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from rsl_rl.models import RNNModel
from rsl_rl.runners import OnPolicyRunner

from tests.policies.test_policy_files import CONTRACT, saved, scripted, stock_actor
from tests.policies.test_recurrent import STEPS, play
from tests.support import VELOCITY
from tests.tune_jobs.test_learner import ENVS, StockVecEnv, finish, new_pack, stock_cfg, trial
from wq_evaluators.policies.export import export_checkpoint
from wq_evaluators.policies.load import load_policy

TRIAL = trial("a", 1, {"ppo.normalize": True})
OBS = np.random.default_rng(0).normal(size=(3, 5, VELOCITY.contract.obs_width)).astype(np.float32)
KINDS = {"trained": (VELOCITY.contract, OBS), "recurrent": (CONTRACT, STEPS)}


def write(folder):
    """Save a trial and a stock LSTM in every format, each with how it acts here."""
    for kind in KINDS:
        (folder / kind).mkdir(parents=True)
    pack = new_pack(1, iterations=2)
    pack.join(TRIAL)
    (folder / "trained/model.pt").write_bytes(finish(pack)["a"].file)
    lstm = stock_actor(model=RNNModel, rnn_hidden_dim=4)
    saved(folder / "recurrent/model.pt", {"actor_state_dict": lstm.state_dict()})
    scripted(folder / "recurrent/stock.pt", lstm.as_jit())
    for kind, (contract, obs) in KINDS.items():
        export_checkpoint(folder / kind / "model.pt", contract, folder / kind)
        np.save(folder / kind, play(load_policy(folder / kind / "model.pt", contract), obs))


def read(folder):
    for kind, (contract, obs) in KINDS.items():
        policies = {file.name: load_policy(file, contract) for file in (folder / kind).iterdir()}
        assert policies["model.pt"].id == policies["policy.onnx"].id
        for policy in policies.values():
            np.testing.assert_allclose(
                play(policy, obs), np.load(folder / f"{kind}.npy"), atol=1e-5
            )
    env = StockVecEnv(TRIAL.settings, ENVS, 0)
    runner = OnPolicyRunner(env, stock_cfg(TRIAL.settings))
    runner.load(folder / "trained/model.pt")
    with torch.no_grad():
        actions = runner.get_inference_policy()({"policy": torch.tensor(OBS[0])})
    np.testing.assert_allclose(actions, np.load(folder / "trained.npy")[0], atol=1e-5)
    runner.learn(1)


@pytest.mark.isaac
def test_policy_files_run_in_the_other_environment_and_train_on_in_its_rsl_rl(tmp_path):
    newest = Path(sys.prefix).with_name(".venv") / "bin/python"
    if not newest.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs `make install`")
    old, new = tmp_path / "old", tmp_path / "new"
    write(old)
    script = (
        f"import sys; from {__name__} import *; assert sys.version_info > (3, 14); "
        "read(Path(sys.argv[1])); write(Path(sys.argv[2]))"
    )
    subprocess.run([newest, "-c", script, old, new], cwd=Path(__file__).parents[2], check=True)
    read(new)
