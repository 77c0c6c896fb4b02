"""One offline HTML file that shows a run, and its survival figure as a picture."""

from wq_results.report.page import save_survival_figure, write_report

__all__ = ["save_survival_figure", "write_report"]
