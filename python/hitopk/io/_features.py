"""Reads a table's cells as a model's inputs. The model itself cleans them."""

from collections.abc import Mapping, Sequence
from typing import Any

from hitopk.io._numbers import NumberReader
from hitopk.io._records import Row
from hitopk.io._table import Table


class FeatureReader:
    """Reads the columns of a table that `kinds` maps to "text", "category" or "number"."""

    def __init__(self, table: Table, kinds: Mapping[Any, str], decimal: str | None) -> None:
        self.file, self.places = table.file, {name: table.find(str(name)) for name in kinds}
        self._numbers = {
            name: NumberReader(table.file, table.separator, decimal)
            for name, kind in kinds.items()
            if kind == "number"
        }

    def records(self, rows: Sequence[Row]) -> list[dict[Any, Any]]:
        """Return each row as a dict. A missing number is NaN."""
        columns = [self._column(name, place, rows) for name, place in self.places.items()]
        return [dict(zip(self.places, row, strict=True)) for row in zip(*columns, strict=True)]

    def _column(self, name: Any, place: int, rows: Sequence[Row]) -> list[Any]:
        if name not in self._numbers:
            return [row.cells[place] for row in rows]
        values = self._numbers[name].read([(line, name, cells[place]) for line, cells in rows])
        for row, value in zip(rows, values, strict=True):
            if abs(value) > 1e150:  # Its square must be finite too.
                raise ValueError(
                    f"{self.file}, line {row.line}, column {name!r}: {row.cells[place]!r} is too "
                    "large to be a feature"
                )
        return values
