"""Writes rows as CSV, TSV, JSON Lines, xlsx or Parquet."""

import csv
import datetime
import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from hitopk._utils.files import atomic_write
from hitopk.io._names import fold
from hitopk.io._parquet import write_parquet
from hitopk.io._records import ABSENT, Missing, Quantity, Row, Stored, as_cell, is_formula
from hitopk.io._table import Table
from hitopk.io._workbook_output import extend_sheet, write_sheet

Write: TypeAlias = Callable[[list[list[Any]]], None]

EXPORT_COLUMNS = ["picked_by", "picked_at", "model"]
"""The last columns of a table of picks, by which it is known."""

_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
_FORMATS = {"ndjson": "jsonl", **{name: name for name in ("tsv", "jsonl", "xlsx", "parquet")}}


def output_format(path: Path | None, chosen: str | None) -> str:
    """Return the format that was asked for, or that a file's name implies."""
    suffixes = [x.lower() for x in path.suffixes] if path else []
    suffix = next((x[1:] for x in reversed(suffixes) if x not in _COMPRESSIONS), "")
    if suffix in ("xls", "zip") or (suffix == "json" and not chosen):
        raise ValueError(f"{path}: write .csv, .tsv, .jsonl, .xlsx or .parquet, not .{suffix}")
    if suffix in ("xlsx", "parquet") and chosen not in (None, suffix):
        raise ValueError(f"{path} is no name for a file in the format {chosen}")
    return chosen or _FORMATS.get(suffix, "csv")


def distinct(columns: Sequence[str], added: Iterable[str]) -> list[str]:
    """Return a table's headings and then more, renamed where two would be the same."""
    names: dict[str, None] = {}
    for place, name in enumerate(columns, 1):  # As keys of JSON, repeats would overwrite.
        names[f"{name} ({place})" if name in names else name] = None
    taken, added = set(map(fold, names)), list(added)
    while taken.intersection(map(fold, added)):
        added = [f"hitopk_{name}" for name in added]
    return [*names, *added]


@contextmanager
def open_output(path: Path | None, form: str, columns: Mapping[str, type]) -> Iterator[Write]:
    """Yield what writes batches of rows. A file takes the place of `path` only once it is whole."""
    with _open(path, form) as stream:
        if form == "parquet":
            with write_parquet(stream, columns) as write:
                yield write
        elif form == "xlsx":
            with write_sheet(stream, list(columns)) as write:
                yield lambda rows: write([[_value(x, dict | list) for x in row] for row in rows])
        else:
            with _text(stream, form, list(columns)) as write:
                yield write


@contextmanager
def open_extended(
    path: Path | None,
    form: str,
    table: Table,
    added: Mapping[str, type],
    order: Sequence[int] | None = None,
) -> Iterator[Callable[[Sequence[Row], list[list[Any]]], None]]:
    """Yield what writes each of a table's rows again, with more cells.

    The rows come in order, unless `order` lists their lines. In the table's own format, a
    Parquet file keeps all that it had, and so does a workbook whose rows are in order.
    """
    names, width, source = distinct(table.columns, added), len(table.columns), table.source
    columns = dict(zip(names[width:], added.values(), strict=True))
    is_on_disk = source and source.path and source.path.exists()  # A pipe's copy may be gone.
    if source and source.kind == form == "parquet" and width and is_on_disk:
        with (
            _open(path, form) as out,
            write_parquet(out, columns, source, table.places, order) as write,
        ):
            yield lambda _, cells: write(cells)
    elif source and table.sheet and form == "xlsx" and order is None:
        lines: dict[int, Sequence[Any]] = {table.header_line: list(columns)}
        with _open(path, form) as out:
            yield lambda rows, cells: lines.update(zip((x.line for x in rows), cells, strict=True))
            extend_sheet(out, source, table.sheet, lines)
    else:
        with open_output(path, form, dict.fromkeys(names, str) | columns) as write:
            yield lambda rows, cells: write([x.cells + y for x, y in zip(rows, cells, strict=True)])


@contextmanager
def _open(path: Path | None, form: str) -> Iterator[Any]:
    with ExitStack() as stack:
        stream: Any = sys.stdout.buffer if path is None else stack.enter_context(atomic_write(path))
        if path and path.suffix.lower() in _COMPRESSIONS:
            from xopen import xopen

            packing: Any = path.suffix.lower()[1:]
            stream = stack.enter_context(xopen(stream, "wb", 6, threads=0, format=packing))
        if form in ("xlsx", "parquet") and stream.isatty():
            raise ValueError(f"{form} is not text. Name a file to write, with -o.")
        yield stream


def _value(cell: Any, unfit: Any) -> Any:
    """Return the value that a cell came from, unless it is `unfit` or would show otherwise."""
    value = getattr(cell, "value", cell)
    is_formatted = type(cell) in (Stored, Missing) and as_cell(value) != cell
    return cell if is_formatted or isinstance(value, unfit) else value


def full_text(cell: str) -> str:
    """Return a cell with any spaces or digits that reading it left out."""
    if isinstance(written := getattr(cell, "value", None), str):
        return written
    return repr(written) if isinstance(cell, Quantity) else cell


def _as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    cell = full_text(cell)
    if "\r" in cell:
        cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{cell}" if is_formula(cell) else cell


@contextmanager
def _text(stream: Any, form: str, header: list[str]) -> Iterator[Write]:
    waiting = [header]  # So that a fault in the first rows leaves no output.

    def write(rows: list[list[Any]]) -> None:
        text = io.StringIO()
        if form == "jsonl":
            for row in rows:
                cells = zip(header, row, strict=True)
                record = {
                    _value(key, ()): _value(x, datetime.date) for key, x in cells if x is not ABSENT
                }
                print(json.dumps(record, ensure_ascii=False, default=str), file=text)
        else:
            writer = csv.writer(text, delimiter="\t" if form == "tsv" else ",", lineterminator="\n")
            writer.writerows(
                [_as_text(x) if isinstance(x, str) else x for x in row] for row in waiting + rows
            )
        waiting.clear()
        stream.write(text.getvalue().encode("utf-8", "backslashreplace"))
        stream.flush()

    yield write
    write([])
