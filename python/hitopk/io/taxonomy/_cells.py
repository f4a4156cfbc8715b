"""A taxonomy's table, held whole, and what each column is like."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from hitopk.io._headings import INDEX, looks_coded, words
from hitopk.io._names import Names
from hitopk.io._records import Missing
from hitopk.io._table import Records, check_width, find_column
from hitopk.io.taxonomy._frame import cell_at, find_body

_FILLERS = {"NA", "na", "N/A", "n/a", "#N/A", "NULL", "null", "None", "nan", "NaN", "-", "\\N"}
_MISSING = ("NA", "NaN", "NULL", "#N/A")


class Column:
    """A column's cells. `title` is what the option `columns` calls it."""

    def __init__(self, title: str, heading: str | None, cells: list[str]) -> None:
        self.title, self.cells = title, cells
        self.words = None if heading is None else words(heading)
        self.filled = list(filter(None, cells))
        self.values = set(self.filled)
        self.is_full = len(self.filled) == len(cells)
        self.is_coded = looks_coded(self.filled) or self.holds(r"(?-i:[A-Z]{1,4})|\d[\d -]*")
        self.variety = len(self.values) / len(cells)

    def says(self, pattern: str) -> bool:
        """Whether the heading fits a pattern."""
        return self.words is not None and bool(re.fullmatch(pattern, self.words))

    def holds(self, pattern: str) -> bool:
        """Whether every value fits a pattern."""
        return all(map(re.compile(pattern, re.IGNORECASE).fullmatch, self.values))

    @cached_property
    def is_measure(self) -> bool:
        """Whether the values are dates, flags, lists or a frame's index, which name no node."""
        dates = r"\d{4}-\d\d-\d\d([ T].*)?|\d\d?[./]\d\d?[./]\d{4}( .*)?"
        if self.holds(rf"true|false|yes|no|y|n|\[.*\]|{dates}"):
            return True
        bits = {*self.filled[len(self.filled) > 20 :]} <= {"0", "1"}
        return bits or (self.says(INDEX) and self.holds(r"\d+"))


def rows_of(columns: Sequence[Column]) -> Iterator[Names]:
    """Yield each row's cells in some columns."""
    return zip(*(column.cells for column in columns), strict=True)


class Cells:
    """Columns of text, without the title, the header, the footnotes and the empty columns."""

    def __init__(self, records: Records, wanted: Sequence[str], header_line: int | None) -> None:
        header, rows = find_body(records, wanted, header_line)
        for row in rows if header else ():
            check_width(records, row, len(header))
        self.file, self.lines, self.is_headed = records.file, [x.line for x in rows], bool(header)
        self.is_delimited = bool(records.separator or records.keyed)
        width = max(len(header), *(len(row.cells) for row in rows))
        self._all = []
        for i, cells in enumerate(_as_typed([row.cells for row in rows], width)):
            heading = cell_at(header, i)
            title = heading if heading and header.count(heading) == 1 else f"column {i + 1}"
            self._all.append(Column(title, heading if header else None, cells))
        self.columns = [column for column in self._all if column.filled]
        self.errors = [
            (row, self._all[place], cell.value)
            for row, (_, cells) in enumerate(rows)
            for place, cell in enumerate(cells)
            if isinstance(cell, Missing) and cell.value != "NA"
        ]
        """The place of the row, the column and the text of each of a spreadsheet's errors."""

    def find(self, name: str) -> Column:
        """Return a column that the caller named, by its heading or as "column 2"."""
        return self._all[find_column(self.file, [x.title for x in self._all], name)]

    def texts(self, column: Column | None) -> list[str]:
        """Return the cells of a column that a layout can do without."""
        return column.cells if column else [""] * len(self.lines)


def _as_typed(rows: list[list[str]], width: int) -> list[list[str]]:
    """Return the columns, less what programs add to cells when they save a table."""
    # "NA" may be a name, but not under another "NA".
    fillers = {a for row in rows for a, b in pairwise(row) if a == b} & _FILLERS
    # Nor is it one if it ends the rows of several groups, and stands nowhere else.
    for word in _MISSING:
        found = [(row.index(word), row) for row in rows if word in row]
        is_last = all(at > 1 and not any(row[at + 1 :]) for at, row in found)
        if is_last and len({(*row[:at],) for at, row in found}) > 1:
            fillers.add(word)
    columns = [[cell_at(row, i) for row in rows] for i in range(width)]
    for column in columns:  # A CSV made for Excel keeps a code's zeros as ="0110".
        column[:] = [x[2:-1] if x[:2] + x[-1:] == '=""' else x for x in column]
        column[:] = ["" if x in fillers else x for x in column]
    # pandas writes whole numbers with gaps among them as 1.0. Beside ids such as 1.1, 1.0 is one.
    gapped = [x for x in columns if "" in x and all(re.fullmatch(r"(-?\d+\.0)?", y) for y in x)]
    dotted = {y.partition(".")[0] for x in columns if x not in gapped for y in x if "." in y}
    for column in gapped:
        if not dotted.issuperset(x[:-2] for x in column if x):
            column[:] = [x[:-2] for x in column]
    return columns
