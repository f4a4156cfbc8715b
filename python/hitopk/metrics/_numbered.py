"""True labels and picks from anywhere, as node numbers, and the loss that is meant for them."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitopk import _core
from hitopk._decoding.topk import TopK
from hitopk._taxonomy.graph import Graph
from hitopk._taxonomy.taxonomy import Taxonomy, check_taxonomy
from hitopk._taxonomy.weights import NodeWeights, core_weights, resolve_weights
from hitopk._utils.checks import as_cells, is_missing, refuse_nested
from hitopk.metrics._classes import warn_of_flat_labels
from hitopk.metrics._truths import Pairs, as_pairs, as_truths

# Picks do not begin with a parent and its child, in every row, for so many children.
_BEYOND_CHANCE = 10


def by_label(y_true: Any, y_pred: Any) -> tuple[Pairs, Any]:
    """Return the labels of rows that may have several, and the row's picks again for each."""
    pairs = as_pairs(y_true)
    picks = y_pred if isinstance(y_pred, TopK) else _as_table(y_pred)
    count = len(np.atleast_2d(picks.indices)) if isinstance(picks, TopK) else len(picks)
    if count != pairs.rows[-1] + 1:
        raise ValueError(f"y_true has {pairs.rows[-1] + 1} rows, and y_pred has {count}")
    return pairs, picks._take(pairs.rows) if isinstance(picks, TopK) else picks[pairs.rows]


def number_rows(
    y_true: ArrayLike,
    y_pred: ArrayLike | TopK,
    taxonomy: Taxonomy | None,
    sep: str,
    costs: list[float] | None = None,
    weights: NodeWeights | None = None,
) -> tuple[NDArray[np.int64], NDArray[np.int64], Taxonomy]:
    """Return each row's true node, its picked nodes (-1 in an unused slot), and their taxonomy.

    That is `taxonomy`, or else the picks' decoder's, or else one made from the labels. `costs`
    and `weights` serve only to tell which of the last two was meant.
    """
    truths, top = as_truths(y_true), y_pred if isinstance(y_pred, TopK) else None
    decoder = top._decoder if top else None
    picks = _as_table(np.atleast_2d(top.labels) if top else y_pred)
    if len(truths) == 1 and np.ndim(y_true) == 0:
        picks = picks.reshape(1, -1)
    if len(truths) != len(picks):
        raise ValueError(f"y_true has {len(truths)} rows, and y_pred has {len(picks)}")

    by_default = taxonomy is None and costs is None and weights is None
    classes: Iterable[Any] = ()
    if taxonomy is None and decoder and sep in (">", decoder.taxonomy._graph.sep):
        graph = decoder.taxonomy._graph
        sep = graph.sep or sep
        if _suits(decoder.taxonomy, costs, weights):
            if (graph.find_all(truths) >= 0).all() or not graph.labels_are_paths:
                taxonomy = decoder.taxonomy
            elif costs is None and not hasattr(weights, "items"):  # A new path joins the others.
                classes = decoder.taxonomy.classes
    if taxonomy is None:
        labels = dict.fromkeys([*classes, *truths, *picks.flat])
        taxonomy = Taxonomy.from_paths([x for x in labels if not is_missing(x)], sep=sep)
        if taxonomy.depth == 1 and len(costs or ()) > 1:
            raise ValueError(
                f"there are several costs, but no label holds sep={sep!r}. Pass the labels' "
                "taxonomy, or the sep that splits them."
            )
    if by_default and not (top and decoder and top._costs is not None):
        warn_of_flat_labels(taxonomy, sep)

    graph, flat = check_taxonomy(taxonomy)._graph, picks.ravel().tolist()
    true_nodes, picked = graph.nodes(truths, "y_true"), graph.find_all(flat).reshape(picks.shape)
    if not top and _are_levels(picks, graph):
        message = (
            "y_pred seems to hold one column per level, where each column must be a pick. "
            "If so, pass hitopk.join_levels(y_pred), or the deepest level's column."
        )
        if len(set(picks[:, 1].tolist())) >= _BEYOND_CHANCE:
            raise ValueError(message)
        warnings.warn(message, stacklevel=3)
    for label in dict.fromkeys(picks[picked < 0]):
        if not is_missing(label):
            first = next(i for i, other in enumerate(flat) if other is label)
            graph.refuse(label, f"y_pred{list(divmod(first, picks.shape[1]))}")
    return true_nodes, picked, taxonomy


def loss_for(
    y_pred: object, taxonomy: Taxonomy, costs: Iterable[float] | None, weights: NodeWeights | None
) -> _core.Weights:
    """Return the loss that was asked for, or else the one that the picks were made for."""
    if costs is None and weights is None and isinstance(y_pred, TopK):
        if y_pred._decoder is not None and y_pred._decoder.taxonomy == taxonomy:
            return y_pred._decoder._weights
        if (picked_for := y_pred._costs) is not None:
            costs = picked_for if len(picked_for) >= taxonomy.depth else None
            if costs is None:
                raise ValueError(
                    "the picks were made under a loss that does not fit this taxonomy, or under "
                    "weights that their pickle did not keep. Pass costs or weights."
                )
    return core_weights(taxonomy, resolve_weights(taxonomy, costs, weights))


def _suits(taxonomy: Taxonomy, costs: list[float] | None, weights: NodeWeights | None) -> bool:
    """Whether a loss can be meant for `taxonomy`, and not just for the labels at hand."""
    try:
        core_weights(taxonomy, resolve_weights(taxonomy, costs, weights))
    except ValueError:
        return False
    return True


def _are_levels(picks: NDArray[Any], graph: Graph) -> bool:
    """Whether rows begin with a node and then its child, as picks would hardly all do."""
    pairs = {tuple(row) for row in picks[:, :2].tolist()} if picks.shape[1] > 1 else set()
    pairs = {pair for pair in pairs if not is_missing(pair[1]) and pair[1] != ""}
    if graph.sep is not None:  # Levels hold bare names, where picks would hold paths.
        return any(map(graph.find, pairs)) and not any(graph.sep in str(x) for x in picks.flat)
    return bool(pairs and not graph.shared) and all(
        graph.find(parent) == graph.parents.get(graph.find(child) or 0, -1)
        for parent, child in pairs
    )


def _as_table(y_pred: Any) -> NDArray[Any]:
    """Return picks as an (n, k) array, filling short rows with None."""
    picks = as_cells(y_pred, "y_pred")
    if picks.ndim > 2:
        raise ValueError(f"y_pred has shape {picks.shape}, and it must be (n, k)")
    rows = picks.ravel() if picks.ndim < 2 else ()
    if len(rows) and all(isinstance(row, list | tuple | set | np.ndarray) for row in rows):
        width = max(map(len, rows))
        padded = (cell for row in rows for cell in [*row, *[None] * (width - len(row))])
        picks = np.fromiter(padded, object).reshape(len(rows), width)
    refuse_nested(picks, "y_pred")
    return picks if picks.ndim == 2 else picks.reshape(-1, 1)
