"""Probability models over a given taxonomy, as scikit-learn estimators."""

from hitopk.estimators._base import LabelClassifier, TopKClassifier, inherit_input_tags
from hitopk.estimators._conditional import ConditionalLogitClassifier
from hitopk.estimators._embedding import Embedding
from hitopk.estimators._flat import FlatClassifier
from hitopk.estimators._hierarchical import HierarchicalClassifier
from hitopk.estimators._holdout import hold_out
from hitopk.estimators._levels import join_levels
from hitopk.estimators._nodes import check_node_model
from hitopk.estimators._pipeline import predict_deepest, predict_topk
from hitopk.estimators._product import one_off
from hitopk.estimators._rows import as_rows, count_rows, take_rows
from hitopk.estimators._seeds import Seeds, seed_texts
from hitopk.estimators._targets import check_targets, encode
from hitopk.estimators._text import TextClassifier
from hitopk.estimators._text_features import TextFeatures
from hitopk.estimators._with_names import fit_with_names

# The other names are for hitopk's own packages, and may change.
__all__ = [
    "ConditionalLogitClassifier",
    "FlatClassifier",
    "HierarchicalClassifier",
    "TextClassifier",
    "join_levels",
    "predict_deepest",
    "predict_topk",
]
