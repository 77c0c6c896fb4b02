"""A sweep's advice in words, for the terminal and the report."""

from wq_results.advice.advice import FEWEST_TRIALS, Advice, Collapse
from wq_results.advice.effects import Effect
from wq_results.phrases import counted, some
from wq_results.report.terminal import open_console, print_grid, print_note
from wq_results.report.wording import Grid, setting

_VERDICTS = {
    "higher": "higher is better",
    "lower": "lower is better",
    "inside": "best inside its range",
    "choice": "one choice is better",
    "unclear": "no clear effect",
}
_MOST_COLLAPSES = 8


def advice_grid(advice: Advice) -> Grid:
    def row(effect: Effect) -> list[str]:
        verdict = _VERDICTS[effect.direction] + ", at the edge" * effect.at_edge
        gain = f"{effect.gain:+.3f}", f"{effect.gain_low:+.3f} to {effect.gain_high:+.3f}"
        return [effect.key, setting(effect.worst), setting(effect.best), *gain, verdict]

    header = ["key", "from", "to", "gain", "95% interval", "verdict"]
    return Grid(header, [row(effect) for effect in advice.effects])


def advice_notes(advice: Advice) -> list[str]:
    trials = counted(advice.trials, "trial")
    if advice.effects:
        notes = [
            f"A gain is in score, from a key's worst value to its best, with the other keys held. "
            f"It rests on the curves of {trials}; one that was stopped early counts where it was "
            "heading."
        ]
    elif advice.trials < FEWEST_TRIALS:
        notes = [f"Too few trials to tell an effect from chance: {trials}, of {FEWEST_TRIALS}."]
    else:
        notes = [f"No effect can be told: the {trials} have the same values or the same score."]
    if edges := [effect.key for effect in advice.effects if effect.at_edge]:
        notes.append(f"The best may lie beyond the range of {', '.join(edges)}.")
    notes += map(_collapse_note, advice.collapses[:_MOST_COLLAPSES])
    if others := [collapse.trial_id for collapse in advice.collapses[_MOST_COLLAPSES:]]:
        notes.append(f"Also collapsed: {some(others)}.")
    return notes


def print_advice(advice: Advice) -> None:
    console = open_console()
    if advice.effects:
        print_grid(console, advice_grid(advice))
    for note in advice_notes(advice):
        print_note(console, note, "none")


def _collapse_note(collapse: Collapse) -> str:
    name, last = collapse.trial_id, collapse.last_iteration
    if collapse.diverged:
        return f"{name} diverged {f'after iteration {last}' if last else 'before any checkpoint'}."
    return (
        f"{name} collapsed, from {collapse.peak:.3f} at iteration {collapse.peak_iteration} "
        f"to {collapse.last:.3f} at {last}."
    )
