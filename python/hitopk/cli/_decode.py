"""`hitopk decode`: from another model's scores to picks."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hitopk._decoder import Decoder
from hitopk._taxonomy import Taxonomy
from hitopk._topk import TopK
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
) -> None:
    """Decode a file of scores, a batch at a time."""
    listed = (
        read_classes(class_file, NodeFinder(taxonomy), reading.encoding) if class_file else None
    )
    labels, names = listed or (None, None)
    with open_scores(path, NodeFinder(taxonomy), labels, reading) as scores:
        decoder = Decoder(taxonomy, classes=scores.classes, costs=costs)
        batches = _decoded(scores, decoder, picking, logits)
        picking.write(batches, scores.columns, decoder, names=names, gap=gap)


def _decoded(
    scores: ScoreFile, decoder: Decoder, picking: Picking, logits: bool
) -> Iterator[tuple[list[Row], TopK]]:
    checking = not logits
    for values, rows in scores.batches:
        try:
            top = decoder.topk(values, picking.k, logits=logits, **picking.options)
        except ValueError as error:
            # The decoder counts rows within the batch, and speaks of Python's keywords.
            message = str(error).replace("logits=True", "--logits")
            if place := re.match(r"proba\[(\d+)[^\]]*\] ", message):
                where = f"{scores.unit} {rows[int(place[1])].line}"
                message = f"{where}: the score {message[place.end() :]}"
            raise ValueError(f"{scores.file}, {message}") from error
        if checking:
            totals = np.ravel(values.sum(axis=1, dtype=np.float64))
            if (off := abs(totals - 1) > _SLACK).any():
                checking, row = False, off.argmax()
                warn(
                    f"{scores.file}, {scores.unit} {rows[row].line}: the scores sum to "
                    f"{totals[row]:.4g}, not 1, and were decoded as they are. If they are raw "
                    "scores, pass --logits. Later rows like it are not reported."
                )
        yield rows, top
