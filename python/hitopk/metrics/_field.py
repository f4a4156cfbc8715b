"""The other measures that the field reports."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitopk._decoding.topk import TopK
from hitopk._taxonomy.taxonomy import Taxonomy, require_tree
from hitopk._taxonomy.weights import core_weights, resolve_weights
from hitopk.metrics._loss import one_label_a_row, row_weights
from hitopk.metrics._numbered import by_label, number_rows
from hitopk.metrics._truths import has_sets


class PrecisionRecall(NamedTuple):
    """Hierarchical precision, recall and F1."""

    precision: float
    recall: float
    f1: float


def hierarchical_precision_recall_f1(
    y_true: ArrayLike,
    y_pred: ArrayLike | TopK,
    *,
    taxonomy: Taxonomy | None = None,
    sep: str = ">",
    average: Literal["micro", "samples"] = "micro",
    sample_weight: ArrayLike | None = None,
) -> PrecisionRecall:
    """Return the hierarchical precision, recall and F1, as a named tuple.

    A row's true set is its classes with all their ancestors but the root. Its predicted set is
    the same for all of its picks together. A ratio of 0 over 0 counts as 0.

    Parameters
    ----------
    y_true, y_pred, taxonomy, sep, sample_weight
        As in `topk_hierarchical_loss`.
    average : {"micro", "samples"}, default="micro"
        Whether to sum the sets' sizes over the rows, or to average each row's own figures,
        which HiClass calls "macro".

    Examples
    --------
    >>> hierarchical_precision_recall_f1(["A > x", "B > z"], ["A > y", "B > z"])
    PrecisionRecall(precision=0.75, recall=0.75, f1=0.75)
    """
    if average not in ("micro", "samples"):
        raise ValueError(f"average must be 'micro' or 'samples', not {average!r}")
    pairs, y_pred = by_label(y_true, y_pred) if has_sets(y_true) else (None, y_pred)
    truths, picks, taxonomy = number_rows(pairs.labels if pairs else y_true, y_pred, taxonomy, sep)
    firsts = np.unique(pairs.rows, return_index=True)[1] if pairs else np.arange(len(truths))
    graph, weights = taxonomy._graph, row_weights(sample_weight, len(firsts))
    covers: dict[int, set[int]] = {node: {node} - {0} for node in graph.top_down}
    for node in graph.top_down:
        for child in graph.children[node]:
            covers[child] |= covers[node]

    def sizes(*rows: NDArray[np.int64]) -> tuple[int, int, int]:
        true, predicted = (
            set[int]().union(*(covers[v] for v in x.tolist() if v >= 0)) for x in rows
        )
        return len(predicted & true), len(predicted), len(true)

    shared, predicted, true = np.transpose(
        list(map(sizes, np.split(truths, firsts[1:]), picks[firsts]))
    )
    wholes = np.array([predicted, true, (predicted + true) / 2])
    if average == "micro":
        shared, wholes, weights = shared @ weights, (wholes @ weights)[:, None], np.ones(1)
    ratios = shared / np.where(wholes > 0, wholes, 1)
    return PrecisionRecall(*np.average(ratios, axis=1, weights=weights).tolist())


def mean_lca_height(
    y_true: ArrayLike,
    y_pred: ArrayLike | TopK,
    *,
    taxonomy: Taxonomy | None = None,
    sep: str = ">",
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the mean height of the lowest common ancestor of the true class and a pick.

    An exact hit counts 0, and a row with no picks counts the root's height. With several picks
    a row has their mean: for the nearest alone, use `topk_hierarchical_loss` with
    ``weights="height"``. The taxonomy must be a tree.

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

    Examples
    --------
    >>> mean_lca_height(["A > x", "A > x", "A > x"], ["A > x", "A > y", "B > z"])
    1.0
    """
    y_true, y_pred, sample_weight = one_label_a_row(y_true, y_pred, sample_weight)
    truths, picks, taxonomy = number_rows(y_true, y_pred, taxonomy, sep)
    require_tree(taxonomy, "mean_lca_height")
    core = core_weights(taxonomy, resolve_weights(taxonomy, None, "height"))
    counts, totals = (picks >= 0).sum(axis=1), np.zeros(len(truths))
    for column in picks.T:
        totals += core.score(truths, column[:, None].copy())[0] * (column >= 0)
    heights = np.where(counts, totals / np.maximum(counts, 1), taxonomy.depth)
    return float(np.average(heights, weights=row_weights(sample_weight, len(truths))))
