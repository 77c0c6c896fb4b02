"""MLflow."""

import os
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wq_common.errors import WqError
from wq_results.trackers.records import Record, library

_ID = "wq_id"
_STATUS = {"running": "RUNNING", "finished": "FINISHED", "pruned": "KILLED"}


def to_mlflow(records: Sequence[Record], project: str, group: str, out: Path, online: bool) -> str:
    """Write or bring up to date a run for each record, and return where they are."""
    # It reports usage unless this is set before it loads.
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    if online and not os.environ.get("MLFLOW_TRACKING_URI"):
        raise WqError("set MLFLOW_TRACKING_URI to the server, or leave out --online")
    mlflow, out = library("mlflow"), out.resolve()
    local = f"sqlite:///{quote(str(out))}/mlflow.db"
    if not online:
        out.mkdir(parents=True, exist_ok=True)
    try:
        client = mlflow.MlflowClient(os.environ["MLFLOW_TRACKING_URI"] if online else local)
        if found := client.get_experiment_by_name(project):
            experiment = found.experiment_id
        else:
            artifacts = None if online else (out / "artifacts").as_uri()
            experiment = client.create_experiment(project, artifacts)
        for record in records:
            _write(mlflow.entities, client, experiment, group, record)
    except mlflow.MlflowException as error:
        raise WqError(f"MLflow: {error.message}") from None
    return f"the MLflow experiment {project}" if online else local


def _write(entities: Any, client: Any, experiment: str, group: str, record: Record) -> None:
    found = client.search_runs([experiment], f"tags.{_ID} = '{record.id}'")
    run = (
        found[0]
        if found
        else client.create_run(experiment, tags={_ID: record.id}, run_name=record.name)
    )
    told, now_ms = run.data.tags, round(1000 * time.time())
    first = int(told.get("wq_next_step", 0))
    points = [point for point in record.curves if point[0] >= first]
    last = max([first - 1, 0, *(step for step, _ in points)])
    changed = {k: x for k, x in record.summary.items() if run.data.metrics.get(_key(k)) != x}
    metrics = [
        entities.Metric(_key(key), value, now_ms, step)
        for step, scalars in [*points, (last, changed)]
        for key, value in scalars.items()
    ]
    # A parameter can never change, though a trial that resumes may move to another device.
    config = {_key(key): str(value) for key, value in record.config.items()}
    params = [entities.Param(*pair) for pair in config.items() if pair[0] not in run.data.params]
    client.log_batch(run.info.run_id, metrics, params, synchronous=True)
    # After the points, so that an export that is cut short loses none.
    tags = {**record.tags, "state": record.state, "group": group}
    tags |= {"wq_next_step": str(last + 1)} if points else {}
    client.log_batch(run.info.run_id, tags=[entities.RunTag(*tag) for tag in tags.items()])
    if (status := _STATUS.get(record.state, "FAILED")) == "RUNNING":
        client.update_run(run.info.run_id, status)
    elif run.info.status != status:
        client.set_terminated(run.info.run_id, status)


def _key(name: str) -> str:
    """MLflow takes only these characters."""
    return re.sub(r"[^\w./ -]", "_", name)
