"""Reads the taxonomy that a command was given."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hitopk._taxonomy import Taxonomy
from hitopk.cli._console import say
from hitopk.io import TaxonomyFile, read_taxonomy_file


class TaxonomyOptions(NamedTuple):
    """The options that say how to read a taxonomy's file."""

    sep: str
    layout: str | None
    columns: list[str] | None
    sheet: str | None
    encoding: str | None

    def read(
        self, path: Path, *, dag: bool = False, descriptions: Sequence[str] | None = None
    ) -> TaxonomyFile:
        """Read a file, with the columns named in `descriptions`. A terminal is told the result."""
        found = read_taxonomy_file(path, descriptions or None, dag=dag, **self._asdict())
        if sys.stderr.isatty():
            say("Read", f"{path}: {found.taxonomy!r}")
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
