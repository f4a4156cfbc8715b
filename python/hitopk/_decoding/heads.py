"""From a head per parent to a probability per class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk._taxonomy.graph import Graph

# How far from 1 the rounded probabilities of a node's children may sum.
_SLACK = 0.02


class Heads:
    """A tree's families of siblings. Arrays here have a row per node, the root's first."""

    def __init__(self, graph: Graph, class_nodes: NDArray[np.int64]) -> None:
        self._graph, self._class_nodes = graph, class_nodes
        self._parents = np.array([graph.parents.get(node, 0) for node in range(len(graph))])
        self._by_parent = np.argsort(self._parents[1:], kind="stable") + 1
        self._heads, self._starts = np.unique(self._parents[self._by_parent], return_index=True)
        order = np.array(graph.top_down)
        ends = np.flatnonzero(np.diff(np.take(graph.depths, order))) + 1
        self._levels = np.split(order, ends)[1:]
        self._leads_to_class = np.isin(np.arange(len(graph)), class_nodes)
        self._is_class = self._leads_to_class.copy()
        for level in reversed(self._levels):
            self._leads_to_class[self._parents[level[self._leads_to_class[level]]]] = True

    def class_proba(self, rows: NDArray[Any], logits: bool) -> NDArray[np.float64]:
        """Return an (n, C) array for one of shape (n, nodes below the root)."""
        self._check_values(rows, logits)
        shares = np.ones((len(self._graph), len(rows)))
        shares[1:] = rows.T
        if logits:
            peaks = self._over_children(np.maximum, shares)
            shares = np.exp(shares - np.where(np.isinf(peaks), 0, peaks)[self._parents])
            shares /= np.maximum(self._over_children(np.add, shares), 1)[self._parents]
        reached = np.ones_like(shares)
        for level in self._levels:
            reached[level] = reached[self._parents[level]] * shares[level]
        self._check_sums(self._over_children(np.add, shares), reached)
        onward = self._over_children(np.add, shares * self._leads_to_class[:, None])
        stopped = reached * np.maximum(1 - onward, 0)
        return np.ascontiguousarray(stopped[self._class_nodes].T)

    def _over_children(self, reduce: np.ufunc, values: NDArray[Any]) -> NDArray[np.float64]:
        result = np.zeros_like(values)
        result[self._heads] = reduce.reduceat(values[self._by_parent], self._starts)
        return result

    def _check_values(self, rows: NDArray[Any], logits: bool) -> None:
        if rows.shape[1] != len(self._graph) - 1:
            raise ValueError(
                f"conditional has {rows.shape[1]} columns, and it needs one for each of the "
                f"{len(self._graph) - 1} nodes in decoder.nodes"
            )
        valid = rows < np.inf if logits else (rows >= 0) & (rows <= 1 + _SLACK)
        for row, column in np.argwhere(~valid)[:1].tolist():
            rule = (
                "a logit must be finite or -inf"
                if logits
                else "a probability is from 0 to 1. If these are raw scores, pass logits=True"
            )
            raise ValueError(
                f"conditional[{row}, {column}] (node {self._graph.key(column + 1)!r}) is "
                f"{rows[row, column]:g}, and {rule}."
            )

    def _check_sums(self, sums: NDArray[Any], reached: NDArray[Any]) -> None:
        heads = self._heads
        short = (sums[heads] < 1 - _SLACK) & ~self._is_class[heads, None]
        off = (short | (sums[heads] > 1 + _SLACK)) & (reached[heads] > 0)
        for row, place in np.argwhere(off.T)[:1].tolist():
            node = heads[place]
            raise ValueError(
                f"in row {row} of conditional, the children of "
                f"{repr(self._graph.key(node)) if node else 'the root'} sum to "
                f"{sums[node, row]:.3g}, not 1. Each value must be p(node | its parent). To "
                "rescale each family of siblings, pass their logarithms with logits=True."
            )
