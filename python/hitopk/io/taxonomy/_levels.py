"""The layout with a column for each level."""

import re
from collections.abc import Sequence

from hitopk.io import _headings as hint
from hitopk.io._names import Names
from hitopk.io.taxonomy._cells import Column, rows_of
from hitopk.io.taxonomy._nodes import Draft

FEW_REPEATS = 8


def read_levels(
    draft: Draft, columns: Sequence[Column], code: Column | None, name: Column | None
) -> None:
    """Read a column for each level, or a code and a name. A row may have its own id and name."""
    cells = draft.cells
    if steps := stair(columns):
        depths, entries = steps
        ids, names = ([own[i] for own in entries] for i in (0, -1))
        if code or (ids == names and not (name or are_ids(ids))):
            ids = cells.texts(code)
        return draft.from_outline(depths, ids, name.cells if name else names)
    if name:
        raise ValueError("name_column is for levels that have one code on each row, as in a stair")

    levels = paired(columns)
    if not code and (links := level_links(cells.lines, levels, draft.dag)):
        return draft.from_links(links)
    if not code and len(levels[-1]) == 2 and levels[-1][0].variety == 1:
        code = levels[-1][0]
    paths = list(rows_of([level[-1] for level in levels]))
    first: dict[Names, tuple[int, str]] = {}
    for line, path, own in zip(cells.lines, paths, levels[-1][0].cells, strict=True):
        start, other = first.setdefault(path, (line, own))
        if other != own and not code:
            raise ValueError(
                f"{cells.file}, lines {start} and {line}: {other!r} and {own!r} have one path, and "
                "other codes recur, so they cannot be ids. To make one class of such rows, leave "
                f"{levels[-1][0].title!r} out of the columns."
            )
    # A level that many rows pass over is optional. In one row, it is a mistake.
    if sum(not all(x[: sum(map(bool, x))]) for x in paths) > FEW_REPEATS:
        paths = [tuple(filter(None, x)) for x in paths]
    draft.from_paths(paths, cells.texts(code))


def are_ids(entries: Sequence[str]) -> bool:
    """Whether a stair's entries are codes, and not names."""
    return hint.looks_coded(entries) and len(set(entries)) > 0.9 * len(entries)


def paired(columns: Sequence[Column]) -> list[list[Column]]:
    """Return each level's column, or its code and its name."""
    levels: list[list[Column]] = []
    for column in filled_down(columns):
        code = levels[-1][0] if levels and len(levels[-1]) == 1 else None
        named = not column.is_coded or column.says(hint.NAME)
        if code and is_code(code) and named and len(columns) > 2 and are_twins(code, column):
            levels[-1].append(column)
        else:
            levels.append([column])
    return levels


def level_links(
    lines: list[int], levels: list[list[Column]], dag: bool = False
) -> list[tuple[int, str | None, str, str]]:
    """Return (line, parent, id, name) for each node, if every level has codes that are ids."""
    if not all(len(x) == 2 and all(a or not b for a, b in rows_of(x)) for x in levels):
        return []
    keys, titles = (rows_of([level[i] for level in levels]) for i in (0, 1))
    links = [
        (line, next(filter(None, path[:i][::-1]), None), path[i], called[i])
        for line, path, called in zip(lines, keys, titles, strict=True)
        for i in range(len(path))
        if path[i] and (not i or path[i] != path[i - 1])
    ]
    # A code that recurs is only a number within its level or its parent.
    return links if dag or len({x[1:] for x in links}) == len({x[2] for x in links}) else []


def stair(columns: Sequence[Column]) -> tuple[list[int], list[Names]] | None:
    """Return each row's depth and cells, if it has one cell, or a code and a name, in a stair."""
    steps = []
    for row in rows_of(columns):
        own = tuple(filter(None, row))
        steps.append((row.index(own[0]) if own else 0, own))
        if not 0 < len(own) == len(steps[0][1]) < 3:
            return None
    depths = ranks([start for start, _ in steps])
    paired = len(steps[0][1]) == 1 or hint.looks_coded([own[0] for _, own in steps])
    return (depths, [own for _, own in steps]) if paired and max(depths) else None


def filled_down(columns: Sequence[Column]) -> list[Column]:
    """Merged cells, and cells left empty to mean "as above", are empty on the left."""
    top = columns[0]
    if len(top.cells) > len(top.filled) > len(top.values) + max(0.75 * len(top.cells), 8):
        return list(columns)  # It repeats its names row after row, so an empty cell means none.
    rows: list[Names] = []
    for row in rows_of(columns):
        start = next((i for i, cell in enumerate(row) if cell), 0)
        rows.append((*rows[-1][:start], *row[start:]) if rows else row)
    cells = zip(columns, zip(*rows, strict=True), strict=True)
    return [x if x.is_full else Column(x.title, x.words, list(new)) for x, new in cells]


def is_code(column: Column) -> bool:
    """Whether a column's values or its heading say that it holds codes."""
    return column.is_coded or column.says(hint.ID)


def tier(column: Column) -> str:
    """Return the level that a heading names, whether it heads that level's codes or its names."""
    if number := re.match(hint.NUMBERED + r"\b", column.words or ""):
        return number[1].zfill(3)
    ending = r"( (id|code|uri|name|title|label|description|[a-z]{2}))*$"
    stem = re.sub(ending, "", column.words or "", count=1)
    return stem if re.fullmatch(hint.TIER, stem) else ""


def are_twins(a: Column, b: Column) -> bool:
    """Whether two columns say one thing twice: as a code and a name, or in two languages."""
    a, b = sorted((a, b), key=lambda x: (-len(x.values), not is_code(x)))
    if tier(a) and tier(b):
        alike = tier(a) == tier(b) and (len(b.values) > len(a.values) / 2 or not is_code(a))
    elif is_code(a) and not is_code(b):  # Several codes may have one name, such as "Other".
        alike = len(b.values) >= 0.8 * len(a.values)
    else:  # A few names are one to one by chance, where each node has one child.
        few = len(a.values) < 5 and a.variety < 1 and not is_code(b)
        alike = len(b.values) >= 0.95 * len(a.values) and not few
    return (
        alike
        and abs(len(a.filled) - len(b.filled)) <= len(a.filled) / 20
        and len({x for x in rows_of([a, b]) if all(x)}) <= 1.02 * len(a.values)
    )


def ranks(values: list[int]) -> list[int]:
    """Number the distinct values from 0, the least first."""
    order = {value: rank for rank, value in enumerate(sorted(set(values)))}
    return [order[value] for value in values]
