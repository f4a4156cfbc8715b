"""Reads delimited text and JSON as numbered rows, before any header is known."""

import csv
import datetime
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from hitopk.io._names import fold
from hitopk.io._source import warn

HEAD = 200
"""How many rows are looked at to find the separator and the header."""
ONE_COLUMN = "\x1f"
"""A separator that no text holds."""
ASIDE = re.compile(r"\s*(// |```\w*$)")
"""A comment, or the fence around text that was copied from Markdown."""

_SEPARATORS = "\t;,|"


class Row(NamedTuple):
    """A row that is not empty, and the line on which it starts."""

    line: int
    cells: list[str]


class Typed(str):
    """The text, which is JSON, of a cell that is stored as a number, a truth value or a list."""

    __slots__ = ()


def as_cell(value: Any) -> str:
    """Return a stored value as the text that a spreadsheet would show."""
    if isinstance(value, float) and math.isfinite(value):
        return Typed(repr(value).removesuffix(".0"))
    if isinstance(value, str):
        return value.strip()
    if value is None or value != value:
        return ""
    if isinstance(value, int | list | dict):
        return Typed(json.dumps(value, ensure_ascii=False, default=str))
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return value.decode(errors="replace").strip() if isinstance(value, bytes) else str(value)


def listed(cell: str) -> list[str]:
    """Return the items of a cell that is a JSON list, or else the cell itself, if not empty."""
    with suppress(ValueError, RecursionError):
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
    """Return the separator that sets the wanted columns apart, or else the likeliest."""

    def named(separator: str) -> int:
        rows = (re.findall(rf'\s*"[^"]*"|[^{separator}]+', line) for line in head)
        return max((count_named(map(unquoted, x), wanted) for x in rows if x[1:]), default=0)

    if wanted and named(best := max(_SEPARATORS, key=named)):
        return best
    if any(count_named([unquoted(line)], wanted) for line in head):
        return ONE_COLUMN
    from clevercsv import Detector

    lines = [line for line in head if line.strip()]
    usual = [x for x in _SEPARATORS if sum(x in line for line in lines) > len(lines) / 2]
    sample = "".join(lines[: 2 + 2**16 // max(map(len, lines), default=1)])
    found = Detector().detect(sample, delimiters=usual or list(_SEPARATORS))
    return (found and found.delimiter) or next(iter(usual), ONE_COLUMN)


def delimited_rows(lines: Iterable[str], separator: str, file: str) -> Iterator[Row]:
    """Yield the rows of CSV. A quote that only belongs to a text must not swallow other rows."""
    pending: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            pending.append(line)
            yield line
        pending.append("")

    number, width, wraps = 1, 0, False
    try:
        for cells in csv.reader(remembered(), delimiter=separator, skipinitialspace=True):
            rows = [cells]
            if '"' in pending[0]:
                plain = [list(map(unquoted, line.split(separator))) for line in pending]
                whole = width > 1 and all(len(x) == width for x in plain if any(x))
                if len(plain[0]) == len(cells) if len(plain) == 1 else whole and separator == "\t":
                    rows = plain
                elif len(plain) > 1:
                    list(
                        csv.reader(pending, delimiter=separator, skipinitialspace=True, strict=True)
                    )
                    wraps = wraps or not whole  # Other cells have shown that they hold line breaks.
                    if not wraps:
                        warn(f"{file}, line {number}: quotes make one row of {len(plain)} lines.")
            for place, row in enumerate(rows):
                row = [cell.strip() for cell in row]
                if any(row) and not re.match(r'```\w*$|"?sep=."?[,;]*$', pending[place]):
                    width = len(row)
                    yield Row(number + place, row)
            number += len(pending)
            pending.clear()
    except csv.Error as error:
        cause = "a quote opens here and is not closed where its cell ends"
        if "limit" in str(error):
            cause = f"a cell is over the limit of {csv.field_size_limit():,} characters, or {cause}"
        raise ValueError(f"{file}, line {number}: {cause}") from error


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
    if first[1].lstrip().startswith("["):
        whole = first[1] + "".join(line for _, line in filled)
        return object_rows(enumerate(parse_json(whole, file, first[0]), 1), file)
    parsed = ((n, parse_json(line.rstrip(), file, n)) for n, line in chain([first], filled))
    head = list(islice(parsed, 2))
    if len(head) == 1 and all(isinstance(x, dict | list) for x in head[0][1].values()):
        raise ValueError(
            f"{file} is one JSON object that holds every row. Save an object for each row: in "
            'pandas, with orient="records".'
        )
    return object_rows(chain(head, parsed), file)


def object_rows(objects: Iterable[tuple[int, Any]], file: str, most: int = HEAD) -> Iterator[Row]:
    """Yield the keys of the first objects as a header, and then each object's values."""

    def checked() -> Iterator[tuple[int, dict[str, Any]]]:
        for line, item in objects:
            if not isinstance(item, dict):
                raise ValueError(f"{file}, line {line}: each record must be a JSON object")
            yield line, item

    items = checked()
    head = list(islice(items, most))
    keys = list(dict.fromkeys(key for _, item in head for key in item))
    known = set(keys)
    yield Row(0, [key.strip() for key in keys])
    for line, item in chain(head, items):
        if not known.issuperset(item):
            late = sorted(item.keys() - known)
            warn(f"{file}, line {line}: {late} left out, as no key of the first {HEAD} records.")
            known.update(late)
        yield Row(line, [as_cell(item.get(key)) for key in keys])
