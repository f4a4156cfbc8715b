"""The features that a pretrained encoder gives a row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from hitopk._training.text_features import as_texts
from hitopk.serving._encoder import Encoder, Fingerprint, Vectors, one_text, unit

_PROBES = 8
# For a taxonomy of codes. A model's file must not quote its training rows.
_OTHER_PROBES = ["a registered nurse", "Two red apples, please!", "Straße 42", "绿茶"]


class Embedding(TransformerMixin, BaseEstimator):
    """The unit vector of a row's text, less the mean in training. A blank text gets zeros.

    Parameters
    ----------
    encoder : Encoder
    columns : list of int, optional
        Where the texts are in a table. By default X is one column of texts.

    Attributes
    ----------
    mean_ : ndarray of shape (size,)
    fingerprint_ : Fingerprint
    """

    def __init__(self, encoder: Encoder, columns: list[int] | None = None) -> None:
        self.encoder = encoder
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> "Embedding":
        """Learn the mean vector."""
        self.fit_transform(X)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, *, names: Sequence[str] = (), verbose: bool = False
    ) -> Vectors:
        """Fit, and return the features. `names` lend the fingerprint its texts."""
        texts, encoder = self._texts(X), self.encoder
        probes = sorted(set(names)) or _OTHER_PROBES
        probes = probes[:: -(-len(probes) // _PROBES)]
        vectors = unit(encoder.encode([*texts, *probes], verbose=verbose))
        vectors, probed = vectors[: len(texts)], vectors[len(texts) :].copy()
        self.fingerprint_ = Fingerprint(encoder.name, encoder.source, probes, probed)
        encoder.fingerprint = self.fingerprint_

        # Over the distinct texts in order, so that neither copies nor a shuffle can move it.
        rows = {texts[row]: row for row in np.flatnonzero(vectors.any(axis=1)).tolist()}
        total = vectors[[rows[text] for text in sorted(rows)]].sum(axis=0, dtype=np.float64)
        self.mean_ = (total / max(len(rows), 1)).astype(np.float32)
        return self._centre(vectors)

    def transform(self, X: Any) -> Vectors:
        """Return each row's features."""
        return self._centre(unit(self.encoder.encode(self._texts(X))))

    def _texts(self, X: Any) -> list[str]:
        if self.columns is None:
            return as_texts(X)
        return as_texts([one_text(row) for row in np.asarray(X, object)[:, self.columns]])

    def _centre(self, vectors: Vectors) -> Vectors:
        return np.subtract(
            vectors, self.mean_, out=vectors, where=vectors.any(axis=1, keepdims=True)
        )
