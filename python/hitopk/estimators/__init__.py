"""Probability models over a given taxonomy, as scikit-learn estimators."""

from hitopk.estimators._conditional import ConditionalLogitClassifier
from hitopk.estimators._flat import FlatClassifier
from hitopk.estimators._hierarchical import HierarchicalClassifier
from hitopk.estimators._levels import join_levels
from hitopk.estimators._pipeline import predict_deepest, predict_topk
from hitopk.estimators._text import TextClassifier

__all__ = [
    "ConditionalLogitClassifier",
    "FlatClassifier",
    "HierarchicalClassifier",
    "TextClassifier",
    "join_levels",
    "predict_deepest",
    "predict_topk",
]
