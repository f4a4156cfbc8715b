"""The loss of picks, and how deep they match, given the true classes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitopk import _core
from hitopk._checks import is_missing
from hitopk._taxonomy import Taxonomy, graph_of
from hitopk._topk import TopK
from hitopk._weights import NodeWeights, core_weights, resolve_weights


def topk_hierarchical_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike | TopK,
    *,
    taxonomy: Taxonomy | None = None,
    costs: Iterable[float] | None = None,
    weights: NodeWeights | None = None,
    sep: str = ">",
    sample_weight: ArrayLike | None = None,
    per_row: bool = False,
) -> Any:
    """Return the top-K hierarchical loss: the cost of each row's nearest pick.

    Parameters
    ----------
    y_true : array-like of shape (n,)
        The true labels. Any node of the taxonomy will do, picked or not.
    y_pred : array-like of shape (n, k) or (n,), or TopK
        The picked labels. None or NaN is an unused slot.
    taxonomy : Taxonomy, optional
        By default the labels are path strings, and the taxonomy is theirs.
    costs : sequence of float, optional
        As in `Decoder`. The default depends on the taxonomy's depth, so give
        `taxonomy` or `costs` to compare losses between sets of rows.
    weights : mapping from node to float, or "height", optional
        As in `Decoder`, in place of `costs`.
    sep : str, default=">"
        What separates the names in a label, where no taxonomy is given.
    sample_weight : array-like of shape (n,), optional
        Each row's weight in the mean.
    per_row : bool, default=False
        Whether to return each row's loss in place of the mean.

    Returns
    -------
    float, or ndarray of shape (n,)

    Examples
    --------
    >>> picks = [["Fruit > Apple", "Nut > Pecan"], ["Fruit > Apple", "Fruit > Pear"]]
    >>> topk_hierarchical_loss(["Fruit > Pear", "Nut > Pecan"], picks, costs=[10, 2], per_row=True)
    array([ 2., 10.])
    """
    truths, picks, core, _ = number_rows(y_true, y_pred, taxonomy, costs, sep, weights)
    losses, _ = core.score(truths, picks)
    if not per_row:
        return float(np.average(losses, weights=row_weights(sample_weight, len(losses))))
    if sample_weight is not None:
        raise ValueError("sample_weight applies to the mean, so it cannot go with per_row=True")
    return losses


def match_rates(
    y_true: ArrayLike,
    y_pred: ArrayLike | TopK,
    *,
    taxonomy: Taxonomy | None = None,
    sep: str = ">",
    sample_weight: ArrayLike | None = None,
) -> NDArray[np.float64]:
    """Return the share of rows whose nearest pick matches to each depth.

    Arguments are as in `topk_hierarchical_loss`.

    Returns
    -------
    ndarray of shape (depth + 1,)
        Entry d is the share matched to depth d and no further. The first is
        the share of complete misses, and the last the share of exact hits, at
        whatever depth their classes are. The entries sum to 1.

    Examples
    --------
    >>> match_rates(["A > x", "A > y", "A > y", "B > z"], ["A > y"] * 4)
    array([0.25, 0.25, 0.5 ])
    """
    truths, picks, core, taxonomy = number_rows(y_true, y_pred, taxonomy, None, sep, None)
    _, depths = core.score(truths, picks)
    weights = row_weights(sample_weight, len(depths))
    return np.bincount(depths, weights, minlength=taxonomy.depth + 1) / weights.sum()


def as_truths(y_true: ArrayLike) -> list[Any]:
    """Return one label for each row."""
    truths = np.asarray(y_true, dtype=object)
    if truths.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"y_true has shape {truths.shape}, and it must hold one label per row. For one "
            "column per level, pass hitopk.join_levels(y_true)."
        )
    return truths.ravel().tolist()


def number_rows(
    y_true: ArrayLike,
    y_pred: ArrayLike | TopK,
    taxonomy: Taxonomy | None,
    costs: Iterable[float] | None,
    sep: str,
    weights: NodeWeights | None,
) -> tuple[NDArray[np.int64], NDArray[np.int64], _core.Weights, Taxonomy]:
    """Return the true and the picked nodes, the weights that score them, and their taxonomy."""
    truths = as_truths(y_true)
    picks = _as_table(np.atleast_2d(y_pred.labels) if isinstance(y_pred, TopK) else y_pred)
    if len(truths) == 1 and np.ndim(y_true) == 0:
        picks = picks.reshape(1, -1)
    if len(truths) != len(picks):
        raise ValueError(f"y_true has {len(truths)} rows, and y_pred has {len(picks)}")

    inferred = taxonomy is None
    if taxonomy is None:
        labels = dict.fromkeys([*truths, *picks.flat])
        taxonomy = Taxonomy.from_paths([x for x in labels if not is_missing(x)], sep=sep)
    weighting = resolve_weights(taxonomy, costs, weights)
    if inferred and taxonomy.depth == 1 and len(weighting.costs or ()) > 1:
        raise ValueError(
            f"there are several costs, but no label holds sep={sep!r}. Pass the labels' "
            "taxonomy, or the sep that splits them."
        )
    graph, flat = graph_of(taxonomy), picks.ravel().tolist()
    true_nodes, picked = graph.nodes(truths, "y_true"), graph.find_all(flat).reshape(picks.shape)
    for label in dict.fromkeys(picks[picked < 0]):
        if not is_missing(label):
            first = next(i for i, other in enumerate(flat) if other is label)
            graph.refuse(label, f"y_pred{list(divmod(first, picks.shape[1]))}")
    return true_nodes, picked, core_weights(taxonomy, weighting), taxonomy


def row_weights(sample_weight: ArrayLike | None, rows: int) -> NDArray[np.float64]:
    """Return weights under which `rows` rows have a mean."""
    if rows == 0:
        raise ValueError("y_true is empty, so there is no mean to take")
    weights = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, and there are {rows} rows")
    for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0))):
        raise ValueError(
            f"sample_weight[{row}] is {weights[row]}, and a weight must be finite and not negative"
        )
    if not weights.any():
        raise ValueError("every sample_weight is zero, so there is no mean to take")
    return weights


def _as_table(y_pred: Any) -> NDArray[Any]:
    """Return picks as an (n, k) array, filling short rows with None."""
    picks = np.asarray(y_pred, dtype=object)
    if picks.ndim > 2:
        raise ValueError(f"y_pred has shape {picks.shape}, and it must be (n, k)")
    if picks.ndim == 2:
        return picks
    if picks.size and all(isinstance(row, list | tuple | set | np.ndarray) for row in picks.flat):
        width = max(map(len, picks))
        return np.array([[*row, *[None] * (width - len(row))] for row in picks], dtype=object)
    return picks.reshape(-1, 1)
