"""What the serving tests share: small data, and the meaning of "the same answer"."""

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import hitopk

# Ragged, with a chain of single children and with classes at inner nodes.
PATHS = ["A", "A > x", "A > y > 1", "A > y > 2", "B > z > only", "C", "D > p", "D > q", "D > r"]


def labels(rows, classes=PATHS):
    return [classes[row % len(classes)] for row in range(rows)]


def per_parent(**options):
    return hitopk.HierarchicalClassifier(LogisticRegression(C=10, max_iter=500), **options)


def numbers(rows=90, width=6, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, width))


def requests(rows=90, seed=0):
    """Return a frame of free text, a service area and a budget, with gaps."""
    rng = np.random.default_rng(seed)
    words = ["data", "science", "big", "server", "café", "the", "of", "plan", "audit", "ΟΔΟΣ"]
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "text": [" ".join(rng.choice(words, rng.integers(6))) for _ in range(rows)],
            "area": rng.choice(np.array(["cloud", "tax", "law", None]), rows).tolist(),
            "budget": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(5e4, 1e4, rows)),
        }
    )


def request_pipeline(**options):
    columns = ColumnTransformer(
        [
            ("words", TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), "text"),
            ("letters", TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3)), "text"),
            ("area", OneHotEncoder(handle_unknown="ignore"), ["area"]),
            ("budget", make_pipeline(SimpleImputer(), StandardScaler()), ["budget"]),
        ]
    )
    return make_pipeline(columns, per_parent(**options)).fit(requests(), labels(90))


def assert_same_picks(top, expected, decoder, proba, scale=1.0, weights=None):
    """Rewards agree, and a pick differs only for one whose reward ties within rounding.

    `weights` are those that the decoder was given, if any.
    """
    np.testing.assert_allclose(top.rewards, expected.rewards, rtol=0, atol=1e-5 * scale)
    np.testing.assert_allclose(top.expected_loss, expected.expected_loss, rtol=0, atol=1e-5 * scale)
    own = np.take_along_axis(proba, top.indices, axis=1) * (top.indices >= 0)
    np.testing.assert_allclose(top.probabilities, own, rtol=0, atol=1e-5)
    for row in np.flatnonzero((top.indices != expected.indices).any(axis=1)):
        slot = np.argmax(top.indices[row] != expected.indices[row])
        ours, theirs = (
            _expected_loss(decoder, weights, proba[row], result.labels[row, : slot + 1])
            for result in (top, expected)
        )
        assert abs(ours - theirs) <= 1e-6 * scale, f"row {row} has another pick {slot}"


def _expected_loss(decoder, weights, proba, picks):
    loss = {"costs": decoder.costs, "weights": weights}
    losses = hitopk.metrics.topk_hierarchical_loss(
        decoder.classes, [picks] * len(proba), taxonomy=decoder.taxonomy, per_row=True, **loss
    )
    return losses @ proba


def assert_parity(pipeline, X, k=4, scale=1.0, **options):
    """Compile `pipeline`, and check it against itself on `X`."""
    model, proba = hitopk.compile(pipeline), pipeline.predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X), proba, rtol=0, atol=2e-6)
    top, expected = (
        model.predict_topk(X, k, **options),
        hitopk.predict_topk(pipeline, X, k, **options),
    )
    assert top.labels.dtype == expected.labels.dtype
    last = pipeline[-1] if isinstance(pipeline, Pipeline) else pipeline
    assert_same_picks(top, expected, model.decoder, proba, scale, getattr(last, "weights", None))
    return model
