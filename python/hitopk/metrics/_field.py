"""The other measures that the field reports."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hitopk._decoding.topk import TopK
from hitopk._taxonomy.taxonomy import Taxonomy, require_tree
from hitopk._taxonomy.weights import core_weights, resolve_weights
from hitopk.metrics._loss import row_weights
from hitopk.metrics._numbered import number_rows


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

    A row's true set is its class with all its ancestors but the root. Its predicted set is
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
    truths, picks, taxonomy = number_rows(y_true, y_pred, taxonomy, sep)
    graph, weights = taxonomy._graph, row_weights(sample_weight, len(truths))
    covers: dict[int, set[int]] = {node: {node} - {0} for node in graph.top_down}
    for node in graph.top_down:
        for child in graph.children[node]:
            covers[child] |= covers[node]

    def sizes(truth: int, row: list[int]) -> tuple[int, int, int]:
        predicted = set[int]().union(*(covers[node] for node in row if node >= 0))
        return len(predicted & covers[truth]), len(predicted), len(covers[truth])

    shared, predicted, true = np.transpose(list(map(sizes, truths.tolist(), picks.tolist())))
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

    An exact hit counts 0, and a row with no picks counts the root's height. With several
    picks a row has their mean: for the nearest alone, use `topk_hierarchical_loss` with
    ``weights="height"``. Arguments are as there, and the taxonomy must be a tree.

    Examples
    --------
    >>> mean_lca_height(["A > x", "A > x", "A > x"], ["A > x", "A > y", "B > z"])
    1.0
    """
    truths, picks, taxonomy = number_rows(y_true, y_pred, taxonomy, sep)
    require_tree(taxonomy, "mean_lca_height")
    core = core_weights(taxonomy, resolve_weights(taxonomy, None, "height"))
    counts, totals = (picks >= 0).sum(axis=1), np.zeros(len(truths))
    for column in picks.T:
        totals += core.score(truths, column[:, None].copy())[0] * (column >= 0)
    heights = np.where(counts, totals / np.maximum(counts, 1), taxonomy.depth)
    return float(np.average(heights, weights=row_weights(sample_weight, len(truths))))
