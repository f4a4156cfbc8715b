"""Trains a model without some rows, and proves its precision on those."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk._training.rules import entry_keys, prove_precision
from hitopk._training.text_model import Labelled, TextModel
from hitopk._utils.errors import HitopkError
from hitopk._utils.folds import Folds, Keys, scramble, without_copies
from hitopk.metrics._classes import plain_labels
from hitopk.metrics._confidence import fewest_rows
from hitopk.serving._inputs import Inputs
from hitopk.serving._seen import table_keys

_SHARE = 0.2
# The most rows to prove on, and the most of their probabilities to hold: 512 MB.
_MOST_ROWS, _MOST_CELLS = 10_000, 2**26
# A text with more rows than this always keeps some of those rows in training.
_RARE = 5
_GOLDEN = (5**0.5 - 1) / 2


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
    _, firsts, owners = np.unique(sources, return_index=True, return_inverse=True)
    keys = scramble(table_keys(inputs, rows.table.ravel().tolist(), labels).groups)[firsts]
    # In numpy 2.0, np.isin's default method overflows on 64-bit hashes.
    is_free = ~np.isin(keys, keys[owners[is_fixed]], kind="sort")
    if "text" in inputs.kinds:  # The model learns an entry's text, and the index answers for it.
        first = inputs.kinds.index("text")
        is_free &= ~np.isin(
            entry_keys(rows.table[firsts, first].tolist()),
            entry_keys(index.table[:, first].tolist()),
            kind="sort",
        )
    weights = np.bincount(owners, rows.weights)[is_free]
    if not np.allclose(weights, weights[:1]):
        raise ValueError(
            "precision is proved on rows as they come, so they cannot differ in sample_weight. "
            "Repeat each row as often as it came, or mark the weighted rows as train_only."
        )
    needed = fewest_rows(precision)
    reason = f"that takes {needed:,} held-out rows or more, so about {needed / _SHARE:,.0f} in all"
    reason += ", not counting copies."
    most = min(_MOST_ROWS, _MOST_CELLS // max(len(set(labels)), 1))
    codes = np.unique(rows.y[firsts], return_inverse=True)[1]
    held, *samples = _split(keys, codes, min(_SHARE, most / max(len(keys), 1))) & is_free
    if min(map(np.count_nonzero, samples)) >= needed:
        truths: dict[int, set[Any]] = {}
        for at in np.flatnonzero(np.any(samples, axis=0)[owners]).tolist():
            truths.setdefault(int(owners[at]), set()).add(labels[at])
        trained = train(Labelled(*(field[~held[owners]] for field in rows)))
        cells = rows.table[firsts[list(truths)]].ravel().tolist()
        y, masks = list(map(frozenset, truths.values())), [x[list(truths)] for x in samples]
        try:
            return trained._replace(
                model=prove_precision(trained.model, cells, y, masks, precision, min_depth)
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


def _split(keys: Keys, codes: NDArray[np.intp], share: float) -> NDArray[np.bool_]:
    """Return which rows are held out, and two samples of those: of new texts, and of usual ones.

    The precision must hold on both. A model is surest of a text that it has learned, though
    people may not agree on that text's class, so the second sample repeats texts as the table does.
    """
    is_own = without_copies(keys, codes)
    groups = np.unique(keys, return_inverse=True)[1]
    sizes = np.bincount(groups, is_own)[groups]
    is_rare = sizes <= _RARE
    is_new = is_rare & (Folds(keys).places < share)
    # Steps of the golden ratio take evenly from each text's rows, and never take them all.
    order = np.lexsort((codes, keys))
    turns = np.cumsum(is_own[order])[order.argsort()] * _GOLDEN % 1
    again = ~is_new & (sizes > 1) & (turns < np.where(is_rare, share / (1 - share), share))
    # A new text is one trial, whatever its copies.
    by_turn = np.lexsort((turns, ~is_own, keys))
    is_first = np.zeros(len(keys), bool)
    is_first[by_turn[np.unique(keys[by_turn], return_index=True)[1]]] = True
    return np.array([is_new | again, is_first & is_new, is_own & (again | is_new & (sizes == 1))])
