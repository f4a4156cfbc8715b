"""The decoder for a model's classes, where the taxonomy may have to come from the labels."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hitopk._checks import as_list
from hitopk._decoder import Decoder
from hitopk._taxonomy import Taxonomy
from hitopk._weights import NodeWeights
from hitopk.metrics._loss import topk_hierarchical_loss


def plain_labels(labels: Any) -> list[Any]:
    """Return labels as a list, with the bools and whole floats that scikit-learn allows as ints."""
    return [
        int(label)
        if isinstance(label, bool) or (isinstance(label, float) and label.is_integer())
        else label
        for label in as_list(labels, "the labels")
    ]


def make_decoder(
    classes: Any,
    *,
    taxonomy: Taxonomy | None,
    costs: Iterable[float] | None,
    weights: NodeWeights | None,
    sep: str,
    y_true: Any = (),
) -> Decoder:
    """Return the decoder of `classes`.

    Without a taxonomy, the labels are paths. Those of `y_true` count too, so
    that a class that the model never saw still has its place.
    """
    classes = plain_labels(classes)
    if taxonomy is None:
        taxonomy = Taxonomy.from_paths(classes, sep=sep)
        truths = dict.fromkeys(np.asarray(y_true, dtype=object).ravel().tolist())
        new = [x for x in plain_labels(truths) if isinstance(x, str | int) and x not in taxonomy]
        if new:
            taxonomy = Taxonomy.from_paths([*classes, *new], sep=sep)
        if isinstance(weights, Mapping):  # A fold can miss some of the nodes.
            weights = {node: weight for node, weight in weights.items() if node in taxonomy}
        if taxonomy.depth == 1 and costs is not None:
            costs = costs if isinstance(costs, Mapping) else as_list(costs, "costs")
            if len(costs) > 1:
                raise ValueError(
                    f"there are {len(costs)} costs, but no label holds sep={sep!r}, so labels "
                    f"such as {classes[0]!r} are flat. Pass the sep that they use, or a taxonomy."
                )
    return Decoder(taxonomy, classes=classes, costs=costs, weights=weights)


def row_losses(y_true: Any, picks: Any, decoder: Decoder) -> Any:
    """Return each row's loss under the decoder's own taxonomy and weights."""
    taxonomy, _, costs, by_node = decoder._state
    weights = None if by_node is None else dict(zip(decoder.nodes, by_node[1:], strict=True))
    return topk_hierarchical_loss(
        y_true, picks, taxonomy=taxonomy, costs=costs, weights=weights, per_row=True
    )
