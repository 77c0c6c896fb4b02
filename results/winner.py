"""The one policy that a run stands for, in `best/` and in every command."""

from results.confirmation import confirmation_runs, read_confirmation
from results.entrants import Entrant, find_entrants
from results.ranking import rank_entrants
from results.store import Run


def find_winner(run: Run) -> Entrant:
    """Return the confirmed policy of a sweep that has one, or else the first of the ranking.

    Its `run` holds its episodes and its weights. After a confirmation, that lies inside this one.
    """
    judged = confirmation_runs(run)[:1]
    entrants = find_entrants(judged or [run])
    first = read_confirmation(run)[0] if judged else rank_entrants(entrants).standings[0]
    return next(entrant for entrant in entrants if entrant.policy_id == first.policy_id)
