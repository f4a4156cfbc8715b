"""How good a set of picks turned out to be."""

from hitopk.metrics._compare import Comparison, MethodScore, compare_methods
from hitopk.metrics._confidence import calibrate_confidence
from hitopk.metrics._conformal import calibrate_min_reward
from hitopk.metrics._decisions import DecisionRate
from hitopk.metrics._field import hierarchical_precision_recall_f1, mean_lca_height
from hitopk.metrics._loss import match_rates, topk_hierarchical_loss
from hitopk.metrics._scorer import topk_scorer

__all__ = [
    "Comparison",
    "DecisionRate",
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
