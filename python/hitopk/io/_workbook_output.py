"""Writes a new workbook, or adds columns to a copy of one."""

import datetime
import re
import shutil
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

from hitopk.io._source import Source
from hitopk.io._workbook import import_openpyxl

_ROWS, _COLUMNS, _CELL = 2**20, 2**14, 2**15 - 1
_BARRED = re.compile(r"[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ROW = re.compile(r"<(\w+:|)row\b([^>]*?)(?:/>|>(.*?)</\1row>)", re.DOTALL)
_MERGE_END = re.compile(r"""<(?:\w+:)?mergeCell ref=["'][A-Z]+\d+:([A-Z]+)(\d+)""")
_TABLE_COLUMNS = re.compile(r"<(\w+:|)tableColumns\b[^>]*>(.*)(?=</\1tableColumns>)", re.DOTALL)
_CELL_TAG = re.compile(r"<(?:\w+:)?c\b([^>]*?)(?:/>|>(.*?)</(?:\w+:)?c>)", re.DOTALL)


def _checked(value: Any, row: int, width: int) -> Any:
    """Return a number or a date as it is, and anything else as text that a sheet can hold."""
    if isinstance(value, datetime.datetime) and value.tzinfo is None:
        return value
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 1e15):
        return value  # A longer integer would lose digits.
    text = _BARRED.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
    if len(text) > _CELL or row > _ROWS or width > _COLUMNS:
        raise ValueError(
            f"row {row:,} does not fit a sheet's {_ROWS:,} rows, {_COLUMNS:,} columns and "
            f"{_CELL:,} characters a cell. Write CSV or Parquet."
        )
    return text


@contextmanager
def write_sheet(stream: Any, header: list[str]) -> Iterator[Callable[[list[list[Any]]], None]]:
    """Yield what writes rows to a new workbook."""
    openpyxl = import_openpyxl()
    book, count = openpyxl.Workbook(write_only=True), 0
    page = book.create_sheet("picks")

    def cell(value: Any) -> Any:
        made = openpyxl.cell.WriteOnlyCell(page, _checked(value, count, len(header)))
        if isinstance(made.value, str):
            made.data_type = "s"  # Never a formula.
        return made

    def write(rows: list[list[Any]]) -> None:
        nonlocal count
        for row in rows:
            count += 1
            page.append(list(map(cell, row)))

    try:
        write([header])
        yield write
    finally:
        page.close()
    book.save(stream)


def extend_sheet(stream: Any, source: Source, part: str, added: dict[int, Sequence[Any]]) -> None:
    """Copy a workbook, with more cells in the given rows of the sheet at `part`.

    It edits that sheet's XML. Saving through openpyxl would drop charts and formulas' values.
    """
    from openpyxl.utils import column_index_from_string, get_column_letter

    def numbered() -> Iterator[tuple[int, re.Match[str]]]:
        number = 0
        for row in _ROW.finditer(xml):
            given = re.search(r"""\br=["'](\d+)""", row[2])
            number = int(given[1]) if given else number + 1
            yield number, row

    def cells_of(row: re.Match[str]) -> Iterator[tuple[int, re.Match[str]]]:
        column = 0
        for cell in _CELL_TAG.finditer(row[3] or ""):
            given = re.search(r"""\br=["']([A-Z]+)""", cell[1])
            column = column_index_from_string(given[1]) if given else column + 1
            yield column, cell

    def cell(value: Any, tag: str, row: int, column: int) -> str:
        value = _checked(value, row, column)
        start = f'<{tag}c r="{get_column_letter(column)}{row}"'
        if not isinstance(value, str):
            return "" if value is None else f"{start}><{tag}v>{value}</{tag}v></{tag}c>"
        text = f'<{tag}t xml:space="preserve">{escape(value)}</{tag}t>'
        return f'{start} t="inlineStr"><{tag}is>{text}</{tag}is></{tag}c>'

    with zipfile.ZipFile(source.stream) as old, zipfile.ZipFile(stream, "w", 8) as new:
        xml = re.sub(r"<(\w+:)?dimension [^>]*/>", "", old.read(part).decode(), count=1)
        filled = {i for n, row in numbered() if n in added for i, x in cells_of(row) if x[2]}
        top = min(added)
        merged = [column_index_from_string(x) for x, n in _MERGE_END.findall(xml) if int(n) >= top]
        start, pieces, done = 1 + max([0, *merged, *filled]), [], 0
        for n, row in numbered():
            if n in added:
                tag, attributes = row[1], re.sub(r"""\sspans=["'][^"']*.""", "", row[2])
                cells = {i: x[0] for i, x in cells_of(row)}  # Empty ones have formats to keep.
                cells |= {i: cell(x, tag, n, i) for i, x in enumerate(added[n], start)}
                pieces += [xml[done : row.start()], f"<{tag}row{attributes}>"]
                pieces += [*(cells[i] for i in sorted(cells)), f"</{tag}row>"]
                done = row.end()
        edited = {part: "".join([*pieces, xml[done:]])}
        edited |= {name: old.read(name).decode() for name in _tables_of(old, part)}
        for name in old.namelist():
            if name in edited:
                new.writestr(name, _widened(edited[name], top, start, added[top]))
            else:
                with old.open(name) as given, new.open(name, "w") as copy:
                    shutil.copyfileobj(given, copy)


def _tables_of(book: zipfile.ZipFile, sheet: str) -> list[str]:
    """Return where in the archive a sheet's tables are."""
    from openpyxl.packaging.relationship import get_dependents, get_rels_path

    if (links := get_rels_path(sheet)) not in book.namelist():
        return []
    return [x.target for x in get_dependents(book, links) if x.Type.endswith("/table")]


def _widened(xml: str, top: int, start: int, headings: Sequence[Any]) -> str:
    """Take new columns into the filter or table that ends beside them, so a sort moves them too."""
    from openpyxl.utils import get_column_letter

    old, new = (get_column_letter(start - 1 + count) for count in (0, len(headings)))
    end = rf"""(<(?:\w+:)?(?:autoFilter|table)\b[^>]*\bref=["'][A-Z]+{top}:){old}(?=\d)"""
    xml, changes = re.subn(end, rf"\g<1>{new}", xml)
    if not changes or not (found := _TABLE_COLUMNS.search(xml)):
        return xml
    tag, ids = found[1], [int(x) for x in re.findall(r"""\bid=["'](\d+)""", found[2])]
    more = "".join(
        f'<{tag}tableColumn id="{number}" name="{escape(heading)}"/>'
        for number, heading in enumerate(headings, max(ids) + 1)
    )
    columns = f'<{tag}tableColumns count="{len(ids) + len(headings)}">{found[2]}{more}'
    return xml[: found.start()] + columns + xml[found.end() :]
