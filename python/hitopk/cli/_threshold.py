"""`hitopk evaluate --precision`: the threshold for `predict --confidence`."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk._decoding.decoder import Decoder
from hitopk.metrics import calibrate_confidence
from hitopk.metrics._evaluator import Evaluator
from hitopk.report._coverage import Coverage

MOST_CELLS = 2**26
"""The probabilities that are held at once, 512 MB. Past that, a random sample of rows serves."""

Batches = Callable[[NDArray[np.intp]], Iterator[tuple[NDArray[np.intp], Any]]]
"""Splits some rows' numbers into batches, each with its probabilities."""


class Threshold(NamedTuple):
    """A confidence and how it does on all the rows, or else the reason that there is none."""

    asked: float
    rows: int
    """How many rows the proof rests on."""
    reason: str | None = None
    confidence: float | None = None
    answered: int | None = None
    coverage: float | None = None
    precision: float | None = None
    mean_depth: float | None = None

    def __str__(self) -> str:
        if self.confidence is None:
            return f"There is no threshold for --precision {self.asked:g}: {self.reason}"
        # Every digit, since the proof is of that very number.
        return (
            f"For a precision of {self.asked:g}, use: hitopk predict --confidence "
            f"{self.confidence}\nThat is proved on {self.rows:,} rows, with 95% confidence. Here "
            f"it answers {self.coverage:.1%} of the rows, {self.precision:.1%} of them rightly, "
            f"at a mean depth of {self.mean_depth:.2f}."
        )


def find_threshold(
    precision: float,
    truths: list[Any],
    batches: Batches,
    no_features: NDArray[np.bool_],
    decoder: Decoder,
) -> Threshold:
    """Calibrate on the rows that `predict` could answer: those with a known feature."""
    if not decoder.taxonomy.is_tree:
        return Threshold(precision, 0, "it needs a tree, and this taxonomy is a DAG.")
    if no_features.all():
        return Threshold(precision, 0, "the model knows nothing in any of the rows.")
    width = len(decoder.classes)
    known = np.random.default_rng(0).permutation(np.flatnonzero(~no_features))
    used = np.sort(known[: max(1, MOST_CELLS // width)])
    held = np.empty((len(used), width))
    for rows, proba in batches(used):
        held[np.searchsorted(used, rows)] = proba
    y = np.fromiter((truths[row] for row in used), object, len(used))
    try:
        confidence = calibrate_confidence(y, held, decoder=decoder, precision=precision)
    except ValueError as error:
        return Threshold(precision, len(used), str(error))

    coverage, nodes = Coverage(decoder, [confidence]), Evaluator(truths, decoder).nodes
    for rows, proba in batches(np.arange(len(truths))):
        coverage.add(proba, nodes[rows], no_features[rows])
    return Threshold(precision, len(used), **coverage.points()[0])
