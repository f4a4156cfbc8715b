"""Puts columns on one scale for the default model, which has one strength for all."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from hitopk.serving._linear import LinearModel


class Scaling:
    """The columns of X as `(X - offset) / scale`, in a CSR matrix.

    Features that are mostly non-zero are standardised. Among features that are
    mostly zero, such as TF-IDF, that would blow up the rare ones, so only large
    columns are shrunk, and only measurements are standardised: columns that are
    mostly non-zero and, unlike a common word's weight, go beyond 1. The values
    decide this, not the type that holds them.
    """

    def __init__(self, X: Any, sample_weight: Any) -> None:
        if sparse.issparse(X) and not (X.has_canonical_format and X.data.all()):
            X = X.copy()
            X.sum_duplicates()
            X.eliminate_zeros()
        filled = X.nnz if sparse.issparse(X) else np.count_nonzero(X)
        self.mostly_zero = 2 * filled <= math.prod(X.shape)
        if not self.mostly_zero:
            X = np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float64)
            scaler = StandardScaler().fit(X, sample_weight=sample_weight)
            self.offset, self.scale = scaler.mean_, scaler.scale_
            self.X = sparse.csr_array(scaler.transform(X))
            return
        self.X = X = sparse.csr_array(X)
        self.offset, self.scale = np.zeros(X.shape[1]), np.ones(X.shape[1])
        large = np.unique(X.indices[np.abs(X.data) > 1])
        if not large.size:
            if 0 < (top := float(np.abs(X.data).max(initial=0))) < 1e-3:
                self.X, self.scale = X / top, self.scale * top  # Float32 would lose their squares.
            return
        weights = np.ones(X.shape[0]) if sample_weight is None else sample_weight
        self.X = X.astype(np.float64)
        self.scale = np.sqrt(np.maximum(weights @ self.X.power(2) / weights.sum(), 1))
        self.X.data /= self.scale[self.X.indices]
        # Shrinking alone would leave a column such as a year all but constant.
        measured = large[2 * np.bincount(X.indices, minlength=X.shape[1])[large] > X.shape[0]]
        if measured.size:
            part = Scaling(X[:, measured], sample_weight)
            self.offset[measured], self.scale[measured] = part.offset, part.scale
            self.X.data[np.isin(self.X.indices, measured)] = 0
            self.X += part.X @ sparse.eye_array(X.shape[1], format="csr")[measured]

    def undo(self, linear: LinearModel) -> LinearModel:
        """Turn a model of the scaled columns into one of the columns as they came."""
        # The columns of an embedding come last, and need neither a scale nor an offset.
        scaled = linear.features[linear.features < len(self.scale)]
        padding = (0, len(linear.features) - len(scaled))
        scale, offset = (
            np.pad(self.scale[scaled], padding, constant_values=1),
            np.pad(self.offset[scaled], padding),
        )
        weights = linear.weights if (scale == 1).all() else linear.weights / scale[:, None]
        if self.mostly_zero and scale.max(initial=1) < 1000 and abs(weights).max(initial=0) < 65504:
            weights = weights.astype(np.float16).astype(np.float32)  # A file keeps that as it is.
        moved = np.flatnonzero(offset)
        intercepts = linear.intercepts - offset[moved] @ weights[moved]
        return linear._replace(weights=weights, intercepts=intercepts)
