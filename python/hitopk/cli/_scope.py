"""The scope of each row of a table, from options and from its own cells."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from hitopk._decoding.decoder import Decoder
from hitopk.io._labels import NodeFinder
from hitopk.io._records import Row
from hitopk.io._table import find_column


class ScopeOptions(NamedTuple):
    """The nodes that limit every row, and the columns that limit each."""

    within: list[str] | None
    exclude: list[str] | None
    within_column: str | None
    exclude_columns: list[str] | None


class RowScopes:
    """Sorts the rows of one file by their scopes."""

    def __init__(
        self, options: ScopeOptions, decoder: Decoder, file: str, columns: Sequence[str]
    ) -> None:
        within, exclude, within_column, exclude_columns = options
        if within and within_column is not None:
            raise ValueError("--within and --within-column are two ways to say it; pass only one")
        self._decoder, self._file, self._columns = decoder, file, columns
        self._finder = NodeFinder(decoder.taxonomy)
        find = partial(find_column, file, columns)
        self._within_place = None if within_column is None else find(within_column)
        self._exclude_places = [find(name) for name in exclude_columns or ()]
        self._within = self._nodes(within, "--within") if within else None
        self._exclude = self._classes(exclude or [], "--exclude")

    def groups(self, rows: Sequence[Row]) -> list[tuple[list[int], dict[str, Any]]]:
        """Return the places of the rows that share a scope, and its keywords for `topk`."""
        places = [self._within_place, *self._exclude_places]
        groups: dict[tuple[str, ...], list[int]] = {}
        for at, row in enumerate(rows):
            groups.setdefault(tuple(row.cells[i] for i in places if i is not None), []).append(at)
        return [(group, self._scope(rows[group[0]])) for group in groups.values()]

    def report(self) -> None:
        """Warn of the nodes that were matched in spite of their spelling."""
        self._finder.report(self._file)

    def _scope(self, row: Row) -> dict[str, Any]:
        within, exclude = self._within, list(self._exclude)

        def read(place: int) -> tuple[list[str], str, int]:
            where = f"{self._file}, column {self._columns[place]!r}"
            return self._split(row.cells[place].strip()), where, row.line

        if self._within_place is not None and row.cells[self._within_place].strip():
            within = self._nodes(*read(self._within_place))
        for place in self._exclude_places:
            exclude += self._classes(*read(place))
        return {"within": within, "exclude": exclude or None}

    def _split(self, cell: str) -> list[str]:
        """Return the nodes in a cell: one, a JSON list, or several between separators."""
        if self._finder.find(cell):
            return [cell]
        with suppress(ValueError, RecursionError):
            if cell.startswith("["):
                return [str(item) for item in json.loads(cell) if item is not None]
        # A name may hold a semicolon, which then parts nothing beside a bar.
        parts = re.split(r"[|\n]" if re.search(r"[|\n]", cell) else ";", cell)
        return [part.strip() for part in parts if part.strip()]

    def _nodes(self, texts: list[str], where: str, line: int = 0) -> list[Any]:
        advice = "Put | between them." if line else f"Repeat {where} for each."
        return [self._finder.label(text, where, line, advice) for text in texts]

    def _classes(self, texts: list[str], where: str, line: int = 0) -> list[Any]:
        classes = self._nodes(texts, where, line)
        for label in classes:
            if self._decoder._scopes.is_branch(label, where):
                raise ValueError(
                    f"{where}{f', line {line}' if line else ''}: {label!r} is a branch and "
                    "not a class. Name its classes, or the other branches with --within."
                )
        return classes
