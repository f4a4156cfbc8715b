"""The features that `hitopk fit` makes of each kind of column."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from hitopk._training.seeds import Seeds, seed_texts
from hitopk._training.text_features import TextFeatures
from hitopk.estimators import HierarchicalClassifier
from hitopk.estimators._with_names import fit_with_names
from hitopk.serving._encoder import Encoder


def is_usable(values: Iterable[Any], kind: str) -> bool:
    """Whether a column holds anything to learn from."""
    if kind == "text":
        return any(letter.isalnum() for value in values for letter in value)
    return any(value != "" and value == value for value in values)


def fit_pipeline(
    X: NDArray[Any],
    y: NDArray[Any],
    kinds: Sequence[str],
    classifier: HierarchicalClassifier,
    descriptions: Mapping[Any, list[str]],
    encoder: Encoder | None,
) -> tuple[Pipeline, float]:
    """Fit `classifier` on the columns of X, and return it with the embedding's weight.

    Where a column is text, the classes' names are rows too.
    """
    seeds = Seeds([], y[:0], np.zeros(0, np.intp))
    if "text" in kinds and classifier.taxonomy is not None:
        seeds = seed_texts(classifier.taxonomy, y, descriptions)

    parts: list[tuple[str, Any, Any]] = []
    for place, kind in enumerate(kinds):
        if kind == "text":
            parts.append((f"text {place}", TextFeatures(), place))
        elif not is_usable(X[:, place], kind):
            continue
        elif kind == "category":
            one_hot = OneHotEncoder(categories=[sorted(set(X[:, place]))], handle_unknown="ignore")
            parts.append((f"category {place}", one_hot, [place]))
        else:
            steps = [("fill", SimpleImputer(strategy="median")), ("scale", StandardScaler())]
            parts.append((f"number {place}", Pipeline(steps), [place]))
    features = ColumnTransformer(parts, sparse_threshold=1.0)
    return fit_with_names(features, classifier, X, y, kinds=kinds, seeds=seeds, encoder=encoder)
