"""A pack: several trials in one simulator and one learner. A lone trial is a pack of one."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tune_jobs.learning.stacked_ppo import LOSSES, StackedPPO
from tune_jobs.training.checkpoints import make_checkpoint
from tune_jobs.training.messages import Breakdown, Checkpoint, CurvePoint, Plan, Report, Trial
from tune_jobs.training.ranges import Ranges, Tallies
from wq_common.errors import WqError
from wq_tasks.arrays import Array, Backend
from wq_tasks.draws import keys_for
from wq_tasks.env import Env
from wq_tasks.env.seam import Simulator
from wq_tasks.settings import Settings
from wq_tasks.world import at_iteration, stage_starts


@dataclass
class _Member:
    trial: Trial
    iteration: int
    # Its robots' start-up draws follow from these.
    keys: NDArray[np.int64]
    curve: list[CurvePoint]
    ranges: Ranges | None


class Pack:
    """Slot k owns the simulator's rows k * envs onward. Trials come and go with no rebuild."""

    def __init__(self, plan: Plan, sim: Simulator, structure: Settings) -> None:
        """`structure` is the settings of any trial that is to join."""
        task = plan.task.as_learned(structure)
        self._plan, self._slots = plan, sim.num_envs // plan.envs
        self.env = Env(task, sim)
        device = sim.backend.torch_device or "cpu"
        widths = (task.contract.obs_width, task.critic_width, task.contract.action_width)
        self.learner = StackedPPO(self._slots, plan.envs, widths, structure, device, task.mirror)
        for slot in range(self._slots):
            self.learner.start(slot, structure, seed=0)
            self.learner.draw(slot, seed=0, iteration=0)
        self._members: dict[int, _Member] = {}
        # Each reward term, then falls, time-outs, blow-ups, arrivals and the terrain row.
        self._totals = torch.zeros(self._slots, len(task.rewards) + 5, device=device)
        self._tallies = Tallies(self.env) if "randomise.auto" in task.schema else None
        self._act = Backend(device).replayable(self._choose_actions)
        self._record = Backend(device).replayable(self._record_step)

    @property
    def iterations(self) -> dict[str, int]:
        return {member.trial.id: member.iteration for member in self._members.values()}

    def join(self, trial: Trial, curve: Sequence[CurvePoint] = ()) -> None:
        """`curve` is what the trial has learned in another pack since its last checkpoint."""
        slot = min(set(range(self._slots)) - set(self._members))
        self.learner.start(slot, trial.settings, trial.seed)
        iteration, tile_rows, reached = 0, None, self._plan.warm_ranges
        if trial.resume_from is not None:
            saved = torch.load(io.BytesIO(trial.resume_from), weights_only=True)
            self.learner.load(slot, saved)
            iteration, tile_rows = saved["iter"], saved["infos"]["tile_rows"].numpy()
            reached = saved["infos"].get("ranges", {})
        elif self._plan.warm_start is not None:
            self.learner.adopt(slot, self._plan.warm_start)
        keys = keys_for(["training", trial.seed, iteration], np.arange(self._plan.envs))
        settings = at_iteration(trial.settings, iteration)
        rows, ranges = self._rows(slot), None
        if self._tallies and settings["randomise.auto"] and settings["randomise.share"]:
            task, sim, envs = self.env.task, self._plan.sim, self._plan.envs
            variants = min(envs, self.env.sim.most_variants(stressed=True))
            ranges = Ranges(task, sim, settings, trial.seed, envs, variants, reached)
            self._tallies.clear(rows)
        self.env.configure(rows, settings, keys, tile_rows, ranges.stress if ranges else None)
        self._members[slot] = _Member(trial, iteration, keys, list(curve), ranges)

    def leave(self, *trial_ids: str) -> None:
        self._members = {s: m for s, m in self._members.items() if m.trial.id not in trial_ids}

    def move_out(self) -> list[tuple[Trial, Sequence[CurvePoint]]]:
        """Empty the pack, and return the arguments with which each member joins another."""
        moving: list[tuple[Trial, Sequence[CurvePoint]]] = []
        for slot, member in self._members.items():
            # With no curve, it is still as it joined, or as its last checkpoint has it.
            if curve := tuple(member.curve):
                self._checkpoint(slot)
            moving.append((member.trial, curve))
        self._members = {}
        return moving

    def iterate(self) -> list[Report]:
        """Train every member for one iteration. Those that finish or diverge leave."""
        for slot, member in self._members.items():
            trial = member.trial
            self.learner.draw(slot, trial.seed, member.iteration)
            self.learner.schedule(slot, trial.settings, member.iteration, self._plan.iterations)
            self._advance_world(self._rows(slot), member)
        occupied = np.isin(np.arange(self._slots), list(self._members)).repeat(self._plan.envs)
        self._totals.zero_()
        for _ in range(self.learner.steps):
            self._act()
            self.env.step(active=occupied)
            self._record()
        self.learner.update(self._by_slot(self.env.last.critic_obs))

        learner = self.learner
        extras = [learner.learning_rate, learner.action_std, learner.is_finite()]
        # The iteration's one wait for the device.
        table = torch.cat([self._totals, learner.losses, torch.stack(extras, 1)], 1).tolist()
        self.env.sim.check_health()
        reports = [self._report(slot, table[slot]) for slot in list(self._members)]
        return [report for report in reports if report is not None]

    def _advance_world(self, rows: slice, member: _Member) -> None:
        """Begin a stage of the commands, and move the ends of ranges, when either is due."""
        settings, ranges = member.trial.settings, member.ranges
        if is_new_stage := member.iteration in stage_starts(settings).values():
            self.env.retune(rows, at_iteration(settings, member.iteration))
        if ranges and self._tallies:
            if is_due := member.iteration % ranges.every == 0:
                ranges.review(self._tallies.take(rows))
            if is_due or is_new_stage:
                self.env.vary(rows, settings, member.keys, ranges.stress)

    def _rows(self, slot: int) -> slice:
        return slice(slot * self._plan.envs, (slot + 1) * self._plan.envs)

    def _by_slot(self, array: Array) -> Tensor:
        tensor: Tensor = torch.as_tensor(array).unflatten(0, (self._slots, -1))
        return tensor.float()

    def _choose_actions(self) -> None:
        last = self.env.last
        actions = self.learner.act(self._by_slot(last.actor_obs), self._by_slot(last.critic_obs))
        torch.as_tensor(self.env.action).copy_(actions.flatten(0, 1))

    def _record_step(self) -> None:
        last = self.env.last
        counted = (last.fell, last.timed_out, last.blew_up, last.arrived, self.env.episode.tile_row)
        counts = torch.stack([self._by_slot(array) for array in counted], 2)
        done, timed_out = counts[..., :4].sum(2), counts[..., 1]
        self.learner.process_env_step(self._by_slot(last.reward), done, timed_out)
        self._totals += torch.cat([self._by_slot(last.reward_terms), counts], 2).sum(1)
        if self._tallies:
            self._tallies.record()

    def _report(self, slot: int, row: list[float]) -> Report | None:
        plan, member = self._plan, self._members[slot]
        member.iteration += 1
        *statistics, finite = row
        ends = member.ranges.values if member.ranges else {}
        named = self._name_statistics(statistics) | {f"range/{key}": x for key, x in ends.items()}
        member.curve.append((member.iteration, named))
        is_last = member.iteration >= plan.iterations
        try:
            if not finite:
                raise WqError("its weights or losses are not finite")
            # Until the critic has warmed up, the actor is as it started, and no trial's result.
            has_learned = member.iteration > member.trial.settings["ppo.critic_warmup"]
            due = is_last or (has_learned and member.iteration % plan.checkpoint_every == 0)
            checkpoint = self._checkpoint(slot) if due else None
        except WqError as error:
            del self._members[slot]
            # Fresh weights stop the empty slot from resetting its robots on every step.
            self.learner.start(slot, member.trial.settings, seed=0)
            return Breakdown(member.trial.id, "diverged", f"iteration {member.iteration}: {error}")
        if is_last:
            del self._members[slot]
        return checkpoint

    def _name_statistics(self, row: list[float]) -> dict[str, float]:
        task = self._plan.task
        terms, rest = row[: len(task.rewards)], row[len(task.rewards) :]
        falls, time_outs, blow_ups, arrivals, tile_rows, *losses, rate, std = rest
        steps = self.learner.steps * self._plan.envs
        seconds = steps * task.control_dt_s
        arrival_rate = {"train/arrivals_per_minute": 60 * arrivals / seconds}
        return {
            "train/reward_per_s": sum(terms) / seconds,
            "train/falls_per_minute": 60 * falls / seconds,
            "train/time_outs_per_minute": 60 * time_outs / seconds,
            **(arrival_rate if task.objective.arrived else {}),
            "train/blow_ups": blow_ups,
            "train/terrain_row": tile_rows / steps,
            "train/learning_rate": rate,
            "train/action_std": std,
            **{f"loss/{name}": loss for name, loss in zip(LOSSES, losses, strict=True)},
            **{f"reward/{t.name}": x / seconds for t, x in zip(task.rewards, terms, strict=True)},
        }

    def _checkpoint(self, slot: int) -> Checkpoint:
        member, state = self._members[slot], self.learner.save(slot)
        rows = torch.as_tensor(self.env.episode.tile_row)[self._rows(slot)].to("cpu", torch.int16)
        activation = member.trial.settings["ppo.activation"]
        curve, member.curve = member.curve, []
        reached, ends = (member.ranges.reached, member.ranges.values) if member.ranges else ({}, {})
        made = make_checkpoint(
            self._plan, member.trial, state, activation, curve, reached, tile_rows=rows, ranges=ends
        )
        member.trial = replace(member.trial, resume_from=made.file)
        return made
