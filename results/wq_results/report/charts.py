"""The report's parts that an objective asks for: its chart of recipes, and one episode's plots."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from wq_common.legend import Chart, Legend, Measure
from wq_common.text import printable
from wq_results.ranking.entrants import Entrant, read_rows
from wq_results.ranking.standing import Standing
from wq_results.ranking.statistics import Floats
from wq_results.report import wording
from wq_results.report.drawing import (
    COLOURS,
    GREY,
    Curves,
    draw_curves,
    finish,
    panel_grid,
    shorten,
    styled,
)
from wq_results.report.wording import Grid
from wq_results.store.run import Run

_NUMBER = r"(-?\d+(?:\.\d+)?)"
_PALETTE = (*COLOURS, "#000000", "#999933")
_MOST_KEYS_IN_A_LABEL = 2


@dataclass(frozen=True)
class Plotted:
    """One episode's curves, panel by panel, against `seconds`."""

    caption: str
    seconds: Floats
    plots: Mapping[str, Curves]


# Plays a policy's first episode of a scenario again, if it can. Reports do not simulate.
type Replay = Callable[[Run, str, str], Plotted | None]


@dataclass(frozen=True)
class Comparison:
    """Each recipe's metrics, (seeds, levels), best recipe first.

    `usual` indexes a level, and `scenario` is that level's.
    """

    chart: Chart
    legend: Legend
    levels: list[float]
    usual: int
    scenario: str
    recipes: Mapping[str, Mapping[str, Floats]]

    @property
    def at(self) -> str:
        return f"at {self.levels[self.usual]:g}\N{NO-BREAK SPACE}{self.chart.unit}"

    @property
    def grid(self) -> Grid:
        main, *costs = map(self.legend.measure, [self.chart.metrics[-1], *self.chart.costs])
        rows = []
        for label, metrics in self.recipes.items():
            seeds = metrics[main.name][:, self.usual]
            rows.append(
                [
                    label,
                    str(len(seeds)),
                    *(_text(mean, main) for mean in metrics[main.name].mean(0)),
                    " to ".join(dict.fromkeys(_text(x, main) for x in (seeds.min(), seeds.max()))),
                    *(_text(metrics[cost.name][:, self.usual].mean(), cost) for cost in costs),
                ]
            )
        levels = (f"{level:g} {self.chart.unit}" for level in self.levels)
        usual = (f"{title} {self.at}" for title in ("seeds", *(cost.title for cost in costs)))
        return Grid([f"{main.title}, by recipe", "seeds", *levels, *usual], rows)


def compare_recipes(
    entrants: Sequence[Entrant], standings: Sequence[Standing]
) -> Comparison | None:
    """Return the results in the scenarios that the objective's chart names, if there are any."""
    legend, results = standings[0].legend, standings[0].scenarios
    if (chart := legend.chart) is None:
        return None
    pattern = re.compile(_NUMBER.join(map(re.escape, chart.scenarios.split("{}"))))
    found = sorted(
        (float(match[1]), index)
        for index, result in enumerate(results)
        if (match := pattern.fullmatch(result.scenario.name))
    )
    if not found:
        return None
    levels, places = map(list, zip(*found, strict=True))
    labels, groups = _labels(entrants, legend.rules), dict[str, list[Standing]]()
    recipe_of = {entrant.policy_id: entrant.recipe_id or entrant.policy_id for entrant in entrants}
    for standing in standings:
        groups.setdefault(recipe_of[standing.policy_id], []).append(standing)

    recipes: dict[str, dict[str, Floats]] = {}
    for seeds in sorted(groups.values(), key=lambda seeds: -np.mean([s.score for s in seeds])):
        label = labels.get(seeds[0].policy_id)
        label = label if label and label not in recipes else seeds[0].policy_name
        recipes[printable(label)] = {
            name: np.array(
                [[s.scenarios[i].metrics.get(name, math.nan) for i in places] for s in seeds]
            )
            for name in (*chart.metrics, *chart.costs)
        }
    usual = int(np.argmin(np.abs(np.subtract(levels, chart.usual))))
    return Comparison(chart, legend, levels, usual, results[places[usual]].scenario.name, recipes)


def _labels(entrants: Sequence[Entrant], defaults: Mapping[str, object]) -> dict[str, str]:
    """Name each policy's recipe by its contract's rules, and by the few keys that were swept."""
    labels: dict[str, str] = {}
    for run in {entrant.run for entrant in entrants}:
        rules = {
            row["policy_id"]: dict(json.loads(row["contract"]).get("rules", []))
            for row in read_rows(run, "policies")
            if row["contract"]
        }
        if any(rules.values()):
            for policy_id, own in rules.items():
                labels[policy_id] = ", ".join(map(str, {**defaults, **own}.values()))
        for trial in filter(lambda trial: trial["best_policy_id"], read_rows(run, "trials")):
            keys = [key for key in trial["swept"] or () if key not in defaults]
            if 0 < len(keys) <= _MOST_KEYS_IN_A_LABEL:
                named = (f"{key} {wording.setting(trial[key])}" for key in keys)
                rule = labels.get(trial["best_policy_id"])
                labels[trial["best_policy_id"]] = ", ".join(filter(None, [rule, *named]))
    return labels


def _text(value: float, measure: Measure) -> str:
    if math.isnan(value):
        return "-"
    return wording.percent(value) if measure.unit == "share" else wording.number(value)


@styled()
def comparison_figure(comparison: Comparison) -> bytes:
    """Each metric against the level, then the last against the first cost, seed by seed."""
    chart, usual, legend = comparison.chart, comparison.usual, []
    measures = [comparison.legend.measure(name) for name in chart.metrics]
    drawn = [(each, each.title, f"{chart.label} {chart.unit}", "") for each in measures]
    for name in chart.costs[:1]:
        title, label = (
            f"{measures[-1].title} {comparison.at}",
            comparison.legend.measure(name).title,
        )
        drawn.append((measures[-1], title, label, name))
    figure, panels = panel_grid(len(drawn), columns=3, height_in=3.4)
    for place, (recipe, metrics) in enumerate(comparison.recipes.items()):
        named = place < len(_PALETTE)
        colour, layer = _PALETTE[place] if named else GREY, max(100 - place, 1)
        for panel, (measure, _, _, cost) in zip(panels, drawn, strict=True):
            y = metrics[measure.name]
            if cost:
                panel.plot(metrics[cost][:, usual], y[:, usual], "o", color=colour, zorder=layer)
            else:
                panel.plot(comparison.levels, y.mean(0), ".-", color=colour, zorder=layer)
        if named:
            legend.append(Line2D([], [], color=colour, label=shorten(recipe, 36)))
    for panel, (measure, title, label, _) in zip(panels, drawn, strict=True):
        panel.set(title=title, xlabel=label)
        if measure.unit == "share":
            panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            panel.set_ylim(-0.03, 1.03)
    return finish(figure, legend)


@styled()
def episode_figure(episode: Plotted) -> bytes:
    figure, panels = panel_grid(len(episode.plots), columns=4, height_in=2.2)
    for panel, (label, curves) in zip(panels, episode.plots.items(), strict=True):
        draw_curves(panel, episode.seconds, curves)
        panel.set(ylabel=label, xlabel="seconds")
    return finish(figure, [])
