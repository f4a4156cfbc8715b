"""The loss of picks, and how deep they match, given the true classes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitopk._decoding.topk import TopK
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._taxonomy.weights import NodeWeights
from hitopk._utils.checks import as_list
from hitopk._utils.frames import refuse_lazy
from hitopk.metrics._classes import warn_of_flat_labels
from hitopk.metrics._evaluator import Evaluator
from hitopk.metrics._numbered import by_label, loss_for, number_rows
from hitopk.metrics._truths import as_truths, has_sets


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
        The true labels. Any node of the taxonomy will do, picked or not. A row with several
        has a `set` of them, and the mean of their losses.
    y_pred : array-like of shape (n, k) or (n,), or TopK
        The picked labels. None or NaN is an unused slot. A `TopK` brings its
        decoder's taxonomy and loss, which apply unless others are given.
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
    pairs = None
    if has_sets(y_true):
        pairs, y_pred = by_label(y_true, y_pred)
        y_true = pairs.labels
    by_default = all(option is None for option in (taxonomy, costs, weights)) and sep == ">"
    if by_default and isinstance(y_pred, TopK) and (decoder := y_pred._decoder):
        evaluator = Evaluator(as_truths(y_true), decoder)
        losses, _ = evaluator.score(y_pred.indices, name="y_pred")
        if y_pred._costs is None:
            warn_of_flat_labels(decoder.taxonomy, sep)
    else:
        listed = None if costs is None or hasattr(costs, "items") else as_list(costs, "costs")
        truths, picks, taxonomy = number_rows(y_true, y_pred, taxonomy, sep, listed, weights)
        core = loss_for(y_pred, taxonomy, costs if listed is None else listed, weights)
        losses, _ = core.score(truths, picks)
    losses = pairs.mean(losses) if pairs else losses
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

    Parameters
    ----------
    y_true : array-like of shape (n,)
        The true labels.
    y_pred : TopK, or array-like of shape (n,) or (n, k)
        Each row's picks.
    taxonomy : Taxonomy, optional
        By default that of a `TopK`, or else the one that the labels' paths make.
    sep : str, default=">"
        What separates the names in a path.
    sample_weight : array-like of shape (n,), optional
        Each row's weight.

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
    y_true, y_pred, sample_weight = one_label_a_row(y_true, y_pred, sample_weight)
    truths, picks, taxonomy = number_rows(y_true, y_pred, taxonomy, sep)
    _, depths = loss_for(None, taxonomy, None, None).score(truths, picks)
    weights = row_weights(sample_weight, len(depths))
    return np.bincount(depths, weights, minlength=taxonomy.depth + 1) / weights.sum()


def one_label_a_row(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
    """Return the arguments with a row for each true label, which share their row's weight."""
    if not has_sets(y_true):
        return y_true, y_pred, sample_weight
    pairs, picks = by_label(y_true, y_pred)
    weights = row_weights(sample_weight, pairs.rows[-1] + 1)
    return pairs.labels, picks, weights[pairs.rows] * pairs.shares


def row_weights(
    sample_weight: ArrayLike | None, rows: int, name: str = "y_true"
) -> NDArray[np.float64]:
    """Return weights under which `rows` rows have a mean."""
    if rows == 0:
        raise ValueError(f"{name} is empty, so there is no mean to take")
    refuse_lazy(sample_weight, "sample_weight")
    try:
        weights = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    except ValueError as error:
        raise ValueError(f"sample_weight must hold one number per row: {error}") from None
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, and there are {rows} rows")
    for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0))):
        raise ValueError(
            f"sample_weight[{row}] is {weights[row]}, and a weight must be finite and not negative"
        )
    if not weights.any():
        raise ValueError("every sample_weight is zero, so there is no mean to take")
    return weights
