"""The report's part on stair climbing: clearance by recipe, what it costs, and one climb."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from wq_common.text import printable
from wq_results.ranking.entrants import Entrant, read_rows
from wq_results.ranking.standing import Standing
from wq_results.ranking.statistics import Floats
from wq_results.report import wording
from wq_results.report.drawing import COLOURS, GREY, finish, panel_grid, shorten, styled
from wq_results.report.wording import Grid
from wq_results.store.run import Run

_STEP = re.compile(r"step_(\d+(?:\.\d+)?)cm")
_MEASURES = {"cleared": "cleared, by peak height", "cleared_strict": "cleared, held upright"}
# The height at which the paper compares power.
_USUAL_CM = 6
_PALETTE = (*COLOURS, "#000000", "#999933")
_MOST_KEYS_IN_A_LABEL = 2


@dataclass(frozen=True)
class Climb:
    """One episode's curves by label, against `seconds`."""

    caption: str
    seconds: ArrayLike
    curves: Mapping[str, ArrayLike]


# Plays a policy's first episode of a scenario again, if it can. Reports do not simulate.
type Replay = Callable[[Run, str, str], Climb | None]


@dataclass(frozen=True)
class Clearance:
    """Each recipe's metrics, (seeds, heights), best recipe first. `usual` indexes a height."""

    heights_cm: list[float]
    usual: int
    scenario: str
    recipes: Mapping[str, Mapping[str, Floats]]

    @property
    def grid(self) -> Grid:
        at = f"{self.heights_cm[self.usual]:g} cm"
        header = ["recipe", "seeds", *(f"{height:g} cm" for height in self.heights_cm)]
        rows = []
        for label, metrics in self.recipes.items():
            strict = metrics["cleared_strict"]
            seeds = strict[:, self.usual]
            powers = (metrics[name][:, self.usual] for name in ("mean_power_w", "torque_power_w"))
            rows.append(
                [
                    label,
                    str(len(strict)),
                    *map(wording.percent, strict.mean(0)),
                    f"{wording.percent(seeds.min())}-{wording.percent(seeds.max())}",
                    *(f"{watts.mean():.0f}" for watts in powers),
                ]
            )
        return Grid([*header, f"seeds at {at}", f"W at {at}", "W, by torque"], rows)


def read_clearance(entrants: Sequence[Entrant], standings: Sequence[Standing]) -> Clearance | None:
    """Return the results in scenarios named like `step_6cm`, or None if there are none."""
    steps = sorted(
        (float(match[1]), index)
        for index, result in enumerate(standings[0].scenarios)
        if (match := _STEP.fullmatch(result.scenario.name)) and "cleared" in result.metrics
    )
    if not steps:
        return None
    labels, groups = _labels(entrants), dict[str, list[Standing]]()
    recipe_of = {entrant.policy_id: entrant.recipe_id or entrant.policy_id for entrant in entrants}
    for standing in standings:
        groups.setdefault(recipe_of[standing.policy_id], []).append(standing)

    recipes: dict[str, dict[str, Floats]] = {}
    for seeds in sorted(groups.values(), key=lambda seeds: -np.mean([s.score for s in seeds])):
        label = labels.get(seeds[0].policy_id)
        label = label if label and label not in recipes else seeds[0].policy_name
        recipes[printable(label)] = {
            name: np.array(
                [[s.scenarios[index].metrics[name] for _, index in steps] for s in seeds]
            )
            for name in (*_MEASURES, "mean_power_w", "torque_power_w")
        }
    heights = [height for height, _ in steps]
    usual = int(np.argmin(np.abs(np.subtract(heights, _USUAL_CM))))
    scenario = standings[0].scenarios[steps[usual][1]].scenario.name
    return Clearance(heights, usual, scenario, recipes)


def _labels(entrants: Sequence[Entrant]) -> dict[str, str]:
    """Name each policy's recipe by its thrust rule, or by the few keys that were swept."""
    labels: dict[str, str] = {}
    for run in {entrant.run for entrant in entrants}:
        rules = {
            row["policy_id"]: json.loads(row["contract"]).get("rules", [])
            for row in read_rows(run, "policies")
        }
        if any(rules.values()):
            labels |= {name: str(own[0][1]) if own else "learned" for name, own in rules.items()}
        for trial in filter(lambda trial: trial["best_policy_id"], read_rows(run, "trials")):
            keys = [key for key in trial["swept"] or () if not key.startswith("policy.")]
            if 0 < len(keys) <= _MOST_KEYS_IN_A_LABEL:
                named = (f"{key} {wording.setting(trial[key])}" for key in keys)
                rule = labels.get(trial["best_policy_id"])
                labels[trial["best_policy_id"]] = ", ".join(filter(None, [rule, *named]))
    return labels


@styled()
def clearance_figure(clearance: Clearance) -> bytes:
    """Both measures against the step's height, then the strict one against power, seed by seed."""
    figure, (*by_height, by_power) = panel_grid(3, columns=3, height_in=3.4)
    legend, usual = [], clearance.usual
    for place, (label, metrics) in enumerate(clearance.recipes.items()):
        named = place < len(_PALETTE)
        colour, layer = _PALETTE[place] if named else GREY, max(100 - place, 1)
        for panel, name in zip(by_height, _MEASURES, strict=True):
            panel.plot(
                clearance.heights_cm, metrics[name].mean(0), ".-", color=colour, zorder=layer
            )
        watts, strict = metrics["mean_power_w"][:, usual], metrics["cleared_strict"][:, usual]
        by_power.plot(watts, strict, "o", markersize=5, color=colour, zorder=layer)
        if named:
            legend.append(Line2D([], [], color=colour, label=shorten(label, 36)))
    for panel, title in zip(by_height, _MEASURES.values(), strict=True):
        panel.set(title=title, xlabel="step height, cm")
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    by_power.set(
        title=f"held upright at {clearance.heights_cm[usual]:g} cm", xlabel="mean power, W"
    )
    for panel in (*by_height, by_power):
        panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        panel.set_ylim(-0.03, 1.03)
    return finish(figure, legend)


@styled()
def climb_figure(climb: Climb) -> bytes:
    figure, panels = panel_grid(len(climb.curves), columns=4, height_in=2.2)
    for panel, (label, values) in zip(panels, climb.curves.items(), strict=True):
        panel.plot(climb.seconds, values, color=COLOURS[0], linewidth=1.2)
        panel.set(title=label, xlabel="seconds")
    return finish(figure, [])
