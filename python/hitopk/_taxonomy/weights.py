"""From the user's costs or weights to the core's."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from hitopk import _core
from hitopk._taxonomy.taxonomy import Taxonomy, check_taxonomy, require_tree
from hitopk._utils.checks import as_list, as_number

NodeWeights: TypeAlias = Mapping[Any, float] | Literal["height"]


class Weighting(NamedTuple):
    """A loss as plain values. Exactly one field is set."""

    costs: tuple[float, ...] | None
    nodes: tuple[float, ...] | None
    """w(v) by node number, the root's 0 first."""


def resolve_weights(
    taxonomy: Taxonomy, costs: Iterable[float] | None, weights: NodeWeights | None
) -> Weighting:
    """Check `costs` or `weights`. With neither, costs fall from 1 in equal steps."""
    depth = check_taxonomy(taxonomy)._graph.core.depth
    if weights is not None:
        if costs is not None:
            raise ValueError("costs and weights are two ways to give the loss; pass only one")
        by_node = _height_weights if isinstance(weights, str) else _mapped_weights
        return Weighting(None, by_node(taxonomy, weights))
    if costs is None:
        costs = [left / depth for left in range(depth, 0, -1)]
    if isinstance(costs, Mapping):
        raise TypeError("costs has one number per depth. For a mapping by node, pass weights.")
    numbered = enumerate(as_list(costs, "costs"))
    return Weighting(tuple(as_number(cost, f"costs[{i}]") for i, cost in numbered), None)


def core_weights(taxonomy: Taxonomy, weighting: Weighting) -> _core.Weights:
    """Return the core's form of `weighting`."""
    if weighting.nodes is not None:
        return _core.Weights.from_nodes(taxonomy._graph.core, weighting.nodes)
    return _core.Weights.from_costs(taxonomy._graph.core, weighting.costs or ())


def _mapped_weights(taxonomy: Taxonomy, weights: Any) -> tuple[float, ...]:
    if not hasattr(weights, "items"):
        raise TypeError(
            f"weights must map each node to a number, not be a {type(weights).__name__}. For "
            "one number per depth, pass costs."
        )
    found: dict[int, float] = {}
    graph, total = taxonomy._graph, 0.0
    for key, value in weights.items():
        node = graph.node(key, "a key of weights")
        if node in found:
            raise ValueError(f"weights names the node {key!r} twice")
        found[node] = as_number(value, f"weights[{key!r}]")
        total += found[node]
        if math.isinf(total):
            raise ValueError(f"weights[{key!r}] is {value:g}, and the weights' sum must be finite")
    if found.setdefault(0, 0.0):
        raise ValueError(f"the root, {graph.key(0)!r}, is always covered and has no weight")
    missing = [node for node in range(len(graph)) if node not in found]
    if missing:
        raise ValueError(
            f"weights lacks {len(missing)} of the taxonomy's nodes, such as "
            f"{graph.key(missing[0])!r}. Every node below the root needs one, if only 0. Or "
            "give costs in place of weights."
        )
    return tuple(found[node] for node in range(len(found)))


def _height_weights(taxonomy: Taxonomy, name: Any) -> tuple[float, ...]:
    """Weigh nodes so that the loss is the height of the lowest common ancestor."""
    if name != "height":
        raise ValueError(f"weights must be 'height' or a mapping from nodes, not {name!r}")
    require_tree(taxonomy, "weights='height'")
    graph = taxonomy._graph
    heights = [0] * len(graph)
    for node in reversed(graph.top_down):
        heights[node] = max((heights[child] + 1 for child in graph.children[node]), default=0)
    return (0.0, *(float(heights[graph.parents[v]] - heights[v]) for v in range(1, len(heights))))
