"""Checks a compiled model against the estimator that it was made from.

Compiling reads fitted attributes and assumes what scikit-learn does with them, and a new
version or a patched step can do something else.
"""

import warnings
from importlib.util import find_spec
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray

from hitopk.estimators import FlatClassifier
from hitopk.serving._linear import LOGISTIC
from hitopk.serving._model import CompiledModel
from hitopk.serving.from_sklearn._made_up import MadeUpRows
from hitopk.serving.from_sklearn._steps import Step

# The probability that may move in a row. Rounding to float32 moves about 1e-6.
_TOLERANCE = 1e-3
_TIED_SHARE = 0.125


def check_against(fitted: Any, model: CompiledModel, rows: MadeUpRows, X: Any) -> None:
    """Refuse `model` unless it gives the probabilities of `fitted`."""
    sigmoids = any(linear.link == LOGISTIC for linear in rows.models)
    # A calibrator reads ranks, so rounding that breaks a tie can move a row far.
    fragile = _TIED_SHARE if model._core.is_calibrated() else 0
    if X is not None:
        theirs = fitted.predict_proba(X)
        try:
            ours = model.predict_proba(X)
        except (TypeError, ValueError) as error:
            raise TypeError(f"cannot compile this model: the result refuses X: {error}") from error
        _compare(theirs, ours, "rows of X", sigmoids=sigmoids, excused=fragile * len(ours))
    for odd in (True, False):  # One branch may refuse the gaps that another one fills.
        table = rows.table(odd=odd)
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                theirs = fitted.predict_proba(_as_fitted(table, fitted))
                ours = model.predict_proba(table)
        except Exception as error:  # Rows that a step refuses prove nothing against it.
            failure = error
        else:
            # One row alone may have met the very edge at which sigmoids underflow.
            return _compare(
                theirs, ours, "made-up rows", sigmoids=sigmoids, excused=max(fragile * len(ours), 1)
            )
    if X is None:
        warnings.warn(
            "the compiled model is unchecked, since rows made up for the estimator could not be "
            f"predicted ({failure}). To check it, pass rows of your own as X.",
            stacklevel=4,
        )


def _as_fitted(table: NDArray[Any], fitted: Any) -> Any:
    """Return the rows in the form that the estimator was fitted on."""
    first = Step("", fitted).unwrap()[0]
    if type(first.estimator) is FlatClassifier:
        first = Step("", first.estimator.estimator_).unwrap()[0]
    width, names = first.fitted_columns()
    if width is None and table.dtype == object:
        return table[:, 0].tolist()
    if names is not None and find_spec("pandas"):
        import pandas

        if table.dtype != object:
            return pandas.DataFrame(table, columns=names)
        columns = (pandas.Series(cells, dtype=_dtype(cells)) for cells in table.T.tolist())
        return pandas.DataFrame(dict(zip(names, columns, strict=True)))
    if names is not None and find_spec("polars"):
        import polars

        return polars.DataFrame(dict(zip(names, table.T.tolist(), strict=True)), strict=False)
    return table


def _dtype(cells: list[Any]) -> type | None:
    """Let pandas choose a type only for numbers. Among strings, it would make NaN of None."""
    return None if all(isinstance(cell, int | float) for cell in cells) else object


def _compare(
    theirs: NDArray[Any], ours: NDArray[np.float64], rows: str, *, sigmoids: bool, excused: float
) -> None:
    moved = np.nan_to_num(np.abs(theirs - ours).sum(axis=1) / 2, nan=1)
    if sigmoids:  # Where all of a row's underflow, scikit-learn gives even probabilities or NaN.
        moved[~(np.ptp(theirs, axis=1) > 0)] = 0
    if (differing := np.count_nonzero(moved > _TOLERANCE)) > excused:
        raise TypeError(
            "cannot compile this model: the result would give other probabilities than it does, "
            f"on {differing} of {len(moved)} {rows} and by up to {moved.max():.2g}. A step "
            f"has been altered, or works in a way that hitopk does not know in scikit-learn "
            f"{sklearn.__version__}. Give the model's predict_proba to hitopk.Decoder."
        )
