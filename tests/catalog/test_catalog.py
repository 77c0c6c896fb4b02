"""The catalog's robots are users' robots: nothing else knows them."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest

from wq_tasks.catalog import get_task, task_names
from wq_tasks.files.build import load_task
from wq_tasks.plugins import CATALOG, named_files

PACKAGES = "wq_lab tune_jobs wq_evaluators wq_onboard wq_tasks wq_results wq_cluster wq_common"


def test_no_source_outside_the_catalog_names_what_is_in_it():
    robots = [folder.parent.name for folder in CATALOG.glob("*/tasks")]
    files = [path.stem for kind in ("suites", "sweeps") for path in CATALOG.glob(f"*/{kind}/*")]
    assert robots
    assert files
    names = [*(robot.replace("_", ".") for robot in robots), *named_files("tasks", plugins=False)]
    # Many a file is called by a plain word, such as `steps`, which names it only as an argument.
    plain = "|".join(files)
    coined = [name for name in files if "_" in name or name == "quickstart"]
    named = re.compile(
        rf"(?i:(?<![a-z])(?:{'|'.join(names + coined)}))"
        rf"|(--suite |wq sweep |load_suite\(.|load_sweep\(.|suite\b[^\n,]* = .)({plain})\b"
    )
    found = [
        f"{path}: {match[0]}"
        for package in PACKAGES.split()
        for path in Path(import_module(package).__path__[0]).rglob("*.*")
        if path.suffix in (".py", ".yaml", ".jinja") and CATALOG not in path.parent.parents
        for match in named.finditer(path.read_text())
    ]
    assert found == []


def test_importing_reads_no_task_and_no_robots_code():
    code = "import sys, wq_tasks; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "wq_tasks.catalog " in loaded.stdout
    assert not re.findall(r"wq_tasks\.(?:catalog\.|files)\S*", loaded.stdout)


@pytest.mark.parametrize("name", [name for name in task_names() if "Play" not in name])
def test_a_stored_contract_is_the_files_own_and_a_run_keeps_the_task(name, tmp_path):
    task = get_task(name)
    own = replace(task, stored_as={}).contract
    unnamed = [replace(block, term="", joints=(), offset=()) for block in own.inputs]
    assert task.contract in (own, replace(own, inputs=tuple(unnamed)))

    (tmp_path / "task.json").write_text(task.record)
    kept = load_task(tmp_path / "task.json")
    assert (kept.name, kept.model_id, kept.reward_id) == (name, task.model_id, task.reward_id)
    assert json.dumps(kept.resolve()) == json.dumps(task.resolve())
    assert kept.nominal == task.nominal
