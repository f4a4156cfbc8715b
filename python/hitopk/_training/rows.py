"""Taking rows from whatever holds the features."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing

from hitopk._utils.frames import in_memory, is_pandas

# The most probabilities that exist at once while predicting: 4 MB, which stays in cache.
_BLOCK_CELLS = 2**19


def as_rows(X: Any) -> Any:
    """Return `X` in a form whose rows can be taken, without reading its values."""
    X = in_memory(X, "X")
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, str | bytes):
        raise TypeError("X must hold one item per row. For a single text, pass [text].")
    if isinstance(X, Mapping):
        raise TypeError("X must hold one item per row. For a single record, pass [record].")
    if hasattr(X, "shape") or isinstance(X, list):
        return X
    return np.asarray(X) if hasattr(X, "__array__") else list(X)


def count_rows(X: Any) -> int:
    """Return the number of rows in the result of `as_rows`."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: Any) -> Any:
    """Return the rows at an array of positions, or in a slice."""
    if isinstance(X, np.ndarray) or sparse.issparse(X):
        return X[rows]
    return X.iloc[rows] if is_pandas(X) else _safe_indexing(X, rows)


def one_per_row(proba: Any, X: Any) -> Any:
    """Return what a model made of `X`, unless it took something else for the rows."""
    if count_rows(proba) != count_rows(X):
        raise ValueError(
            f"the estimator gave {count_rows(proba)} rows for {count_rows(X)} rows of X. "
            "If it reads texts, pass their column and not a data frame."
        )
    return proba


def blocks(X: Any, width: int, least: int) -> Iterator[tuple[slice, Any]]:
    """Yield the rows in runs that need little memory for `width` numbers each.

    A run has `least` rows or more, which spreads a model's cost per call.
    """
    total, step = count_rows(X), max(_BLOCK_CELLS // width, least)
    if total == 0:
        raise ValueError("X has no rows")
    if total <= step:
        yield slice(0, total), X
        return
    for start in range(0, total, step):
        rows = slice(start, min(start + step, total))
        yield rows, take_rows(X, rows)
