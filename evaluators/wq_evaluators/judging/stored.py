"""What a run keeps of its exam, and what runs of earlier releases lack."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wq_common.errors import WqError
from wq_evaluators.judging.idle import idle_scores, standing_is_the_task
from wq_evaluators.judging.judge import Exam, run_task
from wq_evaluators.suites.files import run_suite, store_suite
from wq_results.ranking.episodes import Episodes
from wq_results.ranking.statistics import Floats
from wq_results.store.run import Run, read_part
from wq_results.store.schema import SCHEMAS, Dataset


def prepare_run(run: Run, exam: Exam) -> None:
    """Make a run ready for new rows. Call it before any judge writes."""
    store_suite(run, exam.suite)
    _widen(run, "episodes", exam.columns)
    _widen(run, "policies", [])


def recall_idle_scores(run: Run, episodes: Episodes) -> tuple[Floats, NDArray[np.bool_]] | None:
    """Work out what doing nothing scores from the run's own suite, as `Recall` describes."""
    try:
        task = run_task(run)
        suite = run_suite(run, episodes.setting("suite"), task)
    except WqError:
        return None
    if suite.id != episodes.setting("suite_id"):
        return None
    by_name = {scenario.name: scenario for scenario in suite.scenarios}
    scenarios = [by_name[scenario.name] for scenario in episodes.scenarios]
    idle = np.empty(len(episodes))
    for index, seed in np.unique([episodes.scenario, episodes.seed], axis=1).T.tolist():
        rows = (episodes.scenario == index) & (episodes.seed == seed)
        idle[rows] = idle_scores(task, suite, scenarios[index], seed, episodes.number[rows])
    standing = np.array([standing_is_the_task(task, scenario) for scenario in scenarios])
    return idle, standing[episodes.scenario]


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
