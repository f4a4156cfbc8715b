"""A `min_reward` with a guarantee, by conformal risk control."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from hitopk._decoding.topk import TopK
from hitopk._taxonomy.taxonomy import Taxonomy, check_taxonomy
from hitopk._taxonomy.weights import NodeWeights
from hitopk._utils.checks import as_number
from hitopk.metrics._numbered import loss_for, number_rows


def calibrate_min_reward(
    y_true: ArrayLike,
    top: TopK,
    *,
    target: float,
    taxonomy: Taxonomy,
    costs: Iterable[float] | None = None,
    weights: NodeWeights | None = None,
) -> float:
    """Return the largest `min_reward` that keeps the expected loss at or under `target`.

    With n held-out rows and a worst possible loss B, it is the largest r at
    which (the rows' total loss + B) / (n + 1) is at most `target`. The guarantee
    is on average over held-out sets and new rows, provided that they are
    exchangeable and that the model saw neither. It holds however wrong the
    model's probabilities are.

    Parameters
    ----------
    y_true : array-like of shape (n,)
        The held-out rows' true labels.
    top : TopK
        Their picks, with no `min_reward`, at the `k` and `method` to be used.
    target : float
        The mean loss to stay under.
    taxonomy, costs, weights
        The loss, as in `Decoder`. By default it is the one that `top` was picked for.

    Raises
    ------
    ValueError
        If even all k picks miss the target. The message has the lowest target in reach.

    Examples
    --------
    >>> from hitopk import Decoder
    >>> taxonomy = Taxonomy.from_paths(["a", "b"])
    >>> top = Decoder(taxonomy, classes=["a", "b"]).topk([[0.9, 0.1], [0.7, 0.3]] * 10, k=2)
    >>> calibrate_min_reward(["a", "b"] * 10, top, target=0.1, taxonomy=taxonomy)
    0.3
    """
    target = as_number(target, "target")
    if not isinstance(top, TopK):
        raise TypeError(f"top must be the TopK of the held-out rows, not {type(top).__name__}")
    if top.indices.ndim != 2 or not len(top.indices):
        raise ValueError("top must hold a batch of at least one row")
    if (top.indices < 0).any():
        raise ValueError("top has unused slots. Decode the held-out rows with no min_reward.")
    rows, k = top.indices.shape
    graph = check_taxonomy(taxonomy)._graph
    truths, picks, _ = number_rows(y_true, top, taxonomy, ">")
    core = loss_for(top, taxonomy, costs, weights)

    # On a tree the costliest class is a leaf, and every leaf is a class.
    nodes = np.array(graph.classes if taxonomy.is_tree else graph.top_down, np.int64)
    worst = core.score(nodes, np.empty((len(nodes), 0), np.int64))[0].max()
    losses = np.transpose([core.score(truths, picks[:, :n].copy())[0] for n in range(k + 1)])
    least = (losses[:, -1].sum() + worst) / (rows + 1)
    if least > target:
        raise ValueError(
            f"no min_reward reaches a target of {target:g}: with all {k} picks, these {rows} rows "
            f"guarantee only {least:.4g}. Raise the target or k, or hold out more rows."
        )

    # A pick is shown up to the lowest reward at or before it. Drop picks in that order.
    thresholds = np.minimum.accumulate(top.rewards, axis=1).ravel()
    order = np.argsort(thresholds)
    risks = least + np.cumsum(-np.diff(losses).ravel()[order]) / (rows + 1)
    needed = np.flatnonzero(risks > target)
    return float(thresholds[order[needed[0]]]) if len(needed) else np.inf
