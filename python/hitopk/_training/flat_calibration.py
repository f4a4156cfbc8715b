"""Finds held-out scores for `FlatClassifier`'s calibrator."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import get_tags

from hitopk._decoding.decoder import Decoder
from hitopk._training.rows import one_per_row, take_rows
from hitopk._training.steps import last_step, weight_arguments
from hitopk._training.targets import encode
from hitopk._utils.errors import HitopkError
from hitopk._utils.folds import Folds, row_keys
from hitopk._utils.pipelines import is_frozen, unwrap
from hitopk.calibration._calibrator import Calibrator, uncalibrated
from hitopk.metrics._classes import plain_labels
from hitopk.metrics._loss import row_weights

# Folds are held out until there are this many rows, and no more than the most are scored.
_ENOUGH_ROWS, _MOST_ROWS = 1000, 5000
# Fewer held-out rows cannot improve on a model's own probabilities.
_FEWEST_ROWS = 50


def check_scoring(estimator: Any) -> None:
    """Refuse an estimator that cannot be calibrated."""
    if not (hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")):
        raise TypeError(
            f"estimator is {estimator!r}, which has neither predict_proba nor decision_function"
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

    The decoder's classes are sorted. Where the rows cannot show how to mend a model's own
    probabilities, those stay as they are, and the picks are their plain top-K.
    """
    weights, codes = (
        row_weights(sample_weight, len(y), "y") if len(y) else np.zeros(0),
        encode(y)[1],
    )
    frozen, has_proba = is_frozen(last_step(estimator)[1]), hasattr(estimator, "predict_proba")
    splits = _splits(X, codes, weights, frozen=frozen) if len(y) else []
    if has_proba and sum(len(split.held) for split in splits) < _FEWEST_ROWS:
        return uncalibrated(decoder)
    if not splits:
        raise ValueError(
            "calibrate=True has no row to hold out, as each class needs its own for training. "
            "Give some class several distinct rows."
        )
    found, pairwise = [], get_tags(estimator).input_tags.pairwise and not frozen
    for train, held, _ in splits:
        table = np.asarray(X)[:, train] if pairwise else X
        given = weight_arguments(estimator, None if sample_weight is None else weights[train])
        try:
            model = clone(estimator).fit(take_rows(table, train), y[train], **given)
            found.append(scores_of(model, take_rows(table, held))[:, np.argsort(model.classes_)])
            if np.isnan(found[-1]).any():
                raise ValueError("some of its scores are NaN")
        except (ValueError, IndexError) as error:
            if not has_proba:
                error.add_note("While holding rows out, to calibrate the estimator's scores.")
                raise
            warnings.warn(
                "the estimator cannot be calibrated, so the picks keep its plain order. With a "
                f"fifth of the rows held out, it said: {error}",
                stacklevel=3,
            )
            return uncalibrated(decoder)
    _, rows, shares = map(np.concatenate, zip(*splits, strict=True))
    try:
        calibrator = Calibrator(decoder)._fit(
            np.concatenate(found), plain_labels(y[rows]), shares, consistent=True
        )
    except HitopkError as error:  # A model can be worse than chance.
        if error.kind != "reversed_scores" or not has_proba:
            raise
        return uncalibrated(decoder)
    # A frozen model's own training rows show no gain, and would make it far too sure.
    return (
        uncalibrated(decoder)
        if frozen and has_proba and not calibrator.temperature_
        else calibrator
    )


class _Split(NamedTuple):
    """Rows to train on, which hold every class, and distinct rows to score, with their weights."""

    train: NDArray[np.intp]
    held: NDArray[np.intp]
    weights: NDArray[np.float64]


def _splits(X: Any, codes: NDArray[np.intp], weights: Any, *, frozen: bool) -> list[_Split]:
    present = np.flatnonzero(weights)
    X, codes, weights = (
        X if weights.all() else take_rows(X, present),
        codes[present],
        weights[present],
    )
    folds, splits = Folds(row_keys(X, codes), codes, weights), list[_Split]()
    # A frozen model has seen none of the rows.
    for held in [np.ones(len(codes), bool)] if frozen else folds.masks():
        if not frozen:
            held &= np.isin(codes, codes[~held])
        if held.any() and sum(len(split.held) for split in splits) < _ENOUGH_ROWS:
            rows, examples = folds.distinct(held, codes, _MOST_ROWS)
            order = rows.argsort()
            splits.append(_Split(present[~held | frozen], present[rows[order]], examples[order]))
    return splits
