"""A table with a header, read as a stream of rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import NamedTuple

from hitopk._utils.checks import abridge
from hitopk.io import _records
from hitopk.io._binary import parquet_rows, sheet_rows
from hitopk.io._names import fold, nearest
from hitopk.io._records import HEAD, Row, count_named, unquoted
from hitopk.io._source import STDIN, Source, StrPath, open_source, read_lines, warn

_BATCH_CHARACTERS = 2**22


class Reading(NamedTuple):
    """What a file cannot always say about itself."""

    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None


class Records(NamedTuple):
    """A file's rows, title and header included."""

    file: str
    rows: Iterator[Row]
    separator: str | None = None
    keyed: bool = False
    """Whether the format itself makes the first row the column names."""


class Table:
    """Named columns over rows that can be read once. Every cell is text, with no outer space."""

    unit = "line"

    def __init__(self, records: Records, columns: list[str], rows: Iterator[Row]) -> None:
        self.file = records.file
        self.separator = records.separator
        self.columns = columns
        self.rows = rows

    def find(self, name: str) -> int:
        """Return the place of a column."""
        return find_column(self.file, self.columns, name)

    def batches(self, size: int) -> Iterator[list[Row]]:
        """Yield the rows, `size` at a time, or fewer where they are long."""
        batch: list[Row] = []
        characters = 0
        for row in self.rows:
            batch.append(row)
            characters += sum(map(len, row.cells))
            if len(batch) == size or characters > _BATCH_CHARACTERS:
                yield batch
                batch, characters = [], 0
        if batch:
            yield batch


def find_column(file: str, columns: Sequence[str], name: str) -> int:
    """Return the place of a column, whose name may be in another case."""
    places = [i for i, column in enumerate(columns) if column == name]
    places = places or [i for i, other in enumerate(columns) if fold(other) == fold(name)]
    if not places:
        raise ValueError(
            f"{file} has no column {name!r}.{nearest(name, columns)} "
            f"Its columns are {abridge(columns, 12)}."
        )
    if len(places) > 1:
        raise ValueError(
            f"{file}: columns {places[0] + 1} and {places[1] + 1} are both named "
            f"{name!r}. Rename one."
        )
    return places[0]


@contextmanager
def open_table(
    path: StrPath, wanted: Sequence[str], reading: Reading, *, bare_lines: bool = False
) -> Iterator[Table]:
    """Open a table whose header is the row that names the `wanted` columns.

    With `bare_lines`, standard input or a .txt file that has no such header
    holds one value of the only wanted column on each line.
    """
    with open_source(path) as source:
        check_reading(source, reading)
        listed = str(path) == STDIN or re.search(r"\.txt(\.\w+)?$", str(path), re.IGNORECASE)
        if bare_lines and listed and source.kind == "text":
            lines = read_lines(source, reading.encoding)
            head = [] if source.stream.isatty() else _first_lines(lines)
            lines = chain(head, lines)
            if not _is_headed(head, wanted, source.name):
                texts = enumerate(map(str.strip, lines), 1)
                rows = (Row(number, [text]) for number, text in texts if text)
                yield Table(Records(source.name, rows), list(wanted), rows)
                return
            records = text_records(lines, source.name, wanted)
        else:
            records = read_records(source, wanted, reading)
        yield with_header(records, wanted)


def _is_headed(head: list[str], wanted: Sequence[str], file: str) -> bool:
    """Whether lines are a table with the wanted column, rather than that column's values."""
    if _is_json(head) or count_named(map(unquoted, head[:1]), wanted):
        return True
    separator = _records.find_separator(head, wanted)
    lines = [(n, line) for n, line in enumerate(head) if line.strip()]
    rows = [Row(n, list(map(unquoted, line.split(separator)))) for n, line in lines]
    is_table = sum(len(row.cells) > 1 for row in rows) > 0.75 * len(rows)
    if any(len(row.cells) > 1 for row in rows):
        place, doubtful = _header_place(rows, wanted)
        alike = sum(len(row.cells) > 1 for row in rows[place:]) > len(rows[place:]) / 2
        if alike and count_named(rows[place].cells, wanted) and not doubtful:
            return True
    if is_table and len(rows) > 1:
        warn(f"{file} looks like a table, but has no column {wanted[0]!r}. Each line is one text.")
    return False


def _is_json(head: list[str]) -> bool:
    start = "".join(line for line in head[:20] if not _records.ASIDE.match(line))
    return bool(re.match(r'\s*(\[\s*)?\{\s*["}]', start))


def check_reading(source: Source, reading: Reading) -> None:
    """Report the options that a file of this kind cannot obey."""
    if reading.sheet is not None and source.kind != "xlsx":
        raise ValueError(f"{source.name} is not a workbook, so it has no sheet {reading.sheet!r}")
    if reading.encoding is not None and source.kind != "text":
        warn(f"{source.name} is not a text file and states its own encoding, which was used.")


def check_width(records: Records, row: Row, width: int) -> None:
    """Refuse a row of delimited text that has more cells than the header."""
    if records.separator and any(row.cells[width:]):
        raise ValueError(
            f"{records.file}, line {row.line}: {len(row.cells)} cells under a header of {width}. "
            f"A value that holds {records.separator!r} must be in quotes."
        )


def read_records(source: Source, wanted: Sequence[str], reading: Reading) -> Records:
    """Start reading a file in any table format."""
    if source.kind == "xlsx":
        return Records(source.name, sheet_rows(source, wanted, reading.sheet))
    if source.kind == "parquet":
        return Records(source.name, parquet_rows(source), keyed=True)
    if source.kind != "text":
        raise ValueError(f"{source.name} is a numpy array, not a table with named columns")
    return text_records(read_lines(source, reading.encoding), source.name, wanted)


def text_records(lines: Iterable[str], file: str, wanted: Sequence[str] = ()) -> Records:
    """Start reading JSON Lines or delimited text."""
    lines = iter(lines)
    head = _first_lines(lines)
    if _is_json(head):
        return Records(file, _records.json_rows(chain(head, lines), file), keyed=True)
    separator = _records.find_separator(head, wanted)
    return Records(file, _records.delimited_rows(chain(head, lines), separator, file), separator)


def _first_lines(lines: Iterator[str]) -> list[str]:
    head, characters = [], 0
    for line in islice(lines, HEAD):
        head.append(line)
        characters += len(line)
        if characters > _BATCH_CHARACTERS and len(head) > 2:
            break
    return head


def with_header(records: Records, wanted: Sequence[str]) -> Table:
    """Find the header among the first rows, and line the rows below it up with it."""
    head = list(islice(records.rows, 1))
    if head and not (records.keyed and all(head[0].cells)):  # Otherwise the header is known.
        head += islice(records.rows, min(HEAD - 1, 20 + 2**17 // len(head[0].cells)))
    if not head:
        raise ValueError(f"{records.file} is empty")
    place, doubtful = (0, False) if records.keyed else _header_place(head, wanted)
    if doubtful:
        warn(
            f"{records.file}: line {head[place].line} was read as the header, since it names "
            f"{abridge(wanted)}. The rows above it were left out."
        )
    header, below = head[place].cells, head[place + 1 :]
    width = len(header) if records.separator else max(len(row.cells) for row in head[place:])
    header = header + [""] * (width - len(header))
    used = {i for row in below for i, cell in enumerate(row.cells) if cell}
    kept = [i for i, name in enumerate(header) if name or i in used]
    columns = [header[i] or f"column {i + 1}" for i in kept]
    return Table(records, columns, _aligned(records, header, kept, chain(below, records.rows)))


def _header_place(head: list[Row], wanted: Sequence[str]) -> tuple[int, bool]:
    """Return the first row that names most wanted columns, and whether it may be a row of data.

    A title may hold a column's name too, but it ends before the table's last columns.
    """
    ends = [max((i + 1 for i, cell in enumerate(row.cells) if cell), default=0) for row in head]
    usual = sorted(ends)[len(ends) // 2]
    named = [count_named(row.cells, wanted) for row in head]
    wide = [
        end > usual / 2 and len(row.cells) >= usual for end, row in zip(ends, head, strict=True)
    ]
    place = max(range(len(head)), key=lambda i: (named[i], wide[i], -i))
    follows = place > 0 and head[place - 1].line + 1 == head[place].line
    return place, follows and named[place] > 0 and ends[place - 1] >= usual > 1


def _aligned(
    records: Records, header: list[str], kept: list[int], rows: Iterable[Row]
) -> Iterator[Row]:
    reported: set[str] = set()

    def warn_once(line: int, message: str) -> None:
        if message not in reported:
            reported.add(message)
            warn(f"{records.file}, line {line}: {message} Later rows like it are not reported.")

    width, last = len(header), max(kept, default=0)
    for line, cells in rows:
        if cells == header and width > 1:
            warn_once(line, "the header is repeated, and was skipped.")
            continue
        if len(cells) != width or len(kept) != width:
            check_width(records, Row(line, cells), width)
            if records.separator and len(cells) <= last:
                warn_once(
                    line, "fewer cells than the header has; the last ones were read as empty."
                )
            filled = sum(map(bool, cells))
            cells = [cells[i] if i < len(cells) else "" for i in kept]
            if sum(map(bool, cells)) < filled:
                warn_once(line, "a cell under no heading was left out.")
        if any(cells):
            yield Row(line, cells)
