"""Writes rows as CSV, TSV, JSON Lines, xlsx or Parquet."""

import csv
import io
import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from hitopk._utils.checks import import_extra
from hitopk._utils.files import atomic_write
from hitopk.io._numbers import is_number
from hitopk.io._records import Typed

Write: TypeAlias = Callable[[list[list[Any]]], None]

_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
_FORMATS = {"ndjson": "jsonl", **{name: name for name in ("tsv", "jsonl", "xlsx", "parquet")}}
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 2**20, 2**14, 2**15 - 1


def output_format(path: Path | None, chosen: str | None) -> str:
    """Return the format that was asked for, or that a file's name implies."""
    suffixes = [x.lower() for x in path.suffixes] if path else []
    suffix = next((x[1:] for x in reversed(suffixes) if x not in _COMPRESSIONS), "")
    if suffix in ("xls", "zip") or (suffix == "json" and not chosen):
        raise ValueError(f"{path}: write .csv, .tsv, .jsonl, .xlsx or .parquet, not .{suffix}")
    if suffix in ("xlsx", "parquet") and chosen not in (None, suffix):
        raise ValueError(f"{path} is no name for a file in the format {chosen}")
    return chosen or _FORMATS.get(suffix, "csv")


@contextmanager
def open_output(path: Path | None, form: str, columns: Mapping[str, type]) -> Iterator[Write]:
    """Yield what writes batches of rows. A file takes the place of `path` only once it is whole."""
    from xopen import xopen

    with ExitStack() as stack:
        stream: Any = sys.stdout.buffer if path is None else stack.enter_context(atomic_write(path))
        if path and path.suffix.lower() in _COMPRESSIONS:
            packing: Any = path.suffix.lower()[1:]
            stream = stack.enter_context(xopen(stream, "wb", 6, threads=0, format=packing))
        if form not in ("xlsx", "parquet"):
            yield stack.enter_context(_text(stream, form, list(columns)))
        elif stream.isatty():
            raise ValueError(f"{form} is not text. Name a file to write, with -o.")
        else:
            yield stack.enter_context((_sheet if form == "xlsx" else _parquet)(stream, columns))


def _stored(cell: Any, heading: str = "") -> Any:
    floats = getattr(heading, "type", "") in ("float32", "float64") and cell[-1:].isdigit()
    return json.loads(cell) if floats or isinstance(cell, Typed) else cell


def _as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    if "\r" in cell:
        cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) and not is_number(cell) else cell


@contextmanager
def _text(stream: Any, form: str, header: list[str]) -> Iterator[Write]:
    waiting = [header]  # So that a fault in the first rows leaves no output.

    def write(rows: list[list[Any]]) -> None:
        text = io.StringIO()
        if form == "jsonl":
            for row in rows:
                record = dict(zip(header, map(_stored, row, header), strict=True))
                print(json.dumps(record, ensure_ascii=False), file=text)
        else:
            csv.writer(
                text, delimiter="\t" if form == "tsv" else ",", lineterminator="\n"
            ).writerows(
                [_as_text(x) if isinstance(x, str) else x for x in row] for row in waiting + rows
            )
        waiting.clear()
        stream.write(text.getvalue().encode("utf-8", "backslashreplace"))
        stream.flush()

    yield write
    write([])


@contextmanager
def _sheet(stream: Any, columns: Mapping[str, type]) -> Iterator[Write]:
    openpyxl = import_extra("openpyxl", package="openpyxl", extra="formats", purpose="xlsx")
    book, count = openpyxl.Workbook(write_only=True), 0
    page = book.create_sheet("picks")

    def cell(value: Any) -> Any:
        if isinstance(value, Typed | int) and str(value)[0] not in "[{" and len(str(value)) < 16:
            return _stored(value)  # A longer number would lose digits.
        if value is None or isinstance(value, float):
            return value
        barred = r"[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)"
        text = re.sub(barred, lambda match: f"_x{ord(match[0]):04X}_", str(value))
        if len(text) > _SHEET_CELL or count > _SHEET_ROWS or len(columns) > _SHEET_COLUMNS:
            raise ValueError(
                f"row {count:,} does not fit a sheet's {_SHEET_ROWS:,} rows, {_SHEET_COLUMNS:,} "
                f"columns and {_SHEET_CELL:,} characters a cell. Write CSV or Parquet."
            )
        made = openpyxl.cell.WriteOnlyCell(page, text)
        made.data_type = "s"  # Never a formula.
        return made

    def write(rows: list[list[Any]]) -> None:
        nonlocal count
        for row in rows:
            count += 1
            page.append(list(map(cell, row)))

    try:
        write([list(columns)])
        yield write
    finally:
        page.close()
    book.save(stream)


@contextmanager
def _parquet(stream: Any, columns: Mapping[str, type]) -> Iterator[Write]:
    parquet = import_extra("pyarrow.parquet", package="pyarrow", extra="formats", purpose="Parquet")
    import pyarrow as arrow

    def kind(name: str) -> Any:
        given = str(getattr(name, "type", {float: "double", int: "int64"}.get(columns[name])))
        kept = re.fullmatch(r"u?int\d+|float|double|bool|date32.*|timestamp\[\w+\]", given)
        return arrow.type_for_alias(given if kept else "string")

    def write(rows: list[list[Any]]) -> None:
        texts = (
            [None if x in (None, "") else str(x) for x in xs] for xs in zip(*rows, strict=True)
        )
        arrays = [arrow.array(column, "string") for column in texts]
        writer.write_table(arrow.table(arrays, names=schema.names).cast(schema))

    schema = arrow.schema([(name, kind(name)) for name in columns])
    with parquet.ParquetWriter(stream, schema) as writer:
        yield write
