"""Turns a table's cells into the values that a model reads."""

from collections.abc import Mapping, Sequence
from typing import Any

from hitopk.io._names import fold, nearest, tidy
from hitopk.io._numbers import NumberReader
from hitopk.io._records import Row
from hitopk.io._source import warn
from hitopk.io._table import Table


class FeatureReader:
    """Reads the columns of a table that `kinds` maps to "text", "category" or "number"."""

    def __init__(
        self,
        table: Table,
        kinds: Mapping[str, str],
        decimal: str | None,
        categories: Mapping[str, list[str]] | None = None,
    ) -> None:
        self._file = table.file
        self._spellings = {
            name: {fold(value): value for value in values}
            for name, values in (categories or {}).items()
        }
        self._reported: set[str] = set()
        self._places = {name: table.find(name) for name in kinds}
        self._numbers = {
            name: NumberReader(table.file, table.separator, decimal)
            for name, kind in kinds.items()
            if kind == "number"
        }

    @property
    def places(self) -> list[int]:
        """Where the features are among the table's columns."""
        return list(self._places.values())

    def columns(self, rows: Sequence[Row]) -> dict[str, list[Any]]:
        """Return each feature's values. A missing number is NaN."""
        return {name: self._column(name, place, rows) for name, place in self._places.items()}

    def _column(self, name: str, place: int, rows: Sequence[Row]) -> list[Any]:
        if name in self._spellings:
            return [self._category(name, row.cells[place], row.line) for row in rows]
        if name not in self._numbers:
            return [tidy(row.cells[place]) for row in rows]
        values = self._numbers[name].read([(line, name, cells[place]) for line, cells in rows])
        for row, value in zip(rows, values, strict=True):
            if abs(value) > 1e150:  # Its square must be finite too.
                raise ValueError(
                    f"{self._file}, line {row.line}, column {name!r}: {row.cells[place]!r} is too "
                    "large to be a feature"
                )
        return values

    def _category(self, name: str, cell: str, line: int) -> str:
        """Spell a category as the model does."""
        known = self._spellings[name].get(fold(cell))
        if known is None and cell and name not in self._reported:
            self._reported.add(name)
            warn(
                f"{self._file}, line {line}, column {name!r}: the model never saw {cell!r}, and "
                f"ignores it.{nearest(cell, self._spellings[name].values())} Later values like it "
                "are not reported."
            )
        return known or cell
