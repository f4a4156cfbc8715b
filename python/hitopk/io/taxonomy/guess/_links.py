"""Finds a column that refers to other rows: their parents, their children, or edges."""

from collections import Counter
from collections.abc import Iterator

from hitopk.io import _headings as hint
from hitopk.io._names import fold
from hitopk.io.taxonomy._cells import Cells, Column
from hitopk.io.taxonomy._layouts import NO_PARENT, counts_lines, targets_of
from hitopk.io.taxonomy.guess._proposal import (
    GUESS,
    SHOWN,
    STATED,
    SURE,
    WEAK,
    Proposal,
    name_beside,
)


def propose_links(cells: Cells) -> Iterator[Proposal]:
    """Find each column whose values are the ids in another. Where ids tie, headings choose."""
    keys = [x for x in cells.columns if x.variety > 0.2 and len(x.filled) > 0.9 * len(x.cells)]
    for column in cells.columns:
        found = [
            ((x.evidence, not key.says(hint.INDEX), key.says(hint.ID), share, key.variety), x)
            for key in keys
            if key is not column and not key.says(hint.PARENT)
            for share, x in _fit(cells, key, column)
        ]
        best = max((merit for merit, _ in found), default=None)
        yield from (proposal for merit, proposal in found if merit == best)


def _fit(cells: Cells, key: Column, column: Column) -> Iterator[tuple[float, Proposal]]:
    """Propose `column` as the parents or children of `key`, with the share of them that exist."""
    headed, rows = column.says(hint.PARENT), len(key.cells)
    lists = column.holds(r"\[.*\]") or (column.says(hint.CHILD) and not column.is_full)
    if not headed and (column.says(f"{hint.DETAIL}|{hint.NUMBERED}") or key.is_measure):
        return
    if column.is_measure and cells.is_headed and not (headed or lists):
        return
    if not (headed or lists or column.values & key.values or "-1" in column.values):
        return
    targets = zip(key.cells, targets_of(column, key.values), strict=True)
    pairs = [(own, x) for own, others in targets for x in others if x != own]
    pairs = [(own, x) for own, x in pairs if x in key.values or fold(x) not in NO_PARENT]
    below, above = {own for own, _ in pairs}, Counter(x for _, x in pairs)
    unlisted = above.keys() - key.values
    share = 1 - len(unlisted) / len(above) if above else 0
    name = name_beside(cells, key, column)
    wanted = key.is_coded or key.says(hint.ID) or (name and name.says(hint.NAME))
    columns = [key, column, name if wanted else None]

    if lists and not headed:
        several = len(pairs) > len(below) and max(above.values()) == 1
        if share > 0.9 and (column.says(hint.CHILD) or several):
            yield share, Proposal(STATED, "children", columns)
        elif share == 1 and rows / 3 <= len(pairs) == len(below):
            yield share, Proposal(SHOWN, "parents", columns)
    elif counts_lines(key, column):
        yield 1, Proposal(SURE if headed else SHOWN, "parents", columns)
    elif headed and share > 0.5:
        yield share, Proposal(SURE, "parents", columns)
    elif headed:  # Parents with no rows prove nothing, but each row must be a link of its own.
        plain = not (column.is_measure or column.says(r".* (type|level)"))
        if plain and pairs and len(set(zip(key.cells, column.cells, strict=True))) > 0.9 * rows:
            yield share, Proposal(SHOWN, "parents", columns)
    elif key.says(f"{hint.TIER}|{hint.NUMBERED}") and column.says(hint.TIER):
        return
    elif len(cells.columns) == 2 and key.is_full and column.is_full:
        if (len(key.values), key is cells.columns[1]) > (len(column.values), False):
            linked = len(above.keys() & below) / max(len(above), 1)
            if linked or (share and len(above) == 1):
                yield share, Proposal(SHOWN if linked > 0.2 else WEAK, "edges", [column, key])
    elif share >= 0.5 and len(pairs) >= rows / 3 and len(column.values) < len(key.values):
        # Any column of small numbers, such as a count or a level, holds ids that count from 1.
        numbers = column.is_full and column.holds(r"-?\d{1,18}")
        counted = key.holds(r"\d{1,18}") and max(map(int, key.values)) < 2 * rows
        if numbers and (counted or max(map(int, column.values)) < 13):
            doubt = f"{column.title!r} was read as the parents' ids" * cells.is_headed
            yield share, Proposal(WEAK, "parents", columns, doubt)
        elif len(unlisted) < 2 or column.is_full:
            # Synonyms refer to their terms, but leave one level, and many terms on their own.
            alone = len(key.values - below - above.keys()) > len(above) / 4
            flat = alone and cells.is_headed and not key.is_coded and below.isdisjoint(above)
            yield share, Proposal(GUESS if flat else SHOWN, "parents", columns)
