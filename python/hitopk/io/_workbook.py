"""Reads a workbook's cells as it shows them."""

import math
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple, TypeAlias

from hitopk._utils.checks import import_extra
from hitopk._utils.errors import HitopkError, Remedy
from hitopk.io._names import fold, nearest
from hitopk.io._records import HEAD, Missing, Quantity, Row, Stored, as_cell, count_named, is_filled
from hitopk.io._source import Source, blamed, warn

_MERGED = re.compile(rb"""mergeCell [^>]*ref=["']([A-Z]+)(\d+):([A-Z]+)(\d+)""")
_FORMAT_PARTS = re.compile(r'"([^"]*)"|\\(.)|\[[^]]*\]|[_*].|(.)')


class Merge(NamedTuple):
    """A range of merged cells."""

    column: int
    last_line: int
    is_wide: bool


Merges: TypeAlias = Mapping[int, Sequence[Merge]]
"""By the line on which they start."""


def import_openpyxl() -> Any:
    """Return the library, or say how to install it."""
    return import_extra("openpyxl", package="openpyxl", extra="formats", purpose="xlsx")


def read_sheet(
    source: Source, wanted: Sequence[str], sheet: str | None
) -> tuple[str, Iterator[Row], Merges]:
    """Return where in the archive the named or the fitting sheet is, its rows and its merges."""
    openpyxl = import_openpyxl()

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
    heads = {
        title: [tuple(map(_shown, row)) for _, row in islice(cells(title, False), HEAD)]
        for title, state in pages.items()
        if (state == "visible" if sheet is None else fold(title) == fold(sheet))
    }
    if not heads:
        hint = nearest(sheet or "", pages)
        raise ValueError(f"{source.name} has no sheet {sheet!r}.{hint} It has {list(pages)}.")
    title = _choose(source.name, heads, wanted)
    part = book(False)[title]._worksheet_path
    with blamed(f"{source.name}: the sheet {title!r} is damaged"):
        merged = _merges(source, part)
    return part, _rows(source.name, cells(title, False), cells(title, True), merged, wanted), merged


def _choose(file: str, heads: dict[str, list[tuple[str, ...]]], wanted: Sequence[str]) -> str:
    """Return the sheet with most wanted columns, or else the fullest. It must have no twin."""
    named = {x: max((count_named(row, wanted) for row in heads[x]), default=0) for x in heads}
    filled = {x: sum(map(bool, chain(*heads[x]))) for x in heads}
    title = max(heads, key=lambda x: (named[x], filled[x]))
    header = next((row for row in heads[title] if sum(map(bool, row)) > 1), None)
    others = [x for x in heads if x != title and filled[x]]
    if twins := [x for x in others if (named[x] == named[title] > 0 or header in heads[x][:10])]:
        fault = f"{file}: the sheets {[title, *twins]} have the same columns. Choose one with "
        raise HitopkError(fault, Remedy({"sheet": None}), kind="ambiguous_sheet")
    if others and not named[title]:
        warn(f"{file}: read the sheet {title!r}, not {others}. Name a sheet to choose.")
    return title


def _merges(source: Source, part: str) -> Merges:
    from openpyxl.utils import column_index_from_string

    merged: dict[int, list[Merge]] = {}
    with zipfile.ZipFile(source.stream).open(part) as xml:
        text = b""
        while block := xml.read(2**20):
            text = text[-200:] + block
            for letters, first, end, last in _MERGED.findall(text):
                column = column_index_from_string(letters.decode()) - 1
                merged.setdefault(int(first), []).append(Merge(column, int(last), end != letters))
    return merged


def _rows(
    file: str, written: Iterator[Any], saved: Iterator[Any], merged: Merges, wanted: Sequence[str]
) -> Iterator[Row]:
    needed, reported, repeating = set[int](), set(), dict[int, tuple[int, str]]()
    for number, row in written:
        if formulas := [i for i, cell in enumerate(row) if cell.data_type == "f"]:
            row = next(values for line, values in saved if line == number)
        for i in formulas:
            if row[i].value is None and row[i].data_type == "n" and i not in reported:
                reported.add(i)
                fault = f"{file}, cell {row[i].coordinate}: a formula has no saved value"
                if i in needed or not wanted:
                    raise ValueError(f"{fault}. Open the workbook in a spreadsheet, and save it.")
                warn(f"{fault}, and was read as empty. So were any others in its column.")
        texts = list(map(_shown, row))
        needed = needed or {i for i, text in enumerate(texts) if count_named([text], wanted)}
        repeating = {i: x for i, x in repeating.items() if x[0] >= number}
        if is_filled(texts):
            for i, (_, text) in repeating.items():
                texts += [""] * (i + 1 - len(texts))
                texts[i] = text
            yield Row(number, texts)
        starts = (x for x in merged.get(number, ()) if x.column < len(texts))
        repeating |= {x.column: (x.last_line, texts[x.column]) for x in starts}


def _shown(cell: Any) -> str:
    """Return a cell's text. A code such as 0110 or 1.10 is often a number with a format."""
    if cell.data_type == "e":
        return Missing("", cell.value)
    if type(cell.value) in (int, float) and 0 <= cell.value < 1e15:
        if shown := _formatted(cell.value, cell.number_format or ""):
            return shown
    elif isinstance(cell.value, str) and "_x00" in cell.value:
        from openpyxl.utils.escape import unescape

        return re.sub("\r\n?", "\n", unescape(cell.value)).strip()
    return as_cell(cell.value)


def _formatted(value: float, pattern: str) -> str | None:
    """Apply a format that is made of digits and plain text, such as 0.00 or 00-0000.

    The result is a `Quantity` if the format rounds, or adds a unit without padding with zeros.
    """
    section = pattern.split(";")[0].replace("#,##", "")  # No code has a mark between thousands.
    parts = [(x[3] or "", x[1] or x[2] or "") for x in _FORMAT_PARTS.finditer(section)]
    marks = [mark for mark, _ in parts]
    if "0" not in marks or not set(marks) <= {*"0#.- :", ""}:
        return None
    point = marks.index(".") if "." in marks else len(marks)
    places = sum(mark in ("0", "#") for mark in marks[point:])
    rounded = Decimal(repr(value)).scaleb(places).quantize(1, ROUND_HALF_UP, Context(999))
    digits, shown = list(str(rounded).lstrip("0")), ""
    for place, (mark, text) in reversed(list(enumerate(parts))):
        if mark not in ("0", "#"):
            shown = mark + text + shown
        elif not {"0", "#"} & set(marks[:place]):  # The first place takes every digit that is left.
            shown = ("".join(digits) or mark.strip("#")) + shown
        else:
            digit = digits.pop() if digits else "0" if place > point else mark.strip("#")
            is_idle = mark == "#" and digit == "0" and place > point and not shown[:1].isdigit()
            shown = shown if is_idle else digit + shown
    has_unit = marks[:point].count("0") == 1 and any(text.strip() for _, text in parts)
    is_quantity = has_unit or not math.isclose(rounded.scaleb(-places), value)
    return (Quantity if is_quantity else Stored)(shown.strip().removesuffix("."), value)
