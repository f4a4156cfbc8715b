"""Fits features and the default model on labelled rows, and on the taxonomy's names as rows."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import FeatureUnion, Pipeline

from hitopk._training.default import TextRows
from hitopk._training.embedding import Embedding
from hitopk._training.seeds import Seeds
from hitopk.estimators._hierarchical import HierarchicalClassifier, fit_text_rows
from hitopk.serving._encoder import Encoder

_BLANKS = {"category": "", "number": np.nan}


def fit_with_names(
    features: Any,
    classifier: HierarchicalClassifier,
    X: NDArray[np.object_],
    y: NDArray[Any],
    *,
    kinds: Sequence[str],
    seeds: Seeds,
    sample_weight: NDArray[np.float64] | None = None,
    encoder: Encoder | None = None,
) -> tuple[Pipeline, float]:
    """Return the fitted pipeline, and the weight of the embedding in it.

    X has a column for each of `kinds`. A seed fills the columns of text, and weighs as much as
    an average row. An encoder that does not help is left out, with a warning.
    """
    cells = [[_BLANKS.get(kind, text) for kind in kinds] for text in seeds.texts]
    X = np.vstack([X, np.array(cells, object).reshape(-1, len(kinds))])
    y = np.concatenate([y.astype(seeds.labels.dtype), seeds.labels])
    if sample_weight is not None:
        sample_weight = np.append(sample_weight, [np.mean(sample_weight)] * len(cells))

    vectors = None
    if encoder is not None:
        columns = [place for place, kind in enumerate(kinds) if kind == "text"]
        embedding = Embedding(encoder, columns if len(kinds) > 1 else None)
        vectors = embedding.fit_transform(X, names=seeds.texts, verbose=classifier.verbose)
    rows = TextRows(seeds.depths, vectors)
    weight = fit_text_rows(classifier, features.fit_transform(X), y, sample_weight, rows)
    if weight:
        features = FeatureUnion([("terms", features), ("embedding", embedding)])
    elif encoder is not None:
        warnings.warn(
            f"the encoder {encoder.name!r} did not help on held-out rows, so the model leaves it "
            "out, and needs none to predict.",
            stacklevel=3,
        )
    return Pipeline([("features", features), ("classifier", classifier)]), weight
