"""Streams a model's scores from a numpy file or a table."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hitopk._utils.checks import abridge
from hitopk.io._headings import words
from hitopk.io._labels import NodeFinder
from hitopk.io._names import fold, nearest
from hitopk.io._numbers import NumberReader, is_number
from hitopk.io._records import ONE_COLUMN, Row, unquoted
from hitopk.io._source import Source, StrPath, open_source, warn
from hitopk.io._table import Reading, Records, Table, check_reading, read_records, with_header

_BATCH_CELLS = 2**20
_BATCH_ROWS = 1024
_WORD = re.compile(r'"[^"]*"|(?!^# )\S+')

Batch: TypeAlias = tuple[list[Row], Any]
"""Rows, with the cells that are not scores, and the matrix of their scores."""


class ScoreFile(NamedTuple):
    """An open file of scores."""

    table: Table
    """The file's name, and its columns that are not scores."""
    classes: list[Any]
    batches: Iterator[Batch]


@contextmanager
def open_scores(
    path: StrPath, finder: NodeFinder, classes: Mapping[Any, str] | None, reading: Reading
) -> Iterator[ScoreFile]:
    """Open scores whose columns are the classes that a header names, or else `classes`.

    `classes` maps each label to another name that a header may give it.
    """
    with open_source(path) as source:
        check_reading(source, Reading(sheet=reading.sheet))  # The encoding is the classes' too.
        if source.kind not in ("npy", "sparse"):
            yield _from_table(read_records(source, (), reading), finder, classes, reading)
        elif classes is None:
            raise ValueError(
                f"{source.name} does not say which class each column is, and a wrong order "
                "cannot be detected. List them, in order, in a file for --classes."
            )
        else:
            rows, width = _load(source).shape
            _check_width(source.name, width, list(classes))
            table = Table(Records(source.name, iter(())), [], iter(()))
            table.unit = "row"
            yield ScoreFile(table, list(classes), _array_batches(source, rows, width))


def batch_size(width: int) -> int:
    """Return how many rows of `width` scores to hold at once."""
    return max(1, min(_BATCH_ROWS, _BATCH_CELLS // width))


def _load(source: Source) -> Any:
    try:
        if source.kind == "sparse":
            from scipy.sparse import load_npz

            return load_npz(source.path).tocsr()
        values = np.load(str(source.path), mmap_mode="r", allow_pickle=False)
    except (ValueError, KeyError, OverflowError) as error:
        raise ValueError(f"{source.name} is not a whole array of numbers: {error}") from error
    if values.ndim not in (1, 2) or values.dtype.kind not in "biuf":
        raise ValueError(
            f"{source.name} holds {values.dtype} in the shape {values.shape}, and scores are "
            "numbers in the shape (rows, classes)"
        )
    return np.atleast_2d(values)


def _array_batches(source: Source, rows: int, width: int) -> Iterator[Batch]:
    held = _load(source) if source.kind == "sparse" else None
    size = batch_size(width) if held is None else _BATCH_ROWS
    for start in range(0, rows, size):
        # Mapping the file again for each batch frees the pages that were read.
        values = (_load(source) if held is None else held)[start : start + size]
        yield [Row(start + i + 1, []) for i in range(values.shape[0])], values


def _check_width(where: str, width: int, classes: list[Any]) -> None:
    if width != len(classes):
        raise ValueError(f"{where} has {width} columns, and --classes lists {len(classes)}")


def _from_table(
    records: Records, finder: NodeFinder, given: Mapping[Any, str] | None, reading: Reading
) -> ScoreFile:
    classes = None if given is None else list(given)
    if records.separator == ONE_COLUMN:  # As `numpy.savetxt` writes, with spaces between.
        spaced = (Row(n, list(map(unquoted, _WORD.findall(x[0])))) for n, x in records.rows)
        records = records._replace(rows=spaced, separator=" ")
    file, head = records.file, list(islice(records.rows, 2 if records.keyed else 20))
    if not head:
        raise ValueError(f"{file} is empty")
    head[0].cells[0] = head[0].cells[0].removeprefix("# ")  # It marks that function's header.
    names = _names(finder, given)
    matches = [_classes_named(row.cells, finder, names) for row in head]
    counts = [len(set(found.values())) for found in matches]
    top = 0 if records.keyed else counts.index(max(counts))
    header = head[top]
    named = counts[top] > 1 and (records.keyed or not _could_be_scores(header.cells))
    if named and (numbering := _numbering(header.cells)):
        # Column numbers look like ids where a taxonomy's ids are small numbers.
        named = set(numbering) == set(classes) if classes else all(map(finder.find, numbering))
        if named and classes and classes != numbering:
            raise ValueError(
                f"{file}, line {header.line}: 0, 1, 2 could be ids or column numbers. If they are "
                "ids, leave out --classes. If not, remove that line."
            )

    if named:
        rest = chain(head[top:], records.rows)
        table = with_header(records._replace(rows=rest), (), header.line)
        found: dict[Any, int] = {}
        for place, name in enumerate(table.columns):
            if name in matches[top]:
                label = (
                    finder.label(name, file, header.line)
                    if finder.find(name)
                    else matches[top][name]
                )
                if found.setdefault(label, place) != place:
                    raise ValueError(f"{file} has two columns for the class {label!r}")
        for label in classes or ():
            if label not in found:
                raise ValueError(f"{file} names its columns, and none is the class {label!r}")
        finder.report(file)
        classes = classes or list(found)
        places = [found[label] for label in classes]
    elif classes is None:
        raise ValueError(
            f"{file} has no header of classes that are in the taxonomy. List the class of each "
            "column, in order, in a file for --classes."
        )
    else:
        table = _by_position(records, head, classes, names)
        places = list(range(len(table.columns)))[-len(classes) :]
    others = sorted(set(range(len(table.columns))) - set(places))
    unmatched = [] if given else [x for x in finder.taxonomy.classes if x not in found]
    lacking = [str(x) for label in unmatched for x in (label, finder.taxonomy.name(label))]
    batches = _table_batches(table, places, others, reading.decimal, lacking)
    copied = [table.places[i] for i in others] if named else []
    beside = records._replace(source=records.source if named else None, sheet=None)
    return ScoreFile(
        Table(beside, [table.columns[i] for i in others], iter(()), copied), classes, batches
    )


def _names(finder: NodeFinder, given: Mapping[Any, str] | None) -> dict[str, set[Any]]:
    """Return the classes that have each name."""
    names: dict[str, set[Any]] = {}
    for label in given or finder.taxonomy.classes:
        for name in filter(None, (finder.taxonomy.name(label), given and given[label])):
            names.setdefault(fold(str(name)), set()).add(label)
    return names


def _classes_named(
    cells: list[str], finder: NodeFinder, names: dict[str, set[Any]]
) -> dict[str, Any]:
    """Return the class that each heading names: by label, or else by a name that it alone has."""
    found = {x: finder.taxonomy._graph.key(node) for x in cells if (node := finder.find(x))}
    if len(found) < 2:
        worded = (x for x in cells if not is_number(x) and len(names.get(fold(x), ())) == 1)
        found |= {x: min(names[fold(x)]) for x in worded}
    return found


def _could_be_scores(cells: list[str]) -> bool:
    """Whether a row that holds numeric ids is rather a row of numbers."""
    cells = list(filter(None, cells))
    distinct_ids = len(set(cells)) == len(cells) and not any(x.startswith("0.") for x in cells)
    return all(map(is_number, cells)) and not distinct_ids


def _numbering(cells: list[str]) -> list[str]:
    """Return the headings 0, 1, 2, ... that pandas gives to unnamed columns, if they end a row."""
    tail = cells[cells.index("0") :] if "0" in cells else []
    counted = len(tail) > 1 and tail == list(map(str, range(len(tail))))
    return tail if counted and not any(map(is_number, cells[: -len(tail)])) else []


def _are_words(cells: list[str]) -> bool:
    """Whether a row is headings or a title. NaN and "50%" are scores, and faulty ones."""
    if any(is_number(cell) or cell.lower() in ("nan", "na") for cell in cells):
        return False
    return any(re.search(r"[^\W\d_]", cell) for cell in cells)


def _by_position(
    records: Records, head: list[Row], classes: list[Any], names: Iterable[str]
) -> Table:
    """Skip a title, and headings that name no class. Columns before pandas's 0, 1, 2 are kept."""
    start = int(records.keyed)
    while start < len(head) and (_numbering(head[start].cells) or _are_words(head[start].cells)):
        start += 1
    if start == len(head) > 1:
        raise ValueError(f"{records.file} has no row of numbers among its first {len(head)}")
    header = head[start - 1].cells if start else []
    before = header[: -len(numbering)] if (numbering := _numbering(header)) else []
    if header and not numbering:
        numbers = [int(x[0]) for heading in header if (x := re.search(r"\d{1,9}(?=\D*$)", heading))]
        ids = [str(label).lstrip("0") or "0" for label in classes]
        if (
            len(numbers) == len(header) == len(classes)
        ):  # Such as V1 and V2, which must count the columns.
            counts = numbers in (list(range(len(ids))), list(range(1, len(ids) + 1)))
            is_doubtful = not counts or (
                set(map(str, numbers)) == set(ids) and ids != list(map(str, numbers))
            )
        else:  # Such as p_Apple.
            text = " ".join(f" {words(heading)} " for heading in header)
            is_doubtful = any(f" {words(name)} " in text for name in [*names, *ids] if name[1:])
        if is_doubtful:
            raise ValueError(
                f"{records.file}: the headings {abridge(header)} seem to name classes, and cannot "
                "all be matched. Head each column with its class's label, or remove the header."
            )
    if not numbering and len(header) == len(classes):
        warn(
            f"{records.file}: the headings {abridge(header)} are no labels of the "
            "taxonomy, so the columns were read in the order of --classes."
        )

    def checked(rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            width = max((i + 1 for i, cell in enumerate(row.cells) if cell), default=0)
            _check_width(f"{records.file}, line {row.line},", width - len(before), classes)
            yield row

    columns = [*(name or f"column {i}" for i, name in enumerate(before, 1)), *map(str, classes)]
    return Table(records, columns, checked(chain(head[start:], records.rows)))


def _table_batches(
    table: Table, places: list[int], others: list[int], decimal: str | None, lacking: list[str]
) -> Iterator[Batch]:
    numbers = NumberReader(table.file, table.separator, decimal)
    plain = decimal == "." or (decimal is None and table.separator != ";")
    for count, rows in enumerate(table.batches(batch_size(8 * len(places)))):
        if count == 0:
            _check_unused(table, rows, others, lacking)
        values = None
        if plain:
            with suppress(ValueError):
                values = np.array([[row.cells[i] for i in places] for row in rows], float)
        if values is None:
            cells = [(line, table.columns[i], cells[i]) for line, cells in rows for i in places]
            values = np.reshape(numbers.read(cells), (len(rows), -1))
        yield [Row(line, [cells[i] for i in others]) for line, cells in rows], values


def _check_unused(table: Table, rows: list[Row], others: list[int], lacking: list[str]) -> None:
    """A mistyped class, one of those `lacking`, must not pass as a column that is only copied."""
    columns = {i: [row.cells[i] for row in rows] for i in others}
    fractions = [
        i for i, x in columns.items() if all(map(is_number, x)) and not all(map(str.isdigit, x))
    ]
    names = [table.columns[i] for i in fractions]
    for name in names if len(names) <= len(lacking) else ():
        if hint := nearest(name, lacking):
            raise ValueError(
                f"{table.file}: the column {name!r} holds numbers, and is no class's label.{hint} "
                "If it is only to be copied, list the classes in a file for --classes."
            )
    if names:
        warn(f"{table.file}: {names[:5]} hold numbers but name no class, so they are only copied.")
