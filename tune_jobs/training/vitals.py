"""How a trial is doing in training, in the few numbers that its progress shows."""

import math
import statistics
from dataclasses import dataclass
from typing import Self

from tune_jobs.training.messages import Checkpoint

# One iteration may end too few episodes to say much.
_ITERATIONS = 10


@dataclass(frozen=True)
class Vitals:
    """Over the last iterations before a checkpoint. `falls` is a share of the episodes that ended.

    It and `episode_s` are None if none did.
    """

    reward_per_s: float
    episode_s: float | None = None
    falls: float | None = None

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        recent = [values for _, values in checkpoint.curve[-_ITERATIONS:]]

        def mean(name: str) -> float:
            return statistics.fmean(values.get(f"train/{name}", 0.0) for values in recent)

        falls, *others = (mean(f"{end}_per_minute") for end in ("falls", "time_outs", "arrivals"))
        if not (ends := falls + sum(others)):
            return cls(mean("reward_per_s"))
        # Time over ends would exceed the limit in a stretch that happens to end few episodes.
        training = checkpoint.policy.training
        most_s = training.settings.get("episode_s", math.inf) if training else math.inf
        return cls(mean("reward_per_s"), min(60 / ends, most_s), falls / ends)

    def __str__(self) -> str:
        reward = f"reward {self.reward_per_s:.3g} a second"
        if self.falls is None:
            return f"{reward}, no episode ended"
        return f"{reward}, episodes of {self.episode_s:.1f} s, {self.falls:.0%} falls"
