"""True labels: one for each row, or a set of several."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitopk._utils.checks import as_cells, refuse_nested


class Pairs(NamedTuple):
    """Each true label with its row. A row's labels come together, in order."""

    labels: list[Any]
    rows: NDArray[np.intp]

    @property
    def shares(self) -> NDArray[np.float64]:
        """Each label's share of its row."""
        return 1 / np.bincount(self.rows)[self.rows]

    def mean(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Return each row's mean of a value for each label."""
        return np.asarray(np.bincount(self.rows, values * self.shares), np.float64)


def as_truths(y_true: ArrayLike, name: str = "y_true", *, sets: bool = False) -> list[Any]:
    """Return one label for each row or, where `sets` are allowed, perhaps a frozenset of them."""
    truths = as_cells(y_true, name)
    if truths.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"{name} has shape {truths.shape}, and it must hold one label per row. For one "
            f"column per level, pass hitopk.join_levels({name})."
        )
    if sets and has_sets(truths):
        truths = np.fromiter(
            (frozenset(x) if isinstance(x, set) else x for x in truths.flat), object
        )
    refuse_nested(truths, name)
    return truths.ravel().tolist()


def has_sets(y: Any) -> bool:
    """Whether some row of `y` has a set of labels."""
    if getattr(getattr(y, "dtype", None), "kind", "O") != "O":
        return False
    return not {set, frozenset}.isdisjoint(map(type, _cells(y, "y")))


def as_pairs(y: Any, name: str = "y_true") -> Pairs:
    """Return each label of each row."""
    each = [sorted(x, key=repr) if isinstance(x, set | frozenset) else [x] for x in _cells(y, name)]
    if [] in each:
        raise ValueError(f"{name}[{each.index([])}] is an empty set, and every row needs a label")
    rows = np.repeat(np.arange(len(each)), [len(labels) for labels in each])
    return Pairs([label for labels in each for label in labels], rows)


def _cells(y: Any, name: str) -> Sequence[Any]:
    return y if isinstance(y, list | tuple) else as_cells(y, name).ravel().tolist()
