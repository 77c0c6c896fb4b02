"""A trial as Tune sees it: a light actor that has each checkpoint stored and judged."""

import statistics
from dataclasses import dataclass
from typing import Any

import ray
from ray import tune

from tune_jobs.search.pruning import METRIC, TIME
from tune_jobs.search.trial_table import Judged, checkpoint_path, weigh
from tune_jobs.training.messages import Breakdown, Checkpoint, Plan
from wq_cluster.actors import describe
from wq_common.errors import StorageError
from wq_common.files import write_atomically
from wq_evaluators.judging.judge import Batch, Exam, record_policy
from wq_results.store.curves import curves_folder, write_curves
from wq_results.store.run import Run


@dataclass(frozen=True)
class Shared:
    """What every trial actor needs. `batches` are the episodes that each checkpoint plays."""

    run: Run
    plan: Plan
    exam: Exam
    queue: Any
    batches: tuple[Batch, ...]


class SweepTrial(tune.Trainable):
    """Each step reports the next checkpoint, in order, while the pack trains on.

    If this actor dies, another repeats the step, and writes the same files.
    """

    def setup(self, config: dict[str, Any], shared: Shared | None = None) -> None:
        assert shared is not None
        self._shared = shared
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._name = new_config["name"]
        self._best, self._reached = new_config[METRIC], new_config[TIME]
        return True

    def step(self) -> dict[str, Any]:
        try:
            result = self._next()
        except StorageError as error:
            result = {"done": True, "storage_error": describe(error)}
        except ray.exceptions.RayActorError:
            raise
        except Exception as error:
            result = {"done": True, "state": "failed", "error": describe(error)}
        # Tune aborts the whole sweep on a result that lacks these two.
        return {**result, METRIC: self._best, TIME: self._reached}

    def _next(self) -> dict[str, Any]:
        self._shared.run.require_held()
        report = ray.get(self._shared.queue.next_report.remote(self._name, self._reached))
        if isinstance(report, Breakdown):
            return {"done": True, "state": report.state, "error": report.error}
        result = self._judge(report)
        self._best, self._reached = max(self._best, result["merit"]), report.iteration
        return result

    def _judge(self, checkpoint: Checkpoint) -> dict[str, Any]:
        shared, policy, iteration = self._shared, checkpoint.policy, checkpoint.iteration
        run = shared.run
        write_atomically(checkpoint_path(run, self._name, iteration), checkpoint.file)
        reward = checkpoint.curve[-1][1]["train/reward_per_s"]
        record_policy(run, policy, shared.plan.task, trial_id=self._name, train_reward=reward)
        score = statistics.fmean(ray.get(shared.queue.judge.remote(run, policy, shared.batches)))
        judged = weigh(run, shared.exam, Judged(iteration, policy.id, score))
        points = [*checkpoint.curve, (iteration, {"judge/score": score})]
        write_curves(curves_folder(run, self._name), points)
        return {
            "done": iteration >= shared.plan.iterations,
            "merit": judged.merit,
            **vars(judged),
            "blow_ups": int(sum(values["train/blow_ups"] for _, values in checkpoint.curve)),
        }
