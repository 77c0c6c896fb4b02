"""The columns that every episode has, whatever the objective, as far as they suit the robot."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from wq_common.legend import Measure
from wq_evaluators.hardware import gait, motors
from wq_evaluators.hardware.feet import Feet
from wq_tasks.task import Task
from wq_tasks.terms.objectives import COMMAND_AXES, Trace, command_ranges, velocities

# A command counts above this share of the largest, and in any case above so many m/s or rad/s.
_TELLING_SHARE, _TELLING = 0.3, 0.3
# Less says nothing of a gait, or of a response.
_SHORTEST_S = 1.0
# With no commands, a robot is under way in an episode that ends this far from its start.
_JOURNEY_M = 0.5
# One that stays put is charged as if it crept, so that its cost is high but finite.
_CREEP_M_S = 0.05

_TRANSPORT = Measure("transport_cost", "cost of transport")
_RESPONSES = tuple(
    Measure(f"{axis}_response", f"{axis} response", "", None)
    for axis in ("forward", "sideways", "yaw")
)


@dataclass(frozen=True, eq=False)
class Gauges:
    """What is measured on one task's robot."""

    task: Task
    motors: motors.Motors
    feet: Feet | None

    @property
    def measures(self) -> list[Measure]:
        keys = (f"command.{name}.high" for name in COMMAND_AXES)
        asked = [m for m, key in zip(_RESPONSES, keys, strict=True) if key in self.task.schema]
        return [*asked, _TRANSPORT, *motors.MEASURES, *(gait.MEASURES if self.feet else ())]

    def read(self, trace: Trace) -> dict[str, float | str | None]:
        """Return the columns that this episode can tell. One that blew up tells none."""
        if trace.outcome == "blew_up":
            return {"fall_cause": "blew_up"}
        row = {"fall_cause": trace.fall_cause, **self.motors.measure(trace)}
        command, fewest = trace.signals.command, _SHORTEST_S / trace.control_dt_s
        least = np.minimum(_TELLING_SHARE * abs(command_ranges(trace.settings)).max(1), _TELLING)
        asked = abs(command) > least
        for axis, actual in enumerate(velocities(trace).T):
            if len(wanted := command[asked[:, axis], axis]) >= fewest:
                along = actual[asked[:, axis]] * np.sign(wanted)
                row[_RESPONSES[axis].name] = along.sum() / abs(wanted).sum()

        travelling = np.hypot(command[:, 0], command[:, 1]) > least[:2].max()
        if not self.task.takes_commands:
            travelling[:] = np.hypot(*trace.signals.travel_m[-1]) > _JOURNEY_M
        if travelling.sum() >= fewest:
            row[_TRANSPORT.name] = self._transport_cost(trace, travelling[:-1])
        if self.feet and (walking := travelling | asked[:, 2]).sum() >= fewest:
            row |= gait.measure_gait(self.feet, *self.feet.follow(trace), walking, trace)
        return {name: float(v) if isinstance(v, np.floating) else v for name, v in row.items()}

    def _transport_cost(self, trace: Trace, steps: gait.Flags) -> float | None:
        own = self.task.objective.power_w
        if own is None and trace.robot.rotors:
            return None
        power_w = own(trace)[:-1] if own else motors.joint_power_w(trace)
        strides_m = np.hypot(*np.diff(trace.signals.travel_m, axis=0).T)
        speed_m_s = max(float(strides_m[steps].mean()) / trace.control_dt_s, _CREEP_M_S)
        return float(power_w[steps].mean()) / (trace.robot.weight_n * speed_m_s)


@lru_cache(maxsize=8)
def gauges_of(task: Task) -> Gauges:
    return Gauges(task, motors.Motors.of(task.robot), Feet.of(task.robot))
