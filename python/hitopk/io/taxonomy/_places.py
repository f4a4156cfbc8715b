"""The layouts in which one column gives each row's place: its path, or its depth in an outline."""

from collections.abc import Iterator
from itertools import pairwise

from hitopk.io.taxonomy import _cells as hint
from hitopk.io.taxonomy._cells import SHOWN, STATED, WEAK, Cells, Column, Proposal
from hitopk.io.taxonomy._nodes import Draft, split_names

_OTHER_SEPS = ("::", "/", "|", ".", "\\", "»", "›", ",")


def propose_paths(cells: Cells, sep: str) -> Iterator[Proposal]:
    """Find the columns of paths. Another separator must prove itself: every parent has a row."""
    for column in sorted(cells.columns, key=lambda x: (x.is_coded, -x.variety)):
        columns = [column, cells.id_beside(column)]
        if sum(len(split_names(x, sep)) > 1 for x in column.filled) >= len(column.cells) / 3:
            yield Proposal(WEAK if column.says(hint.NOTE) else STATED, "paths", columns)
        elif sep == ">" and column.variety == 1 and (column.holds("[/[].*") or not column.is_coded):
            text = "".join(column.cells)
            for other in (x for x in _OTHER_SEPS if text.count(x) >= len(column.cells) / 2):
                paths = {split_names(x, other) for x in column.cells}
                above = [x[:-1] for x in paths if x[1:]]
                if len(above) >= len(paths) / 2 and paths.issuperset(above):
                    yield Proposal(SHOWN, "paths", columns, sep=other)


def read_paths(draft: Draft, path: Column, code: Column | None = None) -> None:
    """Read a column of paths, with their ids."""
    draft.from_paths((split_names(x, draft.sep) for x in path.cells), draft.cells.texts(code))


def propose_outline(cells: Cells) -> Iterator[Proposal]:
    """Find a column of depths that walks a tree, down by one level and at times up again."""
    for column in cells.columns:
        numbers = column.says(hint.DEPTH) and column.holds(r"\d{1,3}")
        if column.is_full and (numbers or any(x.startswith(("- -", "--")) for x in column.values)):
            depths, code = _depths(column), cells.id_beside(column)
            steps = [b - a for a, b in pairwise([-1, *depths])]
            name = (cells.name_beside(code) or code) if numbers else column
            if max(steps) == 1 and min(steps) < 0 and name:
                yield Proposal(SHOWN if max(depths) > 1 else WEAK, "indented", [column, name, code])


def read_outline(
    draft: Draft, depth: Column, name: Column | None, code: Column | None = None
) -> None:
    """Read each row's depth, name and id. Dashes before a name can give its depth."""
    names = draft.cells.texts(name)
    if name is depth:
        names = [x.lstrip("- ") for x in names]
    elif not (depth.is_full and depth.holds(r"\d{1,9}")):
        raise ValueError(f"{draft.file}: {depth.title!r} does not number each row's depth")
    draft.from_outline(_depths(depth), draft.cells.texts(code), names)


def _depths(column: Column) -> list[int]:
    if column.is_full and column.holds(r"\d{1,9}"):
        return ranks(list(map(int, column.cells)))
    return ranks([x.removesuffix(x.lstrip("- ")).count("-") for x in column.cells])


def ranks(values: list[int]) -> list[int]:
    """Number the distinct values from 0, the least first."""
    order = {value: rank for rank, value in enumerate(sorted(set(values)))}
    return [order[value] for value in values]
