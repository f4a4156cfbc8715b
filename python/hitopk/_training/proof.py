"""Trains a model without some rows, and proves its precision on those."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk._training.rules import entry_keys, prove_precision
from hitopk._training.text_model import Labelled, TextModel
from hitopk._utils.errors import HitopkError
from hitopk._utils.folds import Folds, scramble, without_copies
from hitopk.metrics._classes import plain_labels
from hitopk.metrics._confidence import fewest_rows
from hitopk.serving._inputs import Inputs
from hitopk.serving._seen import table_keys

_SHARE = 0.2
# The most rows to prove on, and the most of their probabilities to hold: 512 MB.
_MOST_ROWS, _MOST_CELLS = 10_000, 2**26


def train_and_prove(
    train: Callable[[Labelled], TextModel],
    inputs: Inputs,
    rows: Labelled,
    sources: NDArray[np.intp],
    is_fixed: NDArray[np.bool_],
    index: Labelled,
    precision: float,
    min_depth: int | None,
) -> TextModel:
    """Return a model with a proved confidence, or else warn, and return one of all the rows.

    `sources` numbers the given row that each of `rows` is a label of. A row that `is_fixed` is
    not held out, and nor are its copies.
    """
    labels = plain_labels(rows.y)
    keys = scramble(table_keys(inputs, rows.table.ravel().tolist(), labels).groups)
    keys = keys[np.searchsorted(sources, sources)]  # A row's labels stay together.
    most = min(_MOST_ROWS, _MOST_CELLS // max(len(set(labels)), 1))
    held = Folds(keys).places < min(_SHARE, most / max(len(np.unique(sources)), 1))
    held &= ~np.isin(keys, keys[is_fixed])
    if "text" in inputs.kinds:  # The model learns an entry's text, and the index answers for it.
        first = inputs.kinds.index("text")
        held &= ~np.isin(
            entry_keys(rows.table[:, first].tolist()), entry_keys(index.table[:, first].tolist())
        )
    truths: dict[int, set[Any]] = {}
    for at in np.flatnonzero(held).tolist():
        truths.setdefault(int(sources[at]), set()).add(labels[at])
    places = np.flatnonzero(held)[np.unique(sources[held], return_index=True)[1]]
    needed = fewest_rows(precision)
    reason = f"that takes {needed:,} held-out rows or more, so about {needed / _SHARE:,.0f} in all."
    if len(places) >= needed:
        kept = without_copies(keys[places], np.unique(rows.y[places], return_inverse=True)[1])
        y = [frozenset(truths[int(row)]) for row in sources[places[kept]]]
        trained = train(Labelled(rows.table[~held], rows.y[~held], rows.weights[~held]))
        cells = rows.table[places[kept]].ravel().tolist()
        try:
            return trained._replace(
                model=prove_precision(trained.model, cells, y, precision, min_depth)
            )
        except HitopkError as error:
            if error.kind != "unproved":
                raise
            reason = f"{error} A fifth of the rows is held out."
    warnings.warn(
        f"no row will be automatic, as a precision of {precision:g} is not proved: {reason}",
        stacklevel=3,
    )
    return train(rows)
