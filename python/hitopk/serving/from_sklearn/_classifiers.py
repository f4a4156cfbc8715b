"""Reads fitted linear classifiers, and lays their weights out by feature."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sklearn
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import (
    LogisticRegression,
    LogisticRegressionCV,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import ComplementNB, MultinomialNB
from sklearn.svm import LinearSVC

from hitopk.serving._format import Tensors, f64, starts, u8, u32
from hitopk.serving.from_sklearn._steps import USE_DECODER, Step
from hitopk.serving.from_sklearn._transformers import Table

_EXP, _LOGISTIC = 0, 1
# A sum that passes through this is off by about 1e-4, and differently in each order.
_MOST_INTERCEPT = 1e12
_SOFTMAX = (LogisticRegression, LogisticRegressionCV, LinearDiscriminantAnalysis)
_MARGINS = (*_SOFTMAX, LinearSVC, RidgeClassifier, SGDClassifier)
_CALIBRATES_PROBA = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 10)


class LinearModel(NamedTuple):
    """A linear model: output i has a share of link(x @ weights + intercepts)[i] ** power."""

    features: NDArray[np.intp]
    weights: NDArray[Any]
    """Of shape (features, outputs)."""
    intercepts: NDArray[np.float64]
    link: int = _EXP
    power: float = 1.0


# The model at a parent with one child.
CERTAIN = LinearModel(np.zeros(0, np.intp), np.zeros((0, 1)), np.zeros(1))


def read_linear(step: Step, table: Table) -> LinearModel:
    """Return the linear model of a classifier whose columns are those of `table`."""
    coef, intercepts, link = _read(step)
    if len(coef) < len(step.estimator.classes_):
        # A binary model scores its second class against its first.
        coef, intercepts = np.vstack([np.zeros_like(coef), coef]), np.append(0, intercepts)
        link = _EXP
    if coef.shape[1] != len(table):
        raise ValueError(
            f"step {step.name!r} was fitted on {coef.shape[1]} features, and the steps before it "
            f"give {len(table)}"
        )
    if not (np.isfinite(coef).all() and (intercepts < np.inf).all()):
        step.refuse("some of its weights are not finite", USE_DECODER)

    scaled, moved = (table["scale"] != 1).any(), np.flatnonzero(table["shift"])
    weights, features = coef.T * table["scale"][:, None] if scaled else coef.T, table["source"]
    if not (used := weights.any(axis=1)).all():
        weights, features = weights[used], features[used]
    if (np.diff(features) <= 0).any():
        features, places = np.unique(features, return_inverse=True)
        weights, repeated = np.zeros((len(features), len(coef))), weights
        np.add.at(weights, places, repeated)
    shifted = intercepts + coef[:, moved] @ table["shift"][moved]
    if (largest := np.nan_to_num(np.abs([intercepts, shifted]), posinf=0).max()) > _MOST_INTERCEPT:
        step.refuse(
            f"an intercept of {largest:.0e} leaves its scores to rounding",
            "Drop or centre any column that is nearly constant.",
        )
    return LinearModel(features, weights, shifted, link)


def _read(step: Step) -> tuple[NDArray[Any], NDArray[Any], int]:
    """Return the coefficients, the intercepts and the link behind `predict_proba`."""
    model, kind = step.estimator, type(step.estimator)
    if kind in _SOFTMAX:
        return *_margins(model), _EXP
    if kind is SGDClassifier and model.loss == "log_loss":
        return *_margins(model), _LOGISTIC
    if kind is MultinomialNB:
        return model.feature_log_prob_, model.class_log_prior_, _EXP
    if kind is ComplementNB:
        return model.feature_log_prob_, np.zeros(len(model.classes_)), _EXP
    if kind is OneVsRestClassifier:
        inner = [step.inner("estimator", binary).unwrap() for binary in model.estimators_]
        if any(len(steps) > 1 for steps in inner):
            step.refuse("each class has a pipeline of its own", "Put the transformers before it.")
        rests = [_read(binary) for (binary,) in inner]
        if all(len(coef) == 1 for coef, _, _ in rests):
            coefs, intercepts, _ = zip(*rests, strict=True)
            return np.vstack(coefs), np.concatenate(intercepts), _LOGISTIC
    if kind is CalibratedClassifierCV:
        return _read_calibrated(step)
    step.refuse("its probabilities are not a softmax or sigmoids of linear scores", USE_DECODER)


def _read_calibrated(step: Step) -> tuple[NDArray[Any], NDArray[Any], int]:
    only, *others = step.estimator.calibrated_classifiers_
    *before, (_, model) = step.inner("estimator", only.estimator).unwrap()
    if others or only.method != "sigmoid" or before or type(model) not in _MARGINS:
        step.refuse(
            "only ensemble=False with method='sigmoid' around a linear model is linear", USE_DECODER
        )
    if _CALIBRATES_PROBA and hasattr(model, "predict_proba"):
        step.refuse(
            f"from scikit-learn 1.10 on it calibrates a {type(model).__name__}'s clipped "
            "probabilities, which are not linear scores",
            f"Compile the {type(model).__name__} itself, or calibrate a LinearSVC.",
        )
    coef, intercepts = _margins(model)
    slopes, offsets = np.array([(-curve.a_, -curve.b_) for curve in only.calibrators]).T
    return coef * slopes[:, None], intercepts * slopes + offsets, _LOGISTIC


def _margins(model: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    coef = np.atleast_2d(model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_)
    return coef, np.broadcast_to(f64(model.intercept_), len(coef))


def split_embedding(
    models: Sequence[LinearModel], first: int, size: int
) -> tuple[list[LinearModel], NDArray[Any]]:
    """Take out the weights of the `size` last features, from `first` on, output by output."""
    rest, tables = [], []
    for linear in models:
        cut, table = (
            np.searchsorted(linear.features, first),
            np.zeros((len(linear.intercepts), size)),
        )
        table[:, linear.features[cut:] - first] = linear.weights[cut:].T
        tables.append(table.ravel())
        rest.append(linear._replace(features=linear.features[:cut], weights=linear.weights[:cut]))
    weights = np.concatenate(tables)
    return rest, weights.astype("<f2" if _is_half(weights) else "<f4")


def linear_tensors(models: Sequence[LinearModel], feature_count: int, *, single: bool) -> Tensors:
    """Return the tensors of all the models, with the weights in as few bits as will do.

    That is half precision if it loses nothing, or else `single` precision if they fit.
    """
    widths = np.array([len(linear.intercepts) for linear in models])
    counts = [len(linear.features) for linear in models]
    features = np.concatenate([linear.features for linear in models])
    order = np.argsort(features, kind="stable")
    owners = np.repeat(np.arange(len(models)), counts)[order]
    bounds = starts(widths[owners])
    offsets = np.empty_like(order)
    offsets[order] = bounds[:-1]

    # Rounding to float32 moves a weight below this by less than 1e-5.
    single = single and all(np.abs(linear.weights).max(initial=0) < 256 for linear in models)
    exact = len(features) > 0 and all(_is_half(linear.weights) for linear in models)
    values = np.empty(bounds[-1], "<f2" if exact else "<f4" if single else "<f8")
    for linear, own in zip(models, np.split(offsets, np.cumsum(counts)[:-1]), strict=True):
        if len(own):
            sliding_window_view(values, len(linear.intercepts), writeable=True)[own] = (
                linear.weights
            )
    return {
        "gates.starts": starts(widths),
        "gates.links": u8([linear.link for linear in models]),
        "gates.powers": f64([linear.power for linear in models]),
        "outputs.intercepts": f64(np.concatenate([linear.intercepts for linear in models])),
        "weights.starts": starts(np.bincount(features, minlength=feature_count)),
        "weights.gates": owners.astype("<u2") if exact and len(models) <= 2**16 else u32(owners),
        "weights.values": values,
    }


def _is_half(weights: NDArray[Any]) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(weights.astype(np.float16), weights)
