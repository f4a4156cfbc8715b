"""Reads numbers with a decimal point or a decimal comma, and never guesses between them."""

import math
import re
import unicodedata

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
_NAMES = {".": "point", ",": "comma"}
_GRAMMARS = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}([{groups} '’]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
        r"(e[-+]?\d+)?|[-+]?inf(inity)?",
        re.ASCII,
    )
    for mark, groups in [(".", ","), (",", ".")]
}


class NumberReader:
    """Reads the numbers of one column, which must agree on their decimal mark.

    "1,5" settles that it is a comma. "1,500" settles nothing, and is refused
    unless another value or the caller has.
    """

    def __init__(self, file: str, separator: str | None, decimal: str | None) -> None:
        self._file = file
        self._mark = decimal
        self._reason = "as was asked"
        # Semicolons are what a spreadsheet writes where "1.500" means 1500.
        self._point_is_usual = separator != ";"

    def read(self, cells: list[tuple[int, str, str]]) -> list[float]:
        """Return the number in each (line, column name, cell). A missing one is NaN."""
        readings = [_readings(cell) for _, _, cell in cells]
        for (line, _, cell), values in zip(cells, readings, strict=True):
            if self._mark is None and len(values) == 1:
                self._mark, self._reason = next(iter(values)), f"as in {cell!r} on line {line}"
        return [self._choose(*cell, values) for cell, values in zip(cells, readings, strict=True)]

    def _choose(self, line: int, column: str, cell: str, values: dict[str, float]) -> float:
        if self._mark in values:
            return values[self._mark]
        if len(values) == 2 and (values["."] == values[","] or math.isnan(values["."])):
            return values["."]
        if len(values) == 2 and self._point_is_usual and "," not in cell:
            # Rows are written as they are read, so a later batch cannot undo this choice.
            self._mark, self._reason = ".", f"as {cell!r} on line {line} was read"
            return values["."]
        where = f"{self._file}, line {line}, column {column!r}: {cell!r}"
        if not values:
            raise ValueError(f"{where} is not a number. Leave the cell empty if it is unknown.")
        if self._mark:
            raise ValueError(f"{where} does not fit a decimal {_NAMES[self._mark]}, {self._reason}")
        raise ValueError(
            f"{where} could be {values['.']:g} or {values[',']:g}. Pass --decimal . or --decimal ,"
        )


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return any(grammar.fullmatch(cell.lower()) for grammar in _GRAMMARS.values())


def _readings(cell: str) -> dict[str, float]:
    """Return a cell's value under each decimal mark that it fits."""
    if type(stored := getattr(cell, "value", None)) in (int, float):
        return dict.fromkeys(_NAMES, float(str(stored)))  # By text, a huge int is infinite.
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").lower()
    if text in _MISSING:
        return dict.fromkeys(_NAMES, math.nan)
    return {
        mark: float(re.sub(rf"[^-+\w{mark}]", "", text).replace(",", "."))
        for mark, grammar in _GRAMMARS.items()
        if grammar.fullmatch(text)
    }
