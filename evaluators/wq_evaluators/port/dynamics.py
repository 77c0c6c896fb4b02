"""From a state of training's robot and its targets, does the judge's land where that one did?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wq_evaluators.port.finding import Finding
from wq_evaluators.port.gaps import FEWEST_STEPS, TOLERANCE, Gap, Gaps
from wq_evaluators.port.judge import compare_judge
from wq_evaluators.port.quantities import CAUSES, as_flown, in_order, quantities, same_bodies
from wq_evaluators.port.refitting import Change, refit, suspects
from wq_evaluators.port.stepping import Stepper, Steps, is_between_stops
from wq_tasks.sims.port_trace import Flights, Floats, Motion, PortTrace
from wq_tasks.task import Task

UNTESTED = "not tested"
_MOST_REFITS, _MOST_NAMED = 4, 6
# PhysX's own limit on a link's spin, which no robot of this kind nears.
_USUAL_LINK_SPIN = 99.0


def untested(why: str) -> Finding:
    return Finding("dynamics", UNTESTED, why, fault=False)


def compare_dynamics(task: Task, trace: PortTrace, known: list[Finding]) -> list[Finding]:
    """Return the `known` differences of the two robots, with those that only their motion shows.

    A known one that was a note becomes a fault if it explains a gap.
    """
    model = task.robot.model
    if trace.flights is None:
        return [*known, untested("the trace is of an earlier wq-lab; record it again")]
    if model.nv != 6 + len(trace.joints) or model.njnt != 1 + len(trace.joints):
        return [*known, untested("the model has ball joints, whose state a trace does not hold")]
    if trace.flights.opaque.any():
        name = trace.joints[trace.flights.opaque.argmax()]
        return [*known, untested(f"the actuator of {name} follows a law that no task file has")]
    replay = _Replay(task, trace, trace.flights)
    if replay.unseen:
        why = f"{', '.join(replay.unseen)} met a stop or another limb in nearly every flight"
        known = [*known, untested(why)]
    if trace.flights.engine.most_link_spin < _USUAL_LINK_SPIN:
        detail = f"PhysX brakes any that spins past {trace.flights.engine.most_link_spin:.3g} rad/s"
        detail += " (max_angular_velocity, in degrees), and the judge does not"
        known = [*known, Finding("links", "speed limit", detail, fault=False)]
    if len(replay.steps) < FEWEST_STEPS:
        return known
    if not (gaps := replay.gaps(replay.steps)):
        return [*known, *compare_judge(task, trace, replay.stepper, replay.unrandomised)]
    return list(replay.explain(gaps, known))


class _Replay:
    """The steps of the flights in which neither robot touched anything."""

    def __init__(self, task: Task, trace: PortTrace, flights: Flights) -> None:
        model = task.robot.model
        self._model, self._trace, self._flights = model, trace, flights
        self._places = [*trace.joints, *[model.body(1).name] * 2]
        self._ours = quantities(task.robot, trace.joints)
        self.stepper = Stepper(
            model, in_order(task.robot, trace.joints), flights.engine, trace.control_dt_s
        )
        count, length = flights.targets.shape[:2]
        flight, step = np.divmod(np.arange(count * length), length)
        self._drawn = {key: values[flight] for key, values in flights.drawn.items()}
        targets = np.choose(self.stepper.kinds, np.moveaxis(flights.targets, -1, 0))
        start, end = (Motion(*(x[flight, step + n] for x in flights.states)) for n in (0, 1))
        steps = Steps(
            start,
            end,
            # After a reset, a delayed actuator repeats the first target that it is sent.
            targets[flight[:, None], (step[:, None] + np.arange(1 - length, 1)).clip(0)],
            flights.manner[flight],
            as_flown(self._ours, model, trace, self._drawn),
        )
        # Training's own joints are the best guide to where its robot went between two states.
        theirs = {key: x for key, x in self._drawn.items() if not key.startswith("body")}
        free = self.stepper.land(replace(steps, build=steps.build | theirs))[1]
        free &= is_between_stops(steps.end.joint_pos, theirs)
        free &= np.isfinite(steps.end.joint_vel).all(1)
        self._drawn = {key: values[free] for key, values in self._drawn.items()}
        self.steps = steps[free]
        self._gaps = Gaps(self.steps, trace.control_dt_s, self._sticking())
        seen = np.array([(self.steps.manner == each).sum(0) for each in np.unique(flights.manner)])
        self.unseen = [
            n for n, x in zip(trace.joints, seen.max(0), strict=True) if x < FEWEST_STEPS
        ]

    @property
    def unrandomised(self) -> Steps:
        build = {key: np.repeat(x[None], len(self.steps), 0) for key, x in self._ours.items()}
        return replace(self.steps, build=build)

    def gaps(self, steps: Steps) -> list[Gap]:
        """Return those that are too wide."""
        worst = self._gaps.worst(self.stepper.land(steps)[0])
        return [gap for gap in worst if gap.share > TOLERANCE]

    def explain(self, gaps: list[Gap], known: list[Finding]) -> Iterator[Finding]:
        """Give our robot what is known of training's, and refit it for the gaps that remain."""
        names = list(dict.fromkeys(self._places[gap.place] for gap in gaps))
        steps, left = self.steps, gaps
        errors = self._gaps.errors(self.stepper.land(steps)[0])
        for finding in known:
            if (mended := self._with_theirs(steps, finding)) is not steps:
                before, errors = errors, self._gaps.errors(self.stepper.land(mended)[0])
                matters = not np.square(errors - before).mean(0).max() < (TOLERANCE / 5) ** 2
                steps, finding = mended, replace(finding, fault=finding.fault or matters)
            yield finding
        for _ in range(_MOST_REFITS):
            if not (left := self.gaps(steps)):
                break
            changes = list(suspects(self._model, self._trace.joints, left[0].place))
            change = refit(self.stepper, steps, self._gaps, left[0].place, changes)
            after = self.gaps(mended := change.applied_to(steps))
            if any(gap.place == left[0].place and gap.share > left[0].share / 2 for gap in after):
                break
            found = self._refitted(change)
            if not any(f.fault and (f.term, f.cause) == (found.term, found.cause) for f in known):
                yield found
            steps, left = mended, after
        more = f"; also {', '.join(names[1:_MOST_NAMED])}" if names[1:] else ""
        more += f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
        if left:
            more += f". No one quantity explains that of {self._places[left[0].place]}"
        detail = f"a step in the air, {gaps[0].manner}, ends {gaps[0].share:.0%} of its motion"
        yield Finding(names[0], "motion", f"{detail} from training's{more}")

    def _with_theirs(self, steps: Steps, finding: Finding) -> Steps:
        """Return the steps with training's value of what a finding is about, if that is known."""
        model, keys = self._model, [key for key in CAUSES if CAUSES[key] == finding.cause]
        pairs = {i: i for i, name in enumerate(self._trace.joints) if name == finding.term}
        if finding.cause in ("mass", "inertia"):
            keys, bodies = [*keys, "body_inertia"], same_bodies(model, self._trace)
            # Where links have been merged, one name is not one body.
            is_whole = len(bodies) == len(self._trace.bodies) == model.nbody - 1
            part = [b for b in bodies if model.body(model.body_weldid[b]).name == finding.term]
            pairs = {body: bodies[body] for body in part if is_whole}
        if not pairs or not keys or finding.cause == "centre of mass":
            return steps
        changed = {key: steps.build[key].copy() for key in keys}
        for key, values in changed.items():
            values[:, list(pairs)] = self._drawn[key][:, list(pairs.values())]
        is_same = all(np.allclose(steps.build[key], changed[key]) for key in keys)
        return steps if is_same else replace(steps, build=steps.build | changed)

    def _refitted(self, change: Change) -> Finding:
        key, (index, *axis), by = change
        name = self._model.body(index).name if "body" in key else self._places[index]
        here = self._ours[key][change.at]
        along = f" along {'xyz'[axis[0]]}" if axis else ""
        there = here + by if axis else max(here + by, 0)
        detail = f"training moves as if it were {there:.3g}{along}, and here it is {here:.3g}"
        return Finding("robot" if key == "gravity" else name, CAUSES[key], detail)

    def _sticking(self) -> Floats:
        """Return the speed that PhysX's static friction may take from a joint that nears rest."""
        dofs = [self._model.joint(name).dofadr[0] for name in self._trace.joints]
        impulse = self._drawn["static_friction_nm"] * self._trace.control_dt_s
        most = (
            impulse
            * self._model.dof_invweight0[dofs]
            * (self._flights.engine.integrator == "physx")
        )
        start, end = self.steps.start.joint_vel, self.steps.end.joint_vel
        nears = (start * end <= 0) | (np.minimum(abs(start), abs(end)) < 2 * most)
        return np.asarray(most * nears)
