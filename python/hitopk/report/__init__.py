"""How good a model is: plots and a page of them, two models compared, and suspect labels."""

from hitopk.report._audit import Suspects, audit_labels
from hitopk.report._evaluation import Evaluation
from hitopk.report._models import ModelComparison, compare_models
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
    "ModelComparison",
    "Suspects",
    "audit_labels",
    "compare_models",
    "plot_cost_sweep",
    "plot_costliest_branches",
    "plot_expected_loss",
    "plot_loss_by_k",
    "plot_matches_by_depth",
    "plot_picks",
    "plot_precision_coverage",
    "write_report",
]
