"""The options that name a table's labels and inputs, and reading labelled rows by them."""

import warnings
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk.cli._command import Option
from hitopk.cli._labelled import (
    labels_as_codes,
    labels_as_paths,
    labels_in,
    refuse_several,
    split_labels,
    without_missing,
)
from hitopk.io._features import FeatureReader
from hitopk.io._labels import NodeFinder
from hitopk.io._names import first_few, fold
from hitopk.io._records import Row
from hitopk.io._source import warn
from hitopk.io._table import Reading, Table, open_table

_SECTION = "Columns"


class Missing(StrEnum):
    missing = "missing"
    label = "class"


class LabelOptions(NamedTuple):
    """Where a table has its labels."""

    label: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="A column of paths or ids, or repeat it for each level. By default, the model's.",
            section=_SECTION,
        ),
    ] = None
    label_sep: Annotated[
        str | None,
        Option(
            metavar="TEXT",
            help="The separator between several labels in a cell, such as '|'.",
            section=_SECTION,
        ),
    ] = None
    na: Annotated[
        Missing | None,
        Option(
            help="What a label NA, NaN, NULL or N/A is. By default the taxonomy decides.",
            section=_SECTION,
        ),
    ] = None

    def or_those_of(self, record: dict[str, Any]) -> "LabelOptions":
        """Fill in what was not given from how a model was fitted."""
        sep = self.label_sep
        if sep is None and len(self.label or ()) < 2:
            sep = record.get("label_sep")
        return LabelOptions(self.label or record.get("labels"), sep, self.na or record.get("na"))


class InputOptions(NamedTuple):
    """The columns to learn from."""

    text: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column of text. Repeat it for more.", section=_SECTION),
    ] = None
    category: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column of categories.", section=_SECTION)
    ] = None
    number: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column of numbers.", section=_SECTION)
    ] = None

    def kinds(self, labels: Sequence[str]) -> dict[str, str]:
        """Return each input's kind."""
        inputs = [(name, kind) for kind, names in self._asdict().items() for name in names or ()]
        for name, count in Counter(map(fold, [*labels, *(name for name, _ in inputs)])).items():
            if count > 1:
                raise ValueError(
                    f"the column {name!r} is named twice, and it can have only one role"
                )
        return dict(inputs)


class LabelledTable(NamedTuple):
    """A table's rows that have a label, and for each label a row with its cells alone."""

    table: Table
    features: FeatureReader
    rows: list[Row]
    labels: list[Row]
    sources: list[int]
    """Which of `rows` each of `labels` belongs to."""

    def gather(self, labels: Sequence[Any]) -> list[Any]:
        """Turn one value for each of `labels` into each row's own, or a frozenset of several."""
        found: list[set[Any]] = [set() for _ in self.rows]
        for source, label in zip(self.sources, labels, strict=True):
            found[source].add(label)
        return [frozenset(each) if len(each) > 1 else each.pop() for each in found]


def read_labelled(
    path: Path,
    kinds: dict[Any, str],
    options: LabelOptions,
    reading: Reading,
    finder: NodeFinder | None,
    sep: str,
) -> LabelledTable:
    """Read the rows that have a label, and report the others."""
    if not options.label:
        raise ValueError("name the column of labels, with --label")
    if options.label_sep and len(options.label) > 1:
        raise ValueError(
            "--label-sep needs whole labels in one column, not a column for each level"
        )
    with open_table(path, [*map(str, kinds), *options.label], reading) as table:
        features = FeatureReader(table, kinds, reading.decimal)
        places = [table.find(name) for name in options.label]
        rows, labels, sources, unlabelled = list[Row](), list[Row](), list[int](), []
        for row in table.rows:
            given = [[row.cells[place] for place in places]]
            if options.label_sep:
                given = [[label] for label in split_labels(given[0][0], options.label_sep)]
            found = (
                without_missing(table.file, Row(row.line, x), finder, options.na) for x in given
            )
            if own := [label for label in found if any(label.cells)]:
                sources += [len(rows)] * len(own)
                labels += own
                rows.append(row)
            else:
                unlabelled.append(str(row.line))
    if not rows:
        names = ", ".join(repr(table.columns[place]) for place in places)
        raise ValueError(f"{table.file} has no row with a label in {names}")
    if unlabelled:
        warn(f"{table.file}: left out the rows with no label, on lines {first_few(unlabelled)}.")
    if options.label_sep is None:
        refuse_several(table.file, labels, sep, finder)
    return LabelledTable(table, features, rows, labels, sources)


def labels_of(
    tables: Sequence[LabelledTable],
    options: LabelOptions,
    finder: NodeFinder | None,
    sep: Any,
    levels: Sequence[int] | None,
    *,
    grow: bool = False,
) -> tuple[list[list[Any]], Taxonomy]:
    """Return each table's labels, and the taxonomy: the finder's, or else the labels' own."""
    places = range(len(options.label or ()))
    if levels and len(places) > 1:
        raise ValueError("--code-levels needs one column of codes, not a column for each level")

    def read(file: str, rows: list[Row]) -> tuple[list[Any], Taxonomy]:
        if levels:
            return labels_as_codes(file, rows, levels)
        return labels_as_paths(file, rows, places, sep)

    if finder is not None:
        find = partial(labels_in, finder, places=places, grow=grow, levels=levels)
        found, taxonomy = [find(each.table.file, each.labels) for each in tables], finder.taxonomy
    else:
        with warnings.catch_warnings(action="ignore"):  # Alone, a table's faults get its own name.
            for each in tables if len(tables) > 1 else ():
                read(each.table.file, each.labels)
        file = " and ".join(each.table.file for each in tables)
        labels, taxonomy = read(file, [row for each in tables for row in each.labels])
        rest = iter(labels)
        found = [[next(rest) for _ in each.labels] for each in tables]
    return [each.gather(own) for each, own in zip(tables, found, strict=True)], taxonomy
