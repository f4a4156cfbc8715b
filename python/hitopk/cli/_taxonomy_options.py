"""Reads the taxonomy that a command was given."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._utils.errors import Remedy
from hitopk.cli._command import Option
from hitopk.cli._console import say
from hitopk.cli._options import with_flags
from hitopk.cli._table_options import as_delimiter, own_options
from hitopk.io.taxonomy._codes import check_levels
from hitopk.io.taxonomy._file import TaxonomyFile, read_taxonomy_file

_SECTION = "Reading the taxonomy"


class TaxonomyOptions(NamedTuple):
    """The options that say how to read a taxonomy's file."""

    sep: Annotated[
        str | None,
        Option(help="What separates the names in a path. By default '>'.", section=_SECTION),
    ] = None
    layout: Annotated[
        str | None,
        Option(
            help="paths, parents, children, levels, codes, edges, indented or json. "
            "By default it is worked out.",
            section=_SECTION,
        ),
    ] = None
    columns: Annotated[
        list[str] | None,
        Option(
            "--layout-column",
            metavar="COLUMN",
            help="A column that the layout reads. Repeat it for each.",
            section=_SECTION,
        ),
    ] = None
    id_column: Annotated[
        str | None,
        Option(metavar="COLUMN", help="With --layout levels: each row's own id.", section=_SECTION),
    ] = None
    name_column: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="With --layout levels: each row's own name.", section=_SECTION
        ),
    ] = None
    code_levels: Annotated[
        str | None,
        Option(
            metavar="LENGTHS",
            help="Build the levels from the codes' first characters, as in 1,2,4. Without "
            "--taxonomy, the labels are the codes.",
            section=_SECTION,
        ),
    ] = None
    sheet: Annotated[
        str | None,
        Option("--taxonomy-sheet", help="As --sheet, for the taxonomy.", section=_SECTION),
    ] = None
    encoding: Annotated[
        str | None,
        Option("--taxonomy-encoding", help="As --encoding, for the taxonomy.", section=_SECTION),
    ] = None
    delimiter: Annotated[
        str | None,
        Option(
            "--taxonomy-delimiter",
            metavar="CHAR",
            help="As --delimiter, for the taxonomy.",
            section=_SECTION,
        ),
    ] = None
    header: Annotated[
        int | None,
        Option(
            "--taxonomy-header",
            min=0,
            metavar="LINE",
            help="As --header, for the taxonomy.",
            section=_SECTION,
        ),
    ] = None

    @property
    def levels(self) -> list[int] | None:
        """The lengths in --code-levels."""
        if self.code_levels is None:
            return None
        if not re.fullmatch(r"\d+( *, *\d+)*", self.code_levels):
            raise ValueError(f"--code-levels is {self.code_levels!r}, and it must be like 1,2,4")
        return check_levels(map(int, self.code_levels.split(",")))

    def read(
        self,
        path: Path,
        *,
        dag: bool = False,
        descriptions: Sequence[str] | None = None,
        announce: bool = True,
    ) -> TaxonomyFile:
        """Read a file, with the columns named in `descriptions`. A terminal is told the result."""
        options: dict[str, Any] = self._asdict() | {
            "code_levels": self.levels,
            "delimiter": as_delimiter(self.delimiter),
        }
        options["sep"] = ">" if self.sep is None else self.sep
        with own_options("taxonomy", "sheet", "encoding", "delimiter", "header"):
            found = read_taxonomy_file(path, descriptions or None, dag=dag, **options)
        if announce and sys.stderr.isatty():
            layout = found.layout
            if isinstance(layout, Remedy):
                layout = Remedy({"layout": layout.options["layout"]})
            shape = f"{summary(found.taxonomy)}, such as {example(found.taxonomy)}"
            say("Read", f"{path}: {shape} ({with_flags(layout)})")
        return found

    def read_optional(
        self, path: Path | None, *, descriptions: Sequence[str] | None = None
    ) -> TaxonomyFile | None:
        """Read a file, if there is one. Otherwise the options that describe it are refused."""
        if path is not None:
            return self.read(path, descriptions=descriptions)
        if self._replace(sep=None, code_levels=None) != TaxonomyOptions():
            raise ValueError("--layout and the like describe a taxonomy's file, so pass --taxonomy")
        return None


def summary(taxonomy: Taxonomy) -> str:
    """Count a taxonomy's classes, and its nodes level by level."""
    levels = Counter(taxonomy._graph.depths[1:])
    counts = " > ".join(f"{levels[depth]:,}" for depth in sorted(levels))
    kind = "tree" if taxonomy.is_tree else "DAG"
    return f"{len(taxonomy.classes):,} classes in a {kind} of {counts} nodes"


def example(taxonomy: Taxonomy, share: float = 0.5) -> str:
    """Show the path of the leaf that is some share of the way through, with its id."""
    leaves = taxonomy.leaves()
    label = leaves[round(share * (len(leaves) - 1))]
    names = list(map(str, taxonomy.path(label)))
    return " > ".join(names) + ("" if str(label).endswith(names[-1]) else f" [{label}]")
