"""Reads a table of numbers, text and gaps as floats, for clustering and for binning."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk.estimators._levels import is_missing


def is_frame(X: Any) -> bool:
    """Whether `X` is a data frame, of whichever library."""
    return hasattr(X, "columns") and hasattr(X, "shape")


def keep_types(X: Any) -> Any:
    """Turn a list of mixed rows into objects, where numpy would make its numbers text."""
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        return np.asarray(X, dtype=object)
    return X


def _is_number(cell: object) -> bool:
    return isinstance(cell, Real | np.bool_)


def find_categories(table: NDArray[Any]) -> dict[int, list[str]]:
    """Return the sorted values of each column that holds anything but numbers and gaps."""
    if table.dtype.kind in "biuf":
        return {}
    categories = {}
    for column, cells in enumerate(table.T):
        present = [cell for cell in cells if not is_missing(cell)]
        if not all(map(_is_number, present)):
            categories[column] = sorted(set(map(str, present)))
    return categories


def as_floats(table: NDArray[Any], categories: dict[int, list[str]]) -> NDArray[np.float64]:
    """Return `table` with each category as its position, and NaN for gaps and new categories."""
    if table.dtype.kind in "biuf" and not categories:
        values = np.asarray(table, dtype=float)
    else:
        values = np.full(table.shape, np.nan)
        for column, cells in enumerate(table.T):
            codes = {name: code for code, name in enumerate(categories.get(column, ()))}
            for row, cell in enumerate(cells):
                if is_missing(cell):
                    continue
                if column in categories:
                    values[row, column] = codes.get(str(cell), np.nan)
                elif _is_number(cell):
                    values[row, column] = cell
                else:
                    raise ValueError(
                        f"X[{row}, {column}] is {cell!r}, and that column held numbers in fit"
                    )
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise ValueError(f"X[{row}, {column}] is infinity. Use NaN for a missing value.")
    return values
