"""Reads the true classes of a table's rows."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from hitopk._taxonomy.graph import NewPath
from hitopk._taxonomy.several import lists_among
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk.io._labels import NodeFinder
from hitopk.io._names import Names, first_few, tidy, unify
from hitopk.io._records import Row, listed
from hitopk.io.taxonomy._codes import code_paths
from hitopk.io.taxonomy._nodes import check_path, path_label, split_names

_MISSING = re.compile(r"NA|<NA>|\\N|(?i:nan|null|n/a)")
_HINTED = 20


def split_labels(cell: str, sep: str) -> list[str]:
    """Return the labels in a cell."""
    items = listed(cell)
    return [label.strip() for label in cell.split(sep)] if items == [cell] else items


def without_missing(file: str, row: Row, finder: NodeFinder | None, na: str | None) -> Row:
    """Empty a label's cells such as NA that stand for no value. `na`, or the taxonomy, decides."""
    found = [cell for cell in row.cells if _MISSING.fullmatch(cell)]
    if not found or na == "class":
        return row
    if finder is None and na is None:
        raise ValueError(
            f"{file}, line {row.line}: the label {found[0]!r} may be a class, or mean that there "
            "is none. Pass --na missing or --na class, or a --taxonomy."
        )
    cells = list(row.cells)
    for place in reversed([i for i, cell in enumerate(cells) if cell in found]):
        label = tuple(filter(None, cells))
        if not na and finder and finder.find(label if label[1:] else label[0]):
            break
        cells[place] = ""
    return Row(row.line, cells)


def refuse_several(file: str, rows: Sequence[Row], sep: str, finder: NodeFinder | None) -> None:
    """Refuse cells that list labels, since each would become one class of its own."""
    found = []
    for place in range(len(rows[0].cells)):
        lines = {row.cells[place]: row.line for row in reversed(rows)}
        lists = {*lists_among(lines, sep, ";|,@\n")}
        lists |= {cell for cell in lines if "|" in cell.replace(sep, ">").strip("| ")}
        lists |= {cell for cell in lines if cell and listed(cell) != [cell] and sep != ","}
        found += [(lines[cell], cell) for cell in lists if not (finder and finder.find(cell))]
    if example := first_few([f"line {line}, {cell[:100]!r}" for line, cell in sorted(found)], 1):
        raise ValueError(
            f"{file}: a cell seems to hold two labels or more: {example}. Pass --label-sep with "
            "the separator between them, or if each cell is one label, --label-sep ''."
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
    file: str, rows: Sequence[Row], places: Sequence[int], sep: str
) -> tuple[list[Any], Taxonomy]:
    """Return each row's label, and the taxonomy that those labels make."""
    paths = unify(read_paths(file, rows, places, sep), [row.line for row in rows], file)
    labels = {path: path_label(path, sep) for path in dict.fromkeys(paths)}
    taxonomy = Taxonomy.from_paths(
        dict(sorted((label, path) for path, label in labels.items())), sep=sep
    )
    return [labels[path] for path in paths], taxonomy


def labels_as_codes(
    file: str, rows: Sequence[Row], levels: Sequence[int]
) -> tuple[list[Any], Taxonomy]:
    """Return each row's code, and the taxonomy that the codes' first characters make."""
    codes = [tidy(cells[0]) for _, cells in rows]
    if all(re.fullmatch(r"\d+(\.0)?", code) for code in codes):  # As pandas writes numbers.
        codes = [code.removesuffix(".0") for code in codes]
    lines = {code: row.line for code, row in zip(reversed(codes), reversed(rows), strict=True)}
    paths = sorted(code_paths(lines, levels, file).values())
    edges = (edge for path in paths for edge in zip((None, *path), path, strict=False))
    return codes, Taxonomy.from_edges(edges)


def labels_in(
    finder: NodeFinder,
    file: str,
    rows: Sequence[Row],
    places: Sequence[int],
    *,
    grow: bool = False,
    levels: Sequence[int] | None = None,
) -> list[Any]:
    """Return each row's label in a taxonomy. With `grow`, a path that it lacks is kept.

    Where the taxonomy was made from codes, `levels` give a new code its path.
    """
    known: dict[Names, Any] = {}
    lacking: dict[Names, str] = {}
    cells = [tuple(row.cells[i] for i in places) for row in rows]
    for row, given in zip(rows, cells, strict=True):
        if given in known or given in lacking:
            continue
        whole = len(given) == 1 and finder.find(given[0])
        path = () if whole else read_paths(file, [row], places, finder.sep)[0]
        if whole or finder.find(path):
            known[given] = finder.label(given[0] if len(given) == 1 else path, file, row.line)
        elif grow and levels:
            known[given] = NewPath(code_paths({given[0]: row.line}, levels, file)[given[0]])
        elif grow:
            known[given] = finder.complete(path)
        else:
            text = given[0] if len(given) == 1 else path_label(path, finder.sep)
            hint = finder.hint(text, "Pass --label-sep.") if len(lacking) < _HINTED else ""
            lacking[given] = f"line {row.line}: {text!r} is not in the taxonomy.{hint}"
    if lacking:
        counts = Counter(cells)
        faults = [
            f"{text} ({counts[x]:,} row{'s' if counts[x] > 1 else ''})"
            for x, text in lacking.items()
        ]
        if len(faults) == 1:
            raise ValueError(f"{file}, {faults[0]}")
        raise ValueError(
            "\n  ".join([f"{file} has {len(faults):,} unknown labels, first on", *faults])
        )
    finder.report(file)
    return [known[given] for given in cells]
