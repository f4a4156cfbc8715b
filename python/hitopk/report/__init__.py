"""Plots, and a page of them, that diagnose a model and show whether K-H is worth it."""

from hitopk.report._evaluation import Evaluation
from hitopk.report._page import write_report
from hitopk.report._picks import plot_picks
from hitopk.report._plots import (
    plot_cost_sweep,
    plot_costliest_branches,
    plot_expected_loss,
    plot_loss_by_k,
    plot_matches_by_depth,
    plot_precision_coverage,
)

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
