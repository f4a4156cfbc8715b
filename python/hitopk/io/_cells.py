"""A taxonomy's table, held whole, which may or may not have a header."""

import re
from collections.abc import Sequence

from hitopk.io._codes import looks_coded
from hitopk.io._names import fold
from hitopk.io._records import HEAD, Row, count_named
from hitopk.io._source import warn
from hitopk.io._table import Records, Table

# What a heading says about its column, once it is in lower case with spaces between words.
PARENT = re.compile(r"(\w+ )?(parent|broader|hypernym)s?( \w+){0,2}|pid|parent(id|code)")
ID = re.compile(r"(\w+ ){0,3}(id|code|key|gid|uid|notation)|child|node")
NAME = re.compile(r"(\w+ ){0,3}(name|title|label)( \w\w)?")
LEVEL = re.compile(r"(\w+ )?(level|lvl|tier|l|cat|category|rank|depth) ?(\d+)( name)?")
NOTE = re.compile(r"(\w+ )?(description|definition|note|comment|remark|example|url|count)s?|seq no")
_OTHER = re.compile(
    r"(\w+ )?((sub ?)*(category|class|group|type|sector|topic)|path|taxonomy|breadcrumbs?)"
    r"|source|target|from|to|kingdom|family|genus|species|department|major|minor|industry"
)
_HEADINGS = (PARENT, ID, NAME, LEVEL, NOTE, _OTHER)


def is_heading(cell: str) -> bool:
    """Whether a cell reads as the name of a column."""
    return len(cell) < 60 and any(pattern.fullmatch(_words(cell)) for pattern in _HEADINGS)


def _words(heading: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return " ".join(re.findall(r"[^\W_]+", fold(spaced)))


class Cells:
    """Columns of text, without the title, the header and the empty columns."""

    def __init__(self, records: Records, wanted: Sequence[str]) -> None:
        self._records, self.file = records, records.file
        rows = list(records.rows)
        start, headed = (1, True) if records.keyed else _find_start(rows, wanted, self.file)
        header, rows = rows[start - 1].cells if headed and rows else [], rows[start:]
        if not any(any(row.cells) for row in rows):
            raise ValueError(f"{self.file} has no rows")
        for line, cells in rows if header and records.separator else ():
            if any(cells[len(header) :]):
                raise ValueError(
                    f"{self.file}, line {line}: {len(cells)} cells under a header of "
                    f"{len(header)}. A value that holds {records.separator!r} must be in quotes."
                )
        used = {i for row in rows for i, cell in enumerate(row.cells) if cell}
        kept = sorted(used | {i for i, x in enumerate(header) if PARENT.fullmatch(_words(x))})
        self.lines = [row.line for row in rows]
        self.columns = [_whole([_at(row.cells, i) for row in rows]) for i in kept]
        self.header = [_at(header, i) for i in kept] if header else []
        self.places = list(range(len(kept)))

    def find(self, name: str) -> int:
        """Return the place of a column that the caller named."""
        return Table(self._records, self.header, iter(())).find(name)

    def named(self, pattern: re.Pattern[str]) -> list[int]:
        """Return the columns whose headings fit a pattern."""
        return [i for i, name in enumerate(self.header) if pattern.fullmatch(_words(name))]

    def levels(self) -> list[int]:
        """Return the columns with headings such as "Tier 2", from the top down."""
        matches = ((LEVEL.fullmatch(_words(name)), i) for i, name in enumerate(self.header))
        return [i for _, i in sorted((int(match[3]), i) for match, i in matches if match)]

    def title(self, place: int) -> str:
        """Name a column in a message."""
        return f"column {self.header[place]!r}" if self.header else f"column {place + 1}"

    def filled(self, place: int) -> list[str]:
        """Return the cells of a column that are not empty."""
        return list(filter(None, self.columns[place]))

    def rows(self, places: Sequence[int]) -> list[tuple[str, ...]]:
        """Return some columns, row by row."""
        return list(zip(*(self.columns[i] for i in places), strict=True))


def _at(cells: list[str], place: int) -> str:
    return str(cells[place]) if place < len(cells) else ""


def _whole(column: list[str]) -> list[str]:
    """Undo what pandas makes of whole numbers with gaps among them: 1.0, 2.0."""
    floats = all(re.fullmatch(r"\d+\.0", cell) for cell in column if cell)
    return [cell.removesuffix(".0") for cell in column] if floats else column


def _find_start(rows: list[Row], wanted: Sequence[str], file: str) -> tuple[int, bool]:
    """Return the first row of data, and whether the row before it is a header."""
    head = [row.cells for row in rows[:HEAD]]
    if not head:
        return 0, False
    if wanted:
        return 1 + max(range(len(head)), key=lambda i: count_named(head[i], wanted)), True
    filled = [sum(map(bool, cells)) for cells in head]
    usual = sorted(filled)[len(filled) // 2]

    def recurs(place: int) -> bool:
        """Whether a row holds a value that is also below it, as data does and headings don't."""
        values = set(filter(None, head[place]))
        return any(values.intersection(row.cells) for row in rows[place + 1 :])

    # Titles and export details have fewer cells than the rows, and share no value with them.
    first = next(i for i in range(len(head)) if filled[i] >= usual or recurs(i))
    scores = []
    for place in range(first, min(first + 10, len(head) - 1)):
        known = sum(map(is_heading, head[place]))
        if recurs(place) and not known > 0.75 * filled[place] > 1:
            break
        scores.append(known if known >= filled[place] / 2 else 0)
        if scores[-1] == filled[place] > 1:
            break
    if any(scores):
        return first + scores.index(max(scores)) + 1, True

    below = [[_at(cells, i) for cells in head[first + 1 :]] for i in range(len(head[first]))]
    coded = [i for i, column in enumerate(below) if looks_coded(list(filter(None, column)))]
    if coded:
        headed = not any(looks_coded([head[first][i]]) for i in coded) and not recurs(first)
    elif headed := filled[first] > 1 and len(head) > first + 1 and not recurs(first):
        warn(
            f"{file}, line {rows[first].line}: {head[first]} was read as the header. If it is "
            "data, add a header above it."
        )
    return first + headed, headed
