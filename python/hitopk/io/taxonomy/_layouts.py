"""Reads a table's columns in a given layout. Nothing here chooses a column or leaves out a row."""

import re
from collections.abc import Callable, Sequence

from hitopk.io._names import contrast, fold, nearest
from hitopk.io._records import listed
from hitopk.io.taxonomy._cells import Cells, Column
from hitopk.io.taxonomy._codes import read_codes
from hitopk.io.taxonomy._levels import ranks, read_levels
from hitopk.io.taxonomy._nodes import Draft, split_names

NO_PARENT = {"", "0", "-1", "-", "#", "null", "none", "nan", "na", "n/a", "#n/a", "root", "\\n"}


def read_layout(
    cells: Cells,
    layout: str,
    columns: Sequence[str],
    sep: str,
    dag: bool,
    code_levels: Sequence[int] | None = None,
    id_column: str | None = None,
    name_column: str | None = None,
) -> Draft:
    """Return the tree that these options give."""
    read, least, most, what = LAYOUTS[layout]
    if not least <= len(columns) <= most:
        raise ValueError(f"the columns of the layout {layout!r} are {what}")
    draft, found = Draft(cells, sep, dag), list(map(cells.find, columns))
    _refuse_errors(cells, found if layout == "levels" else found[: 1 + (least > 1)])
    if layout == "levels":
        read(draft, found, *(name and cells.find(name) for name in (id_column, name_column)))
    elif layout == "codes":
        read(draft, *found, levels=code_levels)
    else:
        read(draft, *found)
    return draft


def _refuse_errors(cells: Cells, columns: list[Column]) -> None:
    """Refuse a spreadsheet's error in the columns that place a node. #N/A may end a row."""
    for row, column, text in cells.errors:
        if column in columns:
            later = columns[columns.index(column) + 1 :]
            if text != "#N/A" or any(each.cells[row] for each in later):
                raise ValueError(
                    f"{cells.file}, line {cells.lines[row]}, column {column.title!r}: the cell "
                    f"holds the error {text}, so this row has no sure place in the taxonomy"
                )


def targets_of(column: Column, ids: set[str]) -> list[list[str]]:
    """Return the ids that each cell refers to: one, a JSON list, or several with a separator."""

    def targets(cell: str) -> list[str]:
        if cell not in ids and cell.removesuffix(".0") in ids:  # As pandas writes a number.
            return [cell.removesuffix(".0")]
        parts = [] if cell in ids else [x.strip(" []'\"") for x in re.split(r"[,;|]", cell)]
        return parts if parts and ids.issuperset(parts) else listed(cell)

    return list(map(targets, column.cells))


def counts_lines(key: Column, parent: Column) -> bool:
    """Whether parents are given by the number of an earlier row, from 0, and a top by -1."""
    if parent.cells[0] != "-1" or parent.values & key.values or not parent.holds(r"-1|\d{1,9}"):
        return False
    return parent.is_full and all(int(x) < row for row, x in enumerate(parent.cells))


def read_parents(draft: Draft, key: Column, parent: Column, name: Column | None = None) -> None:
    """Read ids beside their parents' ids."""
    ids, cells = key.values, draft.cells
    parents = targets_of(parent, ids)
    if counts_lines(key, parent):
        parents = [[key.cells[int(x)]] * (x != "-1") for x in parent.cells]
    rows = zip(cells.lines, parents, key.cells, cells.texts(name), strict=True)
    links = [
        (line, x if x in ids or fold(x) not in NO_PARENT else None, own, called)
        for line, above, own, called in rows
        for x in above or [""]
    ]
    rooted = key.is_full and any(above in (None, own) for _, above, own, _ in links)
    for line, above, _, _ in links:
        if rooted and above and above not in ids:
            raise ValueError(
                f"{draft.file}, line {line}: the parent {above!r} has no row of its own."
                f"{nearest(above, ids)}"
            )
    draft.from_links(links)


def read_children(draft: Draft, key: Column, child: Column, name: Column | None = None) -> None:
    """Read ids beside lists of their children's ids."""
    cells, parents = draft.cells, dict[str, list[str]]()
    for n, own, below in zip(cells.lines, key.cells, targets_of(child, key.values), strict=True):
        for x in below:
            if x not in key.values:
                raise ValueError(f"{draft.file}, line {n}: the child {x!r} has no row of its own")
            parents.setdefault(x, []).append(own)
    rows = zip(cells.lines, key.cells, cells.texts(name), strict=True)
    draft.from_links((n, x, own, called) for n, own, called in rows for x in parents.get(own, [""]))


def read_edges(draft: Draft, parent: Column, child: Column) -> None:
    """Read a parent and a child on each row."""
    spellings, links = {fold(name): name for name in child.cells}, []
    for line, above, own in zip(draft.cells.lines, parent.cells, child.cells, strict=True):
        # A parent in another case would otherwise start a new branch at the top.
        known = above if above in child.values else spellings.get(fold(above), above)
        if known != above:
            draft.notes.append(
                f"{draft.file}, line {line}: read {contrast(above, known)} as {known!r}."
            )
        links.append((line, known, own, ""))
    draft.from_links(links)


def read_paths(draft: Draft, path: Column, code: Column | None = None) -> None:
    """Read a column of paths, with their ids."""
    draft.from_paths((split_names(x, draft.sep) for x in path.cells), draft.cells.texts(code))


def read_outline(draft: Draft, depth: Column, name: Column, code: Column | None = None) -> None:
    """Read each row's depth, name and id. Dashes before a name can give its depth."""
    names = name.cells
    if name is depth:
        names = [x.lstrip("- ") for x in names]
    elif not (depth.is_full and depth.holds(r"\d{1,9}")):
        raise ValueError(f"{draft.file}: {depth.title!r} does not number each row's depth")
    draft.from_outline(depths_of(depth), draft.cells.texts(code), names)


def depths_of(column: Column) -> list[int]:
    """Return each row's depth from 0, by its number or by the dashes before its name."""
    if column.is_full and column.holds(r"\d{1,9}"):
        return ranks(list(map(int, column.cells)))
    return ranks([x.removesuffix(x.lstrip("- ")).count("-") for x in column.cells])


LAYOUTS: dict[str, tuple[Callable[..., None], int, int, str]] = {
    "parents": (read_parents, 2, 3, "an id, a parent and optionally a name"),
    "children": (read_children, 2, 3, "an id, its children and optionally a name"),
    "edges": (read_edges, 2, 2, "a parent and a child"),
    "paths": (read_paths, 1, 2, "a path and optionally an id"),
    "codes": (read_codes, 1, 2, "a code and optionally a name"),
    "levels": (read_levels, 1, 1000, "one column per level"),
    "indented": (read_outline, 2, 3, "a depth, a name and optionally an id"),
}
"""Each layout's reader, the least and most columns that it takes, and what they are."""
