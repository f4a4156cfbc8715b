"""Plots, and a page of them, that diagnose a model and show whether K-H is worth it."""

from hitopk.report._coverage import Coverage
from hitopk.report._diagnosis import Listing, diagnose
from hitopk.report._evaluation import Evaluation
from hitopk.report._figures import figures
from hitopk.report._page import template_engine, write_report
from hitopk.report._picks import plot_picks
from hitopk.report._plots import (
    plot_cost_sweep,
    plot_costliest_branches,
    plot_expected_loss,
    plot_loss_by_k,
    plot_matches_by_depth,
    plot_precision_coverage,
)
from hitopk.report._summary import summarize

# The other names are for hitopk's own packages, and may change.
__all__ = [
    "Evaluation",
    "plot_cost_sweep",
    "plot_costliest_branches",
    "plot_expected_loss",
    "plot_loss_by_k",
    "plot_matches_by_depth",
    "plot_picks",
    "plot_precision_coverage",
    "write_report",
]
