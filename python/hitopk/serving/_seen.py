"""Estimates what share of a table a model was trained on, from a Bloom filter in its file.

The filter has 2.5 bits a row, so it claims about three in ten of all other rows too. That is too
many to confirm any one row, and few enough to measure a table.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk import _core
from hitopk._utils.folds import Keys, part_by_chance, scramble, text_keys
from hitopk.serving._inputs import Inputs

_BITS, _PROBES = 2.5, 2
# Fewer rows are padded with decoys, or the filter would be empty enough to confirm one.
_FEWEST_ROWS = 64
# Real data repeats itself, so a table may share this much with the training rows.
_TOLERATED, _RISK = 0.2, 0.01
# The most different rows of several classes that can share a text and still be copies.
_MOST_VARIANTS = 20


class Overlap(NamedTuple):
    """The estimated share of a table's distinct rows that a model was trained on."""

    share: float
    flatters: bool
    """Whether it is significantly above a fifth."""

    def __str__(self) -> str:
        share = f"about {self.share:.0%} of the table's distinct rows"
        return f"it was trained on {share}. Use rows that it never saw."


class TableKeys(NamedTuple):
    """What a table's rows are known by."""

    groups: Keys
    """For each row: equal for copies, which must be held out together."""
    rows: Keys
    """For each row: what to look for in a filter."""
    stems: Keys
    """What to put in a filter: every key that these rows could have in another table."""


def table_keys(inputs: Inputs, cells: Sequence[Any], labels: Sequence[Any]) -> TableKeys:
    """Return the keys of the rows of `cells`.

    Rows with the same first text are copies, whatever their other cells. But a text such as a
    bank's "card payment" recurs in many rows of several classes, and new rows will have it too.
    Those are told apart by their next text, and last by their other cells.
    """
    width, columns = len(inputs.kinds), list(enumerate(inputs.kinds))
    written = [
        [x if isinstance(x, str) else "" for x in cells[at::width]]
        for at, kind in columns
        if kind == "text"
    ]
    texts = [text_keys(column, labels) for column in written]
    others = [
        scramble(_core.hash_categories(cells[at::width], True) + np.uint64(at))
        for at, kind in columns
        if kind != "text"
    ]
    classes = _core.hash_terms(
        [min(map(ascii, x)) if isinstance(x, frozenset) else ascii(x) for x in labels]
    )
    if not texts:
        keys = reduce(_join, others)
        return TableKeys(part_by_chance(keys, np.concatenate(others), classes), keys, keys)
    whole = reduce(_join, [*texts, *others])
    # A column of order numbers must leave it to the next text to tell rows apart.
    texts[:-1] = [text_keys(column, None) for column in written[:-1]]
    stems = [texts[0]]
    for part in [*texts[1:], whole]:
        keys = stems[-1]
        recurs = (_variety(keys, whole) > _MOST_VARIANTS) & (_variety(keys, classes) > 1)
        stems.append(np.where(recurs, _join(keys, part), keys))
    return TableKeys(stems[-1], stems[-1], np.concatenate(stems))


def _join(keys: Keys, more: Keys) -> Keys:
    return scramble(keys) + more


def _variety(keys: Keys, values: Keys) -> NDArray[np.intp]:
    """Count, for each row, the distinct values among the rows with its key."""
    groups = np.unique(keys, return_inverse=True)[1]
    return np.bincount(groups[np.unique(_join(keys, values), return_index=True)[1]])[groups]


def make_filter(keys: Keys) -> NDArray[np.uint8]:
    """Return the filter of the training rows' keys."""
    keys = np.unique(keys)
    decoys = np.arange(max(_FEWEST_ROWS - len(keys), 0), dtype=np.uint64) + keys.sum()
    keys = np.append(keys, decoys)
    bits = np.zeros(8 * int(len(keys) * _BITS / 8), bool)
    bits[_places(keys, len(bits))] = True
    return np.packbits(bits)


def estimate_overlap(seen: NDArray[np.uint8], keys: Keys) -> Overlap:
    """Compare how many of `keys` the filter claims with how many it would claim by chance."""
    from scipy.special import bdtrc

    bits, keys = np.unpackbits(seen).astype(bool), np.unique(keys)
    hits, chance = int(bits[_places(keys, len(bits))].all(axis=0).sum()), bits.mean() ** _PROBES
    share = np.clip((hits / len(keys) - chance) / max(1 - chance, 1e-9), 0, 1)
    tolerated = chance + _TOLERATED * (1 - chance)
    return Overlap(float(share), bool(bdtrc(hits - 1, len(keys), tolerated) < _RISK))


def _places(keys: Keys, bits: int) -> NDArray[np.uint64]:
    return scramble(scramble(keys) + np.arange(_PROBES, dtype=np.uint64)[:, None]) % np.uint64(bits)
