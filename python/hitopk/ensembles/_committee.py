"""What decides at one node: a classifier, a bag of them, or the frequencies of its targets."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning

from hitopk._training.few_rows import fit_on_copies
from hitopk._training.rows import count_rows, take_rows
from hitopk.ensembles._node_model import explain_failure, prepare


@dataclass
class Committee:
    """Classifiers whose probabilities are averaged.

    Attributes
    ----------
    counts : ndarray of shape (m,)
        The training rows of each target. Their shares answer where no member does.
    members : list of (classifier, ndarray)
        Each classifier, and the target that each of its outputs stands for.
    """

    counts: NDArray[np.intp]
    members: list[tuple[Any, NDArray[np.intp]]] = field(default_factory=list)

    def proba(self, X: Any) -> NDArray[np.float64]:
        """Return rows that sum to 1, in shape (n, m)."""
        total = np.zeros((count_rows(X), len(self.counts)))
        for model, targets in self.members:
            with np.errstate(all="ignore"), explain_failure(int(self.counts.sum())):
                proba = _proba(model, X, len(targets))
                proba = proba / proba.sum(axis=1, keepdims=True)
            # A member that has no answer for a row abstains.
            proba[~np.isfinite(proba)] = 0
            total[:, targets if len(targets) < len(self.counts) else slice(None)] += proba
        sums = total.sum(axis=1, keepdims=True)
        silent = np.flatnonzero(sums == 0)
        total[silent], sums[silent] = self.counts, self.counts.sum()
        return total / sums


def _proba(model: Any, X: Any, width: int) -> NDArray[np.float64]:
    """Return a classifier's probabilities, or else certainty in its prediction."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), dtype=float)
    return np.eye(width)[model.predict(X)]


class Trainer:
    """Fits committees on rows of one `X`.

    Some classifiers refuse a handful of rows, and a learned hierarchy makes such
    nodes. So a small node may get frequencies instead, which `warn` reports.
    """

    def __init__(self, estimator: Any, X: Any, bagging: int, rng: RandomState) -> None:
        self.X, self.rng = X, rng
        self._bagging = bagging
        self._estimator = prepare(estimator, X, rng)
        self._proven = False
        self._refusals: list[str] = []

    def fit(self, rows: NDArray[np.intp], targets: NDArray[np.intp]) -> Committee:
        """Fit a committee on `rows`, whose `targets` are 0 to m - 1."""
        committee = Committee(np.bincount(targets))
        for part in self._partitions(targets):
            seen, y = np.unique(targets[part], return_inverse=True)
            committee.members.append((self._fit_member(take_rows(self.X, rows[part]), y), seen))
        return committee

    def warn(self) -> None:
        """Give one warning for all the nodes that the estimator refused."""
        if self._refusals:
            warnings.warn(
                f"{type(self._estimator).__name__} refused the rows of {len(self._refusals)} "
                f"node models, which use class frequencies instead. The first: {self._refusals[0]}",
                FitFailedWarning,
                stacklevel=3,
            )

    def _partitions(self, targets: NDArray[np.intp]) -> list[Any]:
        """Deal the shuffled rows of each target in turn, so that the partitions are alike."""
        if self._bagging == 1:
            return [slice(None)]
        order = self.rng.permutation(len(targets))
        order = order[np.argsort(targets[order], kind="stable")]
        return [order[part :: self._bagging] for part in range(min(self._bagging, len(order)))]

    def _fit_member(self, X: Any, y: NDArray[np.intp]) -> Any:
        if not y.any() or _is_constant(X):
            return DummyClassifier().fit(X, y)
        try:
            model = self._fit_clone(X, y)
        except ValueError as error:
            if not self._proven:
                raise
            error.add_note(f"While fitting a node model on {len(y)} rows.")
            model = fit_on_copies(
                lambda rows: self._fit_clone(take_rows(X, rows), y[rows]), y, error, top=False
            )
            if model is None:
                self._refusals.append(f"on {len(y)} rows, {error}")
                return DummyClassifier().fit(X, y)
        self._proven = True
        return model

    def _fit_clone(self, X: Any, y: NDArray[np.intp]) -> Any:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            # The targets are known to be classes, however few rows each has.
            warnings.filterwarnings("ignore", "The number of unique classes is greater")
            model = clone(self._estimator).fit(X, y)
            # Nearest neighbours finds out only now that it has too few rows.
            model.predict(take_rows(X, slice(1)))
        return model


def _is_constant(X: Any) -> bool:
    """Whether all the rows are the same numbers."""
    if sparse.issparse(X):
        return bool((X.max(axis=0) != X.min(axis=0)).nnz == 0)
    table = np.asarray(X)
    return table.dtype.kind in "biuf" and bool((table == table[0]).all())
