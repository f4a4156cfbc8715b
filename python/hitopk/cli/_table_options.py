"""The options that say how to read a table, which every command that reads one shares."""

from enum import StrEnum
from typing import Annotated, NamedTuple

from hitopk.cli._command import Option
from hitopk.io._table import Reading

_SECTION = "Reading files"


class Mark(StrEnum):
    point = "."
    comma = ","


class TableOptions(NamedTuple):
    """The fields of `Reading`, as options."""

    encoding: Annotated[
        str | None,
        Option(help="For text that is not UTF-8, UTF-16 or Windows-1252.", section=_SECTION),
    ] = None
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.", section=_SECTION)] = None
    decimal: Annotated[
        Mark | None,
        Option(help="The decimal mark, where the numbers leave it open.", section=_SECTION),
    ] = None

    @property
    def reading(self) -> Reading:
        return Reading(**self._asdict())
