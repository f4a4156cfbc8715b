"""Finds held-out scores for `FlatClassifier(calibrate=True)`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import get_tags

from hitopk._decoding.decoder import Decoder
from hitopk._training.rows import count_rows, one_per_row, take_rows
from hitopk._training.steps import last_step, weight_arguments
from hitopk._utils.folds import Folds, row_keys
from hitopk._utils.pipelines import is_frozen, unwrap
from hitopk.calibration import Calibrator
from hitopk.metrics._classes import plain_labels
from hitopk.metrics._loss import row_weights

# Folds are held out until there are this many rows, and no more than the most are scored.
_ENOUGH_ROWS, _MOST_ROWS = 1000, 5000


def check_scoring(estimator: Any) -> None:
    """Refuse an estimator that cannot be calibrated."""
    if not (hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")):
        raise TypeError(
            f"estimator is {estimator!r}, which has neither predict_proba nor decision_function"
        )
    if get_tags(estimator).input_tags.pairwise and not is_frozen(estimator):
        raise ValueError(
            "calibrate=True cannot hold rows out of a precomputed kernel. Fit the model, wrap it "
            "in FrozenEstimator, and fit on held-out rows."
        )


def scores_of(model: Any, X: Any) -> NDArray[Any]:
    """Return a fitted model's probabilities or else its margins, in its own order of classes."""
    method = model.predict_proba if hasattr(model, "predict_proba") else _margins_of(model)
    scores = np.asarray(one_per_row(method(X), X))
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores


def _margins_of(model: Any) -> Any:
    """Return `decision_function`, unless its columns are pairs of classes."""
    _, final = unwrap(model, lambda _: False)[-1]
    if getattr(final, "decision_function_shape", None) == "ovo" and len(model.classes_) > 2:
        raise ValueError(
            "decision_function_shape='ovo' scores pairs of classes, and calibrate=True needs a "
            "score for each class. Use 'ovr'."
        )
    return model.decision_function


def fit_calibrator(
    estimator: Any, X: Any, y: NDArray[Any], sample_weight: Any, decoder: Decoder
) -> Calibrator:
    """Fit on scores that `estimator` gives to rows that it has not seen.

    The decoder's classes are sorted.
    """
    weights = row_weights(sample_weight, len(y), "y")
    found, rows = [], []
    for train, held in _splits(estimator, X, y, weights):
        own = weight_arguments(estimator, None if sample_weight is None else weights[train])
        model = clone(estimator).fit(take_rows(X, train), y[train], **own)
        found.append(scores_of(model, take_rows(X, held))[:, np.argsort(model.classes_)])
        rows += held.tolist()
    if not rows:
        raise ValueError(
            "calibrate=True has no row to hold out, as each class needs its own for training. "
            "Give some class several distinct rows."
        )
    return Calibrator(decoder).fit(np.concatenate(found), plain_labels(y[rows]), weights[rows])


def _splits(
    estimator: Any, X: Any, y: NDArray[Any], weights: NDArray[np.float64]
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Yield rows to train on, which hold every class, and rows to score."""
    rows = np.arange(count_rows(X))

    def sample(held: NDArray[np.bool_]) -> NDArray[np.intp]:
        chosen = np.random.default_rng(0).permutation(rows[held & (weights > 0)])
        return np.sort(chosen[:_MOST_ROWS])

    if is_frozen(last_step(estimator)[1]):  # It has seen none of them.
        yield rows, sample(rows >= 0)
        return
    codes, count = np.unique(y, return_inverse=True)[1], 0.0
    folds = Folds(row_keys(X, codes), codes)
    for held in folds.masks():
        held &= np.isin(codes, codes[~held & (weights > 0)])
        if len(scored := sample(held)) and count < _ENOUGH_ROWS:
            count += len(scored) / folds.unit
            yield rows[~held], scored
