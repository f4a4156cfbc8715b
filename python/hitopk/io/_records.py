"""Reads each table format as numbered rows of text, before any header is known."""

import csv
import datetime
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, Self

from hitopk._checks import import_extra
from hitopk.io._names import fold, nearest
from hitopk.io._source import Source, warn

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
    """The text of a cell that its file stores as a number, a truth value or a list."""

    value: Any

    @classmethod
    def of(cls, text: str, value: Any) -> Self:
        cell = cls(text)
        cell.value = value
        return cell


def as_cell(value: Any) -> str:
    """Return a stored value as the text that a spreadsheet would show."""
    if isinstance(value, str):
        return value.strip()
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text if "inf" in text else Typed.of(text, value)
    if isinstance(value, int | list | dict):
        return Typed.of(json.dumps(value, ensure_ascii=False, default=str), value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return value.decode(errors="replace").strip() if isinstance(value, bytes) else str(value)


def count_named(cells: Iterable[str], wanted: Sequence[str]) -> int:
    """Return how many of the wanted column names a row holds."""
    return len(set(map(fold, wanted)).intersection(map(fold, cells))) if wanted else 0


def find_separator(head: Sequence[str], wanted: Sequence[str] = ()) -> str:
    """Return the separator that reveals the wanted columns, or gives the most even rows."""
    if head and (told := re.fullmatch(r'"?sep=(.)"?[,;]*\n?', head[0])):
        return told[1]
    best, choice = (0, 0.5), ONE_COLUMN
    for separator in _SEPARATORS:
        rows = []
        try:
            for cells in csv.reader(head, delimiter=separator, skipinitialspace=True):
                rows += [cells] if "".join(cells).strip() else []
        except csv.Error:
            pass  # The rows so far will do; reading the file reports the fault with its line.
        wide = [cells for cells in rows if len(cells) > 1]
        if wide:
            named = max(count_named(cells, wanted) for cells in wide)
            # A title above the table counts for half, and so does a short row.
            even = Counter(map(len, wide)).most_common(1)[0][1]
            score = (named, (even + len(wide)) / 2 / len(rows))
            if score > best:
                best, choice = score, separator
    alone = any(count_named([line.strip().strip('"')], wanted) for line in head)
    return ONE_COLUMN if alone and not best[0] else choice


def delimited_rows(lines: Iterable[str], separator: str, file: str) -> Iterator[Row]:
    """Yield the rows of CSV. A stray quote is an error, since it swallows the rows after it."""
    pending: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            pending.append(line)
            yield line
        pending.append("")

    number = 1
    try:
        for cells in csv.reader(remembered(), delimiter=separator, skipinitialspace=True):
            if len(pending) > 1:
                next(csv.reader(pending, delimiter=separator, skipinitialspace=True, strict=True))
            cells = [cell.strip() for cell in cells]
            if any(cells) and not re.match(r'```\w*$|"?sep=."?[,;]*$', pending[0]):
                yield Row(number, cells)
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


def object_rows(objects: Iterable[tuple[int, Any]], file: str) -> Iterator[Row]:
    """Yield the keys of the first objects as a header, and then each object's values."""

    def checked() -> Iterator[tuple[int, dict[str, Any]]]:
        for line, item in objects:
            if not isinstance(item, dict):
                raise ValueError(f"{file}, line {line}: each record must be a JSON object")
            yield line, item

    items = checked()
    head = list(islice(items, HEAD))
    keys = list(dict.fromkeys(key for _, item in head for key in item))
    known = set(keys)
    yield Row(0, [key.strip() for key in keys])
    for line, item in chain(head, items):
        if not known.issuperset(item):
            late = sorted(item.keys() - known)
            warn(f"{file}, line {line}: {late} left out, as no key of the first {HEAD} records.")
            known.update(late)
        yield Row(line, [as_cell(item.get(key)) for key in keys])


def parquet_rows(source: Source) -> Iterator[Row]:
    """Yield a Parquet file's column names and then its rows, a batch in memory at a time."""
    parquet = import_extra("pyarrow.parquet", package="pyarrow", extra="formats", purpose="Parquet")
    try:
        file = parquet.ParquetFile(source.stream, buffer_size=2**20, pre_buffer=False)
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level")]
        yield Row(0, [name.strip() for name in names])
        batches = file.iter_batches(1024, columns=names, use_threads=False)
        rows = (zip(*(c.to_pylist() for c in batch.columns), strict=True) for batch in batches)
        for number, values in enumerate(chain.from_iterable(rows), 1):
            yield Row(number, list(map(as_cell, values)))
    except (ValueError, OSError) as error:
        raise ValueError(f"{source.name} is not readable Parquet: {error}") from error


def sheet_rows(source: Source, wanted: Sequence[str], sheet: str | None) -> Iterator[Row]:
    """Yield the rows of the named sheet, or of the one that best fits the wanted columns."""
    openpyxl = import_extra("openpyxl", package="openpyxl", extra="formats", purpose="xlsx")
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
            book = openpyxl.load_workbook(source.stream, read_only=True, data_only=True)
    except Exception as error:  # openpyxl lets through whatever its parsers raise.
        raise ValueError(f"{source.name} is not a readable workbook: {error}") from error

    if sheet is not None:
        pages = [page for page in book.worksheets if fold(page.title) == fold(sheet)]
        if not pages:
            raise ValueError(
                f"{source.name} has no sheet {sheet!r}.{nearest(sheet, book.sheetnames)} "
                f"Its sheets are {book.sheetnames}."
            )
        return _cells(pages[0], source.name)

    fits = {}
    for page in book.worksheets:
        head = [row.cells for row in islice(_cells(page, source.name), HEAD)]
        if head and page.sheet_state == "visible":
            named = max(count_named(cells, wanted) for cells in head)
            fits[page.title] = named or sum(map(bool, chain(*head))) / 2**32
    if not fits:
        return iter(())
    title = max(fits, key=fits.__getitem__)
    if others := [x for x in fits if x != title and (not wanted or fits[x] == fits[title])]:
        warn(f"{source.name}: read the sheet {title!r}, not {others}. Name a sheet to choose.")
    return _cells(book[title], source.name)


def _cells(page: Any, file: str) -> Iterator[Row]:
    page.reset_dimensions()  # Some writers state a wrong size, which would cut rows off.
    try:
        for number, row in enumerate(page.iter_rows(), 1):
            cells = list(map(_shown, row))
            if any(cells):
                yield Row(number, cells)
    except Exception as error:
        raise ValueError(f"{file}: the sheet {page.title!r} is damaged: {error}") from error


def _shown(cell: Any) -> str:
    """Return a cell's text. A code such as 0110 is often 110 with the format 0000."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    return as_cell(cell.value)
