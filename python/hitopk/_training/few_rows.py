"""What to do at a node whose rows an estimator refuses."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

FEW_ROWS = 20
_SMALL_NODE, _ENOUGH_COPIES, _PLENTY = 100, 10, 1000
_Model = TypeVar("_Model")


def fit_on_copies(
    fit: Callable[[NDArray[np.intp]], _Model], y: NDArray[np.intp], error: ValueError, *, top: bool
) -> _Model | None:
    """Return `fit` of the rows with the rarest targets repeated, after an `error` without that.

    Return None if the node is too small, so that its targets' frequencies must stand in. Any
    other node raises the error, and so does the `top` one, which has every row.
    """
    counts, rows = np.bincount(y), np.arange(len(y))
    if top or len(y) >= FEW_ROWS:
        with suppress(ValueError):
            return fit(rows.repeat(-(-_ENOUGH_COPIES // counts[y])))
    if not top and len(y) < _SMALL_NODE and counts.min() < FEW_ROWS:
        return None
    if not top and len(y) < _PLENTY:
        with suppress(ValueError):
            fit(rows.repeat(-(-_PLENTY // len(y))))
            return None  # It was only their number that the estimator refused.
    raise error
