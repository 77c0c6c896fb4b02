import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

from tests.processes import wait_for_agents
from tests.support import VELOCITY
from wq_evaluators.policies.load import load_policy

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# Ray lowers its workers' priority, so the tests that run beside them would starve them.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112

if find_spec("warp"):
    import warp

    # As `prepare_warp` does, but some tests import Isaac Lab's kernels before they start it.
    warp.config.enable_backward = False

REFERENCE = Path(__file__).parents[2] / "shared" / "reference"
# Input, scheduling, storage, ranking, reports and deployment: no pin of Isaac Lab's changes them.
ONCE = re.compile(
    r"tests/(cluster/|results/(?!test_old_runs)|lab/test_(outputs|yaml)|tasks/test_(first_use|init)"
    r"|tasks/test_(task_files|draft)|evaluators/test_check_and_replay"
    r"|evaluators/test_(pacing|calibration|verdicts)|catalog/doublebee/test_objective"
    r"|tune_jobs/test_(faults|input|preflight|resuming|search|stock_processes|sweep))"
)
# xdist hands out whole files in this order, so that no worker is left alone with a long one.
LONG = re.compile(r"tests/(sims|tune_jobs|cluster|lab)/")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Mark tests by their parameters and their files, and drop those that cannot run here."""
    items.sort(key=lambda item: not LONG.match(item.nodeid))
    for item in items:
        values = item.callspec.params.values() if hasattr(item, "callspec") else ()
        names = {value for value in values if isinstance(value, str)}
        if names & {"newton", "physx"} or item.get_closest_marker("isaac"):
            item.add_marker("isaac")
        elif ONCE.match(item.nodeid):
            item.add_marker("once")
    if sys.version_info[:2] != (3, 12):
        dropped = [item for item in items if item.get_closest_marker("isaac")]
        config.hook.pytest_deselected(items=dropped)
        items[:] = [item for item in items if not item.get_closest_marker("isaac")]


@pytest.fixture(scope="session", autouse=True)
def _no_process_is_left():
    yield
    wait_for_agents()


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
