"""Probability models over a given taxonomy, as scikit-learn estimators."""

from hitopk.estimators._conditional import ConditionalLogitClassifier
from hitopk.estimators._flat import FlatClassifier
from hitopk.estimators._hierarchical import HierarchicalClassifier
from hitopk.estimators._levels import join_levels
from hitopk.estimators._pipeline import predict_topk

__all__ = [
    "ConditionalLogitClassifier",
    "FlatClassifier",
    "HierarchicalClassifier",
    "join_levels",
    "predict_topk",
]
