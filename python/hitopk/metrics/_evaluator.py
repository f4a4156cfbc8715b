"""Scores a decoder's picks against true labels, which its taxonomy may lack."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk._decoding.decoder import Decoder, check_decoder
from hitopk._taxonomy.graph import NewPath, Path
from hitopk._taxonomy.numbering import split_path
from hitopk._utils.checks import as_number
from hitopk.metrics._classes import plain_labels
from hitopk.metrics._truths import Pairs, as_pairs, has_sets


class Outcomes(NamedTuple):
    """Each row's loss, and the shares of rows matched to each depth, as in `match_rates`."""

    losses: NDArray[np.float64]
    match_rates: NDArray[np.float64]


class Evaluator:
    """The true classes of labelled rows, under a decoder's taxonomy and loss.

    Where labels are paths, one that the taxonomy lacks is a class of its own under the
    last node of its path that the taxonomy has. No pick covers it, and it weighs

    - under costs, the cost of the next depth, or the last cost if they go no deeper;
    - under `weights` that name the rest of its path, their sum;
    - otherwise what the heaviest path below that node does. A leaf has none, so
      under a leaf it counts as the leaf's sibling.

    A row may have a frozenset of labels. Its loss is the mean of theirs, and they share it in
    the match rates.

    The taxonomy never grows, so no label changes the picks or another row's loss.

    Attributes
    ----------
    nodes : the node of each row's first label, or the last one on its path that the taxonomy has
    unseen : the path of each row whose label the taxonomy lacks
    depth : the length of the longest path, known or not
    """

    def __init__(
        self, y_true: Sequence[Any], decoder: Decoder, weights: Any = None, name: str = "y_true"
    ) -> None:
        graph, self._class_nodes = check_decoder(decoder)._graph, decoder._class_nodes
        self._weighting, self._weights = decoder._weighting, decoder._weights
        self._several: tuple[Pairs, Evaluator] | None = None
        if has_sets(y_true):
            pairs = as_pairs(y_true, name)
            self._several = pairs, Evaluator(pairs.labels, decoder, weights, name)
            y_true = [pairs.labels[at] for at in np.unique(pairs.rows, return_index=True)[1]]
        self.graph, self.nodes = graph, graph.find_all(y_true)
        rows: dict[Any, list[int]] = {}
        for row in np.flatnonzero(self.nodes < 0).tolist():
            rows.setdefault(y_true[row], []).append(row)
        growing = bool(rows) and graph.labels_are_paths
        given = weights.items() if growing and hasattr(weights, "items") else ()
        named = {graph.steps(key): weight for key, weight in given}

        kinds = (tuple, *set(map(type, decoder.classes)))
        self.unseen: dict[int, Path] = {}
        # The loss if a row's node is picked, and what to add to the node's loss if it is not.
        self._least, self._extra = np.zeros((2, len(y_true)))
        for label, places in zip(plain_labels(list(rows)), rows.values(), strict=True):
            where = f"{name}[{places[0]}]"
            if not isinstance(label, str | int | tuple if growing else NewPath):
                graph.refuse(label, where)
            if not isinstance(label, kinds):
                raise ValueError(
                    f"{name} holds {label!r}, and the classes are such as {decoder.classes[0]!r}. "
                    "Both must be strings, or both integers."
                )
            path = split_path(label, graph.sep or "", where)
            self.unseen |= dict.fromkeys(places, path)
            self.nodes[places] = node = graph.follow(path)
            self._least[places], self._extra[places] = self._weigh(node, graph.steps(path), named)
        self.depth = max([graph.core.depth, *map(len, self.unseen.values())])
        self.depth = self._several[1].depth if self._several else self.depth
        self._deepest = np.full(len(y_true), self.depth)
        self._deepest[list(self.unseen)] = [graph.depths[self.nodes[row]] for row in self.unseen]

    def score(
        self, columns: NDArray[np.int64], shares: Any = None, name: str = "proba"
    ) -> Outcomes:
        """Score picks given as `TopK.indices`. `shares` weighs the rows in the match rates."""
        picks = np.ascontiguousarray(self.picked_nodes(np.atleast_2d(columns)))
        if len(picks) != len(self.nodes):
            raise ValueError(f"y_true has {len(self.nodes)} rows, and {name} has {len(picks)}")
        if self._several:
            pairs, each = self._several
            weights = pairs.shares * (1 if shares is None else shares[pairs.rows])
            losses, rates = each.score(np.atleast_2d(columns)[pairs.rows], weights)
            return Outcomes(pairs.mean(losses), rates)
        losses, depths = self._weights.score(self.nodes, picks)
        picked = (picks == self.nodes[:, None]).any(axis=1)
        counts = np.bincount(np.where(picked, self._deepest, depths), shares, self.depth + 1)
        rates = counts / (counts.sum() or 1)
        return Outcomes(np.where(picked, self._least, losses + self._extra), rates)

    def is_right(self, nodes: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Return whether each row has a true class at or under its node, which is not the root."""
        if self._several:
            pairs, each = self._several
            return pairs.mean(each.is_right(nodes[pairs.rows])) > 0
        _, matched = self._weights.score(self.nodes, np.ascontiguousarray(nodes[:, None]))
        return (nodes > 0) & (matched >= np.take(self.graph.depths, nodes))

    def require_known(self, y: Sequence[Any], decoder: Decoder) -> None:
        """Refuse held-out labels `y` of which none is even partly in the taxonomy."""
        if len(y) and not self.nodes.any():
            raise ValueError(
                f"y[0] is {y[0]!r}, and no label is in the taxonomy, whose classes are such as "
                f"{decoder.classes[0]!r}"
            )

    def picked_nodes(self, columns: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the nodes that columns stand for, with -1 still in an unused slot."""
        return np.append(self._class_nodes, -1)[columns]

    def _weigh(self, node: int, path: Path, named: dict[Any, Any]) -> tuple[float, float]:
        """Return `_least` and `_extra` for a path that leaves the taxonomy below `node`."""
        (costs, by_node), depth = self._weighting, self.graph.depths[node]
        if by_node is None:
            return (costs or ())[: depth + 1][-1], 0
        # A class at a node pays the heaviest path below it, and no more, if a child is picked.
        child = np.array([self.graph.children[node][:1] or [node]], np.int64)
        below = self._weights.score(np.array([node], np.int64), child)[0].item()
        rest = [path[:end] for end in range(depth + 1, len(path) + 1)]
        if all(step in named for step in rest):
            total = sum(as_number(named[step], f"the weight of {step}") for step in rest)
            return total, total - below
        return below if self.graph.children[node] else by_node[node], 0
