"""The default node model: logistic regression, as strong as held-out rows say it should be.

K-H trades exact hits for near misses at the odds that the model gives. A fixed
strength gets those odds wrong: text wants a C near 10, and noisy dense features
one near 0.01.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.utils.extmath import row_norms

from hitopk.estimators._holdout import FOLDS, Holdout, Split
from hitopk.estimators._nodes import NodeModel, Task

# Trying one strength takes at most this many fits, on at most this many rows each.
_FITS, _ROWS = 40, 3000
# Strengths are tried this factor apart, at most this many steps from the first guess.
_FACTOR, _STEPS = 3.0, 8
# The first guess is C = 10 for rows of unit length, give or take a factor of 10.
_GUESS, _DOUBT = 10.0, math.log(10)


def logistic(C: float) -> LogisticRegression:
    """Return the node model. Newton's method takes half the time of L-BFGS on text."""
    # scikit-learn 1.10 replaces C by its inverse.
    strength = {"alpha": 1 / C} if "alpha" in LogisticRegression().get_params() else {"C": C}
    return LogisticRegression(solver="newton-cg", **strength)


class Scaling:
    """Puts columns on one scale for fitting, and then takes that out of the coefficients.

    Features that are mostly non-zero are standardised. Among features that are
    mostly zero, such as TF-IDF, that would blow up the rare ones, so only large
    columns are shrunk, and only measurements are standardised: columns that are
    mostly non-zero and, unlike a common word's weight, go beyond 1. The values
    decide this, not the type that holds them.
    """

    def __init__(self, X: Any, sample_weight: Any) -> None:
        filled = X.count_nonzero() if sparse.issparse(X) else np.count_nonzero(X)
        if 2 * filled > math.prod(X.shape):
            X = np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float64)
            scaler = StandardScaler().fit(X, sample_weight=sample_weight)
            self.offset, self.scale, self.X = scaler.mean_, scaler.scale_, scaler.transform(X)
        else:
            self.X = sparse.csr_array(X, dtype=np.float64, copy=True)
            squares = self.X.power(2)
            weights = np.ones(X.shape[0]) if sample_weight is None else sample_weight
            self.scale = np.sqrt(np.maximum(weights @ squares / weights.sum(), 1))
            self.offset = np.zeros(X.shape[1])
            self.X.data /= self.scale[self.X.indices]
            self._standardise_measurements(X, sample_weight)

    def _standardise_measurements(self, X: Any, sample_weight: Any) -> None:
        """Centre columns such as a year, which shrinking alone would leave all but constant."""
        X = sparse.csr_array(X)
        filled = np.bincount(X.indices[X.data != 0], minlength=X.shape[1])
        large = np.unique(X.indices[np.abs(X.data) > 1])
        columns = large[2 * filled[large] > X.shape[0]]
        if columns.size:
            part = Scaling(X[:, columns], sample_weight)
            self.offset[columns], self.scale[columns] = part.offset, part.scale
            self.X.data[np.isin(self.X.indices, columns)] = 0
            self.X += sparse.csr_array(part.X) @ sparse.eye_array(X.shape[1], format="csr")[columns]

    def undo(self, model: NodeModel) -> None:
        """Make a model that was fitted on `self.X` read the features as they came."""
        columns = slice(None) if model.columns is None else model.columns
        model.estimator.coef_ /= self.scale[columns]
        model.estimator.intercept_ -= model.estimator.coef_ @ self.offset[columns]


def choose_strength(holdout: Holdout, tasks: Sequence[Task]) -> float:
    """Return the C with the lowest held-out log loss on a sample of the nodes.

    The first guess acts as a prior. It settles the matter on a handful of rows,
    and counts for nothing on thousands.
    """
    length = np.average(row_norms(holdout.X, squared=True), weights=holdout.evidence)
    guess = _GUESS / (float(length) or 1.0) / holdout.unit
    splits, shares = _sample_nodes(holdout, tasks) if tasks else ([], [])
    if not splits:
        return guess

    @cache
    def loss(step: int) -> float:
        total = (step * math.log(_FACTOR) / _DOUBT) ** 2 / 2
        parts = holdout.predict(logistic(guess * _FACTOR**step), splits)
        for part, share in zip(parts, shares, strict=True):
            surprise = -np.log(np.maximum(part.of_targets(), 1e-300))
            total += share * float(part.weights @ surprise)
        return total

    return guess * _FACTOR ** _descend(loss)


def _sample_nodes(holdout: Holdout, tasks: Sequence[Task]) -> tuple[list[Split], list[float]]:
    """Return splits of nodes drawn in proportion to their rows, and a factor for each.

    The factors undo the draw, so that a weighted sum estimates the whole tree's loss.
    """
    sizes = np.array([holdout.evidence[task.rows].sum() for task in tasks])
    drawn, stands_for = np.arange(len(tasks)), sizes
    if len(tasks) > _FITS:
        stride = sizes.sum() / _FITS
        marks = (np.arange(_FITS) + 0.5) * stride
        drawn, times = np.unique(np.searchsorted(sizes.cumsum(), marks), return_counts=True)
        stands_for = times * stride
    # Small data can afford several folds, and needs them.
    folds = int(np.clip(min(_FITS / len(drawn), _ROWS * FOLDS / sizes.sum()), 1, FOLDS))
    splits, shares = [], []
    for place, weight in zip(drawn.tolist(), stands_for / sizes[drawn], strict=True):
        beyond_cap = max(len(tasks[place].rows) / FOLDS / _ROWS, 1)
        for split in holdout.split(tasks[place], folds, _ROWS):
            splits.append(split)
            shares.append(float(weight * beyond_cap))
    return splits, shares


def _descend(loss: Callable[[int], float]) -> float:
    """Walk downhill from 0 in whole steps, then place the minimum by a parabola."""
    way = 1 if loss(1) < loss(0) else -1
    step = 0
    while loss(step + way) < loss(step):
        step += way
        if abs(step) == _STEPS:
            return step
    before, here, after = loss(step - 1), loss(step), loss(step + 1)
    curve = before - 2 * here + after
    return step + float((before - after) / (2 * curve)) if curve > 0 else step
