import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import VELOCITY
from wq_evaluators.policies.load import load_policy

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

REFERENCE = Path(__file__).parents[2] / "shared" / "reference"


@pytest.fixture(scope="session")
def published():
    """The folder of the published project's policies and models, which is not ours to ship."""
    folder = Path(os.environ.get("WQ_REFERENCE", REFERENCE)) / "wheeled-quadruped"
    if not folder.is_dir():
        outcome = pytest.fail if os.environ.get("CI") else pytest.skip
        outcome(f"the published reference files are not in {folder}")
    return folder


@pytest.fixture(scope="session")
def velocity_policy(published):
    return load_policy(published / "policies/velocity/policy.onnx", VELOCITY.contract)


@pytest.fixture(scope="session")
def rough_policy(published):
    return load_policy(published / "policies/velocity_rough/policy.onnx", VELOCITY.contract)
