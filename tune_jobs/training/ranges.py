"""Randomisation that tunes itself: a range widens while the policy copes at its end.

Some of a trial's robots stand at each end, with no other stress added, and how they fare moves it.
Their tallies are kept inside the captured step. Engines take new physics only from the host, so the
ends move between iterations, and each robot keeps its place within the ranges.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wq_evaluators.suites.axes import AXES, stressed
from wq_tasks.arrays import assign, namespace, to_numpy
from wq_tasks.draws import Purpose, keys_for, uniform
from wq_tasks.env import Env
from wq_tasks.env.interface import Drawn
from wq_tasks.settings import Settings, range_key, start_up_keys
from wq_tasks.sims import sim_info
from wq_tasks.task import Task

# Ends move once in this much simulated time, by this factor where no robot failed.
_REVIEW_S, _GROWTH = 4.0, 1.15
# An end that fails badly comes back this many times as fast.
_FASTEST_RETREAT = 2.0
# Of the stressed robots, those that stand at an end.
_AT_ENDS = 0.3
# A robot follows its commands while its error is under this share of them. The error is smoothed,
# or a gait's sway and the learner's exploration would count.
_MOST_ERROR, _SMOOTHING_S = 0.6, 0.5
# How far a range of the task's own may go, as a multiple of its distance from nominal.
_OWN_REACH = 4.0
_PUSH, _PUSH_INTERVAL = "push.speed_m_s", "push.interval_s"


class End(NamedTuple):
    """An end goes from `start` to `limit` by equal factors of its distance from `pole`."""

    start: float
    limit: float
    pole: float

    @property
    def shrinks(self) -> bool:
        return abs(self.limit - self.pole) < abs(self.start - self.pole)

    def moved(self, value: float, steps: float) -> float:
        """Return `value` so many steps nearer the limit."""
        value = self.pole + (value - self.pole) * _GROWTH ** (-steps if self.shrinks else steps)
        return float(sorted([self.start, value, self.limit])[1])


def tuned_ends(task: Task, settings: Settings, sim: str) -> dict[str, End]:
    """Return the ends that may move, by key. First steps and limits are scaled to the robot."""
    model, nominal = task.robot.bare_model, task.nominal
    mass_kg, size_m = float(model.body_mass.sum()), float(model.stat.extent)
    # The distance from nominal to the pole, which is 0 where that is None, and the limit.
    usual: dict[str, tuple[float | None, float]] = {
        "physics.friction.low": (None, 0.05),
        "physics.motor_strength.low": (None, 0.05),
        "physics.added_mass_kg.high": (0.1 * mass_kg, 1.5 * mass_kg),
        "physics.com_shift_m.low": (-0.02 * size_m, -0.2 * size_m),
        "physics.com_shift_m.high": (0.02 * size_m, 0.2 * size_m),
        "noise.gyro_bias_rad_s.high": (0.1, 2.0),
        "noise.scale": (1.0, 10.0),
        _PUSH: (0.25, 5.0),
    }
    known = {range_key(key) for key in usual}
    for stem in start_up_keys(task.schema):
        if stem.startswith("delay."):
            usual[f"{stem}.high"] = (1.0, math.inf)
        # A draw for each part has no one end, and a joint's own losses are measured.
        elif not (stem in known or task.schema[f"{stem}.low"].parts or ".joint." in stem):
            for key, outward in ((f"{stem}.low", -1), (f"{stem}.high", 1)):
                if (past := settings[key] - nominal[key]) * outward > 0:
                    # A scale must not change its sign, whatever bounds its key was given.
                    least = settings[key] / 20 if settings[key] > 0 else -math.inf
                    usual[key] = (0.0, max(nominal[key] + _OWN_REACH * past, least))
    unfelt = {axis.key for axis in AXES.values() if not axis.felt(settings, task)}
    ends = {}
    for key, (lead, limit) in usual.items():
        setting, outward = task.schema[key], -1 if key.endswith(".low") else 1
        # A delay line that nobody uses is not filled, so it could not start in mid-episode.
        start = max(settings[key], 1) if key.startswith("delay.") else settings[key]
        limit = min(max(limit, setting.minimum), setting.maximum)
        pole = (
            0.0 if lead is None else outward * min(outward * start, outward * nominal[key]) - lead
        )
        is_idle = range_key(key) in unfelt or key.startswith(sim_info(sim).lacks)
        if (limit - start) * outward > 0 and not is_idle:
            ends[key] = End(start, limit, pole)
    return ends


class Tallies:
    """How each robot has fared since its ends last moved."""

    def __init__(self, env: Env) -> None:
        backend, n = env.sim.backend, env.sim.num_envs
        self._env = env
        # Episodes that ended, those that failed, and the sizes of the error and of the command.
        self._sums = backend.zeros(n, 4)
        self._error = backend.zeros(n, 3)
        # A slot's first episodes are cut short, which must not count as missing a goal.
        self._has_whole_episodes = backend.zeros(n, dtype=bool)

    def record(self) -> None:
        """Add the step just taken. This is captured."""
        env, last, view = self._env, self._env.last, self._env.view()
        xp, command = namespace(last.fell), view.episode.command
        failed = last.fell | last.blew_up
        ended = failed | last.arrived | last.timed_out
        if env.task.objective.arrived:
            failed = failed | (last.timed_out & self._has_whole_episodes)
            self._has_whole_episodes |= ended
        motion = xp.concatenate([view.com_lin_vel_b[:, :2], view.robot.base_ang_vel_b[:, 2:]], -1)
        rate = min(1.0, env.task.control_dt_s / _SMOOTHING_S)
        self._error += rate * (motion - command - self._error)
        assign(ended, self._error, 0.0)
        sizes = ((each * each).sum(-1) ** 0.5 for each in (self._error, command))
        self._sums += xp.stack([1.0 * ended, 1.0 * failed, *sizes], -1)

    def clear(self, rows: slice) -> None:
        for array in (self._sums, self._error, self._has_whole_episodes):
            array[rows] = 0

    def take(self, rows: slice) -> NDArray[np.float64]:
        """Return the sums (rows, 4), and start them again. Waits for the host."""
        sums = np.array(to_numpy(self._sums[rows]), float)
        self._sums[rows] = 0
        return sums


class Ranges:
    """One trial's ends. `values` has where each stands, before a delay is rounded."""

    def __init__(
        self,
        task: Task,
        sim: str,
        settings: Settings,
        seed: int,
        envs: int,
        variants: int,
        start: Settings,
    ) -> None:
        """The `envs` robots share `variants` physics. `start` is what earlier training reached."""
        self._settings = settings
        self._ends = ends = tuned_ends(task, settings, sim)
        self._whole = {key for key in ends if isinstance(task.schema[key].default, int)}
        self.values = {key: end.moved(start.get(key, end.start), 0) for key, end in ends.items()}
        iteration_s = settings["ppo.steps_per_env"] * task.control_dt_s
        self.every = max(1, round(_REVIEW_S / iteration_s))
        # Pushes come as often as a suite's, or the end would be of a stress that is seldom met.
        often = stressed(settings, {_PUSH: 0.0}, task)[_PUSH_INTERVAL] if _PUSH in ends else ()
        keys = (f"{_PUSH_INTERVAL}.low", f"{_PUSH_INTERVAL}.high")
        self._intervals = {key: min(s, settings[key]) for key, s in zip(keys, often, strict=False)}
        pulls = _pulls(seed, variants, len(ends), settings["randomise.share"])
        self._pulls = pulls[np.arange(envs) % variants].T

    @property
    def reached(self) -> dict[str, float]:
        """The keys that differ from the trial's own, as they stand."""
        ends = {k: round(x) if k in self._whole else x for k, x in self.values.items()}
        return ends | self._intervals

    def stress(self, drawn: Drawn) -> Drawn:
        """Return each robot's values (envs,), moved from what it drew towards the ends."""
        values: dict[str, NDArray[np.float64]] = {}
        pulls = dict(zip(self._ends, self._pulls, strict=True))
        for key, target in self.reached.items():
            name = stem if (stem := range_key(key)) in drawn else key
            own = values.get(name, drawn.get(name, self._settings[key]))
            pull = pulls[key if key in pulls else _PUSH]
            if key in self._ends and self._ends[key].shrinks:
                values[name] = own * (target / own) ** pull
            else:
                value = own + (target - own) * pull
                values[name] = np.rint(value) if key in self._whole else value
        return values

    def review(self, tallies: NDArray[np.float64]) -> None:
        """Move each end by how the robots at it have fared, which `Tallies.take` gave."""
        spare = 1 - self._settings["randomise.coping"]
        sums = (self._pulls == 1) @ tallies
        for (key, end), (ended, failed, error, asked) in zip(self._ends.items(), sums, strict=True):
            # In proportion, so that an end settles where `spare` fail, however few robots it has.
            steps = (spare * ended - failed) / max(spare * ended, 0.5)
            if asked:
                steps = min(steps, 5 * (1 - error / asked / _MOST_ERROR))
            self.values[key] = end.moved(self.values[key], max(steps, -_FASTEST_RETREAT))


def _pulls(seed: int, robots: int, ends: int, share: float) -> NDArray[np.float64]:
    """Return how far each robot is moved towards each end, (robots, ends) in 0 to 1.

    Ends are found one at a time, and no robot could bear them all at once. So the others get a few
    stresses each, which together are no more than one end's worth.
    """
    draw = uniform(keys_for(["ranges", seed], np.arange(robots)), Purpose.START_UP, ends + 1)
    pulls = draw[:, 1:] ** 4
    pulls *= draw[:, :1] / np.linalg.norm(pulls, axis=1, keepdims=True).clip(1e-12)
    pulls[round(share * robots) :] = 0
    at_ends = min(robots, ends * math.ceil(_AT_ENDS * share * robots / max(ends, 1)))
    pulls[:at_ends] = np.resize(np.eye(ends), (at_ends, ends))
    return np.asarray(pulls)
