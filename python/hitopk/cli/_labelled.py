"""Reads the true classes of a table's rows."""

import re
from collections.abc import Sequence
from typing import Any

from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk.io._labels import NodeFinder
from hitopk.io._names import Names, first_few, fold, unify
from hitopk.io._records import Row
from hitopk.io._source import warn
from hitopk.io._table import Table
from hitopk.io.taxonomy._nodes import check_path, path_label, split_names


def split_labels(rows: Sequence[Row], place: int, sep: str) -> tuple[list[Row], list[int]]:
    """Return a row for each label in the cells at `place`, and which of `rows` each came from."""
    pairs = [
        (Row(line, [*cells[:place], label.strip(), *cells[place + 1 :]]), number)
        for number, (line, cells) in enumerate(rows)
        for label in [part for part in cells[place].split(sep) if part.strip()] or [cells[place]]
    ]
    return [row for row, _ in pairs], [number for _, number in pairs]


def labelled_rows(table: Table, rows: list[Row], places: Sequence[int]) -> list[Row]:
    """Return the rows that have a label, and report the others."""
    kept = [row for row in rows if any(row.cells[i] for i in places)]
    if not kept:
        names = ", ".join(repr(table.columns[i]) for i in places)
        raise ValueError(f"{table.file} has no row with a label in {names}")
    if len(kept) < len(rows):
        lines = [str(row.line) for row in rows if not any(row.cells[i] for i in places)]
        warn(f"{table.file}: left out the rows with no label, on lines {first_few(lines)}.")
    return kept


def _refuse_several(file: str, rows: Sequence[Row], places: Sequence[int], sep: str) -> None:
    """Refuse cells that list labels, since each would become one class of its own."""
    found = []
    for place in places:
        lines = {row.cells[place]: row.line for row in reversed(rows)}
        paths = {tuple(map(fold, split_names(cell, sep))) for cell in lines}
        tops = {path[0] for path in paths}
        for cell, line in lines.items():
            for mark in re.finditer(rf"(?!{re.escape(sep)})[;|,@\n]", cell):
                sides = (cell[: mark.start()], cell[mark.end() :])
                left, right = (tuple(map(fold, split_names(side, sep))) for side in sides)
                # A name may hold any mark, so other rows must know one side or the other.
                known = right[0] in tops or (left in paths and mark[0] in ";|\n")
                restarts = known and len(left) > 1 < len(right)
                if restarts or {left, right} <= paths or re.fullmatch(r"""\[["'].*\]""", cell):
                    found.append((line, f"line {line}, {cell[:100]!r}"))
                    break
    if listed := first_few([text for _, text in sorted(found)], 1):
        raise ValueError(
            f"{file}: a cell seems to hold two labels or more: {listed}. Pass --label-sep with "
            "what parts them, or if each cell is one label, --label-sep ''."
        )


def read_paths(file: str, rows: Sequence[Row], places: Sequence[int], sep: str) -> list[Names]:
    """Return each row's path, from one column of paths or from a column per level."""
    known: dict[Names, Names] = {}
    paths = []
    for line, cells in rows:
        given = tuple(cells[i] for i in places)
        if given not in known:
            names = given if len(given) > 1 else split_names(given[0], sep)
            known[given] = check_path(names, f"{file}, line {line}")
            if not known[given]:
                raise ValueError(f"{file}, line {line}: the label {given[0]!r} has no name in it")
        paths.append(known[given])
    return paths


def labels_as_paths(
    file: str, rows: Sequence[Row], places: Sequence[int], sep: str, *, single: bool = False
) -> tuple[list[Any], Taxonomy]:
    """Return each row's label, and the taxonomy that those labels make.

    With `single`, the user has said that each cell is one label.
    """
    if not single:
        _refuse_several(file, rows, places, sep)
    paths = unify(read_paths(file, rows, places, sep), [row.line for row in rows], file)
    labels = {path: path_label(path, sep) for path in dict.fromkeys(paths)}
    taxonomy = Taxonomy.from_paths(
        dict(sorted((label, path) for path, label in labels.items())), sep=sep
    )
    return [labels[path] for path in paths], taxonomy


def labels_in(
    finder: NodeFinder,
    file: str,
    rows: Sequence[Row],
    places: Sequence[int],
    *,
    grow: bool = False,
    single: bool = False,
) -> list[Any]:
    """Return each row's label in a taxonomy. With `grow`, a path that it lacks is kept."""
    known: dict[Names, Any] = {}
    labels = []
    if grow and not single:
        _refuse_several(file, rows, places, finder.sep)
    for row in rows:
        given = tuple(row.cells[i] for i in places)
        if given not in known:
            whole = len(given) == 1 and finder.find(given[0])
            path = () if whole else read_paths(file, [row], places, finder.sep)[0]
            if grow and path and finder.find(path) is None:
                known[given] = finder.complete(path)
            else:
                known[given] = finder.label(given[0] if len(given) == 1 else path, file, row.line)
        labels.append(known[given])
    finder.report(file)
    return labels
