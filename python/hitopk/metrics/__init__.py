"""How good a set of picks turned out to be."""

from hitopk.metrics._classes import check_loss, make_decoder, plain_labels
from hitopk.metrics._compare import (
    Comparison,
    MethodScore,
    compare_methods,
    mean_and_error,
    score_method,
)
from hitopk.metrics._confidence import calibrate_confidence, score_sure_nodes
from hitopk.metrics._conformal import calibrate_min_reward
from hitopk.metrics._evaluator import Evaluator, labels_are_paths
from hitopk.metrics._field import hierarchical_precision_recall_f1, mean_lca_height
from hitopk.metrics._loss import match_rates, row_weights, topk_hierarchical_loss
from hitopk.metrics._numbered import as_truths
from hitopk.metrics._scorer import topk_scorer

# The other names are for hitopk's own packages, and may change.
__all__ = [
    "Comparison",
    "MethodScore",
    "calibrate_confidence",
    "calibrate_min_reward",
    "compare_methods",
    "hierarchical_precision_recall_f1",
    "match_rates",
    "mean_lca_height",
    "topk_hierarchical_loss",
    "topk_scorer",
]
