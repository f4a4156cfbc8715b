"""Finds a taxonomy's table among its titles and footnotes."""

import re
from collections.abc import Sequence

from hitopk.io._headings import is_heading, looks_coded
from hitopk.io._names import first_few
from hitopk.io._records import HEAD, Row, count_named
from hitopk.io._source import warn
from hitopk.io._table import Records, first_row, unsure_header

_FOOTER = re.compile(r"(sources?|notes?)\s*:|total\b|copyright|[©*]|\d+ directories", re.IGNORECASE)


def find_body(
    records: Records, wanted: Sequence[str], header_line: int | None
) -> tuple[list[str], list[Row]]:
    """Return the header, which may be empty, and the rows of data."""
    file = records.file
    rows = [row for row in records.rows if not re.fullmatch(r"[-:=]+", "".join(row.cells))]
    rows = [row for row in rows if records.keyed or any(row.cells)]
    if records.keyed or not rows:
        start, headed = 1, bool(rows)
    elif header_line is not None or any(count_named(row.cells, wanted) for row in rows[:HEAD]):
        start = first_row(file, rows[:HEAD], wanted, header_line)
        headed = start > 0
    else:
        start, headed = _find_start(rows, file)
        merges = () if headed else records.merges.get(rows[start].line, ())
        if any(x.is_wide for x in merges) and any(x.last_line > rows[start].line for x in merges):
            raise unsure_header(file, rows[start])  # The merges look like a two-row header.
    line, header = rows[start - 1] if headed else (0, [])
    rows = records.below(line, rows[start:])
    rows = [x for x in rows if any(x.cells) and (records.keyed or x.cells != header)]
    if not rows:
        raise ValueError(f"{file} has no rows")
    if notes := _pop_footer(rows):
        warn(f"{file}: read as notes below the table, not as nodes: {first_few(notes)}.")
    if len(rows) > 3 and _alternate_with_notes(rows):
        warn(f"{file}: every other row from line {rows[1].line} was read as a note.")
        rows = rows[::2]
    return header, rows


def cell_at(cells: list[str], place: int) -> str:
    """Return a cell as plain text, or "" past the end of its row."""
    return str(cells[place]) if place < len(cells) else ""


def _find_start(rows: list[Row], file: str) -> tuple[int, bool]:
    """Return the first row of data, and whether the row before it is a header."""
    head = [row.cells for row in rows[:HEAD]]
    if len(head) < 2:
        return 0, False
    filled = [sum(map(bool, cells)) for cells in head]
    usual = sorted(filled)[len(filled) // 2]
    used = len({i for cells in head for i, cell in enumerate(cells) if cell})

    def likeness(place: int) -> int:
        """Above 0 for a row like the data below it, and below 0 for words above codes."""
        votes, own = 0, set(filter(None, head[place]))
        for i, cell in enumerate(head[place]):
            below = [x for row in rows[place + 1 :][-HEAD:] if (x := cell_at(row.cells, i))]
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
        raise unsure_header(file, rows[top])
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
    firsts = [cell_at(row.cells, margin) for row in body]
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
