"""Reads a table of numbers, text and gaps as floats, for clustering and for binning."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hitopk._utils.checks import is_missing
from hitopk._utils.frames import is_pandas


def is_texts(X: Any) -> bool:
    """Whether `X` is a list or a column of texts, one for each row."""
    flat = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    return flat and not sparse.issparse(X) and isinstance(next(iter(X), None), str)


def categorical_columns(X: Any) -> list[int]:
    """Return the columns that a pandas frame declares to be categories, even of numbers."""
    dtypes = X.dtypes if is_pandas(X) and X.ndim == 2 else ()
    return [column for column, dtype in enumerate(dtypes) if dtype.name == "category"]


def keep_types(X: Any) -> Any:
    """Turn a list of mixed rows into objects, where numpy would make its numbers text."""
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        return np.asarray(X, dtype=object)
    return X


def _is_number(cell: object) -> bool:
    return isinstance(cell, Real | Decimal | np.bool_)


def _category(cell: object) -> str:
    """Name a category. One gap turns a column's 7 into 7.0, so the two are the same."""
    whole = isinstance(cell, float | np.floating) and cell.is_integer()
    return f"{cell:.0f}" if whole else str(cell)


def find_categories(table: NDArray[Any], declared: list[int]) -> dict[int, list[str]]:
    """Return the sorted values of each column that is `declared`, or not known to be numeric.

    A column of objects that are all gaps may hold text in other rows.
    """
    if table.dtype.kind in "biuf" and not declared:
        return {}
    categories = {}
    for column, cells in enumerate(table.T):
        present = [cell for cell in cells if not is_missing(cell)]
        if column in declared or not present or not all(map(_is_number, present)):
            categories[column] = sorted(set(map(_category, present)))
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
                    values[row, column] = codes.get(_category(cell), np.nan)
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
