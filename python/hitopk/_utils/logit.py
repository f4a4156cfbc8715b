"""The conditional logit: a choice among alternatives that each bring their own features."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_MOST_STEPS = 100
_MOST_HALVINGS = 50
# Newton's method stops after a step that promised less than this, in nats per unit of weight.
_TOLERANCE = 1e-12


def fit_logit(
    features: NDArray[Any],
    starts: NDArray[np.integer[Any]],
    chosen: NDArray[np.integer[Any]],
    *,
    weights: NDArray[Any] | None = None,
    offsets: NDArray[Any] | None = None,
    strength: ArrayLike = 0.0,
    toward: ArrayLike = 0.0,
) -> NDArray[np.float64]:
    """Return the coefficients b of the logits ``features @ b + offsets``.

    They minimise the weighted *sum* of the sets' log losses plus
    ``sum(strength * (b - toward) ** 2) / 2``. Where the data say nothing, as of
    a feature that is constant within every set, b stays at `toward`.

    Parameters
    ----------
    features : ndarray of shape (alternatives, d)
        Finite numbers, one set's alternatives after another's.
    starts : ndarray of shape (sets,)
        The row of `features` at which each set begins, from 0 up. No set is empty.
    chosen : ndarray of shape (sets,)
        The row of `features` that each set chose.
    weights : ndarray of shape (sets,), optional
    offsets : ndarray of shape (alternatives,), optional
        May be -inf for an alternative that was not chosen.
    strength, toward : float or array-like of shape (d,)
    """
    d = features.shape[1]
    pull, prior = np.full(d, strength, np.float64), np.full(d, toward, np.float64)
    weights = np.ones(len(starts)) if weights is None else weights
    if not weights.any():
        return prior
    sizes = np.diff(starts, append=len(features))
    # Only differences within a set matter. Against the chosen one, its own logit is 0.
    gaps = np.array(features.T, np.float64, order="C")
    gaps -= np.repeat(gaps[:, chosen], sizes, axis=1)
    fixed = 0.0 if offsets is None else offsets - np.repeat(offsets[chosen], sizes)

    def evaluate(coef: NDArray[np.float64]) -> tuple[float, NDArray[Any], NDArray[Any]]:
        odds = coef @ gaps + fixed
        peaks = np.maximum.reduceat(odds, starts)
        odds -= np.repeat(peaks, sizes)
        totals = np.add.reduceat(np.exp(odds, out=odds), starts)
        return weights @ (peaks + np.log(totals)) + pull @ (coef - prior) ** 2 / 2, odds, totals

    coef = prior
    loss, odds, totals = evaluate(coef)
    for _ in range(_MOST_STEPS):
        weighted = gaps * (odds * np.repeat(weights / totals, sizes))
        sums = np.add.reduceat(weighted, starts, axis=1)
        means = sums / np.where(weights > 0, weights, 1)
        slope = sums.sum(axis=1) + pull * (coef - prior)
        step = _solve(weighted @ gaps.T - sums @ means.T + np.diag(pull), slope)
        promise = slope @ step
        if promise <= _TOLERANCE * weights.sum():
            return coef - step
        for _ in range(_MOST_HALVINGS):
            trial = evaluate(coef - step)
            if trial[0] <= loss - (slope @ step) / 10:
                break
            step /= 2
        else:
            break  # Rounding hides whatever is left to gain.
        coef, (loss, odds, totals) = coef - step, trial
    return coef


def _solve(curvature: NDArray[Any], slope: NDArray[Any]) -> NDArray[np.float64]:
    """Return Newton's step, whatever the features' units, and 0 along a flat direction."""
    live = np.diag(curvature) > 0
    scale = np.sqrt(np.diag(curvature)[live])
    scaled = curvature[np.ix_(live, live)] / scale / scale[:, None]
    step = np.zeros(len(slope))
    step[live] = np.linalg.lstsq(scaled, slope[live] / scale, rcond=1e-12)[0] / scale
    return step
