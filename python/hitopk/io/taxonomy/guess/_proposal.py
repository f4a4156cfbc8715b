"""A proposal, and the columns that could be a table's ids and names."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from hitopk.io._headings import DETAIL, ID, NAME, PARENT
from hitopk.io.taxonomy._cells import Cells, Column

SURE, STATED, SHOWN, WEAK, GUESS = 4, 3, 2, 1, 0
"""Evidence for a reading: a column of parents that is headed so, paths, values, or a mere fit.
A guess is only offered."""


class Proposal(NamedTuple):
    """A way to read a table."""

    evidence: int
    layout: str
    columns: Sequence[Column | None]
    doubt: str = ""
    """What to warn of, if this reading is taken."""
    more: Mapping[str, Any] = {}

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that give this reading."""
        titles = [column.title for column in self.columns if column]
        return {"layout": self.layout, "columns": titles, **self.more}


def name_beside(cells: Cells, *taken: Column | None) -> Column | None:
    """Return the column of display names, if there is one."""
    most = max((len(column.values) for column in taken if column), default=len(cells.lines))
    return best_name(
        x
        for x in cells.columns
        if x not in taken and not (x.says(PARENT) or x.is_measure)
        if len(x.values) > min(0.7 * most, max(50, most / 4)) or x.says("name|title|label|text")
        if x.says(NAME) or (not x.is_coded and len(x.filled) > 0.9 * len(x.cells))
    )


def id_beside(cells: Cells, *taken: Column | None, anywhere: bool = True) -> Column | None:
    """Return a column of ids. Unless it may be `anywhere`, it is headed so or is the first."""
    free = [x for x in cells.columns if x not in taken and not (x.is_measure or x.says(PARENT))]
    free = [x for x in free if anywhere or x.says(ID) or x is cells.columns[0]]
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
