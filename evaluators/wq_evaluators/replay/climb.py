"""One climb, played again for the report."""

import numpy as np

from wq_common.errors import WqError
from wq_evaluators.judging.climbs import curves
from wq_evaluators.replay.episode import rerun
from wq_results.report.climbs import Climb
from wq_results.store.run import Run


def first_climb(run: Run, policy_id: str, scenario: str) -> Climb | None:
    """Return the first episode, or None if it needs Isaac Lab or a file that is gone."""
    if run.read("episodes", ["sim"], policy_id)["sim"][0].as_py() != "mujoco":
        return None
    try:
        played = rerun(run.root, policy_id, scenario, episode=0)
    except WqError:
        return None
    seconds = np.arange(played.trace.steps) * played.task.control_dt_s
    return Climb(played.caption, seconds, curves(played.trace, played.task))
