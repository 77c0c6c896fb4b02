"""Does the evaluator, given a trace's states, build the trace's observations?"""

import itertools
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cached_property

import numpy as np

from wq_evaluators.port.finding import Finding
from wq_evaluators.port.fitting import blame, differ, fit
from wq_onboard import frames
from wq_onboard.contract import History
from wq_onboard.wiring import Encoder, layout
from wq_tasks.arrays import Backend
from wq_tasks.sims.port_trace import Floats, PortTrace
from wq_tasks.task import Task
from wq_tasks.terms.records import Episode, RobotState, View
from wq_tasks.terrain.ground import Plane
from wq_tasks.terrain.surface import PlaneSurface

_HISTORIES = [
    History(*choice)  # type: ignore[arg-type]
    for choice in itertools.product(
        ("term", "time"), ("oldest_first", "newest_first"), ("repeat", "zeros")
    )
]
# Each of these makes the rest of its term's columns differ too, in ways that mean nothing.
_UPSTREAM = ("order", "history layout", "frame")


def compare_observations(task: Task, trace: PortTrace) -> Iterator[Finding]:
    replay = _Replay(task, trace)
    if task.contract.obs_width != trace.obs.shape[-1]:
        yield replay.width_finding()
        return
    if not trace.command.size and any("command" in (t.name, t.term) for t in task.actor):
        detail = "the environment does not tell its command, so its order and scale are unchecked"
        yield Finding("command", "unknown", detail, fault=False)
    if not (wrong := replay.wrong(task.history)):
        return
    history = min([task.history, *_HISTORIES], key=lambda each: len(replay.wrong(each)))
    if history != task.history:
        ours = asdict(task.history)
        changes = [f"{k}: {v}, not {ours[k]}" for k, v in asdict(history).items() if v != ours[k]]
        places = layout(task.contract.inputs, task.history)
        columns = sorted(places[index][0] for index in wrong)
        terms = dict.fromkeys(replay.owners[column].name for column in columns)
        yield Finding(", ".join(terms), "history layout", f"training has {'; '.join(changes)}")
    found: dict[str, dict[str, Finding]] = {}
    places = layout(task.contract.inputs, history)
    for index in replay.wrong(history):
        finding = replay.explain(index, places)
        found.setdefault(finding.term, {}).setdefault(finding.cause, finding)
    if not isinstance(task.terrain(task.nominal), Plane):
        for name in found.keys() & {term.name for term in task.actor if term.term == "height_scan"}:
            detail = "a trace does not hold its rough ground, so this is unchecked"
            found[name] = {"unknown": Finding(name, "unknown", detail, fault=False)}
    for causes in found.values():
        yield from [causes[cause] for cause in _UPSTREAM if cause in causes][:1] or causes.values()


class _Replay:
    """A column is one number of a frame, and an index is one of the observation."""

    def __init__(self, task: Task, trace: PortTrace) -> None:
        self._task, self._trace, self._inputs = task, trace, task.contract.inputs
        self._obs = trace.obs.reshape(-1, trace.obs.shape[-1])
        self.owners = [block for block in self._inputs for _ in range(block.width)]
        self._scales = np.concatenate([b.scale or np.ones(b.width) for b in self._inputs])
        self._labels = [
            f"{block.name}[{block.joints[i] if len(block.joints) == block.width else i}]"
            for block in self._inputs
            for i in range(block.width)
        ]
        self._view = self._rebuild()
        self._frames = np.concatenate(list(self._read_in_turn()))

    def wrong(self, history: History) -> list[int]:
        """Return the indices at which the evaluator's observation differs, under this history."""
        age = self._trace.age
        encode = Encoder(self._inputs, history, Backend(), age.shape[1])
        ours = np.concatenate(list(map(encode, self._frames.reshape(*age.shape, -1), age)))
        width = min(ours.shape[1], self._obs.shape[1])
        return list(np.flatnonzero(differ(ours[:, :width], self._obs[:, :width]).any(0)))

    def width_finding(self) -> Finding:
        ours, theirs = self._task.contract.obs_width, self._obs.shape[1]
        detail = f"training has {theirs} numbers, and this task {ours}"
        length, rest = divmod(theirs, len(self.owners))
        if not rest:
            return Finding("observations", "history layout", f"{detail}; its length is {length}")
        places = layout(self._inputs, self._task.history)
        if (first := [*self.wrong(self._task.history), theirs][0]) >= ours:
            return Finding(self.owners[-1].name, "width", f"{detail}; training goes on after it")
        return Finding(self.owners[places[first][0]].name, "width", f"{detail}; they part here")

    def explain(self, index: int, places: list[tuple[int, int]]) -> Finding:
        (column, lag), (sources, labels) = places[index], self._sources
        block, label, width = self.owners[column], self._labels[column], len(labels)
        likeliest = sorted(
            range(sources.shape[1]), key=lambda k: (k % width != column, k // width != lag)
        )
        found = fit(self._obs[:, index], sources, likeliest)
        is_list = block.joints or (block.term or block.name) in ("command", "last_action")
        is_vector = block.width == 3 and not is_list
        if found is None or (is_vector and found.source % width != column):
            if detail := is_vector and self._other_frame(column, places):
                return Finding(block.name, "frame", detail)
            if found is None:
                detail = f"{label} follows nothing that this task reads; is it another term?"
                return Finding(block.name, "unknown", detail)
        their_lag, source = divmod(found.source, width)
        if source != column:
            return Finding(block.name, "order", f"training has {labels[source]} at {label}")
        if their_lag != lag:
            detail = f"{label} is {their_lag} steps old in training where it is {lag} here"
            return Finding(block.name, "history layout", detail)
        scale = self._scales[column]
        cause, detail = blame(found, scale, 0.0, scale or 1.0)
        cause = "offset" if cause == "default pose" and not block.joints else cause
        return Finding(block.name, cause, f"{label}: {detail}")

    def _other_frame(self, column: int, places: list[tuple[int, int]]) -> str:
        """Say so if training's vector is this one in other axes, or at another point."""
        first = self.owners.index(self.owners[column])
        columns = [first, first + 1, first + 2]
        ours = self._frames[:, columns]
        # The newest frame tells as much as any.
        theirs = self._obs[:, [places.index((each, 0)) for each in columns]]
        with np.errstate(all="ignore"):
            theirs = theirs / self._scales[columns]
        if not differ(np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1)).any():
            return "training has the same vector in other axes"
        spin = self._view.robot.base_ang_vel_b
        along = ((theirs - ours) * spin).sum(1) / (1 + np.linalg.norm(spin, axis=1))
        if not differ(along, 0.0).any():
            return "training takes this velocity at another point of the base"
        return ""

    @cached_property
    def _sources(self) -> tuple[Floats, list[str]]:
        """Every column and joint reading, at every age that a history could hold, with names."""
        trace, robot = self._trace, self._view.robot
        present = np.concatenate([self._frames, robot.joint_pos, robot.joint_vel], -1)
        names = [joint.name for joint in self._task.robot.joints]
        labels = [f"the {what} of {name}" for what in ("angle", "speed") for name in names]
        age, robots = trace.age.reshape(-1, 1), trace.age.shape[1]
        lags = range(min(max(block.history for block in self._inputs) + 2, len(trace.age)))
        earlier = [np.where(age >= n, np.roll(present, n * robots, 0), np.nan) for n in lags]
        return np.concatenate(earlier, -1), self._labels + labels

    def _read_in_turn(self) -> Iterator[Floats]:
        """Yield each step's frame. A term may remember something of the steps before."""
        view, robots = self._view, self._trace.age.shape[1]
        memory = {name: np.zeros((robots, width)) for name, width in self._task.memory.items()}
        params = {key: values[:robots] for key, values in view.params.items()}
        for rows in np.arange(len(self._obs)).reshape(-1, robots):
            parts = {k: x[rows] for k, x in view.episode._asdict().items() if k != "memory"}
            episode = Episode(**parts, memory=memory)
            for kept in memory.values():
                kept[episode.age == 0] = 0
            robot = RobotState(*(part[rows] for part in view.robot))
            step = replace(view, robot=robot, episode=episode, params=params)
            yield np.concatenate([term.read(step) for term in self._task.actor], -1)

    def _rebuild(self) -> View:
        """Return all steps of all robots as one batch."""
        task, trace, rows = self._task, self._trace, self._trace.age.size

        def flat(array: Floats) -> Floats:
            return array.reshape(rows, -1)

        order = [trace.joints.index(joint.name) for joint in task.robot.joints]
        quat = flat(trace.base_quat_w)
        spin_b = frames.to_base(frames.rotation_matrix(quat), flat(trace.base_ang_vel_w))
        joints = (flat(array)[:, order] for array in (trace.joint_pos, trace.joint_vel))
        robot = RobotState(flat(trace.base_pos_w), quat, flat(trace.com_lin_vel_w), spin_b, *joints)
        action = trace.action.clip(-task.action_clip, task.action_clip)
        last, previous = (flat(np.roll(action, n, 0) * (trace.age >= n)[..., None]) for n in (1, 2))
        episode = Episode.blank(Backend(), rows, action.shape[-1])._replace(
            age=trace.age.ravel(),
            command=flat(trace.command) if trace.command.size else self._observed_command(),
            action=last,
            previous_action=previous,
        )
        params = {key: np.full(rows, x) for key, x in task.nominal.items() if np.isscalar(x)}
        return View(robot, episode, params, PlaneSurface(Plane()))

    def _observed_command(self) -> Floats:
        command, places = np.zeros((len(self._obs), 3)), layout(self._inputs, self._task.history)
        columns = [
            c for c, block in enumerate(self.owners) if "command" in (block.name, block.term)
        ]
        for axis, column in enumerate(columns[:3]):
            if self._scales[column] and (index := places.index((column, 0))) < self._obs.shape[1]:
                command[:, axis] = self._obs[:, index] / self._scales[column]
        return command
