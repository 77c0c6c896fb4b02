"""Writes an export, whole or not at all."""

import tempfile
from pathlib import Path

from wq_common.errors import WqError, blaming, unknown
from wq_common.files import write_atomically
from wq_evaluators.export.bundle import bundle_files
from wq_evaluators.export.rl_sar import rl_sar_files
from wq_evaluators.export.unitree import unitree_files
from wq_evaluators.policies.policy import Policy
from wq_onboard.controller import Controller
from wq_tasks.task import Task


def write_bundle(policy: Policy, task: Task, out: Path, form: str = "python") -> None:
    """Write into a new or empty folder. Our own runtime must first reproduce the test vectors."""
    formats = {
        "python": lambda: bundle_files(policy, task),
        "rl_sar": lambda: rl_sar_files(policy, task, out.resolve().name),
        "unitree_rl_lab": lambda: unitree_files(policy, task),
    }
    if form not in formats:
        raise unknown("format", form, formats)
    if out.is_file() or any(out.glob("*")):
        raise WqError(f"{out} is in use; choose another --out")
    with blaming(policy.source or policy.name):
        if policy.contract.rules:
            key, value = policy.contract.rules[0]
            raise WqError(f"{key}={value} overrules its actions in simulation, so it has no bundle")
        files = formats[form]()
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as scratch:
            for name, content in files.items():
                write_atomically(Path(scratch, "bundle", name), content)
            if form == "python":
                Controller(Path(scratch, "bundle")).check()
            Path(scratch, "bundle").replace(out)
