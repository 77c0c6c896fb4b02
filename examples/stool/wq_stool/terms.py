"""The commanded height, and the running sum of the error. Both live in the episode's memory."""

from wq_tasks import event, observation, remembers, reward
from wq_tasks.arrays import Array, assign
from wq_tasks.draws import Purpose, uniform
from wq_tasks.terms.events import between
from wq_tasks.terms.records import Params, StepEffects, View

_MOST_SUM_M_S = 0.02


def commanded_height_m(params: Params, keys: Array) -> Array:
    """Return (N,). An episode's key decides it, so every policy is given the same commands."""
    return between(params, "goal.height_m", uniform(keys, Purpose.GOAL, 1)[:, 0])


@event("reset")
@remembers(goal_m=1)
def draw_height(view: View, mask: Array) -> None:
    goal_m = commanded_height_m(view.params, view.episode.key)
    assign(mask, view.episode.memory["goal_m"], goal_m[:, None])


@event("after_step")
@remembers(error_sum_m_s=1)
def sum_error(view: View, torque_nm: Array, control_dt_s: float) -> None:
    """As in a PI controller, the sum lets a policy make up for a load that it cannot see."""
    total = view.episode.memory["error_sum_m_s"]
    total[...] = (total + seat_error(view) * control_dt_s).clip(-_MOST_SUM_M_S, _MOST_SUM_M_S)


@observation
def seat_error(view: View) -> Array:
    return view.episode.memory["goal_m"] - view.height_m[:, None]


@observation
def seat_error_sum(view: View) -> Array:
    return view.episode.memory["error_sum_m_s"]


@reward
def off_height(view: View, step: StepEffects) -> Array:
    return abs(seat_error(view)[:, 0])
