"""`wq track`, against the real libraries, on local folders."""

import json
import os
import sys
from importlib.util import find_spec

import pytest

import wq_lab
from tests import synthetic_runs
from wq_results.ranking.entrants import read_rows
from wq_results.store.curves import curves_folder, write_curves
from wq_results.store.run import Run
from wq_results.trackers.records import records


def needs(name):
    # Not imported here: each must first be told to report nothing.
    if not find_spec(name):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


def advance(run, trial, steps, state):
    """Give a trial its curve over these steps, as a sweep does at a checkpoint."""
    points = [(step, {"reward/a+b": step / 4}) for step in steps]
    write_curves(curves_folder(run, trial), [*points, (steps[-1], {"judge/score": 0.5})])
    row = next(row for row in read_rows(run, "trials") if row["trial_id"] == trial)
    run.write_row("trials", trial, row | {"iterations": steps[-1], "state": state})


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Three trials: one finished, one still running, and one pruned."""
    monkeypatch.chdir(tmp_path)
    for name in ("WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    run = Run.open(synthetic_runs.sweep(tmp_path / "my sweep", 3))
    advance(run, "t001", range(1, 4), "running")
    return run


def test_a_record_has_a_trials_settings_curves_and_standing(run, tmp_path):
    write_curves(curves_folder(run, "t001"), [(9, {"reward/a+b": 1})])
    found = {record.name: record for record in records(run)}
    assert [each.state for each in found.values()] == ["finished", "running", "pruned"]
    assert found["t001"].curves[1:] == [
        (2, {"reward/a+b": 0.5}),
        (3, {"reward/a+b": 0.75, "judge/score": 0.5}),
    ]
    assert found["t000"].config["ppo.hidden"] == read_rows(run, "trials")[0]["ppo.hidden"]
    best = wq_lab.rank(run.root)[0]
    assert found[best.trial_id].summary["score"] == best.score

    judged = synthetic_runs.evaluation(tmp_path / "judged", {"a": [0.5] * 4, "b": [0.75] * 4})
    scores = {record.name: record.summary["score"] for record in records(Run.open(judged))}
    assert scores == {"a": 0.5, "b": 0.75}


def test_mlflow_gets_a_run_a_trial_and_a_later_export_brings_it_up_to_date(run, tmp_path):
    needs("mlflow")
    uri = wq_lab.track(run.root, "mlflow", "my out?")
    from mlflow import MlflowClient
    from mlflow.telemetry.utils import is_telemetry_disabled

    def runs():
        client = MlflowClient(uri)
        found = client.search_runs([client.get_experiment_by_name("wq-lab").experiment_id])
        return client, sorted(found, key=lambda each: each.info.run_name)

    assert is_telemetry_disabled()
    assert (tmp_path / "my out?/mlflow.db").is_file()
    assert [each.info.status for each in runs()[1]] == ["FINISHED", "RUNNING", "KILLED"]
    advance(run, "t001", range(4, 7), "finished")
    wq_lab.track(run.root, "mlflow", "my out?")
    client, (_, later, _) = runs()
    curve = client.get_metric_history(later.info.run_id, "reward/a_b")
    assert sorted((point.step, point.value) for point in curve) == [(i, i / 4) for i in range(1, 7)]
    row = read_rows(run, "trials")[1]
    assert float(later.data.params["ppo.learning_rate"]) == row["ppo.learning_rate"]
    assert (later.info.status, later.data.metrics["iterations"]) == ("FINISHED", 6)
    assert later.data.metrics["best_score"] == row["best_score"]
    assert {path.name for path in tmp_path.iterdir()} == {"my sweep", "my out?"}


def wandb_records(path):
    """Read a run's log, which is in LevelDB's format, and here within its first block."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, header = path.read_bytes(), 7
    place = header
    while place < len(data):
        size = int.from_bytes(data[place + 4 : place + 6], "little")
        yield Record.FromString(data[place + header : place + header + size])
        place += header + size


def test_wandb_gets_an_offline_run_a_trial_and_a_later_export_replaces_it(run, tmp_path):
    needs("wandb")
    wq_lab.track(run.root, "wandb")
    advance(run, "t001", range(4, 7), "finished")
    wq_lab.track(run.root, "wandb")
    logs = [list(wandb_records(file)) for file in tmp_path.glob("tracking/wandb/offline-*/*.wandb")]
    by_name = {next(x.run.display_name for x in log if x.HasField("run")): log for log in logs}
    assert (len(logs), sorted(by_name)) == (3, ["t000", "t001", "t002"])

    def values(items):
        return {x.key or "/".join(x.nested_key): json.loads(x.value_json) for x in items}

    log, row = by_name["t001"], read_rows(run, "trials")[1]
    curve = [values(x.history.item) for x in log if x.HasField("history")]
    assert [(x["_step"], x["reward/a+b"]) for x in curve] == [(i, i / 4) for i in range(1, 7)]
    started = next(x.run for x in log if x.HasField("run"))
    assert (started.project, started.run_group) == ("wq-lab", "my sweep")
    assert values(started.config.update)["ppo.learning_rate"] == row["ppo.learning_rate"]
    summary = values(item for x in log for item in x.summary.update)
    assert (summary["state"], summary["best_score"]) == ("finished", row["best_score"])
    assert not sys.modules["wandb"].env.error_reporting_enabled()


def test_a_missing_library_or_server_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    with pytest.raises(wq_lab.WqError, match=r"wq-lab\[wandb\]"):
        wq_lab.track(run.root, "wandb")
    with pytest.raises(wq_lab.WqError, match="set MLFLOW_TRACKING_URI"):
        wq_lab.track(run.root, "mlflow", online=True)
