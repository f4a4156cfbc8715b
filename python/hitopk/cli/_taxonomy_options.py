"""Reads the taxonomy that a command was given."""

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
from hitopk.io.taxonomy._file import TaxonomyFile, read_taxonomy_file

_SECTION = "Reading the taxonomy"


class TaxonomyOptions(NamedTuple):
    """The options that say how to read a taxonomy's file."""

    sep: Annotated[str, Option(help="What separates the names in a path.", section=_SECTION)] = ">"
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
    sheet: Annotated[
        str | None,
        Option("--taxonomy-sheet", help="As --sheet, for the taxonomy.", section=_SECTION),
    ] = None
    encoding: Annotated[
        str | None,
        Option("--taxonomy-encoding", help="As --encoding, for the taxonomy.", section=_SECTION),
    ] = None

    def read(
        self,
        path: Path,
        *,
        dag: bool = False,
        descriptions: Sequence[str] | None = None,
        announce: bool = True,
    ) -> TaxonomyFile:
        """Read a file, with the columns named in `descriptions`. A terminal is told the result."""
        found = read_taxonomy_file(path, descriptions or None, dag=dag, **self._asdict())
        if announce and sys.stderr.isatty():
            layout = found.layout
            if isinstance(layout, Remedy):
                layout = Remedy({"layout": layout.options["layout"]})
            shape = f"{summary(found.taxonomy)}, such as {example(found.taxonomy)}"
            say("Read", f"{path}: {shape} ({with_flags(layout)})")
        return found

    def read_optional(
        self, path: Path | None, *, descriptions: Sequence[str] | None = None
    ) -> tuple[Taxonomy | None, dict[Any, list[str]]]:
        """Return the taxonomy and its descriptions. With no file, its options are refused."""
        if path is not None:
            found = self.read(path, descriptions=descriptions)
            return found.taxonomy, found.descriptions
        if self.layout or self.columns or self.sheet or self.encoding or descriptions:
            raise ValueError("--layout and the like describe a taxonomy's file, so pass --taxonomy")
        return None, {}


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
