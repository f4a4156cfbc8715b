"""Reads Parquet as numbered rows of text, and writes it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain, count, groupby
from typing import Any

import numpy as np

from hitopk._utils.checks import import_extra
from hitopk.io._records import Row, as_cell
from hitopk.io._source import Source, blamed

_BATCH_CELLS = 2**18
_WIDE = 128


class _Float(str):
    """A `Stored` cell that works out its value only when asked."""

    __slots__ = ()
    value = property(float)


def _library() -> Any:
    return import_extra("pyarrow.parquet", package="pyarrow", extra="formats", purpose="Parquet")


def _batches(source: Source, names: Sequence[str] | None = None) -> tuple[Any, Iterator[Any]]:
    """Return a file's schema, and its rows in batches."""
    file = _library().ParquetFile(source.path, buffer_size=2**14, pre_buffer=False)
    size = min(1024, 1 + _BATCH_CELLS // len(names or file.schema_arrow))
    return file.schema_arrow, file.iter_batches(size, columns=names, use_threads=False)


def parquet_rows(source: Source) -> Iterator[Row]:
    """Yield a Parquet file's column names and then its rows."""
    _library()
    with blamed(f"{source.name} is not readable Parquet"):
        schema, batches = _batches(source)
        yield Row(0, [re.sub("^__index_level_0__$", "index", x).strip() for x in schema.names])
        yield from map(Row, count(1), chain.from_iterable(map(_batch_rows, batches)))


def _batch_rows(batch: Any) -> list[list[str]]:
    """Convert neighbours of one type together, since there may be thousands."""
    import pyarrow as arrow

    cells: list[str] = []
    for kind, alike in groupby(batch.columns, lambda column: column.type):
        joined = arrow.concat_arrays(list(alike))
        # `Stored` cells would cost more than decoding such a block of scores does.
        scores = len(joined) >= _WIDE * len(batch) and kind in ("float32", "float64")
        if scores and not joined.null_count and np.isfinite(np.from_dlpack(joined)).all():
            cells += map(_Float, joined.cast("string").to_pylist())
        else:
            cells += map(as_cell, _values(joined))
    return [cells[row :: len(batch)] for row in range(len(batch))]


def _values(column: Any) -> list[Any]:
    """Return a column's values. Python has no float32 and no nanoseconds, so they go by text."""
    text = _retyped(column.type, "string")
    if text == column.type:
        return column.to_pylist()
    values = column.cast(text).cast(_retyped(column.type, "float64")).to_pylist()
    if text == "string" and "[ns" in str(column.type):
        return [x and re.sub(r"( 00:00:00)?\.0{9}$|(?<=\.\d{6})000$", "", x) for x in values]
    return values


@cache
def _retyped(kind: Any, narrow_floats: str) -> Any:
    import pyarrow as arrow

    if arrow.types.is_struct(kind):
        return arrow.struct([(x.name, _retyped(x.type, narrow_floats)) for x in kind])
    if arrow.types.is_map(kind):
        return arrow.map_(kind.key_type, _retyped(kind.item_type, narrow_floats))
    if "list<" in str(kind):
        return arrow.large_list(_retyped(kind.value_type, narrow_floats))
    if kind == "float32":
        return arrow.type_for_alias(narrow_floats)
    return arrow.string() if "[ns" in str(kind) else kind


@contextmanager
def write_parquet(
    stream: Any,
    columns: Mapping[str, type],
    source: Source | None = None,
    kept: Sequence[int] = (),
    lines: Sequence[int] | None = None,
) -> Iterator[Callable[[list[list[Any]]], None]]:
    """Yield what writes rows. They go beside the `kept` columns of `source`, which are copied.

    The source's rows are copied in order, unless `lines` gives another order.
    """
    parquet = _library()
    import pyarrow as arrow

    kinds = {float: "double", int: "int64"}
    added = schema = arrow.schema([(x, kinds.get(kind, "string")) for x, kind in columns.items()])
    if source:
        given = _batches(source)[0]
        schema = arrow.schema([*map(given.field, kept), *added], given.metadata)
        batches = _batches(source, schema.names[: len(kept)])[1]
        if lines is not None:
            whole = arrow.Table.from_batches(list(batches))
            batches = iter(whole.take(np.subtract(lines, 1)).to_batches())
    waiting: list[Any] = []

    def write(rows: list[list[Any]]) -> None:
        texts = (
            [None if x in (None, "") else str(x).encode(errors="backslashreplace") for x in xs]
            for xs in zip(*rows, strict=True)
        )
        arrays = arrow.table([arrow.array(x, "string") for x in texts], added.names).cast(added)
        copied = []
        if source:
            while sum(map(len, waiting)) < len(rows):
                waiting.append(next(batches))
            table = arrow.Table.from_batches(waiting)
            copied, waiting[:] = table[: len(rows)].columns, table[len(rows) :].to_batches()
        writer.write_table(arrow.table([*copied, *arrays.columns], schema=schema))

    with parquet.ParquetWriter(stream, schema) as writer:
        yield write
