"""Sets the smallest weights of terms to 0, as far as held-out rows show no harm in it.

Most weights are tiny: they only tell each child that a term belongs to one of its siblings.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

THRESHOLDS = (0.0, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7)
# How far pruning may move the probabilities, as a share of their entropy. That is about the
# share by which it raises the log loss, but is measured without the noise of the labels.
_MOST_DIVERGENCE = 0.005


def prune(weights: NDArray[Any], terms: int, threshold: float) -> NDArray[Any]:
    """Return `weights` with 0 for each one in the first `terms` rows that is below `threshold`."""
    pruned = weights.copy()
    pruned[:terms] *= np.abs(weights[:terms]) >= threshold
    return pruned


def divergences(
    X: Any, weights: NDArray[Any], logits: NDArray[Any], examples: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the entropy of a node's predictions, and then how far each threshold moves them.

    `logits` are those of some rows, whose terms are `X` and have these `weights`. Each figure is
    a sum over the rows, in nats.
    """
    before = log_softmax(logits.astype(np.float64), axis=1)
    shares, sizes = examples[:, None] * np.exp(before), np.abs(weights)
    after = (log_softmax(before - X @ (weights * (sizes < x)), axis=1) for x in THRESHOLDS[1:])
    return np.array([-np.sum(shares * before), *(np.sum(shares * (before - x)) for x in after)])


def choose_threshold(totals: NDArray[np.float64]) -> float:
    """Return the highest harmless threshold, given the sum of all nodes' `divergences`."""
    harmless = np.maximum.accumulate(totals[1:]) < _MOST_DIVERGENCE * totals[0]
    return THRESHOLDS[int(harmless.sum())]
