"""A table with a header, read as a stream of rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from types import MappingProxyType
from typing import NamedTuple

from hitopk._utils.checks import abridge
from hitopk._utils.errors import HitopkError, Line, Remedy
from hitopk.io import _records
from hitopk.io._headings import is_header
from hitopk.io._names import fold, nearest
from hitopk.io._numbers import is_number
from hitopk.io._parquet import parquet_rows
from hitopk.io._records import HEAD, Row, count_named, is_filled, unquoted
from hitopk.io._source import STDIN, Source, StrPath, open_source, read_lines, warn
from hitopk.io._workbook import Merges, read_sheet

_BATCH_CHARACTERS = 2**22


class Reading(NamedTuple):
    """What a file cannot always say about itself."""

    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    delimiter: str | None = None
    header: int | None = None
    """The line of the header, or 0 if there is none."""


class Records(NamedTuple):
    """A file's rows, title and header included."""

    file: str
    rows: Iterator[Row]
    separator: str | None = None
    keyed: bool = False
    """Whether the format itself makes the first row the column names."""
    source: Source | None = None
    sheet: str | None = None
    """Where in a workbook's archive the sheet is."""
    merges: Merges = MappingProxyType({})

    def below(self, line: int, rows: Sequence[Row]) -> list[Row]:
        """Return the rows below a header, which goes on as far as its cells are merged."""
        end = max((merge.last_line for merge in self.merges.get(line, ())), default=0)
        return [row for row in rows if not line < row.line <= end]


class Table:
    """Named columns over rows that can be read once. Every cell is text, with no outer space."""

    unit = "line"

    def __init__(
        self,
        records: Records,
        columns: list[str],
        rows: Iterator[Row],
        places: Sequence[int] = (),
        header_line: int = 0,
    ) -> None:
        self.file, _, self.separator, _, self.source, self.sheet, _ = records
        self.columns, self.rows, self.header_line = columns, rows, header_line
        self.places = places
        """Where in the file's rows each column is."""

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


def column_number(name: str) -> int:
    """Return the number in a name such as "column 2", or else 0."""
    return int(found[1]) if (found := re.fullmatch(r"column (\d{1,9})", fold(name))) else 0


def find_column(file: str, columns: Sequence[str], name: str) -> int:
    """Return the place of a column, whose name may be in another case."""
    places = [i for i, column in enumerate(columns) if column == name]
    places = places or [i for i, other in enumerate(columns) if fold(other) == fold(name)]
    if not places and 0 < column_number(name) <= len(columns):
        return column_number(name) - 1
    if not places:
        advice = "" if is_header(columns) else " With no header, the first is 'column 1'."
        raise ValueError(
            f"{file} has no column {name!r}.{nearest(name, columns)} "
            f"Its columns are {abridge(columns, 12)}.{advice}"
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
        is_described = reading.delimiter or reading.header
        if bare_lines and listed and source.kind == "text" and not is_described:
            lines = read_lines(source, reading.encoding)
            head = [] if source.stream.isatty() else _first_lines(lines)
            lines = chain(head, lines)
            if not _is_headed(head, wanted, source.name):
                texts = enumerate(map(str.strip, lines), 1)
                rows = (Row(number, [text]) for number, text in texts if text)
                yield Table(Records(source.name, rows), list(wanted), rows)
                return
            records = text_records(lines, source.name, wanted, None)
        else:
            records = read_records(source, wanted, reading)
        yield with_header(records, wanted, reading.header)


def _is_headed(head: list[str], wanted: Sequence[str], file: str) -> bool:
    """Whether lines are a table with the wanted column, rather than that column's values."""
    if _is_json(head) or _is_fasttext(head) or count_named(map(unquoted, head[:1]), wanted):
        return True
    if len(head) < 2 and not count_named(re.split("[\t;,|]", "".join(head)), wanted):
        return False
    separator = _records.find_separator(head, wanted)
    lines = [(n, line) for n, line in enumerate(head) if line.strip()]
    rows = [Row(n, list(map(unquoted, line.split(separator)))) for n, line in lines]
    is_table = sum(len(row.cells) > 1 for row in rows) > 0.75 * len(rows)
    if any(len(row.cells) > 1 for row in rows):
        place, doubtful = _header_place(rows, wanted)
        alike = sum(len(row.cells) > 1 for row in rows[place:]) > len(rows[place:]) / 2
        if alike and count_named(rows[place].cells, wanted) and not doubtful:
            return True
    if is_table and column_number(wanted[0]):
        return True
    if is_table and len(rows) > 1:
        warn(f"{file} looks like a table, but has no column {wanted[0]!r}. Each line is one text.")
    return False


def _is_json(head: list[str]) -> bool:
    start = "".join(line for line in head[:20] if not _records.ASIDE.match(line))
    return bool(re.match(r'\s*(\[\s*)?\{\s*["}]', start))


def _is_fasttext(head: list[str]) -> bool:
    return bool(_records.FASTTEXT.search(next(filter(str.strip, head), "")))


def check_reading(source: Source, reading: Reading) -> None:
    """Report the options that a file of this kind cannot obey."""
    if reading.sheet is not None and source.kind != "xlsx":
        raise ValueError(f"{source.name} is not a workbook, so it has no sheet {reading.sheet!r}")
    if reading.delimiter is not None and (len(reading.delimiter) != 1 or source.kind != "text"):
        raise ValueError(f"{source.name}: a delimiter is one character, and is for a text file")
    if reading.encoding is not None and source.kind != "text":
        warn(f"{source.name} is not a text file and states its own encoding, which was used.")


def check_width(records: Records, row: Row, width: int) -> None:
    """Refuse a row of delimited text that has more cells than the header."""
    if records.separator and any(row.cells[width:]):
        raise ValueError(
            f"{records.file}, line {row.line}: {len(row.cells)} cells under a header of {width}. "
            f"A value that holds {records.separator!r} must be in quotes, and a column of row "
            "names, as R writes, needs a heading."
        )


def read_records(source: Source, wanted: Sequence[str], reading: Reading) -> Records:
    """Start reading a file in any table format."""
    if source.kind == "xlsx":
        part, rows, merges = read_sheet(source, wanted, reading.sheet)
        return Records(source.name, rows, source=source, sheet=part, merges=merges)
    if source.kind == "parquet":
        return Records(source.name, parquet_rows(source), keyed=True, source=source)
    if source.kind != "text":
        raise ValueError(f"{source.name} is a numpy array, not a table with named columns")
    return text_records(
        read_lines(source, reading.encoding), source.name, wanted, reading.delimiter
    )


def text_records(
    lines: Iterable[str], file: str, wanted: Sequence[str], delimiter: str | None
) -> Records:
    """Start reading JSON Lines, fastText's lines or delimited text."""
    lines = iter(lines)
    head = _first_lines(lines)
    lines = chain(head, lines)
    if _is_json(head) and not delimiter:
        return Records(file, _records.json_rows(lines, file), keyed=True)
    if _is_fasttext(head) and not delimiter:
        return Records(file, _records.fasttext_rows(lines), keyed=True)
    separator = delimiter or _records.find_separator(head, wanted)
    rows = _records.delimited_rows(lines, separator, file, literal=bool(delimiter))
    return Records(file, rows, separator)


def _first_lines(lines: Iterator[str]) -> list[str]:
    head, characters = [], 0
    for line in islice(lines, HEAD):
        head.append(line)
        characters += len(line)
        if characters > _BATCH_CHARACTERS and len(head) > 2:
            break
    return head


def with_header(records: Records, wanted: Sequence[str], line: int | None = None) -> Table:
    """Find the header, unless its `line` is given, and line the rows below it up with it."""
    head = list(islice(records.rows, 1))
    if head and not (records.keyed and all(head[0].cells)):  # Otherwise the header is known.
        head += islice(records.rows, min(HEAD - 1, 20 + 2**17 // max(len(head[0].cells), 1)))
    if not head:
        raise ValueError(f"{records.file} is empty")
    start = 1 if records.keyed else first_row(records.file, head, wanted, line)
    (line, header), below = head[start - 1] if start else (0, []), head[start:]
    width, below = len(header), records.below(line, below)
    if not (records.separator and header):
        width = max(len(row.cells) for row in head[max(start - 1, 0) :])
    header = header + [""] * (width - len(header))
    used = {i for row in below for i, cell in enumerate(row.cells) if cell}
    kept = [i for i, name in enumerate(header) if name or i in used or not start or records.keyed]
    columns = [header[i] or f"column {i + 1}" for i in kept]
    rows = chain(below, records.rows)
    return Table(
        records,
        columns,
        rows if records.keyed else _aligned(records, header, kept, rows),
        kept,
        line,
    )


def first_row(file: str, head: list[Row], wanted: Sequence[str], header: int | None) -> int:
    """Return the place of the first row of data: under the `header` line, or the wanted names."""
    if header is not None:
        if header and header not in (lines := [row.line for row in head]):
            raise ValueError(f"{file}: none of its first rows starts on line {header}")
        return header and lines.index(header) + 1
    place, doubtful = _header_place(head, wanted)
    numbers, cells = list(map(column_number, wanted)), head[place].cells
    if wanted and all(numbers) and not count_named(cells, wanted):
        if not (is_header(cells) or _stands_out(head)) and place == 0:
            return 0
        doubtful = any(any(cells[number - 1 : number]) for number in numbers)
    if doubtful and count_named(cells, wanted) < 2:
        raise unsure_header(file, head[place])
    return place + 1


def _stands_out(head: list[Row]) -> bool:
    """Whether a column holds paths, numbers or recurring values in every row but the first."""
    for column in zip(*(row.cells for row in head), strict=False) if head[3:] else ():
        counts = Counter(column)
        first, *rest = ((">" in x, is_number(x), counts[x] > 1) for x in column)
        if any(all(each) and not own for own, *each in zip(first, *rest, strict=True)):
            return True
    return False


def unsure_header(file: str, row: Row) -> HitopkError:
    """Return the error for a row that could be the header, or data."""
    return HitopkError(
        Line(file, row.line),
        f": {abridge(row.cells, 6)} could be the header, or a row of data. "
        "If it is the header, pass ",
        Remedy({"header": row.line}),
        ". If there is none, pass ",
        Remedy({"header": 0}),
        kind="doubtful_header",
    )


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
        if is_filled(cells):
            yield Row(line, cells)
