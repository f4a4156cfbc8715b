"""Mines class association rules and picks a decision list from them, on bitsets of rows."""

import warnings

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint64]
Ints = NDArray[np.intp]

_BLOCK_WORDS = 2**15  # A block of bitsets this large stays in cache.
_BLOCK_RULES = 64


class Items:
    """The frequent conditions "column has value", each as the set of rows that meet it.

    Rows are grouped by class, and each class starts on a new word. So a set's
    count per class is a sum of whole words' popcounts.

    Parameters
    ----------
    codes : ndarray of shape (n_columns, n_rows)
        Each cell's bin or category, or -1 for a gap.
    y : ndarray of shape (n_rows,)
        Class numbers, with none skipped.
    min_rows : int
        The fewest rows of one class that make a condition frequent.
    """

    def __init__(self, codes: NDArray[np.int32], y: Ints, min_rows: int) -> None:
        self.min_rows = min_rows
        self.class_sizes = sizes = np.bincount(y)
        words = -(-sizes // 64)
        self._word_class = np.repeat(np.eye(len(sizes)), words, axis=1)
        padding = 64 * words - sizes
        order = np.argsort(y, kind="stable")
        slots = np.arange(len(y)) + (padding.cumsum() - padding)[y[order]]
        spread = np.full((len(codes) + 1, 64 * words.sum()), -1, np.int32)
        spread[:-1, slots], spread[-1, slots] = codes[:, order], y[order]
        self.class_bits = _pack(spread[-1] == np.arange(len(sizes))[:, None])

        # Each column has a run of counters, of which the first counts its gaps.
        widths = codes.max(axis=1) + 2
        starts = widths.cumsum() - widths
        seen = np.bincount((codes + (starts + 1)[:, None]).ravel(), minlength=widths.sum())
        seen[starts] = 0
        frequent = np.flatnonzero((seen >= min_rows) & (seen < len(y)))
        self.columns = np.searchsorted(starts, frequent, side="right") - 1
        self.values = frequent - starts[self.columns] - 1
        self.bits = np.empty((len(frequent), words.sum()), np.uint64)
        for block in self.blocks(len(frequent)):
            self.bits[block] = _pack(spread[self.columns[block]] == self.values[block, None])

    def blocks(self, count: int) -> list[slice]:
        """Cut `count` bitsets into blocks."""
        step = max(_BLOCK_WORDS // self.bits.shape[1], 1)
        return [slice(start, start + step) for start in range(0, count, step)]

    def cover(self, itemsets: Ints) -> Bits:
        """Return the rows that meet all the conditions in each row of `itemsets`."""
        bits = self.bits.take(itemsets[:, 0], axis=0)
        for items in itemsets.T[1:]:
            bits &= self.bits.take(items, axis=0)
        return bits

    def count(self, bits: Bits) -> NDArray[np.float64]:
        """Return each set's rows per class, in shape (n_classes, n_sets)."""
        return self._word_class @ np.bitwise_count(bits).astype(float).T


def _pack(mask: NDArray[np.bool_]) -> Bits:
    return np.packbits(mask, axis=1).view(np.uint64)


def mine(items: Items, *, min_confidence: float, max_length: int, max_candidates: int) -> Ints:
    """Return the rules' conditions by falling confidence, then support, then brevity.

    This is Apriori, less two kinds of rule that `select` could never take: those
    that extend a rule with no errors, and those with a condition that excludes no row.
    """
    itemsets = np.arange(len(items.bits))[:, None]
    ceiling = np.full(len(itemsets), np.inf)
    found, supports, confidences = [], [], []
    for length in range(1, max_length + 1):
        hits, matched = np.empty((2, len(itemsets)))
        for block in items.blocks(len(itemsets)):
            counts = items.count(items.cover(itemsets[block]))
            hits[block], matched[block] = counts.max(axis=0), counts.sum(axis=0)
        useful = np.flatnonzero((hits >= items.min_rows) & (matched < ceiling))
        itemsets, hits, matched = itemsets.take(useful, axis=0), hits[useful], matched[useful]
        confidence = hits / matched
        rules = np.flatnonzero(confidence >= min_confidence)
        found.append(itemsets.take(rules, axis=0))
        supports.append(hits[rules])
        confidences.append(confidence[rules])
        if length == max_length or not len(itemsets):
            break

        itemsets, matched = itemsets[hits < matched], matched[hits < matched]
        first, partners = _partners(itemsets, items.columns)
        if partners.sum() > max_candidates:
            warnings.warn(
                f"Rules of {length + 1} conditions have more than max_candidates="
                f"{max_candidates:,} candidates, so mining stopped at {length}. Raise min_support "
                "or max_candidates, lower max_length, or use fewer columns.",
                stacklevel=3,
            )
            break
        left = np.repeat(np.arange(len(itemsets)), partners)
        right = np.arange(len(left)) + np.repeat(first + partners - partners.cumsum(), partners)
        ceiling = np.minimum(matched[left], matched[right])
        itemsets = np.column_stack([itemsets.take(left, axis=0), itemsets[right, -1]])

    padded = [level[:, np.minimum(range(len(found)), last)] for last, level in enumerate(found)]
    order = np.lexsort((-np.concatenate(supports), -np.concatenate(confidences)))
    return np.concatenate(padded).take(order, axis=0)


def _partners(itemsets: Ints, columns: Ints) -> tuple[Ints, Ints]:
    """Return the start and size of the run of sorted `itemsets` that each one joins with.

    A partner differs in its last item alone, which is on a later column.
    """
    new_prefix = np.zeros(len(itemsets), bool)
    new_prefix[1:] = (itemsets[1:, :-1] != itemsets[:-1, :-1]).any(axis=1)
    prefix = new_prefix.cumsum()
    key = prefix * (columns[-1] + 1) + columns[itemsets[:, -1]]
    first = np.searchsorted(key, key, side="right")
    return first, np.searchsorted(prefix, prefix, side="right") - first


def select(items: Items, rules: Ints) -> tuple[Ints, NDArray[np.float64]]:
    """Keep each rule that is right about a row which no earlier rule took.

    The list ends at the first point where it makes the fewest errors, with the commonest class
    of the remaining rows as the default. Return the rules' items, of which a shorter rule
    repeats its last, and each rule's rows per class, with the default's last.
    """
    remaining = np.bitwise_or.reduce(items.class_bits)
    chosen, leftovers = [], [remaining]
    start = 0
    while start < len(rules) and remaining.any():
        # Most later rules have nothing left to take, so the blocks can grow.
        size = min(_BLOCK_RULES + start, max(4 * _BLOCK_WORDS // len(remaining), 1))
        covers = items.cover(rules[start : start + size])
        alive = np.flatnonzero((covers & remaining).any(axis=1))
        right = covers[alive] & items.class_bits[items.count(covers[alive]).argmax(axis=0)]
        while len(useful := np.flatnonzero((right & remaining).any(axis=1))):
            rule = alive[useful[0]]
            remaining = remaining & ~covers[rule]
            chosen.append(start + rule)
            leftovers.append(remaining)
            alive, right = alive[useful[1:]], right[useful[1:]]
        start += size

    itemsets = rules[chosen]
    counts, left = items.count(items.cover(itemsets)).T, items.count(np.array(leftovers)).T
    gained = (left[:-1] - left[1:])[np.arange(len(chosen)), counts.argmax(axis=1)]
    end = np.argmax(np.append(0, gained.cumsum()) + left.max(axis=1))
    return itemsets[:end], np.vstack([counts[:end], left[end]])
