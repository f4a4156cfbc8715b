"""The options that say how to read a table, which every command that reads one shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Annotated, NamedTuple

from hitopk._utils.errors import HitopkError, Part, Remedy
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
        Option(help="The encoding of a text file. By default it is detected.", section=_SECTION),
    ] = None
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.", section=_SECTION)] = None
    decimal: Annotated[
        Mark | None,
        Option(help="The decimal mark, where the numbers leave it open.", section=_SECTION),
    ] = None
    delimiter: Annotated[
        str | None,
        Option(
            metavar="CHAR",
            help="What separates the cells, or 'tab'. By default it is detected.",
            section=_SECTION,
        ),
    ] = None
    header: Annotated[
        int | None,
        Option(
            min=0,
            metavar="LINE",
            help="The line of the header, or 0 if there is none.",
            section=_SECTION,
        ),
    ] = None

    @property
    def reading(self) -> Reading:
        return Reading(**self._asdict())._replace(delimiter=as_delimiter(self.delimiter))


def as_delimiter(text: str | None) -> str | None:
    """A tab is hard to type in a shell."""
    return "\t" if text in ("tab", "\\t") else text


@contextmanager
def own_options(file: str, *names: str) -> Iterator[None]:
    """Have errors name a file's own options, such as --index-sheet, in place of a table's."""

    def renamed(part: Part) -> Part:
        if not isinstance(part, Remedy):
            return part
        return Remedy({f"{file}_{x}" if x in names else x: y for x, y in part.options.items()})

    try:
        yield
    except HitopkError as error:
        raise HitopkError(*map(renamed, error.parts), kind=error.kind) from None
