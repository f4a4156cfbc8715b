"""What `predict` and `decode` have in common: from batches of rows to written picks."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np

from hitopk._decoding.decoder import Decoder
from hitopk._decoding.deepest import Deepest
from hitopk._decoding.topk import TopK
from hitopk._utils.errors import Cell, HitopkError, Line, with_prefix
from hitopk._utils.progress import progress
from hitopk.cli import _options as opt
from hitopk.cli._command import Option
from hitopk.cli._pick_table import PickTable
from hitopk.io._labels import NodeFinder
from hitopk.io._output import open_extended, output_format
from hitopk.io._records import Row
from hitopk.io._source import warn
from hitopk.io._table import Table, find_column

_SCOPE = "Limiting the classes"


class Picker(NamedTuple):
    """A model's methods for a batch of inputs, with the signatures of a compiled model's."""

    decoder: Decoder
    topk: Callable[..., TopK]
    deepest: Callable[..., Deepest]
    explain: Callable[..., Any] | None = None
    decide: Callable[..., Any] | None = None
    """Given only where the decisions are wanted."""


@dataclass
class Picking:
    """The options that say which picks to make, what to add to them, and where to write them."""

    k: opt.K = 5
    output: opt.Output = None
    form: opt.Formats = None
    min_reward: opt.MinReward = None
    method: opt.Methods = opt.Method.kh
    confidence: opt.Confidence = None
    within: Annotated[
        list[str] | None,
        Option(
            metavar="NODE", help="Pick only at or under this. Repeat it for each.", section=_SCOPE
        ),
    ] = None
    exclude: Annotated[
        list[str] | None,
        Option(metavar="CLASS", help="Never pick this. Repeat it for each.", section=_SCOPE),
    ] = None
    within_column: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Each row's own --within, with | or ; between nodes. An empty cell allows all.",
            section=_SCOPE,
        ),
    ] = None
    exclude_columns: Annotated[
        list[str] | None,
        Option(
            "--exclude-column",
            metavar="COLUMN",
            help="Each row's own --exclude, likewise. Repeat it for each.",
            section=_SCOPE,
        ),
    ] = None
    flag, explain = False, False  # Only `predict` has these options.

    def __post_init__(self) -> None:
        if self.confidence is not None and not 0 < self.confidence <= 1:
            raise ValueError(
                f"--confidence is {self.confidence:g}, and it must be above 0 and at most 1"
            )
        self.output = None if str(self.output) == "-" else self.output
        self._form = output_format(self.output, self.form)

    def write(
        self,
        batches: Iterable[tuple[Sequence[Row], Any]],
        picker: Picker,
        source: Table,
        **extras: Any,
    ) -> None:
        """Write each batch of rows and inputs, with its picks. `extras` are `PickTable`'s."""
        # A progress bar would garble rows that go to the same terminal.
        shown = False if self.output is None and sys.stdout.isatty() else None
        scopes = RowScopes(picker.decoder, source.file, source.columns, self)
        extras |= {"sure": self.confidence is not None, "flag": self.flag, "why": self.explain}
        extras |= {"decided": picker.decide is not None}
        nested = self._form == "jsonl"
        table = PickTable(picker.decoder, self.k, nested=nested, **extras)
        warned = self.flag or picker.decide is not None
        with (
            open_extended(self.output, self._form, source, table.columns) as write,
            progress("Picking", shown=shown) as count,
        ):
            for rows, inputs in batches:
                lines: list[Any] = [None] * len(rows)
                blind = np.zeros(len(rows), bool)
                for places, scope in scopes.groups(rows):
                    group, taken = [rows[at] for at in places], _take(inputs, places, len(rows))
                    top, sure, reasons = self._pick(picker, source, group, taken, scope)
                    blind[places] = top.no_features
                    decisions = picker.decide and picker.decide(taken, **scope)
                    for at, cells in zip(
                        places, table.rows(top, sure, reasons, decisions), strict=True
                    ):
                        lines[at] = cells
                if blind.any() and not warned:
                    warned, line = True, rows[int(blind.argmax())].line
                    warn(
                        f"{source.file}, line {line}: the model knows nothing in "
                        "this row, so its picks are a blind guess. --flag marks every row like it."
                    )
                write(rows, lines)
                count(len(rows))
        scopes.report()

    def _pick(
        self, picker: Picker, source: Table, rows: list[Row], inputs: Any, scope: Any
    ) -> tuple[TopK, Any, Any]:
        """Return the picks and, where they are wanted, the sure nodes and the explanations."""
        with placing_scores(source, rows):
            top = picker.topk(
                inputs, self.k, method=str(self.method), min_reward=self.min_reward, **scope
            )
            sure = self.confidence and picker.deepest(inputs, self.confidence, **scope)
        if not (self.explain and picker.explain):
            return top, sure, None
        reasons, classes = [], picker.decoder.classes
        for row, one, picks in zip(rows, inputs, top.indices.tolist(), strict=True):
            try:
                reasons.append([picker.explain(one, classes[i], **scope) for i in picks if i >= 0])
            except ValueError as error:
                raise with_prefix(error, Line(source.file, row.line), ": ") from None
        return top, sure, reasons


@contextmanager
def placing_scores(source: Table, rows: Sequence[Row]) -> Iterator[None]:
    """Give an error about a score in a batch of `rows` that score's place in its file."""
    try:
        yield
    except HitopkError as error:
        cell, *rest = error.parts
        if not isinstance(cell, Cell):
            raise
        line = Line(source.file, rows[cell.row or 0].line, source.unit)
        raise HitopkError(line, ": the score", *rest, kind=error.kind) from None


def _take(inputs: Any, places: list[int], count: int) -> Any:
    if len(places) == count:
        return inputs
    return [inputs[at] for at in places] if isinstance(inputs, list) else inputs[places]


class RowScopes:
    """Sorts the rows of one file by their scopes."""

    def __init__(
        self, decoder: Decoder, file: str, columns: Sequence[str], options: Picking
    ) -> None:
        within, within_column = options.within, options.within_column
        if within and within_column is not None:
            raise ValueError("--within and --within-column are two ways to say it; pass only one")
        self._decoder, self._file, self._columns = decoder, file, columns
        self._finder = NodeFinder(decoder.taxonomy)
        find = partial(find_column, file, columns)
        self._within_place = None if within_column is None else find(within_column)
        self._exclude_places = [find(name) for name in options.exclude_columns or ()]
        self._within = self._nodes(within, "--within") if within else None
        self._exclude = self._classes(options.exclude or [], "--exclude")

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
