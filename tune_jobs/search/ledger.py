from tune_jobs.search.trial_table import TrialTable as Ledger
from tune_jobs.search.trial_table import checkpoint_path

__all__ = ["Ledger", "checkpoint_path"]
