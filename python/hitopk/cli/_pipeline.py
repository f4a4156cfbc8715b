"""The features that `hitopk fit` makes of each kind of column."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from hitopk.estimators import HierarchicalClassifier, TextFeatures, fit_with_seeds, seed_texts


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
) -> Pipeline:
    """Fit `classifier` on the columns of X. Where one is text, the classes' names are rows too."""
    seeds, depths = np.empty((0, len(kinds)), object), np.zeros(0, np.intp)
    if "text" in kinds and classifier.taxonomy is not None:
        texts, labels, depths = seed_texts(classifier.taxonomy, y, descriptions)
        blanks = {"category": "", "number": np.nan}
        cells = [[blanks.get(kind, text) for kind in kinds] for text in texts]
        seeds = np.array(cells, object).reshape(-1, len(kinds))
        y = np.concatenate([y, labels.astype(object)])

    parts: list[tuple[str, Any, Any]] = []
    for place, kind in enumerate(kinds):
        if kind == "text":
            parts.append((f"text {place}", TextFeatures(), place))
        elif not is_usable(X[:, place], kind):
            continue
        elif kind == "category":
            encoder = OneHotEncoder(categories=[sorted(set(X[:, place]))], handle_unknown="ignore")
            parts.append((f"category {place}", encoder, [place]))
        else:
            steps = [("fill", SimpleImputer(strategy="median")), ("scale", StandardScaler())]
            parts.append((f"number {place}", Pipeline(steps), [place]))
    features = ColumnTransformer(parts, sparse_threshold=1.0)
    fit_with_seeds(classifier, features.fit_transform(np.vstack([X, seeds])), y, None, depths)
    return Pipeline([("features", features), ("classifier", classifier)])
