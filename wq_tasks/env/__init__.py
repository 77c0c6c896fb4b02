"""Task x Simulator: a batched environment whose every row has settings of its own."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wq_onboard.wiring import Encoder
from wq_tasks.arrays import Array, assign, maybe_any, namespace
from wq_tasks.draws import Purpose, draw_start_up, keys_for, next_keys, uniform
from wq_tasks.env.interface import Actuators, Drawn, Sensors
from wq_tasks.env.seam import Simulator
from wq_tasks.env.touch import Touches
from wq_tasks.settings import Settings, term_keys
from wq_tasks.task import Task
from wq_tasks.terms import events
from wq_tasks.terms.records import Episode, StepEffects, View
from wq_tasks.terms.terminations import Termination
from wq_tasks.terrain.surface import surface

type Stress = Callable[[Drawn], Drawn]


class Transition(NamedTuple):
    """The result of a step. Arrays are (N,) unless noted, and the next step overwrites them.

    Rows that ended have been reset: their observations open the next episode. The rest describes
    the step that ended them.
    """

    actor_obs: Array  # (N, width)
    critic_obs: Array  # (N, width); training only
    reward: Array  # training only
    reward_terms: Array  # (N, terms), weighted; training only
    fell: Array
    blew_up: Array
    timed_out: Array
    arrived: Array


class Env:
    """Steps all rows together. Nothing in a step waits for the host or couples two rows."""

    def __init__(
        self, task: Task, sim: Simulator, *, training: bool = True, auto_reset: bool = True
    ) -> None:
        """Outside `training` there is no reward, critic or curriculum.

        Without `auto_reset`, a row that ends keeps its last state unless that is a blown-up one.
        """
        self.task, self.sim = task, sim
        self._training, self._auto_reset = training, auto_reset
        if training:
            task.require_rewards()
        backend, n, actions = sim.backend, sim.num_envs, task.contract.action_width
        self.surface = surface(sim.terrain, backend)
        self._keys, self._start_up_keys = term_keys(task.schema)
        self._values = backend.zeros(len(self._keys), n)
        self._start_up_values = backend.zeros(len(self._start_up_keys), n)
        rows = (*self._values, *self._start_up_values)
        self.params = dict(zip(self._keys + self._start_up_keys, rows, strict=True))
        self.episode = Episode.blank(backend, n, actions, task.memory)
        self.last = Transition(
            backend.zeros(n, task.contract.obs_width),
            backend.zeros(n, task.critic_width),
            backend.zeros(n),
            backend.zeros(n, len(task.rewards)),
            *(backend.zeros(n, dtype=bool) for _ in range(4)),
        )
        self.action = backend.zeros(n, actions)
        self._bad_action = backend.zeros(n, dtype=bool)
        self._moved = backend.zeros(n, dtype=bool)
        # Outside training: which of the task's ways to fall held in the last step, (N, falls).
        self.fell_by = backend.zeros(n, len(task.falls), dtype=bool)
        self._steps_down = {t.name: backend.zeros(n, dtype=int) for t in task.falls if t.held_s}
        self._stance = events.Stance.of(task.robot, backend)
        self._commands = events.Commands(backend, n, task.control_dt_s)
        present = [replace(term.input, history=1) for term in task.actor + task.privileged]
        self._encode_critic = Encoder(present, task.history, backend, n)
        self._actuators = Actuators(task, backend, n)
        self._sensors = Sensors(task, backend, n)
        needs = [need for need, judged in task.needs.items() if training or judged]
        self._touches = Touches(task, sim, needs)
        self._act = backend.replayable(self._apply_action)
        self._finish = backend.replayable(self._finish_step)
        # Rows that nobody has claimed must still hold a valid robot.
        self.configure(slice(0, n), task.nominal, keys_for("idle", np.arange(n)))

    def configure(
        self,
        rows: slice,
        settings: Settings,
        keys: NDArray[np.int64],
        tile_rows: NDArray[np.integer] | None = None,
        stress: Stress | None = None,
    ) -> None:
        """Give `rows` new settings and start the episodes that `keys` determine.

        `tile_rows` restores a curriculum, and `stress` is as in `vary`. Other rows are untouched.
        This waits for the host, so keep it out of the hot loop.
        """
        backend, episode = self.sim.backend, self.episode
        self.retune(rows, settings)
        self.vary(rows, settings, keys, stress)

        row_draw, column_draw, time_draw = uniform(keys, Purpose.PLACEMENT, 3).T
        if tile_rows is None:
            climbing = self._training and settings.get("terrain.curriculum", False)
            tile_rows = row_draw * math.ceil(self.surface.rows / (2 if climbing else 1))
        episode.key[rows] = backend.array(keys)
        episode.tile_row[rows] = backend.array(tile_rows.astype(int))
        episode.tile_column[rows] = backend.array(self.sim.terrain.deal(settings, column_draw))

        self._moved[...] = False
        self._moved[rows] = True
        self._reset(self._moved)
        self._open_step()
        self.sim.write(self._moved)
        if self._training and self._auto_reset:
            # Spreading the first time-outs keeps a slot's episodes out of phase.
            steps = settings["episode_s"] / self.task.control_dt_s
            episode.deadline[rows] = backend.array(1 + (time_draw * steps).astype(int))

    def retune(self, rows: slice, settings: Settings) -> None:
        """Give `rows` new values of the keys that terms see as they are set. Episodes go on."""
        numbers = [[self.task.schema[key].number(settings[key])] for key in self._keys]
        self._values[:, rows] = self.sim.backend.array(numbers)

    def vary(
        self, rows: slice, settings: Settings, keys: NDArray[np.int64], stress: Stress | None
    ) -> None:
        """Give `rows` the robots that `keys` draw at start-up. Episodes go on.

        `stress` returns values (rows,) to use in place of those drawn, of `noise.scale`, or of
        keys that terms see as they are set.
        """
        backend = self.sim.backend
        most = self.sim.most_variants(stressed=stress is not None) if self._training else None
        variant_keys = np.resize(keys[:most], len(keys))
        drawn = draw_start_up(self.task.schema, settings, variant_keys)
        drawn |= stress(drawn) if stress else {}
        seen = [drawn[key] for key in self._start_up_keys]
        self._start_up_values[:, rows] = backend.array(np.array(seen, float))
        for key in drawn.keys() & self._keys:
            self.params[key][rows] = backend.array(drawn[key])
        self.sim.set_physics(rows, drawn)
        self._actuators.configure(rows, drawn)
        noise = np.reshape({**settings, **drawn}["noise.scale"], (-1, 1))
        self._sensors.configure(rows, {**settings, "noise.scale": noise}, drawn, variant_keys)

    def step(self, action: Array | None = None, active: Array | None = None) -> Transition:
        """Advance by one control step with `action` (N, actions), by default `self.action`.

        The simulator may skip rows where `active` (N,) is false.
        """
        if action is not None:
            self.action[...] = action
        self._act()
        self.sim.step(active)
        self._finish()
        self.sim.write(self._moved)
        return self.last

    def view(self) -> View:
        return View(self.sim.state, self.episode, self.params, self.surface, self._touches.senses)

    def _apply_action(self) -> None:
        xp, episode, clip = namespace(self.action), self.episode, self.task.action_clip
        # A NaN must not reach the solver, where it would slow or freeze other rows.
        finite = xp.isfinite(self.action)
        self._bad_action[...] = ~finite.all(-1)
        episode.previous_action[...] = episode.action
        episode.action[...] = xp.where(finite, self.action, 0.0).clip(-clip, clip)
        for event in self.task.events.before_step:
            event(self.view())
        self._actuators.drive(self.sim, episode)

    def _finish_step(self) -> None:
        task, episode, last, view = self.task, self.episode, self.last, self.view()
        episode.age[...] += 1
        episode.travel_m[...] += view.robot.com_lin_vel_w[:, :2] * task.control_dt_s
        speed_m_s = namespace(self.action).hypot(episode.command[:, 0], episode.command[:, 1])
        episode.commanded_m[...] += speed_m_s * task.control_dt_s
        self._touches.advance(view)
        torque_nm = self.sim.torque_nm() if self._training or task.events.after_step else None
        for event in task.events.after_step:
            event(view, torque_nm)
        ways = [self._has_fallen(term, view) for term in task.falls]
        fallen = reduce(operator.or_, ways)
        if not self._training:
            self.fell_by[...] = namespace(fallen).stack(ways, -1)
        last.blew_up[...] = view.blew_up | self._bad_action
        last.fell[...] = fallen & ~last.blew_up
        failed = last.fell | last.blew_up
        if arrived := task.objective.arrived:
            last.arrived[...] = arrived(view) & ~failed
        ended = failed | last.arrived
        last.timed_out[...] = (episode.age >= episode.deadline) & ~ended
        if self._training:
            self._reward(view, torque_nm, failed)

        self._moved[...] = ended | last.timed_out if self._auto_reset else last.blew_up
        if maybe_any(self._moved):
            if self._training and "terrain.curriculum" in self.params:
                moves = (last.arrived, ~last.arrived) if arrived else events.by_distance(episode)
                events.change_rows(view, self._moved & ~last.blew_up, *moves)
            assign(self._moved, episode.key, next_keys(episode.key))
            self._reset(self._moved)
        self._open_step()

    def _has_fallen(self, term: Termination, view: View) -> Array:
        if not term.held_s:
            return term.test(view)
        steps = self._steps_down[term.name]
        steps[...] = (steps + 1) * term.test(view)
        return steps >= max(1, round(term.held_s / self.task.control_dt_s))

    def _reward(self, view: View, torque_nm: Array, failed: Array) -> None:
        task, sim, xp = self.task, self.sim, namespace(failed)
        joint_acc = (view.robot.joint_vel - sim.earlier_joint_vel) / task.physics_dt_s
        effects = StepEffects(torque_nm, joint_acc, failed, self.last.arrived)
        weighted = [
            self.params[f"reward.{term.name}"] * term.value(view, effects) for term in task.rewards
        ]
        self.last.reward_terms[...] = xp.stack(weighted, -1) * task.control_dt_s
        assign(self.last.blew_up, self.last.reward_terms, 0.0)
        self.last.reward[...] = self.last.reward_terms.sum(-1)

    def _reset(self, mask: Array) -> None:
        episode = self.episode
        events.spawn(self.view(), mask, self._stance)
        deadline = events.steps_in(self.params["episode_s"], self.task.control_dt_s)
        assign(mask, episode.deadline, deadline)
        counters = (episode.age, episode.next_push, episode.travel_m, episode.commanded_m)
        for memory in (
            *counters,
            *self._steps_down.values(),
            *([episode.all_memory] if episode.memory else []),
            episode.action,
            episode.previous_action,
        ):
            assign(mask, memory, 0)
        self._touches.forget(mask)
        for event in self.task.events.reset:
            event(self.view(), mask)

    def _open_step(self) -> None:
        """Apply the events due at each row's age, then observe. Doing it twice changes nothing."""
        task, view, xp = self.task, self.view(), namespace(self.action)
        if task.takes_commands:
            self._commands(view)
        events.push(view, self._moved, task.control_dt_s)
        self.surface.wrap(view.robot.base_pos_w, self._moved)
        self.sim.restarted[...] = self.episode.age == 0

        true_values = xp.concatenate([term.read(view) for term in task.actor], -1)
        self.last.actor_obs[...] = self._sensors.read(true_values, self.episode)
        if self._training:
            privileged = [term.read(view) for term in task.privileged]
            frame = xp.concatenate([true_values, *privileged], -1)
            self.last.critic_obs[...] = self._encode_critic(frame, self.episode.age)
