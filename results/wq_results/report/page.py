"""Gathering a run's tables and figures into the report's page."""

import base64
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from wq_common.errors import WqError
from wq_common.files import Location, Where
from wq_results.ranking.confirmation import is_confirmed, read_confirmation
from wq_results.ranking.entrants import Entrant, find_entrants, open_runs
from wq_results.ranking.episodes import Scenario, in_order
from wq_results.ranking.rank import left_out_notice, rank, rank_entrants
from wq_results.ranking.standing import Standing
from wq_results.ranking.verdicts import Recall
from wq_results.ranking.winner import find_winner
from wq_results.report import charts, figures, wording
from wq_results.report.advice import advice_grid, advice_notes
from wq_results.report.engineering import pictures
from wq_results.report.engineering.answers import answers
from wq_results.report.engineering.faults import habits
from wq_results.report.engineering.probe import Prober
from wq_results.report.fronts import read_front
from wq_results.report.sweeps import Sweep, read_sweep
from wq_results.report.wording import Grid
from wq_results.store.outputs import FIGURE, REPORT
from wq_results.store.run import Run


def write_report(
    folders: Sequence[Where],
    path: Location | None = None,
    replay: charts.Replay | None = None,
    recall: Recall | None = None,
    prober: Prober | None = None,
) -> Location:
    """Write the report of these runs, by default to `report.html` in the first; return its path."""
    runs = open_runs(folders)
    path = path or runs[0].root / "report.html"
    REPORT.require_room(path)
    entrants = find_entrants(runs, with_dropped=True)
    ranking = rank_entrants(entrants, recall)
    standings, episode = wording.finished(ranking.standings), None
    if (comparison := charts.compare_recipes(entrants, standings)) and replay:
        leader = next(e for e in entrants if e.policy_id == standings[0].policy_id)
        episode = replay(leader.run, leader.policy_id, comparison.scenario)
    holder, subject = _subject(runs, entrants, standings, recall)
    # A robot that neither does the task nor takes a step has nothing to show.
    shows = subject.does_task is not False or "gait" in subject.labels
    probe = prober(holder, subject.policy_id) if prober and shows else None
    blow_ups = [(standing.policy_name, standing.blow_ups) for standing in ranking.standings]
    environment = Environment(
        loader=PackageLoader("wq_results.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_uri"] = _data_uri
    page = environment.get_template("report.html.jinja").render(
        wording=wording,
        figures=figures,
        charts=charts,
        pictures=pictures,
        subject=subject,
        answers=answers(subject, probe),
        habits=habits(standings, with_breaches=True),
        probe=probe,
        comparison=comparison,
        episode=episode,
        runs=[run.root.name for run in runs],
        settings=ranking.settings,
        standings=standings,
        everyone=ranking.standings,
        notices=[
            wording.idle_notice(ranking.standings),
            " ".join(wording.breach_notices(ranking.standings)),
            wording.blow_up_notice(blow_ups),
            left_out_notice(standings),
        ],
        scenarios=(scenarios := in_order({r.scenario for s in standings for r in s.scenarios})),
        ladders=_ladders(scenarios),
        confirmations=[
            (run.root.name, wording.confirmation_note(found), wording.confirmation_grid(found))
            for run in runs
            if (found := read_confirmation(run))
        ],
        fronts=[front for run in runs if (front := read_front(run, standings))],
        sweeps=[sweep for run in runs if (sweep := read_sweep(run))],
        advice_grid=advice_grid,
        advice_notes=advice_notes,
        trials_grid=_trials_grid,
        trial_states=_trial_states,
    )
    REPORT.write(path, page.encode(errors="replace"))
    return path


def save_survival_figure(folders: Sequence[str | Path], path: Path) -> Path:
    """Save survival against severity as a PNG, and return its path."""
    standings = wording.finished(rank(folders))
    if not standings[0].breaking_points:
        raise WqError("these runs have no ladder of severities; evaluate with --suite robustness")
    FIGURE.write(path, figures.survival_figure(standings, "png"))
    return path


def _subject(
    runs: Sequence[Run],
    entrants: Sequence[Entrant],
    standings: Sequence[Standing],
    recall: Recall | None,
) -> tuple[Run, Standing]:
    """Return the policy that the report opens with: a lone run's winner, or else the leader."""
    if len(runs) == 1 and is_confirmed(runs[0]):
        winner = find_winner(runs[0])
        return winner.run, rank_entrants([winner], recall).standings[0]
    return next(e.run for e in entrants if e.policy_id == standings[0].policy_id), standings[0]


def _data_uri(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def _ladders(scenarios: Sequence[Scenario]) -> list[tuple[str, int]]:
    """The map's column headings and their widths: one per plain scenario, one per ladder."""
    labels = (scenario.axis or scenario.name for scenario in scenarios)
    return [(label, len(list(columns))) for label, columns in groupby(labels)]


def _trials_grid(sweep: Sweep) -> Grid:
    columns = ["trial_id", "state", "best_score", "best_iteration", *sweep.keys]
    columns += [name for name in ("parent", "error") if any(t.get(name) for t in sweep.trials)]
    return Grid(columns, [[wording.setting(t.get(c)) for c in columns] for t in sweep.trials])


def _trial_states(sweep: Sweep) -> str:
    states = Counter(trial["state"] for trial in sweep.trials)
    return ", ".join(f"{count} {state}" for state, count in states.most_common())
