"""`hitopk decode`: from another model's scores to picks."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from hitopk._decoder import Decoder
from hitopk._taxonomy import Taxonomy
from hitopk._topk import TopK
from hitopk.cli._held_out import HeldOut, in_file_terms
from hitopk.cli._picking import Picking
from hitopk.io import NodeFinder, Reading, Row, ScoreFile, open_scores, read_classes, warn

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
        topk: Callable[..., TopK] = partial(decoder.topk, logits=logits)
        if held_out:
            topk = held_out.calibrate(decoder, picking.k, reading, listed=bool(listed)).predict_topk
        batches = _decoded(scores, topk, picking, checking=not (logits or held_out))
        with warnings.catch_warnings():
            # Such a row is reported by its line, as one that does not sum to 1.
            warnings.filterwarnings("ignore", r"row \d+ of the probabilities is all zeros")
            picking.write(batches, scores.columns, decoder, names=names, gap=gap)


def _decoded(
    scores: ScoreFile, topk: Callable[..., TopK], picking: Picking, *, checking: bool
) -> Iterator[tuple[list[Row], TopK]]:
    for values, rows in scores.batches:
        try:
            top = topk(values, picking.k, **picking.options)
        except ValueError as error:
            raise in_file_terms(error, scores, rows) from error
        if checking:
            totals = np.ravel(values.sum(axis=1, dtype=np.float64))
            if (off := abs(totals - 1) > _SLACK).any():
                checking, row = False, off.argmax()
                warn(
                    f"{scores.file}, {scores.unit} {rows[row].line}: the scores sum to "
                    f"{totals[row]:.4g}, not 1, and were decoded as they are. If they are raw "
                    "scores, pass --logits or --held-out. Later rows like it are not reported."
                )
        yield rows, top
