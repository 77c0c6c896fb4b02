"""Runs one policy through a batch of episodes and records what happened."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wq_evaluators.hardware.motors import envelope_nm
from wq_evaluators.policies.policy import Policy
from wq_evaluators.suites.suite import Scenario, Suite
from wq_results.store.schema import Outcome
from wq_tasks.arrays import Array, Backend, namespace, to_numpy
from wq_tasks.draws import keys_for
from wq_tasks.env import Env
from wq_tasks.settings import parse
from wq_tasks.task import Task
from wq_tasks.terms.objectives import Effort, Floats, Signals, Trace
from wq_tasks.terms.records import Episode, RobotState, View
from wq_tasks.terrain.ground import Plane
from wq_tasks.terrain.surface import PlaneSurface

# Few enough for the arrays to stay in the cache.
_STEPS_AT_ONCE = 16


class EpisodeId(NamedTuple):
    """With the suite and the seed, this determines everything that the world does."""

    scenario: Scenario
    number: int


def roll_out(
    env: Env,
    policy: Policy,
    suite: Suite,
    seed: int,
    episodes: Sequence[EpisodeId],
    on_step: Callable[[], None] = lambda: None,
) -> Iterator[Trace]:
    """Play one episode in each row of `env`, and yield their traces in order."""
    _start(env, policy, suite, seed, episodes)
    backend, planned = env.sim.backend, to_numpy(env.episode.deadline).copy()
    memory = env.episode.memory
    widths = [signal.shape[1] for signal in _now(env)]
    ends, fields = np.cumsum(widths)[:-1], len(Signals._fields)
    record = np.zeros((planned.max(), len(episodes), sum(widths)), np.float32)
    steps, cause = np.zeros((2, len(episodes)), int)
    alive: NDArray[np.bool_] = np.ones(len(episodes), bool)
    fell, blew_up, arrived = ~alive, ~alive, ~alive
    action, hidden = np.zeros(env.action.shape), policy.start(len(episodes))

    with np.errstate(all="ignore"):
        for frame in record:
            on_step()
            frame[...] = to_numpy(namespace(env.action).concatenate(_now(env), -1))
            obs = to_numpy(env.last.actor_obs)[alive].astype(np.float32)
            action[alive], hidden[alive] = policy.step(obs, hidden[alive])
            result = env.step(backend.array(action), active=alive)
            steps += alive
            if (falling := alive & to_numpy(result.fell)).any():
                fell |= falling
                cause[falling] = to_numpy(env.fell_by)[falling].argmax(1)
            blew_up |= alive & to_numpy(result.blew_up)
            arrived |= alive & to_numpy(result.arrived)
            alive = ~(fell | blew_up | arrived) & (steps < planned)
            if not alive.any():
                break
        played = np.split(record[: steps.max()], ends, axis=2)
        _targets_to_effort(env, Signals(*played[:fields]), *played[fields : fields + 2])

    env.sim.check_health()
    task = env.task
    for row, episode in enumerate(episodes):
        # A copy gives every episode the same memory layout, and so the same rounding in sums.
        columns = np.split(record[: steps[row], row].copy(), ends, axis=1)
        outcome: Outcome = "blew_up" if blew_up[row] else "fell" if fell[row] else "completed"
        signals, (load, torque_nm, *kept) = columns[:fields], columns[fields:]
        yield Trace(
            signals=Signals(*signals),
            outcome=outcome,
            planned_steps=int(planned[row]),
            arrived=bool(arrived[row]),
            memory=dict(zip(memory, kept, strict=True)),
            settings=episode.scenario.settings,
            robot=task.robot,
            control_dt_s=task.control_dt_s,
            kneel_tilt_deg=task.kneel_tilt_deg,
            terrain=episode.scenario.terrain,
            effort=Effort(torque_nm[1:], load[1:]),
            fall_cause=task.falls[cause[row]].name if fell[row] else None,
        )


def still_trace(task: Task, scenario: Scenario, outcome: Outcome) -> Trace:
    """Return two steps of an upright robot at rest, to try an objective on."""
    backend, robot = Backend(), task.robot
    state = RobotState.at_rest(backend, 2, len(robot.joints))
    episode = Episode.blank(backend, 2, task.contract.action_width, task.memory)
    signals = _signals(View(state, episode, {}, PlaneSurface(Plane())))
    context = scenario.settings, robot, task.control_dt_s, task.kneel_tilt_deg
    effort = Effort(*np.zeros((2, 1, len(robot.joints))))
    return Trace(signals, outcome, 2, False, episode.memory, *context, Plane(), effort)


def episode_keys(
    suite: Suite, scenario: Scenario, seed: int, numbers: ArrayLike
) -> NDArray[np.int64]:
    return keys_for([suite.name, scenario.name, seed], numbers)


def _start(
    env: Env, policy: Policy, suite: Suite, seed: int, episodes: Sequence[EpisodeId]
) -> None:
    first, rules = 0, parse(env.task.schema, dict(policy.contract.rules))
    for _, group in groupby(episodes, key=lambda episode: episode.scenario.name):
        scenario = episodes[first].scenario
        keys = episode_keys(suite, scenario, seed, [episode.number for episode in group])
        env.configure(slice(first, first + len(keys)), {**scenario.settings, **rules}, keys)
        first += len(keys)


def _now(env: Env) -> tuple[Array, ...]:
    """Return a step's signals, the last and the mean target of the step before, and the memory."""
    targets = env.sim.targets
    return *_signals(env.view()), targets[:, -1], targets.mean(1), *env.episode.memory.values()


def _targets_to_effort(env: Env, signals: Signals, last: Floats, mean: Floats) -> None:
    """Overwrite the recorded targets (steps, N, joints) with the `Effort` that they led to.

    In the loop this would slow a light robot by a tenth.
    """
    drives, array, xp = env.sim.drives, env.sim.backend.array, namespace(env.action)
    for start in range(0, len(last) - 1, _STEPS_AT_ONCE):
        span = slice(start, start + _STEPS_AT_ONCE + 1)
        path, vel = array(signals.joint_pos[span]), array(signals.joint_vel[span][:-1])
        pos, moved = path[:-1], path[1:] - path[:-1]
        asked = drives.torque_nm(array(last[span][1:]), pos, vel)
        most, least = envelope_nm(drives, vel)
        load = xp.nan_to_num(asked / xp.where(asked > 0, most, -least))
        load = xp.where(asked >= most, 1.0, xp.where(asked <= least, -1.0, load))
        # Within its limits a servo is linear, so the mean of the states at which the physics steps
        # began gives the mean torque.
        midway = pos + moved * (1 - 1 / env.task.substeps) / 2
        torque = drives.torque_nm(array(mean[span][1:]), midway, moved / env.task.control_dt_s)
        last[span][1:], mean[span][1:] = to_numpy(load), to_numpy(torque)


def _signals(view: View) -> Signals:
    robot, episode = view.robot, view.episode
    return Signals(
        command=episode.command,
        com_lin_vel_b=view.com_lin_vel_b,
        base_ang_vel_b=robot.base_ang_vel_b,
        projected_gravity_b=view.projected_gravity_b,
        travel_m=episode.travel_m,
        base_pos_w=robot.base_pos_w,
        height_m=view.height_m[:, None],
        base_quat_w=robot.base_quat_w,
        joint_pos=robot.joint_pos,
        joint_vel=robot.joint_vel,
        last_action=episode.action,
    )
