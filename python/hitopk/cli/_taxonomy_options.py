"""Reads the taxonomy that a command was given."""

import ast
import re
import shlex
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk.cli._console import say
from hitopk.io.taxonomy._file import TaxonomyFile, read_taxonomy_file


class TaxonomyOptions(NamedTuple):
    """The options that say how to read a taxonomy's file."""

    sep: str
    layout: str | None
    columns: list[str] | None
    sheet: str | None
    encoding: str | None

    def read(
        self,
        path: Path,
        *,
        dag: bool = False,
        descriptions: Sequence[str] | None = None,
        announce: bool = True,
    ) -> TaxonomyFile:
        """Read a file, with the columns named in `descriptions`. A terminal is told the result."""
        try:
            with warnings.catch_warnings(record=True) as notes:
                found = read_taxonomy_file(path, descriptions or None, dag=dag, **self._asdict())
        except ValueError as error:
            raise ValueError(as_flags(str(error))) from error
        for note in notes:
            warnings.warn(as_flags(str(note.message)), note.category, stacklevel=1)
        if announce and sys.stderr.isatty():
            shape = f"{summary(found.taxonomy)}, such as {example(found.taxonomy)}"
            say("Read", f"{path}: {shape} ({as_flags(found.layout).split(' --')[0]})")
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


def as_flags(message: str) -> str:
    """Rewrite the keywords of `read_taxonomy` in a message as the command line's options."""
    text = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""

    def flags(match: re.Match[str]) -> str:
        value = ast.literal_eval(match[2])
        flag = "--layout-column" if match[1] == "columns" else f"--{match[1]}"
        values = value if isinstance(value, list) else [value]
        return "".join(f" {flag} {shlex.quote(x)}" for x in values)

    keyword = rf"(?:,? |^)(layout|columns|sep)=({text}|\[{text}(?:, {text})*\])"
    message = re.sub(keyword, flags, message).strip()
    return message.replace("pass dag=True", "pass --dag to `hitopk decode` or `hitopk info`")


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
