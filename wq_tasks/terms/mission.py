"""What a task with a goal adds to an episode."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from wq_tasks.arrays import Array
from wq_tasks.terms.records import View


@dataclass(frozen=True)
class Mission:
    """Arriving ends an episode, and moves its robot up the curriculum. Any other end moves it down.

    Attributes:
        memory: The width of each array that it keeps in `Episode.memory`.
        start: Given a mask (N,) of robots that have just spawned.
        steer: May change `Episode.action`. Given the control period, in seconds.
        advance: Follows each step, given the joints' torques and the period. Returns who arrived.
    """

    memory: Mapping[str, int]
    start: Callable[[View, Array], None]
    steer: Callable[[View, float], None]
    advance: Callable[[View, Array, float], Array]
