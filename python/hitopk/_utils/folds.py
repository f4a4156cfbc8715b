"""Which rows are held out together.

Each row has a *key*, a hash of its values. Copies share a key and so a fold, and a model gets no
credit for having seen one. The folds need no seed, and ignore the order of the rows.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hitopk import _core
from hitopk._utils.checks import without_surrogates

Keys: TypeAlias = NDArray[np.uint64]

FOLDS = 5
# A number, or an id such as 3fa91c.
_DIGITS = re.compile(r"(?<![a-z])[a-z]*\d[a-z\d]*|\d+")
_PUNCTUATION = re.compile(r"[ -/:-@\[-`{-~]+")
# Digits are what tells texts apart, if one form has this share of them and several classes.
_COMMON_FORM = 0.05
_MOST_EVIDENCE = 3


class Folds:
    """Splits rows into five folds, each with a fifth of the distinct keys.

    Parameters
    ----------
    keys : ndarray of shape (n,)
    codes : ndarray of shape (n,), optional
        Each row's class.
    weights : ndarray of shape (n,), optional

    Attributes
    ----------
    places : ndarray of shape (n,)
        Each row's rank among the distinct keys, as a share from 0 to 1. It is inf in a row
        that is never held out.
    weights : ndarray of shape (n,)
    unit : float
        The mean weight of an example, with all its copies.
    evidence : ndarray of shape (n,)
        What each row counts for once it is held out. A text that came a hundred times is still
        one trial of how new texts fare, so with all its copies it counts for three at most.
    """

    def __init__(self, keys: NDArray[Any], codes: Any = 0, weights: Any = None) -> None:
        distinct, ranks = np.unique(keys, return_inverse=True)
        self.places = ranks / max(len(distinct), 1)
        self.weights = np.ones(len(keys)) if weights is None else weights
        examples = np.unique(ranks + len(distinct) * codes, return_inverse=True)[1]
        totals = np.bincount(examples, self.weights)
        self.unit = float(self.weights.sum()) / len(totals) if len(totals) else 1.0
        self.evidence = self.weights / np.maximum(totals[examples] / _MOST_EVIDENCE, self.unit)

    @property
    def examples(self) -> NDArray[np.float64]:
        """How many examples each row counts for, whatever the copies and the weights' scale."""
        return self.weights / self.unit

    def add_fixed(self, rows: int) -> None:
        """Add rows that are never held out, and that each weigh as much as an example."""
        self.places = np.append(self.places, np.full(rows, np.inf))
        self.weights = np.append(self.weights, np.full(rows, self.unit))
        self.evidence = np.append(self.evidence, np.ones(rows))

    def masks(self, enough: float = math.inf, most: int = FOLDS) -> list[NDArray[np.bool_]]:
        """Return the rows of each fold, up to `most` folds or until they hold `enough` examples."""
        total = max(round(self.examples[self.places < 1].sum()), 1)
        numbers = np.floor(self.places * FOLDS)
        folds = range(math.ceil(min(enough * FOLDS / total, most, FOLDS)))
        return [held for fold in folds if (held := numbers == fold).any()]

    def distinct(
        self, held: NDArray[np.bool_], codes: NDArray[np.intp], most: int, ties: Any = None
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Return at most `most` of the `held` rows, and the evidence that each stands for.

        One row stands for all its copies with the same class: the one that is lowest in `ties`.
        """
        rows = np.flatnonzero(held)
        ties = rows if ties is None else ties[rows]
        rows = rows[np.lexsort((ties, codes[rows], self.places[rows]))]
        steps = np.diff([self.places[rows], codes[rows]], prepend=-1)
        firsts = np.flatnonzero(steps.any(axis=0))
        return rows[firsts][:most], np.add.reduceat(self.evidence[rows], firsts)[:most]


def hold_out(keys: Keys, share: float) -> NDArray[np.bool_]:
    """Choose a share of the distinct rows, each with all its copies."""
    return Folds(keys).places < share


def without_copies(keys: NDArray[Any], codes: NDArray[Any]) -> NDArray[np.bool_]:
    """Return which rows to keep for a proof, which needs independent ones.

    Real data repeats its common rows, and those must keep their share. But where three
    quarters of the distinct rows come n times or more, the table was copied: one in n stays.
    """
    pairs = scramble(keys.astype(np.uint64)) + codes.astype(np.uint64)
    _, groups, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    turns = groups.argsort(kind="stable").argsort() - (counts.cumsum() - counts)[groups]
    return turns % int(np.quantile(counts, 0.25) if len(counts) else 1) == 0


def text_keys(texts: Sequence[str], labels: Sequence[Any] | None, blank: Any = 0) -> Keys:
    """Return keys that are equal for texts which differ only in case, punctuation and numbers.

    So an order number does not make a text new. Where `labels` show that numbers are what tells
    texts apart, they count after all. A blank text gets its key from `blank`.
    """
    folded = [_core.fold(without_surrogates(text)) for text in texts]
    forms = {text: _PUNCTUATION.sub(" ", _DIGITS.sub("0", text)).strip() or text for text in folded}
    sizes = Counter(forms.values())
    pairs = () if labels is None else set(zip(map(forms.get, folded), labels, strict=True))
    classes = Counter(form for form, _ in pairs)
    for text, form in forms.items():
        if classes[form] > 1 and sizes[form] > max(_COMMON_FORM * len(forms), 1):
            forms[text] = text
    keys = _core.hash_terms([forms[text] for text in folded])
    return np.where([bool(text) for text in folded], keys, np.asarray(blank, np.uint64))


def row_keys(X: Any, codes: NDArray[np.intp]) -> Keys:
    """Return the keys of any rows of features: texts, numbers, or a table of both."""
    rows = X if hasattr(type(X), "tocsr") or isinstance(X, list) else np.asarray(X)
    if isinstance(rows, list) or rows.ndim != 2 or rows.dtype.kind not in "biuf":
        items = rows if isinstance(rows, list) else rows.tolist()
        texts = all(isinstance(item, str) for item in items)
        return text_keys(items, codes.tolist()) if texts else _object_keys(items)
    cells, starts = _hash_cells(rows)
    keys = _sum_rows(cells, starts)
    if not isinstance(rows, np.ndarray):  # A term of one row alone may be an order number.
        rows = rows.tocsr()
        counts = np.bincount(rows[np.unique(keys, return_index=True)[1]].indices)
        shared = _sum_rows(cells * (counts.take(rows.indices, mode="clip") > 1), starts)
        keys = np.where(shared > 0, shared, keys)
    return part_by_chance(keys, cells, codes)


def part_by_chance(keys: Keys, cells: Keys, codes: NDArray[Any]) -> Keys:
    """Give each row a key of its own, if the rows only combine a few values of `cells`.

    Such rows repeat by chance, as new rows will, and are no copies.
    """
    distinct = len(np.unique(keys))
    if distinct * FOLDS < len(keys) and len(np.unique(cells)) <= distinct:
        return scramble(np.lexsort((codes, keys)).argsort().astype(np.uint64))
    return keys


def hash_rows(X: Any) -> Keys:
    """Return a hash of each row of a dense or sparse matrix of numbers."""
    return _sum_rows(*_hash_cells(X))


def scramble(keys: Keys) -> Keys:
    """Spread keys evenly, with SplitMix64's finaliser."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = keys ^ (keys >> np.uint64(shift))
        keys *= np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def _hash_cells(X: Any) -> tuple[Keys, NDArray[Any]]:
    """Return a hash of each stored cell, and where each row's cells start."""
    from scipy import sparse

    rows = sparse.csr_array(X if sparse.issparse(X) else X.astype(np.float64))
    # Dropping the low bits hides the rounding of a change of units.
    bits = (rows.data.astype(np.float32).view(np.uint32) + 4) >> 3
    cells = rows.indices.astype(np.uint64) << np.uint64(32) | bits
    return scramble(cells) * (bits > 0), rows.indptr


def _sum_rows(cells: Keys, starts: NDArray[Any]) -> Keys:
    return scramble(np.diff(np.append(np.uint64(0), np.cumsum(cells))[starts]))


def _object_keys(rows: Sequence[Any]) -> Keys:
    """Hash rows of any cells. Beside a text, numbers within it and a column of ids are ignored."""

    def spell(cell: Any) -> str:
        is_text = isinstance(cell, str) and " " in cell
        return ascii(_DIGITS.sub("0", cell.casefold()) if is_text else cell)

    cells = (
        row.values() if isinstance(row, dict) else np.ravel(np.array(row, object)) for row in rows
    )
    columns = list(zip_longest(*(map(spell, row) for row in cells), fillvalue=""))
    is_text = [2 * sum(" " in cell for cell in column) > len(column) for column in columns]
    if any(is_text):
        columns = [
            x for x, text in zip(columns, is_text, strict=True) if text or len({*x}) < len(x)
        ]
    return _core.hash_terms(list(map(",".join, zip(*columns, strict=True))) or [""] * len(rows))
