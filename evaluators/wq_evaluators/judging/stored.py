"""What a run keeps of its exam, and what runs of earlier releases lack."""

import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wq_common.errors import WqError
from wq_common.legend import Legend
from wq_evaluators.judging.judge import Exam, idle_scores, run_task
from wq_evaluators.suites.files import run_suite, store_suite
from wq_evaluators.suites.metrics import ON_REQUEST, measures_of
from wq_results.ranking.episodes import Episodes
from wq_results.ranking.statistics import Floats
from wq_results.ranking.verdicts import Recalled
from wq_results.store.run import DamagedPartError, Run, read_part
from wq_results.store.schema import SCHEMAS, Dataset
from wq_tasks.task import Task
from wq_tasks.terms.objectives import follow_commands, told_to_stand


def prepare_run(run: Run, exam: Exam) -> None:
    """Make a run ready for new rows. Call it before any judge writes."""
    store_suite(run, exam.suite)
    legend = legend_of(exam.task, exam.metrics)
    run.write_legend(replace(legend, requirements=exam.suite.requirements))
    _widen(run, "episodes", exam.columns)
    _widen(run, "policies", [])


def check_engine(run: Run, exam: Exam, *, adding: bool) -> None:
    """Refuse to add to episodes that another major version of MuJoCo played, or say they stand."""
    for part in run.parts("episodes"):
        with suppress(DamagedPartError):
            if (stored := read_part(part, ["engine"])[0][0].as_py()) == exam.engine:
                return
            then, now = (name.partition("-")[2] or "3" for name in (stored, exam.engine))
            cause = (
                f"{run.root} was played in MuJoCo {then}, and on uneven ground this "
                f"environment's MuJoCo {now} gives other episodes"
            )
            if adding:
                advice = "go on in the environment that began it, or choose another --out"
                raise WqError(f"{cause}; {advice}")
            logging.getLogger(__name__).warning("%s; the stored ones are shown", cause)
            return


def legend_of(task: Task, columns: Collection[str]) -> Legend:
    """Describe the task's objective, and those of the other metrics that are among `columns`."""
    measures = tuple(measures_of(task, [name for name in columns if name in ON_REQUEST]))
    rules = {key: each.default for key, each in task.schema.items() if key.startswith("policy.")}
    return Legend(measures, task.objective.coping, task.objective.chart, rules)


def recall(run: Run) -> Recalled:
    try:
        task = run_task(run)
    except WqError:
        # In those releases a user's task could have no other objective.
        usual = follow_commands()
        measures = tuple(metric.measure for metric in (*usual.metrics, *ON_REQUEST.values()))
        return Recalled(Legend(measures, usual.coping), lambda episodes: None)
    return Recalled(legend_of(task, ON_REQUEST), partial(_idle_scores, run, task))


def _idle_scores(
    run: Run, task: Task, episodes: Episodes
) -> tuple[Floats, NDArray[np.bool_]] | None:
    try:
        suite = run_suite(run, episodes.setting("suite"), task)
    except WqError:
        return None
    if suite.id != episodes.setting("suite_id"):
        return None
    names = [scenario.name for scenario in suite.scenarios]
    idle, standing = np.empty(len(episodes)), np.empty(len(episodes), bool)
    for place, seed in np.unique([episodes.scenario, episodes.seed], axis=1).T.tolist():
        rows = (episodes.scenario == place) & (episodes.seed == seed)
        index = names.index(episodes.scenarios[place].name)
        idle[rows] = idle_scores(task, suite, index, seed, episodes.number[rows])
        standing[rows] = told_to_stand(suite.scenarios[index].settings, task.control_dt_s)
    return idle, standing & (idle == 1)


def _widen(run: Run, dataset: Dataset, measures: list[str]) -> None:
    """Give older parts today's columns, as nulls: other tools open only parts that agree."""
    parts, names = run.parts(dataset), [*SCHEMAS[dataset].names, *measures]
    # They are rewritten in order, so the last tells whether any is left.
    if not parts or set(names) <= set(read_part(parts[-1]).column_names):
        return
    for part in parts:
        table = read_part(part)
        nulls = {name: pa.nulls(len(table), pa.float64()) for name in measures}
        columns = nulls | dict(zip(table.column_names, table.columns, strict=True))
        run.write(dataset, part.name.removesuffix(".parquet"), columns)
