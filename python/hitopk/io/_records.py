"""Reads delimited text, JSON and fastText's lines as numbered rows, before any header is known."""

import csv
import datetime
import json
import math
import re
import tempfile
from ast import literal_eval
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from hitopk._utils.errors import HitopkError, Line, Remedy
from hitopk.io._names import fold
from hitopk.io._numbers import is_number
from hitopk.io._source import MAX_LINE

HEAD = 200
"""How many rows are looked at to find the separator and the header."""
ONE_COLUMN = "\x1f"
"""A separator that no text holds."""
ASIDE = re.compile(r"\s*(// |```\w*$)")
"""A comment, or the fence around text that was copied from Markdown."""
FASTTEXT = re.compile(r"(?<!\S)__label__(\S+)")

_SEPARATORS = "\t;,|"
_SHEET_ERRORS = {"#N/A", "#VALUE!", "#REF!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"}
_QUOTED = r'"(?:[^"]|"")*+"'
# R quotes every string, so these are the only tokens with letters in a file that R wrote.
_R_WORDS = re.compile(rf"{_QUOTED}|\b(?:NA|NaN|Inf|TRUE|FALSE)\b|\de[-+]\d")
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_PRINTED_LIST = re.compile(rf"(?=.*[\[ ]')\[(?:(?:{_STRING})[,\s]*+)+\]", re.DOTALL)


class Row(NamedTuple):
    """A row, and the line on which it starts."""

    line: int
    cells: list[str]


class Stored(str):
    """A cell's text, where the file holds another `value`, which is what is written back."""

    value: Any

    def __new__(cls, text: str, value: Any) -> "Stored":
        cell = super().__new__(cls, text)
        cell.value = value
        return cell


class Missing(Stored):
    """An empty cell that the file spells out, such as #N/A."""


class Quantity(Stored):
    """A number that a workbook shows rounded or with a unit, and that is written back in full."""


ABSENT = Stored("", None)
"""The cell of a key that a JSON record lacks."""


def as_cell(value: Any) -> str:
    """Return a stored value as the text that a spreadsheet would show."""
    if isinstance(value, str):
        return value if value == value.strip() else Stored(value.strip(), value)
    if value is None or value != value:
        return Stored("", None)
    if isinstance(value, float) and math.isfinite(value):
        return Stored(repr(value).removesuffix(".0"), value)
    if isinstance(value, int | list | dict):
        return Stored(json.dumps(value, ensure_ascii=False, default=str), value)
    if isinstance(value, datetime.datetime):
        return Stored(value.isoformat(" ").removesuffix(" 00:00:00"), value)
    return value.decode(errors="replace").strip() if isinstance(value, bytes) else str(value)


def is_filled(cells: Sequence[str]) -> bool:
    """Whether the file has anything in a row."""
    return any(cells) or any(isinstance(cell, Missing) for cell in cells)


def is_formula(cell: str) -> bool:
    """Whether a spreadsheet would run a cell of CSV, unless an apostrophe guards it."""
    return cell.lstrip().startswith(("=", "+", "-", "@")) and not is_number(cell)


def listed(cell: str) -> list[str]:
    """Return the items of a list in JSON or as Python prints one, or else a cell that is filled."""
    with suppress(ValueError, SyntaxError, RecursionError):
        if _PRINTED_LIST.fullmatch(cell):
            return [x for item in re.findall(_STRING, cell) if (x := literal_eval(item).strip())]
        if cell.startswith("["):
            return [str(as_cell(item)) for item in json.loads(cell) if item not in (None, "")]
    return [cell] if cell else []


def unquoted(text: str) -> str:
    """Take off the quotes that CSV puts around a whole cell."""
    text = text.strip()
    inner = text[1:-1]
    quoted = len(text) > 1 and text[0] == text[-1] == '"' and '"' not in inner.replace('""', "")
    return inner.replace('""', '"').strip() if quoted else text


def count_named(cells: Iterable[str], wanted: Sequence[str]) -> int:
    """Return how many of the wanted column names a row holds."""
    return len(set(map(fold, wanted)).intersection(map(fold, cells))) if wanted else 0


def find_separator(head: Sequence[str], wanted: Sequence[str] = ()) -> str:
    """Return the separator that sets the wanted columns apart, or else CleverCSV's choice."""

    def named(separator: str) -> int:
        cell = re.compile(rf'\s*"[^"]*"(?=\s*(?:[{separator}]|$))|[^{separator}]+')
        rows = (cell.findall(line) for line in head if separator in line)
        return max((count_named(map(unquoted, x), wanted) for x in rows if x[1:]), default=0)

    if wanted and named(best := max(_SEPARATORS, key=named)):
        return best
    lines = [line for line in head if line.strip()]
    present = [x for x in _SEPARATORS if any(x in line for line in lines)]
    if not present or any(count_named([unquoted(line)], wanted) for line in head):
        return ONE_COLUMN
    from clevercsv import Detector

    usual = [x for x in present if sum(x in line for line in lines) > len(lines) / 2]
    sample = "".join(lines[: 2 + 2**16 // max(map(len, lines))])
    found = Detector().detect(sample, delimiters=usual or present)
    return (found and found.delimiter) or next(iter(usual), ONE_COLUMN)


def delimited_rows(
    lines: Iterable[str], separator: str, file: str, *, literal: bool = False
) -> Iterator[Row]:
    """Yield the rows of CSV. Unless it is `literal`, a text's own quotes swallow no other rows."""
    pending: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            pending.append(line)
            yield line
        pending.append("")

    def parse(lines: Iterable[str], *, strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    edge = re.escape(separator)
    bare_na = re.compile(rf"({_QUOTED})|(?<![^{edge}])NA(?![^{edge}\n])")
    all_quoted = re.compile(rf'"[^"]*"({edge}"[^"]*")+\n')
    number, width, is_from_r = 1, 0, False
    try:
        for cells in parse(remembered()):
            rows = [cells]
            if is_from_r:
                if '\\"' in pending[0]:
                    list(parse(pending, strict=True))
                is_from_r = not any(map(str.isalpha, _R_WORDS.sub("", "".join(pending))))
            if '"' in pending[0] and not (is_from_r or literal):
                plain = [list(map(unquoted, line.split(separator))) for line in pending]
                # Prose has a space after its commas, and a row of cells has none.
                each_is_row = all(len(x) == width > 1 for x in plain if any(x)) and not any(
                    f"{separator} " in cell for cell in cells if "\n" in cell
                )
                if len(plain[0]) == len(cells) if len(plain) == 1 else each_is_row:
                    rows = plain
                if len(rows) > 1 and separator != "\t":
                    list(parse(pending, strict=True))
                    raise _swallowed(file, number, len(rows), separator)
            if len(rows) < len(pending):
                list(parse(pending, strict=True))
                literal = True  # This file's writer quotes its line breaks.
            is_from_r = is_from_r or bool(not width and all_quoted.fullmatch(pending[0]))
            if is_from_r and "NA" in cells:  # R quotes every string, so a bare NA is none.
                others = next(parse([bare_na.sub(r"\1", "".join(pending))]))
                rows = [
                    [x if x == y else Missing("", x) for x, y in zip(cells, others, strict=True)]
                ]
            for place, row in enumerate(rows):
                row = [x and _as_read(x) for x in row]
                if is_filled(row) and not re.match(r'```\w*$|"?sep=."?[,;]*$', pending[place]):
                    width = len(row)
                    yield Row(number + place, row)
            number += len(pending)
            pending.clear()
    except csv.Error as error:
        cause = "a quote opens here and is not closed where its cell ends"
        if '\\"' in pending[0]:
            cause += '. Inside quotes, write a quote as "" and not as \\"'
        raise ValueError(f"{file}, line {number}: {cause}") from error


def _as_read(cell: str) -> str:
    """Strip a CSV cell, mark a spreadsheet's error as missing, and remove a formula's guard."""
    cell = cell.strip()
    if cell in _SHEET_ERRORS:
        return Missing("", cell)
    return cell[1:] if cell[:1] == "'" and is_formula(cell[1:]) else cell


def _swallowed(file: str, line: int, count: int, separator: str) -> HitopkError:
    return HitopkError(
        Line(file, line),
        f": quotes make one row of {count} lines that each look like a row. If the quotes belong "
        "to the texts, save the file with those cells quoted. If it is one row, pass ",
        Remedy({"delimiter": separator}),
        kind="doubtful_quotes",
    )


def fasttext_rows(lines: Iterable[str]) -> Iterator[Row]:
    """Yield the columns "text" and "label" of fastText's lines. Several labels make a list."""
    yield Row(0, ["text", "label"])
    for number, line in enumerate(lines, 1):
        if line.strip():
            labels, text = FASTTEXT.findall(line), FASTTEXT.sub("", line).strip()
            yield Row(number, [text, as_cell(labels if labels[1:] else "".join(labels))])


def parse_json(text: str, file: str, line: int = 1, **options: Any) -> Any:
    """Parse JSON that starts on a given line of a file."""
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        place = f"line {line + error.lineno - 1}, column {error.colno}"
        raise ValueError(f"{file}, {place}: not valid JSON ({error.msg})") from error
    except RecursionError:
        raise ValueError(f"{file}, line {line}: the JSON is nested too deeply") from None


def json_rows(lines: Iterable[str], file: str) -> Iterator[Row]:
    """Yield the keys and then the rows of JSON Lines, or of one array of objects."""
    lines = ("\n" if ASIDE.match(line) else line for line in lines)
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    first = next(filled)
    records: Iterable[tuple[int, Any]]
    if first[1].lstrip().startswith("["):
        whole = first[1] + "".join(line for _, line in filled)
        records = enumerate(parse_json(whole, file, first[0]), 1)
    else:
        records = ((n, parse_json(line.rstrip(), file, n)) for n, line in chain([first], filled))
    keys, count = dict[str, Any](), 0
    with tempfile.SpooledTemporaryFile(MAX_LINE, "w+") as spool:  # Any record may add a key.
        for line, record in records:
            if not isinstance(record, dict):
                raise ValueError(f"{file}, line {line}: each record must be a JSON object")
            keys, count = keys | record, count + 1
            spool.write(json.dumps([line, record]) + "\n")
        if count == 1 and all(isinstance(x, dict | list) for x in keys.values()):
            raise ValueError(
                f"{file} is one JSON object that holds every row. Save an object for each row: "
                'in pandas, with orient="records".'
            )
        spool.seek(0)
        yield from object_rows(keys, map(json.loads, spool))


def object_rows(keys: Iterable[str], objects: Iterable[tuple[int, Any]]) -> Iterator[Row]:
    """Yield the keys as a header, and then each numbered object's values."""
    yield Row(0, list(map(as_cell, keys)))
    for line, item in objects:
        yield Row(line, [as_cell(item[key]) if key in item else ABSENT for key in keys])
