"""`hitopk decode`: from another model's scores to picks."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hitopk._decoding.decoder import Decoder
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk.cli._held_out import HeldOut, in_file_terms
from hitopk.cli._picking import Picker, Picking
from hitopk.io._classes import read_classes
from hitopk.io._labels import NodeFinder
from hitopk.io._records import Row
from hitopk.io._score_files import ScoreFile, open_scores
from hitopk.io._source import warn
from hitopk.io._table import Reading

_SLACK = 0.05
"""How far from 1 a row of rounded probabilities may sum."""


def run(
    path: Path,
    reading: Reading,
    taxonomy: Taxonomy,
    class_file: Path | None,
    costs: list[float] | None,
    picking: Picking,
    *,
    logits: bool,
    gap: bool,
    held_out: HeldOut | None,
) -> None:
    """Decode a file of scores, a batch at a time."""
    listed = (
        read_classes(class_file, NodeFinder(taxonomy), reading.encoding) if class_file else None
    )
    labels, names = listed or (None, None)
    with open_scores(path, NodeFinder(taxonomy), labels, reading) as scores:
        decoder = Decoder(taxonomy, classes=scores.classes, costs=costs)
        topk = partial(decoder.topk, logits=logits)
        picker = Picker(decoder, topk, partial(decoder.deepest, logits=logits))
        if held_out:
            calibrator = held_out.calibrate(decoder, picking.k, reading, listed=bool(listed))
            picker = Picker(decoder, calibrator.predict_topk, calibrator.predict_deepest)
        picker = picker._replace(blame=lambda error, rows: in_file_terms(error, scores, rows))
        batches = _checked(scores, checking=not (logits or held_out))
        with warnings.catch_warnings():
            # Such a row is reported by its line, as one that does not sum to 1.
            warnings.filterwarnings("ignore", r"row \d+ of the probabilities is all zeros")
            picking.write(batches, picker, scores.file, scores.columns, names=names, gap=gap)


def _checked(scores: ScoreFile, *, checking: bool) -> Iterator[tuple[list[Row], Any]]:
    for values, rows in scores.batches:
        yield rows, values  # A score that cannot be is refused first.
        if checking:
            totals = np.ravel(values.sum(axis=1, dtype=np.float64))
            if (off := abs(totals - 1) > _SLACK).any():
                checking, row = False, off.argmax()
                warn(
                    f"{scores.file}, {scores.unit} {rows[row].line}: the scores sum to "
                    f"{totals[row]:.4g}, not 1, and were decoded as they are. If they are raw "
                    "scores, pass --logits or --held-out. Later rows like it are not reported."
                )
