"""Reads workbooks and Parquet as numbered rows of text."""

import pickle
import re
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, count, groupby, islice
from typing import Any

import numpy as np

from hitopk._utils.checks import import_extra
from hitopk.io._names import fold, nearest
from hitopk.io._records import HEAD, Row, as_cell, count_named
from hitopk.io._source import Source, blamed, warn

_BATCH_CELLS = 2**16
_OPEN_COLUMNS = 128


class Heading(str):
    """The name of a Parquet column, with the type that it is written back in."""

    type: Any


def parquet_rows(source: Source) -> Iterator[Row]:
    """Yield a Parquet file's column names and then its rows, a batch in memory at a time."""
    parquet = import_extra("pyarrow.parquet", package="pyarrow", extra="formats", purpose="Parquet")
    with blamed(f"{source.name} is not readable Parquet"):
        file = parquet.ParquetFile(source.stream, buffer_size=2**16, pre_buffer=False)
        fields = [x for x in file.schema_arrow if not x.name.startswith("__index_level")]
        header = [Heading(field.name.strip()) for field in fields]
        for heading, field in zip(header, fields, strict=True):
            heading.type = field.type
        yield Row(0, [*header])
        names = [field.name for field in fields]
        groups = (_group_rows(file, group, names) for group in range(file.num_row_groups))
        yield from map(Row, count(1), chain.from_iterable(groups))


def _group_rows(file: Any, group: int, names: list[str]) -> Iterator[list[str]]:
    """Yield a row group's rows. Thousands of open columns are dear, so most wait on disk."""
    size = min(1024, 1 + _BATCH_CELLS // len(names))

    def batches(start: int) -> Iterator[list[list[str]]]:
        part = names[start : start + _OPEN_COLUMNS]
        return map(_batch_rows, file.iter_batches(size, [group], part, use_threads=False))

    def load(place: int) -> list[list[str]]:
        spool.seek(place)
        return pickle.load(spool)

    if len(names) <= _OPEN_COLUMNS:
        yield from chain.from_iterable(batches(0))
        return
    with tempfile.TemporaryFile() as spool:
        places = defaultdict(list)
        for start in range(0, len(names), _OPEN_COLUMNS):
            for number, rows in enumerate(batches(start)):
                places[number].append(spool.tell())
                pickle.dump(rows, spool)
        for parts in places.values():
            yield from (list(chain(*row)) for row in zip(*map(load, parts), strict=True))


def _batch_rows(batch: Any) -> list[list[str]]:
    """Convert neighbours of one type together, since there may be thousands."""
    import pyarrow as arrow

    cells: list[str] = []
    for kind, alike in groupby(batch.columns, lambda column: column.type):
        joined = arrow.concat_arrays(list(alike))
        # `Typed` cells cost more than decoding does, and the headings of these give their type.
        scores = len(joined) >= _OPEN_COLUMNS * len(batch) and kind in ("float32", "float64")
        if scores and not joined.null_count and np.isfinite(np.from_dlpack(joined)).all():
            cells += joined.cast("string").to_pylist()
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


def sheet_rows(source: Source, wanted: Sequence[str], sheet: str | None) -> Iterator[Row]:
    """Yield the rows of the named sheet, or of the one that best fits the wanted columns."""
    openpyxl = import_extra("openpyxl", package="openpyxl", extra="formats", purpose="xlsx")

    @cache
    def book(saved_values: bool) -> Any:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
            return openpyxl.load_workbook(source.stream, read_only=True, data_only=saved_values)

    def cells(title: str, saved_values: bool) -> Iterator[Any]:
        with blamed(f"{source.name}: the sheet {title!r} is damaged"):
            page = book(saved_values)[title]
            page.reset_dimensions()  # Some writers state a wrong size, which would cut rows off.
            yield from enumerate(page.iter_rows(), 1)

    with blamed(f"{source.name} is not a readable workbook"):
        pages = {page.title: page.sheet_state for page in book(False).worksheets}
    fits = {}
    for title, state in pages.items():
        if state == "visible" if sheet is None else fold(title) == fold(sheet):
            head = [list(map(_shown, row)) for _, row in islice(cells(title, False), HEAD)]
            named = max((count_named(row, wanted) for row in head), default=0)
            fits[title] = named or sum(map(bool, chain(*head))) / 2**32
    if not fits:
        hint = nearest(sheet or "", pages)
        raise ValueError(f"{source.name} has no sheet {sheet!r}.{hint} It has {list(pages)}.")
    title = max(fits, key=fits.__getitem__)
    if others := [x for x in fits if x != title and fits[x] >= (fits[title] if wanted else 1e-99)]:
        warn(f"{source.name}: read the sheet {title!r}, not {others}. Name a sheet to choose.")

    saved, needed, reported = cells(title, True), set[int](), set()
    for number, row in cells(title, False):
        if formulas := [i for i, cell in enumerate(row) if cell.data_type == "f"]:
            row = next(values for line, values in saved if line == number)
        for i in formulas:
            if row[i].value is None and row[i].data_type == "n" and i not in reported:
                reported.add(i)
                fault = f"{source.name}, cell {row[i].coordinate}: a formula has no saved value"
                if i in needed:
                    raise ValueError(f"{fault}. Open the workbook in a spreadsheet, and save it.")
                warn(f"{fault}, and was read as empty. So were any others in its column.")
        texts = list(map(_shown, row))
        needed = needed or {i for i, text in enumerate(texts) if count_named([text], wanted)}
        if any(texts):
            yield Row(number, texts)


def _shown(cell: Any) -> str:
    """Return a cell's text. A code such as 0110 is often 110 with the format 0000."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    if isinstance(cell.value, str) and "_x00" in cell.value:
        from openpyxl.utils.escape import unescape

        return re.sub("\r\n?", "\n", unescape(cell.value)).strip()
    return as_cell(cell.value)
