"""Refuses a search that would spend its budget on a slip."""

from collections.abc import Mapping

from tune_jobs.search.space import Dimension
from tune_jobs.search.sweep_file import SweepFile
from tune_jobs.training.messages import Plan
from wq_common.errors import WqError, unknown
from wq_evaluators.judging.judge import Exam
from wq_results.ranking.objectives import SUMMARIES
from wq_tasks.settings import Settings
from wq_tasks.task import Task
from wq_tasks.terms.events import KICKS
from wq_tasks.world import require_stable_gains, stage_starts

# Keys that start like this do nothing while the other is zero or false.
_NEEDS = {
    "reward.lin_vel_variance": "reward.track_lin_vel",
    "reward.yaw_rate_variance": "reward.track_yaw_rate",
    "command.heading_gain": "command.heading_fraction",
    "command.least_forward_m_s": "command.forward_fraction",
    "randomise.coping": "randomise.auto",
    "randomise.auto": "randomise.share",
    "physics.": "randomise.share",
    "delay.": "randomise.share",
    "noise.gyro_bias_rad_s": "randomise.share",
    "noise.encoder_bias_rad": "randomise.share",
    "terrain.curriculum": "terrain.graded",
    "terrain.bump_share": "terrain.bump_height_m",
    "ppo.desired_kl": "ppo.adaptive",
    "ppo.normalize_iterations": "ppo.normalize",
}
# Keys that start like this do nothing if the other's time never comes within an episode.
_WAITS_FOR = {
    "push.": "push.interval_s.low",
    "command.period_s": "command.period_s",
    "command.stop_after_s": "command.stop_after_s",
}
# A trial that continues from another's checkpoint takes these from there.
_INHERITED = ("ppo.init_std", "ppo.learning_rate", "ppo.normalize")
# Keys that end like this can be refused for a high value, and the others for a low one.
_WORST_HIGH = (".low", ".minibatches", ".symmetric")


def check_space(
    source: str,
    task: Task,
    given: Settings,
    space: Mapping[str, Dimension],
    envs: int,
    iterations: int,
) -> Settings:
    """Return the settings at the space's least favourable corner, which must still be valid.

    `source` is the task's name or file.
    """
    corner = {
        key: (max if key.endswith(_WORST_HIGH) else min)(dimension.extremes)
        for key, dimension in space.items()
    }
    try:
        values = task.resolve({**given, **corner})
    except WqError as error:
        raise WqError(f"{error}{', at a corner of the search space' if space else ''}") from None
    if (samples := envs * values.get("ppo.steps_per_env", 1)) < values.get("ppo.minibatches", 1):
        raise WqError(f"ppo.minibatches is more than the {samples} samples of an iteration")
    least, greatest = (
        {**values, **{key: pick(dimension.extremes) for key, dimension in space.items()}}
        for pick in (min, max)
    )
    _check_signs(source, task, least, greatest)
    require_stable_gains(task.robot, greatest, task.physics_dt_s)
    for key in space:
        if (start := stage_starts(least).get(".".join(key.split(".")[:2]), 0)) >= iterations:
            raise WqError(f"sweeping {key} has no effect: its stage begins at iteration {start}")
        if cause := _switched_off_by(task, key, least, greatest):
            raise WqError(f"sweeping {key} has no effect while {cause} is {values[cause]}")
    if greatest.get("ppo.critic_warmup", 0) >= iterations:
        raise WqError(f"ppo.critic_warmup leaves the actor none of the {iterations} iterations")
    return values


def check_search(file: SweepFile, space: Mapping[str, Dimension], plan: Plan, exam: Exam) -> None:
    """Refuse options that do not go together."""

    for name in file.objectives:
        if name not in (known := [*SUMMARIES, *exam.metrics]):
            raise unknown("objective", name, known)
    if len(file.objectives) == 1:
        raise WqError("give two to four objectives, or none to search on the score")
    if file.sampler == "gp" and file.objectives:
        raise WqError("gp searches on the score alone; for several objectives, use tpe")
    if file.sampler != "pbt":
        return
    if file.repeats > 1 or file.objectives or not file.pruning.enabled:
        raise WqError(
            "pbt replaces trials by score, so it needs pruning, and no repeats or objectives"
        )
    if (file.pruning.grace + 1) * plan.checkpoint_every >= plan.iterations:
        raise WqError("pbt would replace no trial; lower pruning.grace or evaluation.every")
    for key in space:
        if plan.task.schema[key].structural or key.startswith(_INHERITED):
            raise WqError(f"pbt cannot vary {key}, which a trial inherits with its weights")


def _check_signs(source: str, task: Task, least: Settings, greatest: Settings) -> None:
    for term in task.rewards:
        key = f"reward.{term.name}"
        worst = min(least[key], greatest[key], key=lambda weight: term.sign * weight)
        if term.sign * worst < 0:
            kind, effect = ("reward", "punish") if term.sign > 0 else ("penalty", "reward")
            where = f"{source}: " if worst == task.schema[key].default else ""
            raise WqError(f"{where}{key} is a {kind}, and {worst:g} would {effect} it; negate it")


def _switched_off_by(task: Task, key: str, least: Settings, greatest: Settings) -> str | None:
    scaled = {f"noise.{term.name}": "noise.scale" for term in task.actor}
    scaled |= {f"reward.{term.name}.": f"reward.{term.name}" for term in task.rewards}
    for start, needed in (_NEEDS | scaled).items():
        if key.startswith(start) and not greatest.get(needed, True):
            return needed
    if key.startswith("push.interval_s") and not any(map(greatest.get, KICKS)):
        return "push.speed_m_s"
    for start, seconds in _WAITS_FOR.items():
        if key.startswith(start) and least.get(seconds, 0) >= greatest["episode_s"]:
            return "episode_s"
    if key.startswith("command.") and least.get("command.standing_fraction") == 1:
        return "command.standing_fraction"
    return None
