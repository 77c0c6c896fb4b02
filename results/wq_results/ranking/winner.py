"""The one policy that a run stands for, in `best/` and in every command."""

from wq_results.ranking.confirmation import confirmation_runs, read_confirmation
from wq_results.ranking.entrants import Entrant, find_entrants
from wq_results.ranking.rank import rank_entrants
from wq_results.ranking.verdicts import Recall
from wq_results.store.run import Run

# What a sweep's warm start is called.
WARM_START = "warm_start"


def find_winner(run: Run) -> Entrant:
    """Return the confirmed policy of a sweep that has one, or else the first of the ranking.

    Its `run` holds its episodes and its weights. After a confirmation, that lies inside this one.
    """
    judged = confirmation_runs(run)[:1]
    entrants = find_entrants(judged or [run], with_dropped=True)
    first = read_confirmation(run)[0] if judged else rank_entrants(entrants).standings[0]
    return next(entrant for entrant in entrants if entrant.policy_id == first.policy_id)


def winner_line(run: Run, recall: Recall | None = None) -> str:
    """Say where a sweep's winner is, or that nothing it trained deserves the name."""
    winner = find_winner(run)
    standings = rank_entrants(find_entrants([winner.run]), recall).standings
    best = next(each for each in standings if each.policy_id == winner.policy_id)
    if all(standing.does_task is False for standing in standings):
        idle = (
            "" if best.idle_score is None else f", where doing nothing scores {best.idle_score:.3f}"
        )
        return (
            f"No trial learned the task. The best policy, {best.policy_name}, survives "
            f"{best.survival:.0%} of its episodes and scores {best.score:.3f}{idle}. "
            f"It is kept as {run.winner}"
        )
    if best.breaches:
        broken = ", ".join(breach.requirement.metric for breach in best.breaches)
        return (
            f"No trial met the requirements. The best policy, {best.policy_name}, misses "
            f"{broken}. It is kept as {run.winner}"
        )
    remark = "No trial did better than the warm start.\n" * (winner.name == WARM_START)
    return f"{remark}Winner: {run.winner}"
