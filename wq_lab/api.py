"""The Python API. Each function imports what it needs, so that importing this costs nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wq_common.errors import WqError
from wq_common.files import Location, Where, locate, on_disk

if TYPE_CHECKING:
    from tune_jobs.estimate import Estimate
    from tune_jobs.search.spec import Sweep
    from tune_jobs.training.throughput import Throughput
    from wq_evaluators.judging.check import Check
    from wq_evaluators.judging.judge import Exam
    from wq_evaluators.policies.policy import Policy
    from wq_evaluators.replay.episode import Rerun
    from wq_results.ranking.confirmation import Confirmed
    from wq_results.ranking.engines import EngineGap
    from wq_results.ranking.standing import Standing
    from wq_results.ranking.verdicts import Recalled
    from wq_results.report.charts import Plotted
    from wq_results.report.engineering.probe import Probe
    from wq_results.report.status import Status
    from wq_results.store.run import Run

type Paths = Where | Sequence[Where]


@dataclass(frozen=True)
class Result:
    """A run folder and its ranking, best first.

    Attributes:
        best: The winner's ONNX file, after training.
        throughput: How fast training went, if there was any to do.
        engine_gap: The comparison with MuJoCo, after an evaluation in another simulator.
        confirmed: The finalists and baselines of a sweep that confirms them, best first.
        dropped: How many policies `top` dropped early.
        problems: What went wrong without stopping the rest: bad policy files, or failed trials.
    """

    out: Location
    ranking: list[Standing]
    best: Location | None = None
    throughput: Throughput | None = None
    engine_gap: EngineGap | None = None
    confirmed: Sequence[Confirmed] = ()
    dropped: int = 0
    problems: tuple[str, ...] = ()


class BadPoliciesError(WqError):
    """Some policy files were unusable. The others were evaluated, and are in `result`."""

    def __init__(self, result: Result) -> None:
        super().__init__("\n".join(result.problems))
        self.result = result


def sweep(
    name_or_file: str | Path,
    out: Where,
    *,
    sim: str | None = None,
    device: str | None = None,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Result:
    """Run a search, or resume the one in `out`. `set` overrides keys of the file or the task.

    A task stands for a search around its own recipe, with a budget that suits the device.
    """
    return _run(_sweep(name_or_file, sim, device, set), locate(out), quiet)


def dry_run(
    name_or_file: str | Path,
    *,
    sim: str | None = None,
    device: str | None = None,
    set: Mapping[str, Any] | None = None,
) -> Estimate:
    """Check a sweep as `sweep` does, and return its likely cost. Nothing is started or written."""
    from tune_jobs.estimate import estimate

    return estimate(_sweep(name_or_file, sim, device, set))


def train(
    task: str | Path,
    out: Where,
    *,
    sim: str | None = None,
    device: str | None = None,
    envs: int | None = None,
    iterations: int | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Result:
    """Train one trial, and keep the checkpoint that scores best."""
    from tune_jobs.search.spec import build_sweep

    overrides = _given(sim=sim, device=device, envs=envs, iterations=iterations, seed=seed)
    document = {"task": str(task), "trials": 1, "pruning": {"enabled": False}}
    return _run(build_sweep(document, overrides | dict(set or {})), locate(out), quiet)


def evaluate(
    policies: Paths,
    task: str | Path,
    suite: str | Path,
    out: Where,
    *,
    episodes: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    sim: str = "mujoco",
    device: str | None = None,
    top: int | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Result:
    """Judge policy files on `episodes` episodes of each scenario, reusing those already in `out`.

    With `top`, policies that are clearly not among the best so many are dropped early, and
    come last in the ranking.
    In another simulator than MuJoCo, the same episodes also run in MuJoCo, into `out/mujoco`.
    `on_progress` is told how many episodes are done, and of how many.
    """
    from dataclasses import replace

    from wq_evaluators.judging.evaluate import evaluate as run_exam

    exam, out = _exam(task, suite, seed, sim, device), locate(out)
    loaded, problems = _load(policies, exam)
    kept = run_exam(loaded, exam, out, episodes, workers, on_progress, top)
    gap = None
    if sim != "mujoco":
        from wq_results.ranking.engines import compare_engines

        baseline, in_mujoco = out / "mujoco", replace(exam, sim="mujoco", device="cpu")
        run_exam(kept, in_mujoco, baseline, episodes, None, on_progress)
        gap = compare_engines(out, baseline)
    result = Result(
        out,
        rank(out),
        engine_gap=gap,
        dropped=len(loaded) - len(kept),
        problems=tuple(problems),
    )
    if problems:
        raise BadPoliciesError(result)
    return result


def rank(folders: Paths, *, every_checkpoint: bool = False) -> list[Standing]:
    """Rank the policies of one or more runs, best first. A trial enters its best checkpoint."""
    from wq_results.ranking.rank import rank as rank_folders

    return rank_folders(_paths(folders), every_checkpoint=every_checkpoint, recall=_recall)


def status(folder: Where) -> Status:
    """Tell whether a run is going on, finished or interrupted, and how far it has come."""
    from wq_results.report.status import read_status

    return read_status(folder)


def report(folders: Paths, out: Where | None = None) -> Location:
    """Write one offline HTML page, by default `report.html` in the first folder."""
    from wq_results.report.page import write_report

    path = None if out is None else locate(out)
    return write_report(_paths(folders), path, _first_episode, _recall, _probe)


def replay(
    folder: Where,
    *,
    policy: str | None = None,
    scenario: str | None = None,
    episode: int | None = None,
    out: Where | None = None,
    viewer: bool = False,
    against: str | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Rerun:
    """Play a stored episode again, into a video (by default `replay.mp4` there) or the viewer.

    The episode is the worst of those selected. The policy, by name or id, defaults to the winner.
    `against` is another policy of the run, to play the same episode beside it.
    `on_progress` is told how many frames are done, and of how many.
    """
    from wq_evaluators.replay.episode import rerun
    from wq_evaluators.replay.stage import open_viewer
    from wq_evaluators.replay.video import require_room, write_video

    folder = locate(folder)
    video = locate(out or folder / "replay.mp4")
    if viewer and against:
        raise WqError("the viewer shows one policy; leave out --viewer to see two in a video")
    if not viewer:
        require_room(video)
    played = rerun(folder, policy, scenario, episode, against)
    if viewer:
        open_viewer(played)
    else:
        write_video(played, video, on_progress)
    return played


def check(
    policies: Paths,
    task: str | Path,
    suite: str | Path,
    out: Where,
    *,
    episodes: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Check:
    """Evaluate at the usual time step and at a fifth of it, drop the robot, and roll a wheel."""
    from wq_evaluators.judging.check import check as run_check

    exam = _exam(task, suite, seed, "mujoco", None)
    loaded, problems = _load(policies, exam)
    if problems:
        raise WqError("\n".join(problems))
    return run_check(loaded, exam, locate(out), episodes, workers, on_progress)


def _first_episode(run: Run, policy_id: str, scenario: str) -> Plotted | None:
    from wq_evaluators.replay.episode import first_episode

    return first_episode(run, policy_id, scenario)


def _probe(run: Run, policy_id: str) -> Probe | None:
    from wq_evaluators.replay.probe import probe

    return probe(run, policy_id)


def _recall(run: Run) -> Recalled:
    from wq_evaluators.judging.stored import recall

    return recall(run)


def _sweep(
    name_or_file: str | Path, sim: str | None, device: str | None, keys: Mapping[str, Any] | None
) -> Sweep:
    from tune_jobs.search.spec import load_sweep

    return load_sweep(name_or_file, _given(sim=sim, device=device) | dict(keys or {}))


def _run(spec: Sweep, out: Location, quiet: bool) -> Result:
    from tune_jobs.driver import run_sweep
    from wq_results.ranking.confirmation import read_confirmation
    from wq_results.store.run import Run

    summary = run_sweep(spec, out, quiet=quiet)
    report(out)
    problems = tuple(f"{t.id} {t.state}: {t.error}" for t in summary.trials if t.error)
    best = Run(out).winner
    confirmed = read_confirmation(summary.run)
    return Result(out, rank(out), best, summary.throughput, confirmed=confirmed, problems=problems)


def _exam(task: str | Path, suite: str | Path, seed: int, sim: str, device: str | None) -> Exam:
    from wq_evaluators.judging.judge import Exam
    from wq_evaluators.suites.files import load_suite
    from wq_tasks.catalog import get_task
    from wq_tasks.sims import pick_device

    found = get_task(task)
    return Exam(found, load_suite(suite, found), seed, sim, pick_device(sim, device))


def _load(policies: Paths, exam: Exam) -> tuple[list[Policy], list[str]]:
    from wq_evaluators.policies.load import load_policies
    from wq_evaluators.port.check import vouched_for

    files = [_policy_on_disk(path) for path in _paths(policies)]
    loaded, problems = load_policies(files, exam.task.contract)
    loaded, misfits = vouched_for(loaded, exam.task)
    problems += misfits
    if not loaded:
        raise WqError("\n".join(problems) or "no policy was given")
    return loaded, problems


def _policy_on_disk(path: Location) -> Path:
    """In a bucket, what is not a file is a run, which stands for its winner."""
    if isinstance(path, Path) or path.is_file():
        return on_disk(path)
    from wq_results.ranking.winner import find_winner
    from wq_results.store.run import Run

    winner = find_winner(run := Run.open(path))
    file = winner.run.policy_file(winner.policy_id)
    return on_disk(file, known_as=run.winner)


def _paths(given: Paths) -> list[Location]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [locate(each) for each in given]
    return [locate(given)]


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
