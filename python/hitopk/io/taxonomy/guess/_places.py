"""Finds a column that gives each row's place: its path, its depth in an outline, or its code."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from hitopk.io import _headings as hint
from hitopk.io._headings import DEPTH, DETAIL, ID
from hitopk.io.taxonomy._cells import Cells, Column
from hitopk.io.taxonomy._codes import code_parents, last_numbers, restart, strays
from hitopk.io.taxonomy._layouts import depths_of
from hitopk.io.taxonomy._nodes import split_names
from hitopk.io.taxonomy.guess._proposal import (
    SHOWN,
    STATED,
    WEAK,
    Proposal,
    id_beside,
    name_beside,
)

_OTHER_SEPS = ("::", "/", "|", ".", "\\", "»", "›", ",")


def propose_paths(cells: Cells, sep: str) -> Iterator[Proposal]:
    """Find the columns of paths. Another separator must prove itself: every parent has a row."""
    for column in sorted(cells.columns, key=lambda x: (x.is_coded, -x.variety)):
        columns = [column, id_beside(cells, column)]
        if sum(len(split_names(x, sep)) > 1 for x in column.filled) >= len(column.cells) / 3:
            yield Proposal(WEAK if column.says(hint.NOTE) else STATED, "paths", columns)
        elif sep == ">" and column.variety == 1 and (column.holds("[/[].*") or not column.is_coded):
            text = "".join(column.cells)
            for other in (x for x in _OTHER_SEPS if text.count(x) >= len(column.cells) / 2):
                paths = {split_names(x, other) for x in column.cells}
                above = [x[:-1] for x in paths if x[1:]]
                is_listed = other == "," and column.holds(r"\[.*\]")  # Then a few may have none.
                missing = len(set(above) - paths)
                if len(above) >= len(paths) / 2 and missing <= is_listed * len(set(above)) / 2:
                    yield Proposal(SHOWN, "paths", columns, more={"sep": other})


def propose_outline(cells: Cells) -> Iterator[Proposal]:
    """Find a column of depths that walks a tree, down by one level and at times up again."""
    for column in cells.columns:
        numbers = (column.words is None or column.says(hint.DEPTH)) and column.holds(r"\d{1,3}")
        if column.is_full and (numbers or any(x.startswith(("- -", "--")) for x in column.values)):
            depths, code = depths_of(column), id_beside(cells, column)
            steps = [b - a for a, b in pairwise([-1, *depths])]
            name = (name_beside(cells, code) or code) if numbers else column
            if max(steps) == 1 and min(steps) < 0 and name:
                is_shown = max(depths) > 1 and (column.words is not None or not numbers)
                yield Proposal(SHOWN if is_shown else WEAK, "indented", [column, name, code])


def propose_codes(cells: Cells, sep: str) -> Iterator[Proposal]:
    """Find the columns in which most codes have a parent, and nearly all the others are tops."""
    least = 0.75  # Codes that repeat beside ones that do not refer to another classification.
    coded = [x for x in cells.columns if x.is_coded]
    for column in sorted(coded, key=lambda x: (x.holds(".*://.*"), not x.says(ID))):
        if column.variety < least or column.says(DETAIL) or column.holds("[/[].*"):
            continue
        name = name_beside(cells, column)
        if sep != ">" and name and sum(sep in x for x in column.filled) > len(column.filled) / 3:
            yield Proposal(STATED, "codes", [column, name])
        parents = code_parents(cells, column, [])
        if sum(map(bool, parents.values())) >= 0.4 * len(parents):
            # Ids that were merely handed out in turn can begin one another by chance.
            counted = column.holds(r"\D*[1-9]\d{0,8}") and len(set(map(len, parents))) > 1
            loose = counted and list(parents) != sorted(parents) and not restart(column)
            lengths = {len(code) for code, parent in parents.items() if not parent}
            chance = loose and ("0" in "".join(parents) or max(map(len, parents)) < 3)
            if len(strays(parents)) <= len(parents) / 20 and not (loose and len(lengths) > 1):
                columns = [column, name]
                doubt = "" if restart(column) else _crossing(cells, column, parents)
                least = least if chance else column.variety
                yield Proposal(WEAK if chance or doubt else SHOWN, "codes", columns, doubt)
                # 1.10 may refine 1.1, or follow 1.2 after a gap.
                if (runs := last_numbers(parents)) and all(2 in x and max(x) < 20 for x in runs):
                    yield Proposal(SHOWN, "codes", columns, doubt, {"sep": "."})


def _crossing(cells: Cells, code: Column, parents: dict[str, str | None]) -> str:
    """Describe a column of depths or of groups that some codes' parents contradict."""
    links = [(own, above) for own, above in parents.items() if above in code.values]
    for column in (x for x in cells.columns if x.is_full and 1 < len(x.values) < len(x.cells) / 2):
        group = dict(zip(code.cells, column.cells, strict=True))
        depths = column.says(DEPTH) and column.holds(r"\d+")
        odd = [(own, above) for own, above in links if (group[own] == group[above]) == depths]
        even = max(Counter(column.cells).values()) < 0.6 * len(column.cells)
        grouped = even and not column.says(DETAIL)
        if 0 < len(odd) < len(links) * (0.6 if depths else 0.4 * grouped):
            return "{!r} is under {!r} by its code, but not by {!r}".format(*odd[0], column.title)
    return ""
