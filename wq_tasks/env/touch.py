"""Keeps up the contact readings that a task's terms need."""

from collections.abc import Sequence
from itertools import accumulate, chain

from wq_tasks.arrays import Array, assign, namespace
from wq_tasks.env.seam import Simulator
from wq_tasks.task import Task
from wq_tasks.terms.contacts import Need, Senses
from wq_tasks.terms.records import View


class Touches:
    def __init__(self, task: Task, sim: Simulator, needs: Sequence[Need]) -> None:
        groups = list(dict.fromkeys(need.touches for need in needs))
        sim.watch(tuple(chain(*groups)))
        starts = dict(zip(groups, accumulate(map(len, groups), initial=0), strict=False))
        readings = {
            need: sim.contact_force_w[:, :, starts[need.touches] :][:, :, : len(need.parts)]
            if need.kind == "force"
            else need.blank(sim.backend, sim.num_envs, task.substeps)
            for need in needs
        }
        self.senses = Senses(sim.com_b, readings, sim.locate)
        self._timings = [(need, readings[need]) for need in needs if need.kind == "timing"]
        self._peaks = [(need, readings[need]) for need in needs if need.kind == "peak"]
        self._arrays = [sim.contact_force_w] if needs else []
        self._arrays += [array for _, timing in self._timings for array in timing]
        self._arrays += [peak for _, peak in self._peaks]
        self._physics_dt_s = task.physics_dt_s

    def advance(self, view: View) -> None:
        """Take in the control step that has just been simulated."""
        # Before the timings, so that a peak lasts through the step of its touchdown.
        for need, peak_m in self._peaks:
            xp, height_m = namespace(peak_m), view.clearance_m(need.parts, need.radius_m)
            so_far = xp.where(view.timing(need.parts).touchdown, 0.0, peak_m)
            touching = view.contact(need.parts).touching
            peak_m[...] = xp.where(touching, so_far, xp.maximum(so_far, height_m))
        for need, timing in self._timings:
            timing.advance(view.contact(need.parts, need.against), self._physics_dt_s)

    def forget(self, mask: Array) -> None:
        for array in self._arrays:
            assign(mask, array, False if array.itemsize == 1 else 0.0)
