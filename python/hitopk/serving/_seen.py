"""Estimates what share of a table a model was trained on, from a Bloom filter in its file.

The filter has 2.5 bits a row, so it claims about three in ten of all other rows too. That is too
many to confirm any one row, and few enough to measure a table.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk import _core
from hitopk._utils.folds import Keys, scramble, text_keys
from hitopk.serving._inputs import Inputs

_BITS, _PROBES = 2.5, 2
# Fewer rows are padded with decoys, or the filter would be empty enough to confirm one.
_FEWEST_ROWS = 64
# Real data repeats itself, so a table may share this much with the training rows.
_TOLERATED, _RISK = 0.2, 0.01


class Overlap(NamedTuple):
    """The estimated share of a table's distinct rows that a model was trained on."""

    share: float
    flatters: bool
    """Whether it is significantly above a fifth."""


class TableKeys(NamedTuple):
    """Two keys for each row of a table."""

    rows: Keys
    """Equal for copies: rows whose inputs are equal, but for what `text_keys` ignores."""
    groups: Keys
    """Equal for rows that must be held out together: copies, and mostly those with one text."""


def table_keys(inputs: Inputs, cells: Sequence[Any], labels: Sequence[Any]) -> TableKeys:
    """Return the keys of the rows of `cells`."""
    width, others = len(inputs.kinds), np.zeros(len(labels), np.uint64)
    for place, kind in enumerate(inputs.kinds):
        if kind != "text":
            others = scramble(others + _core.hash_categories(cells[place::width], True))
    if "text" not in inputs.kinds:
        return TableKeys(others, others)
    texts = text_keys(inputs.texts(cells), labels, scramble(others))
    rows = texts + others
    # Where a few texts recur with other cells, such as a bank's memos, new rows have them too.
    return TableKeys(rows, rows if 2 * len(np.unique(texts)) < len(np.unique(rows)) else texts)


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
