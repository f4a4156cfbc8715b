"""Recognises pandas, Polars and Arrow frames, and lazy tables, without importing any of them."""

from functools import lru_cache
from typing import Any

# A method that gives a kind of table away, and the one that fetches its rows.
_FETCHERS = {
    "fetchdf": "df",  # DuckDB
    "toPandas": "toPandas",  # Spark
    "collect": "collect",  # Polars
    "to_table": "to_table",  # An Arrow dataset
    "read_all": "read_all",  # An Arrow stream
}


def column_names(X: object) -> list[Any] | None:
    """Return the names of a data frame's columns, or None if `X` is not a frame."""
    for attribute in ("column_names", "columns"):  # Arrow's `columns` holds the values.
        if hasattr(type(X), attribute):  # A frame answers to its columns' names, so ask its type.
            return list(getattr(X, attribute))
    return None


def is_pandas(X: object) -> bool:
    """Whether `X` is a pandas frame or series."""
    return hasattr(type(X), "iloc")


def column_values(column: Any) -> list[Any]:
    """Return a frame's column, or an array, as a list of plain values."""
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(type(column), method):
            return getattr(column, method)()
    return list(column)


def refuse_lazy(table: object, name: str) -> None:
    """Say how to fetch the rows of a lazy table. Running a query is the caller's decision."""
    kind: type = type(table)
    if fetcher := _fetcher(kind):
        raise TypeError(
            f"{name} is a {kind.__name__}, whose rows are not in memory. Pass {name}.{fetcher}()."
        )


def in_memory(table: Any, name: str) -> Any:
    """Return `table` with rows that can be counted and taken.

    Dask's frames are computed, as numpy and scikit-learn would compute them.
    """
    refuse_lazy(table, name)
    return table.compute() if hasattr(type(table), "repartition") else table


@lru_cache(64)
def _fetcher(kind: type) -> str | None:
    if hasattr(kind, "__array__") or issubclass(kind, list | tuple):
        return None
    return next((fetch for mark, fetch in _FETCHERS.items() if hasattr(kind, mark)), None)
