"""Reads the weights of scikit-learn's linear classifiers."""

from typing import Any

import numpy as np
import sklearn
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

from hitopk.serving._format import f64
from hitopk.serving._linear import EXP, LOGISTIC, MARGIN, LinearModel
from hitopk.serving.from_sklearn._steps import USE_DECODER, Step
from hitopk.serving.from_sklearn._transformers import Table

# A sum that passes through this is off by about 1e-4, and differently in each order.
_MOST_INTERCEPT = 1e12
_SOFTMAX = (LogisticRegression, LogisticRegressionCV, LinearDiscriminantAnalysis)
_MARGINS = (*_SOFTMAX, LinearSVC, RidgeClassifier, SGDClassifier)
_CALIBRATES_PROBA = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 10)


def read_linear(step: Step, *, margins: bool = False) -> LinearModel:
    """Return a classifier's linear model. With `margins`, it need have no probabilities."""
    model = step.estimator
    if margins and type(model) in _MARGINS and not hasattr(model, "predict_proba"):
        coef, intercepts, link = *_margins(model), MARGIN
    else:
        coef, intercepts, link = _read(step)
    if not (np.isfinite(coef).all() and (intercepts < np.inf).all()):
        step.refuse("some of its weights are not finite", USE_DECODER)
    if len(model.classes_) == 1:
        return LinearModel(np.arange(coef.shape[1]), coef.T, f64(intercepts), link)
    return LinearModel.from_coef(coef, intercepts, link=link)


def fold_in(step: Step, linear: LinearModel, table: Table) -> LinearModel:
    """Return the model of `step`, whose columns are those of `table`, as a model of features."""
    if len(linear.features) != len(table):
        raise ValueError(
            f"step {step.name!r} was fitted on {len(linear.features)} features, and the steps "
            f"before it give {len(table)}"
        )
    weights, moved = linear.weights, np.flatnonzero(table["shift"])
    intercepts = linear.intercepts + table["shift"][moved] @ weights[moved]
    largest = np.nan_to_num(np.abs([linear.intercepts, intercepts]), posinf=0).max()
    if largest > _MOST_INTERCEPT:
        step.refuse(
            f"an intercept of {largest:.0e} leaves its scores to rounding",
            "Drop or centre any column that is nearly constant.",
        )
    if (table["scale"] != 1).any():
        weights = weights * table["scale"][:, None]
    features, places = np.unique(table["source"], return_inverse=True)
    summed = np.zeros((len(features), len(intercepts)), weights.dtype)
    if len(features) < len(table):
        np.add.at(summed, places, weights)
    else:
        summed[places] = weights
    return LinearModel(features, summed, intercepts, linear.link).without_unused()


def _read(step: Step) -> tuple[NDArray[Any], NDArray[Any], int]:
    """Return the coefficients, the intercepts and the link behind `predict_proba`."""
    model, kind = step.estimator, type(step.estimator)
    if kind in _SOFTMAX:
        return *_margins(model), EXP
    if kind is SGDClassifier and model.loss == "log_loss":
        return *_margins(model), LOGISTIC
    if kind is MultinomialNB:
        return model.feature_log_prob_, model.class_log_prior_, EXP
    if kind is ComplementNB:
        return model.feature_log_prob_, np.zeros(len(model.classes_)), EXP
    if kind is OneVsRestClassifier:
        inner = [step.inner("estimator", binary).unwrap() for binary in model.estimators_]
        if any(len(steps) > 1 for steps in inner):
            step.refuse("each class has a pipeline of its own", "Put the transformers before it.")
        rests = [_read(binary) for (binary,) in inner]
        if all(len(coef) == 1 for coef, _, _ in rests):
            coefs, intercepts, _ = zip(*rests, strict=True)
            return np.vstack(coefs), np.concatenate(intercepts), LOGISTIC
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
    return coef * slopes[:, None], intercepts * slopes + offsets, LOGISTIC


def _margins(model: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    coef = np.atleast_2d(model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_)
    return coef, np.broadcast_to(f64(model.intercept_), len(coef))
