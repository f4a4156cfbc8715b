"""The decoder for a model's classes, where the taxonomy may have to come from the labels."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from hitopk._checks import as_list
from hitopk._decoder import Decoder, parts_of
from hitopk._taxonomy import Taxonomy
from hitopk._weights import NodeWeights, core_weights, resolve_weights
from hitopk.metrics._loss import topk_hierarchical_loss


def plain_labels(labels: Any) -> list[Any]:
    """Return labels as a list, with the bools and whole floats that scikit-learn allows as ints."""
    return [
        int(label)
        if isinstance(label, bool) or (isinstance(label, float) and label.is_integer())
        else label
        for label in as_list(labels, "the labels")
    ]


def check_loss(taxonomy: Taxonomy | None, costs: Any, weights: NodeWeights | None) -> None:
    """Refuse what is wrong with a loss whatever the labels, before a long fit finds it."""
    if taxonomy is None:
        if costs is None:
            return
        taxonomy = Taxonomy.from_paths(["any"])
    if not isinstance(costs, Iterator):  # That can be read only once.
        core_weights(taxonomy, resolve_weights(taxonomy, costs, weights))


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
        truths = list(dict.fromkeys(np.asarray(y_true, dtype=object).ravel().tolist()))
        new = [x for x in plain_labels(truths) if isinstance(x, str | int) and x not in taxonomy]
        if new:
            if {isinstance(x, str) for x in new} - {isinstance(x, str) for x in classes}:
                stray = next(x for x in new if isinstance(x, str) != isinstance(classes[0], str))
                raise ValueError(
                    f"y_true holds {stray!r}, and the classes are such as {classes[0]!r}. Both "
                    "must be strings, or both integers."
                )
            taxonomy = Taxonomy.from_paths([*classes, *new], sep=sep)
        if weights is not None and not isinstance(weights, str) and hasattr(weights, "items"):
            weights = _weights_within(taxonomy, dict(weights.items()), sep)
        if taxonomy.depth == 1 and costs is not None:
            costs = costs if isinstance(costs, Mapping) else as_list(costs, "costs")
            if len(costs) > 1:
                raise ValueError(
                    f"there are {len(costs)} costs, but no label holds sep={sep!r}, so labels "
                    f"such as {classes[0]!r} are flat. Pass the sep that they use, or a taxonomy."
                )
    return Decoder(taxonomy, classes=classes, costs=costs, weights=weights)


def _weights_within(taxonomy: Taxonomy, weights: dict[Any, float], sep: str) -> dict[Any, float]:
    """Return the weights of the nodes that `taxonomy` has, since a fold can miss some."""
    within = {node: weight for node, weight in weights.items() if node in taxonomy}
    if taxonomy.depth == 1:
        # Under the wrong sep the labels are flat, and their parents' weights would be lost.
        for node in (node for node in weights if isinstance(node, str) and node not in within):
            for label in map(str, taxonomy.classes):
                rest = label.removeprefix(node).lstrip()
                if label.startswith(node) and rest and not rest[0].isalnum():
                    raise ValueError(
                        f"weights names {node!r}, but no label holds sep={sep!r}, so labels such "
                        f"as {label!r} are flat. Pass the sep that they use, or a taxonomy."
                    )
    return within


def row_losses(y_true: Any, picks: Any, decoder: Decoder) -> Any:
    """Return each row's loss under the decoder's own taxonomy and weights."""
    taxonomy, (costs, by_node) = decoder.taxonomy, parts_of(decoder).weighting
    weights = None if by_node is None else dict(zip(decoder.nodes, by_node[1:], strict=True))
    return topk_hierarchical_loss(
        y_true, picks, taxonomy=taxonomy, costs=costs, weights=weights, per_row=True
    )
