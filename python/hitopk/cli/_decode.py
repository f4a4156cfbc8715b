"""`hitopk decode`: from another model's scores to picks."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from hitopk._decoding.decoder import Decoder
from hitopk._decoding.topk import ZeroRowWarning
from hitopk._utils.errors import Line
from hitopk.calibration._calibrator import Calibrator, describe_gain
from hitopk.cli import _options as opt
from hitopk.cli._command import Argument, Option
from hitopk.cli._console import check_output, say
from hitopk.cli._labelled import labels_in
from hitopk.cli._picking import Picker, Picking, placing_scores
from hitopk.cli._table_options import TableOptions
from hitopk.cli._taxonomy_options import TaxonomyOptions
from hitopk.io._classes import read_classes
from hitopk.io._labels import NodeFinder
from hitopk.io._names import first_few
from hitopk.io._records import Row
from hitopk.io._score_files import ScoreFile, open_scores
from hitopk.io._source import warn
from hitopk.io._table import Reading, open_table

_SLACK = 0.05
"""How far from 1 a row of rounded probabilities may sum."""


def decode(
    scores: Annotated[
        Path, Argument(help="Any model's probabilities, a column per class: .npy, .npz or a table.")
    ],
    taxonomy: Annotated[Path, Option(help="The taxonomy's file, as its publisher ships it.")],
    classes: Annotated[
        Path | None, Option(help="The class of each column, in order, unless a header names them.")
    ] = None,
    logits: Annotated[bool, Option("--logits", help="Take each row's softmax first.")] = False,
    held_out: Annotated[
        Path | None,
        Option(help="Calibrate on these scores, of any kind, for rows that the model never saw."),
    ] = None,
    held_out_labels: Annotated[
        Path | None,
        Option(help="Their true labels, in a table or a .txt file, unless they have them."),
    ] = None,
    label: Annotated[str, Option(help="The column of those true labels.")] = "label",
    dag: Annotated[
        bool, Option("--dag", help="Let a node have several parents, and write each row's gap.")
    ] = False,
    costs: opt.Costs = None,
    *,
    picking: Picking,
    file: TaxonomyOptions,
    tables: TableOptions,
) -> None:
    """Turn another model's scores into K picks a row."""
    check_output(picking.output, scores, taxonomy, classes, held_out, held_out_labels, streams=True)
    if not held_out and (held_out_labels or label != "label"):
        raise ValueError("true labels serve to calibrate, which needs their scores in --held-out")
    found = file.read(taxonomy, dag=dag)
    tree, finder = found.taxonomy, partial(NodeFinder, found.taxonomy, None, found.notations)
    reading, loss = tables.reading, opt.parse_costs(costs)
    listed = read_classes(classes, finder(), tables.encoding) if classes else None
    names = {label: name for label, name in (listed or {}).items() if name}
    with open_scores(scores, finder(), listed, reading) as source:
        decoder = Decoder(tree, classes=source.classes, costs=loss)
        if held_out:
            reading = reading._replace(sheet=None)  # --sheet is for the scores to decode.
            with open_scores(held_out, finder(), listed, reading) as held:
                rows, values = _read_whole(held, source.classes)
            y = _true_labels(finder(), held, rows, held_out_labels, label, reading)
            with placing_scores(held.table, rows):
                calibrator = Calibrator(decoder, picking.k).fit(values, y)
            say("Calibrated", f"on {len(y):,} rows: {describe_gain(calibrator)}.")
            picker = Picker(decoder, calibrator.predict_topk, calibrator.predict_deepest)
        else:
            topk = partial(decoder.topk, logits=logits)
            picker = Picker(decoder, topk, partial(decoder.deepest, logits=logits))
        batches = source.batches if logits or held_out else _checking_sums(source)
        with warnings.catch_warnings():
            # Such a row is reported by its line, as one that does not sum to 1.
            warnings.simplefilter("ignore", ZeroRowWarning)
            picking.write(batches, picker, source.table, names=names, gap=dag)


def _checking_sums(scores: ScoreFile) -> Iterator[tuple[list[Row], Any]]:
    """Yield the batches, and warn of the first row of probabilities that does not sum to 1."""
    for rows, values in scores.batches:
        yield rows, values  # An invalid score is refused first.
        totals = np.ravel(values.sum(axis=1, dtype=np.float64))
        if (off := abs(totals - 1) > _SLACK).any():
            warn(
                f"{Line(scores.table.file, rows[off.argmax()].line, scores.table.unit)}: "
                "the scores sum to "
                f"{totals[off.argmax()]:.4g}, not 1, and were decoded as they are. If they are raw "
                "scores, pass --logits or --held-out. Later rows like it are not reported."
            )
            break
    yield from scores.batches


def _read_whole(scores: ScoreFile, classes: list[Any]) -> tuple[list[Row], Any]:
    """Return the held-out rows, and one matrix with its columns in the order of `classes`."""
    batches = list(scores.batches)
    if not batches:
        raise ValueError(f"{scores.table.file} has no rows to calibrate on")
    if odd := set(scores.classes) ^ set(classes):
        raise ValueError(
            f"{scores.table.file} and the scores to decode must have the same classes, and only "
            f"one of them has {min(odd, key=str)!r}"
        )
    rows = [row for batch, _ in batches for row in batch]
    blocks = [values for _, values in batches]
    if isinstance(blocks[0], np.ndarray):
        places = {label: place for place, label in enumerate(scores.classes)}
        return rows, np.concatenate(blocks)[:, [places[label] for label in classes]]
    from scipy.sparse import vstack

    return rows, vstack(blocks)  # Only --classes can name a sparse file's columns.


def _true_labels(
    finder: NodeFinder,
    scores: ScoreFile,
    rows: list[Row],
    path: Path | None,
    column: str,
    reading: Reading,
) -> list[Any]:
    """Return the held-out rows' labels, from the file at `path` or else from beside the scores."""
    file, count = scores.table.file, len(rows)
    if path is not None:
        with open_table(path, [column], reading, bare_lines=True) as table:
            file, place, rows = table.file, table.find(column), list(table.rows)
        if len(rows) != count:
            raise ValueError(
                f"{file} has {len(rows):,} labels, and {scores.table.file} has {count:,} rows. "
                "Each row needs its label, in the same order."
            )
    elif column.casefold() in (names := [name.casefold() for name in scores.table.columns]):
        place = names.index(column.casefold())
    else:
        raise ValueError(
            f"{file} has no column {column!r} of true labels. Name theirs with --label, "
            "or give a file of them with --held-out-labels."
        )
    for line, cells in rows:
        if not cells[place]:
            raise ValueError(f"{file}, line {line}: a held-out row needs a label")
    labels = labels_in(finder, file, rows, [place], grow=finder.taxonomy._graph.labels_are_paths)
    new = []
    for row, label in zip(rows, labels, strict=True):
        if label not in finder.taxonomy:
            new.append(f"{row.cells[place]!r} (line {row.line})")
            if label[:1] not in finder.taxonomy:
                finder.label(row.cells[place], file, row.line)  # It says what is wrong.
    if new:
        warn(f"{file}: labels that the taxonomy lacks count as new classes: {first_few(new)}.")
    return labels
