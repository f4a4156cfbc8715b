"""A taxonomy's table, held whole: where its rows start and end, and what each column is like."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from hitopk.io._names import first_few, fold
from hitopk.io._records import HEAD, Row, count_named
from hitopk.io._source import warn
from hitopk.io._table import Records, check_width, find_column

# What a heading hints at, once it is in lower case with spaces between its words.
PARENT = r"(\w+ )?(parent|broader|hypernym)s?( \w+){0,3}|pid|parent(id|code)|sub ?(class|type) of"
CHILD = r"(child(ren)?|narrower|sub ?(categor|class|type)\w*)( (id|code|uri)s?)?"
ID = r"(\w+ ){0,3}(id|q?code|key|gid|uid|uri|notation)|child|node"
NAME = r"(\w+ ){0,3}(name|title|label|term)( \w\w){0,2}|text"
INDEX = r"|(unnamed|seq|sort|row|line)\b.*|index|idx|no|nr"
DEPTH = r"(\w+ )?(level|lvl|depth|indent|ebene|niveau|nivel)"
NOTE = r"(\w+ )*(description|definition|note|comment|remark|example|synonym|keyword)s?( \w\w){0,2}"
DETAIL = rf"{NOTE}|{DEPTH}|(\w+ )*(url|count|date|status|version|language|split|attributes?|alt .*)"
NUMBERED = (
    r"(?:\w+ )?(?:level|lvl|tier|l|cat|category|rank|depth|ebene|niveau)(?: name| id)? ?(\d+)"
)
TIER = (
    r"(\w+ )?(sub ?|super ?)*(category|class|group|sector|topic|section|division|segment|family)"
    r"|(sub ?|super|infra)?(kingdom|phylum|class|order|tribe|genus|species|major)"
    r"|(\w+ )?region|department|minor|industry|chapter|domain"
)
_OTHER = r"(\w+ )?(type|path|taxonomy)|breadcrumbs?|source|target|from|to"
_HEADINGS = [PARENT, ID, NAME, DETAIL, f"{NUMBERED}.*", rf"({TIER})( \w\w)?", _OTHER]
_FILLERS = {"NA", "na", "N/A", "n/a", "NULL", "null", "None", "nan", "NaN", "-", "\\N"}
_FOOTER = re.compile(r"(sources?|notes?)\s*:|total\b|copyright|[©*]|\d+ directories", re.IGNORECASE)

SURE, STATED, SHOWN, WEAK, GUESS = 4, 3, 2, 1, 0
"""Evidence for a reading: a column of parents that is headed so, paths, values, or a mere fit.
A guess is only offered."""


def words(heading: str) -> str:
    """Return a heading as the patterns above expect it."""
    return " ".join(re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))))


def is_heading(cell: str, patterns: Sequence[str] = _HEADINGS) -> bool:
    """Whether a cell reads as the name of a column."""
    return len(cell) < 60 and any(re.fullmatch(pattern, words(cell)) for pattern in patterns)


def looks_coded(values: Sequence[str]) -> bool:
    """Whether most values are ids rather than names: one word, with a digit or a scheme."""
    sample = values[:: 1 + len(values) // 1000]
    coded = sum(" " not in value and bool(re.search(r"\d|://|^/", value)) for value in sample)
    return coded > len(sample) / 2


class Column:
    """A column's cells. `title` is what the option `columns` calls it."""

    def __init__(self, title: str, heading: str | None, cells: list[str]) -> None:
        # pandas writes whole numbers with gaps among them as 1.0, 2.0.
        if all(re.fullmatch(r"-?\d+\.0", cell) for cell in cells if cell):
            cells = [cell.removesuffix(".0") for cell in cells]
        # A CSV made for Excel keeps a code's zeros as ="0110".
        cells = [x[2:-1] if x.startswith('="') and x.endswith('"') else x for x in cells]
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


class Proposal(NamedTuple):
    """A way to read a table, which the options `layout`, `columns` and `sep` can also give."""

    evidence: int
    layout: str
    columns: Sequence[Column | None]
    doubt: str = ""
    """What to warn of, if this reading is taken."""
    sep: str | None = None


class Cells:
    """Columns of text, without the title, the header, the footer and the empty columns."""

    def __init__(self, records: Records, wanted: Sequence[str]) -> None:
        self.file = records.file
        rows = [row for row in records.rows if not re.fullmatch(r"[-:=]+", "".join(row.cells))]
        start, headed = (1, True) if records.keyed else _find_start(rows, wanted, self.file)
        header = rows[start - 1].cells if headed and rows else []
        rows = [row for row in rows[start:] if any(row.cells)]
        rows = rows if records.keyed else [row for row in rows if row.cells != header]
        if not rows:
            raise ValueError(f"{self.file} has no rows")
        if notes := _pop_footer(rows):
            warn(f"{self.file}: read as notes below the table, not as nodes: {first_few(notes)}.")
        if len(rows) > 3 and _alternate_with_notes(rows):
            warn(f"{self.file}: every other row from line {rows[1].line} was read as a note.")
            rows = rows[::2]
        for row in rows if header else ():
            check_width(records, row, len(header))
        # "NA" may be a name, but not under another "NA".
        pairs = (x for row in rows for x in pairwise(row.cells) if x[0] == x[1])
        if fillers := {x for x, _ in pairs} & _FILLERS:
            rows = [Row(n, ["" if x in fillers else x for x in cells]) for n, cells in rows]
        self.lines, self.is_headed = [row.line for row in rows], headed
        self.is_delimited = bool(records.separator or records.keyed)
        self.columns, self._all = [], []
        for i in range(max(len(header), *(len(row.cells) for row in rows))):
            heading = _at(header, i)
            title = heading if heading and header.count(heading) == 1 else f"column {i + 1}"
            column = Column(title, heading if headed else None, [_at(x.cells, i) for x in rows])
            self._all.append(column)
            self.columns += [column] * bool(column.filled)

    def find(self, name: str) -> Column:
        """Return a column that the caller named, by its heading or as "column 2"."""
        return self._all[find_column(self.file, [x.title for x in self._all], name)]

    def texts(self, column: Column | None) -> list[str]:
        """Return the cells of a column that a layout can do without."""
        return column.cells if column else [""] * len(self.lines)

    def name_beside(self, *taken: Column | None) -> Column | None:
        """Return the column of display names, if there is one."""
        most = max((len(column.values) for column in taken if column), default=len(self.lines))
        return best_name(
            x
            for x in self.columns
            if x not in taken and not (x.says(PARENT) or x.is_measure)
            if len(x.values) > min(0.7 * most, max(50, most / 4)) or x.says("name|title|label|text")
            if x.says(NAME) or (not x.is_coded and len(x.filled) > 0.9 * len(x.cells))
        )

    def id_beside(self, *taken: Column | None, anywhere: bool = True) -> Column | None:
        """Return a column of ids. Unless it may be `anywhere`, it is headed so or is the first."""
        free = [x for x in self.columns if x not in taken and not (x.is_measure or x.says(PARENT))]
        free = [x for x in free if anywhere or x.says(ID) or x is self.columns[0]]
        headed = [x for x in free if x.says(ID) and x.variety > 0.6]
        unique = [x for x in free if x.is_coded and x.variety == 1]
        coded = [x for x in unique if not x.says(f"{DETAIL}|{NAME}")]
        return max(headed or coded, key=lambda x: x.variety, default=None)


def best_name(columns: Iterable[Column]) -> Column | None:
    """Choose among columns of names: one that is headed so, in English, and short."""

    def merit(x: Column) -> tuple[bool, ...]:
        short = sum(map(len, x.filled)) < 100 * len(x.filled)
        english = x.says(r"(.* )?(en|eng|english)( .*)?")
        named = x.says(NAME) and not x.says(DETAIL)
        return x.is_full, not x.holds(r"\d+"), named, short, english, x.says("name|title")

    return max(columns, key=merit, default=None)


def _at(cells: list[str], place: int) -> str:
    return str(cells[place]) if place < len(cells) else ""


def _find_start(rows: list[Row], wanted: Sequence[str], file: str) -> tuple[int, bool]:
    """Return the first row of data, and whether the row before it is a header."""
    head = [row.cells for row in rows[:HEAD]]
    named = [count_named(cells, wanted) for cells in head]
    if any(named) or len(head) < 2:
        return (1 + named.index(max(named)), True) if any(named) else (0, False)
    filled = [sum(map(bool, cells)) for cells in head]
    usual = sorted(filled)[len(filled) // 2]
    used = len({i for cells in head for i, cell in enumerate(cells) if cell})

    def likeness(place: int) -> int:
        """Above 0 for a row like the data below it, and below 0 for words above codes."""
        votes, own = 0, set(filter(None, head[place]))
        for i, cell in enumerate(head[place]):
            below = [x for row in rows[place + 1 :][-HEAD:] if (x := _at(row.cells, i))]
            if cell and looks_coded(below):
                alike = _shape(cell) in map(_shape, below) or not re.search(r"[^\W\d]{2}", cell)
                numbered = re.fullmatch(r"[^\W\d]\d+", cell) and "".join(below).isdigit()
                votes += 1 if alike and not numbered else -1
        return votes or any(own.intersection(row.cells) for row in rows[place + 1 :])

    known, likes = [], []
    for place, cells in enumerate(head[: min(30, len(head) - 1)]):
        count = sum(map(is_heading, cells))
        likes.append(-1 if count >= 0.75 * filled[place] > 1 else likeness(place))
        if likes[-1] > 0 and (filled[place] > 1 or usual == 1 or not looks_coded(head[-1][:1])):
            break
        known.append(count if count >= filled[place] / 2 >= min(usual, 2) / 2 else 0)
    top = max(range(len(known)), key=lambda i: (known[i], filled[i]), default=0)
    if not known or not (known[top] or filled[top] >= max(2, usual - 1, used / 2)):
        return next(i for i in range(len(head)) if filled[i] >= usual or i == len(known)), False
    if not known[top] and not likes[top]:
        warn(
            f"{file}, line {rows[top].line}: {head[top]} was read as the header. If it is data, "
            "add a header above it."
        )
    return top + 1, True


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[A-Z]{1,3}", "A", re.sub(r"[a-z]+", "a", cell)))


def _alternate_with_notes(rows: list[Row]) -> bool:
    """Whether each row with a code and a name has a row under it with a longer text alone."""
    entries, notes = ([list(filter(None, x.cells)) for x in rows[i::2]] for i in (0, 1))
    if not all(len(x) > 1 for x in entries) or any(len(x) > 1 for x in notes):
        return False
    longer = sum(len(x[0]) for x in notes) > 2 * sum(len(x[-1]) for x in entries)
    return longer and looks_coded([x[-2] for x in entries])


def _pop_footer(rows: list[Row]) -> list[str]:
    """Remove the last rows that are notes: set apart, or with words where the codes should be."""
    body, notes = rows[: len(rows) // 2 + 1], list[str]()
    margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in body)
    firsts = [_at(row.cells, margin) for row in body]
    coded = all(firsts) and looks_coded(firsts)
    gaps = [i for i in range(1, len(rows)) if rows[i].line > rows[i - 1].line + 1]
    while len(rows) > 2:
        line, cells = rows[-1]
        first, *rest = cells if any(cells[:margin]) else cells[margin:]
        apart = len(gaps) == 1 and len(rows) > gaps[0] >= len(body)
        alone, worded = not any(rest), first.count(" ") > 1 or not looks_coded([first])
        marked = _FOOTER.match(first) and all(re.fullmatch(r"[\d.,]*( files)?", x) for x in rest)
        if not (marked and (apart or coded or re.search("[:©]", first))) and not (
            alone and worded and (coded or (apart and any(body[-1].cells[margin + 1 :])))
        ):
            break
        notes.insert(0, f"{first[:60]!r} (line {line})")
        rows.pop()
    return notes
