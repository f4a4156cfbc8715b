"""Fits the calibrator of `hitopk decode --held-out`."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hitopk._decoding.decoder import Decoder
from hitopk.calibration import Calibrator
from hitopk.calibration._calibrator import describe_gain
from hitopk.cli._console import say
from hitopk.cli._labelled import labels_in
from hitopk.io._labels import NodeFinder
from hitopk.io._names import some
from hitopk.io._records import Row
from hitopk.io._score_files import ScoreFile, open_scores
from hitopk.io._source import warn
from hitopk.io._table import Reading, open_table
from hitopk.metrics._evaluator import labels_are_paths


class HeldOut(NamedTuple):
    """Where the held-out scores are, and their true labels."""

    scores: Path
    labels: Path | None
    column: str

    def calibrate(self, decoder: Decoder, k: int, reading: Reading, *, listed: bool) -> Calibrator:
        """Fit a calibrator, and say what it gained. With `listed`, `--classes` gave the order."""
        finder = NodeFinder(decoder.taxonomy)
        reading = reading._replace(sheet=None)  # That names a sheet of the other file.
        classes = list(decoder.classes)
        with open_scores(self.scores, finder, classes if listed else None, reading) as scores:
            batches = list(scores.batches)
        rows = [row for batch in batches for row in batch.rows]
        if not rows:
            raise ValueError(f"{scores.file} has no rows to calibrate on")
        values = _stack([batch.values for batch in batches], scores, classes)
        y = self._truths(decoder, scores, rows, reading)
        try:
            calibrator = Calibrator(decoder, k).fit(values, y)
        except ValueError as error:
            raise in_file_terms(error, scores, rows) from error
        say("Calibrated", f"on {len(y):,} rows: {describe_gain(calibrator)}.")
        return calibrator

    def _truths(
        self, decoder: Decoder, scores: ScoreFile, rows: list[Row], reading: Reading
    ) -> list[Any]:
        file, count = scores.file, len(rows)
        if self.labels is not None:
            with open_table(self.labels, [self.column], reading, bare_lines=True) as table:
                file, place, rows = table.file, table.find(self.column), list(table.rows)
            if len(rows) != count:
                raise ValueError(
                    f"{file} has {len(rows):,} labels, and {scores.file} has {count:,} rows. Each "
                    "row needs its label, in the same order."
                )
        elif self.column.casefold() in (names := [name.casefold() for name in scores.columns]):
            place = names.index(self.column.casefold())
        else:
            raise ValueError(
                f"{file} has no column {self.column!r} of true labels. Name theirs with --label, "
                "or give a file of them with --held-out-labels."
            )
        for line, cells in rows:
            if not cells[place]:
                raise ValueError(f"{file}, line {line}: a held-out row needs a label")
        finder, grow = NodeFinder(decoder.taxonomy), labels_are_paths(decoder._graph)
        labels = labels_in(finder, file, rows, [place], grow=grow)
        new = []
        for row, label in zip(rows, labels, strict=True):
            if label not in decoder.taxonomy:
                new.append(f"{row.cells[place]!r} (line {row.line})")
                if label[:1] not in decoder.taxonomy:
                    finder.label(row.cells[place], file, row.line)  # It says what is wrong.
        if new:
            warn(f"{file}: labels that the taxonomy lacks count as new classes: {some(new)}.")
        return labels


def in_file_terms(error: ValueError, scores: ScoreFile, rows: list[Row]) -> ValueError:
    """Reword an error that counts `rows` from 0, and speaks of Python's names."""
    message = str(error).replace("logits=True", "--logits").replace("a Calibrator", "--held-out")
    if place := re.match(r"(?:proba|scores)\[(\d+)[^\]]*\] ", message):
        message = f"{scores.unit} {rows[int(place[1])].line}: the score {message[place.end() :]}"
    return ValueError(f"{scores.file}, {message}")


def _stack(batches: list[Any], scores: ScoreFile, classes: list[Any]) -> Any:
    """Return one matrix, with its columns in the order of `classes`."""
    if odd := set(scores.classes) ^ set(classes):
        raise ValueError(
            f"{scores.file} and the scores to decode must have the same classes, and only one of "
            f"them has {min(odd, key=str)!r}"
        )
    if isinstance(batches[0], np.ndarray):
        places = {label: place for place, label in enumerate(scores.classes)}
        return np.concatenate(batches)[:, [places[label] for label in classes]]
    from scipy.sparse import vstack

    return vstack(batches)  # Only --classes can name its columns.
