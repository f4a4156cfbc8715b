"""A binary tree of classifiers: growing it, pruning it, and sending rows down it.

Nothing here recurses, since a tree with no stopping rule can be as deep as it has rows.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk._training.rows import count_rows, take_rows
from hitopk.ensembles._base import follow
from hitopk.ensembles._committee import Committee, Trainer
from hitopk.ensembles._split import ASIDE, CLUSTERERS, as_points, cluster, halve_classes

Ints = NDArray[np.intp]

_MIN_ROWS = 50
_MIN_SIDE = 5
_SPARE_DEPTH = 2


@dataclass
class Node:
    """One node of a tree, which is a list with the root first and parents before children.

    Attributes
    ----------
    classes : ndarray
        The classes of the training rows that came here, as places in `classes_`.
    n_rows : int
    committee : Committee
        Chooses between `children`, or among `classes` where there are none.
    children : tuple of int
        Two places in the list, or none.
    """

    classes: Ints
    n_rows: int
    committee: Committee
    children: tuple[int, ...] = ()


def reach(
    nodes: list[Node], X: Any, n_classes: int, threshold: float, start: int = 0
) -> NDArray[np.float64]:
    """Return each class's weight over the leaves that each row reaches. A node runs once."""
    n_rows = count_rows(X)
    totals = np.zeros((n_rows, n_classes))
    stack = [(start, np.arange(n_rows), np.ones(n_rows))]
    while stack:
        place, rows, weights = stack.pop()
        node = nodes[place]
        proba = node.committee.proba(take_rows(X, rows))
        if not node.children:
            totals[rows[:, None], node.classes] += weights[:, None] * proba
            continue
        for child, taken, share in zip(
            node.children, follow(proba, threshold).T, proba.T, strict=True
        ):
            if taken.any():
                stack.append((child, rows[taken], weights[taken] * share[taken]))
    return totals


class Grower:
    """Grows one tree. It ends because each child has fewer rows than its parent."""

    def __init__(
        self, trainer: Trainer, y: Ints, *, split: str, stop: bool, reroute: bool, prune: bool
    ) -> None:
        self._trainer, self._y, self._n_classes = trainer, y, int(y.max()) + 1
        self._clusterer = CLUSTERERS.get(split)
        clustered = self._clusterer is not None
        self._points: Any = as_points(trainer.X) if clustered and self._n_classes > 2 else None
        self._stop, self._reroute = stop and clustered, reroute
        self._prune = prune and clustered
        self._max_depth = math.ceil(math.log2(self._n_classes)) + _SPARE_DEPTH

    def grow(self) -> list[Node]:
        """Return the tree's nodes, level by level."""
        nodes: list[Node] = []
        rivals: list[tuple[Node, int, Ints]] = []
        queue = [(np.arange(len(self._y)), 0)]
        for rows, depth in queue:
            classes, targets = np.unique(self._y[rows], return_inverse=True)
            node = Node(classes, len(rows), Committee(np.bincount(targets)))
            divide = len(classes) > 2 and not (
                self._stop and (len(rows) < _MIN_ROWS or depth >= self._max_depth)
            )
            if self._prune:
                node, cost = self._best_leaf(node, rows, targets)
                rivals.append((node, cost, rows))
                divide = divide and cost > 1  # No subtree costs less than its own classifier.
            fork = self._fork(rows) if divide else None
            if fork is not None:
                committee, sides = fork
                node = Node(classes, len(rows), committee, (len(queue), len(queue) + 1))
                queue += [(rows[sides == side], depth + 1) for side in (0, 1)]
            elif len(classes) > 1 and not self._prune:
                node.committee = self._trainer.fit(rows, targets)
            nodes.append(node)
        return self._pruned(nodes, rivals) if self._prune else nodes

    def _fork(self, rows: Ints) -> tuple[Committee, Ints] | None:
        """Return a classifier for two groups of `rows`, and each row's side, if they divide."""
        if self._clusterer is None:
            sides = halve_classes(self._y[rows])
            return self._trainer.fit(rows, sides), sides
        min_side = _MIN_SIDE if self._stop else 1
        found = cluster(self._points[rows], self._clusterer, min_side, self._trainer.rng)
        if found is None:
            return None
        committee = self._trainer.fit(rows[found != ASIDE], found[found != ASIDE])
        # An outlier would spoil the models below too, so it goes no further. Rows that
        # are half of their class or more are no outliers, but a small class.
        aside, y = found == ASIDE, self._y[rows]
        stray = aside & (2 * np.bincount(y, aside) < np.bincount(y))[y]
        routed = (aside | self._reroute) & ~stray
        if routed.any():
            found[routed] = self._answers(committee, rows[routed])
        smaller = np.bincount(found[~stray], minlength=2).min()
        return (committee, found) if smaller >= min_side else None

    def _answers(self, committee: Committee, rows: Ints) -> Ints:
        return committee.proba(take_rows(self._trainer.X, rows)).argmax(axis=1)

    def _best_leaf(self, plain: Node, rows: Ints, targets: Ints) -> tuple[Node, int]:
        """Return the cheaper of a leaf of frequencies and one with a classifier, and its cost.

        A cost is the training errors, plus one for each node with a classifier.
        """
        errors = len(rows) - int(plain.committee.counts.max())
        if errors > 1:
            committee = self._trainer.fit(rows, targets)
            cost = 1 + int((self._answers(committee, rows) != targets).sum())
            if cost < errors:
                return Node(plain.classes, len(rows), committee), cost
        return plain, errors

    def _pruned(self, nodes: list[Node], rivals: list[tuple[Node, int, Ints]]) -> list[Node]:
        """From the bottom up, replace each subtree that costs no less than its rival leaf."""
        sizes, costs = [0] * len(nodes), [0] * len(nodes)
        for place, (leaf, leaf_cost, rows) in reversed(list(enumerate(rivals))):
            children = nodes[place].children
            size = 1 + sum(sizes[child] for child in children)
            if not children:
                cost = leaf_cost
            elif self._reroute and sum(nodes[child].n_rows for child in children) == len(rows):
                # The children were scored on the very rows that reach them.
                cost = 1 + sum(costs[child] for child in children)
            else:
                weights = reach(nodes, take_rows(self._trainer.X, rows), self._n_classes, 1, place)
                cost = size + int((weights.argmax(axis=1) != self._y[rows]).sum())
            if cost >= leaf_cost:
                nodes[place], size, cost = leaf, int(bool(leaf.committee.members)), leaf_cost
            sizes[place], costs[place] = size, cost

        kept = [nodes[0]]
        for node in kept:
            children = node.children
            node.children = tuple(range(len(kept), len(kept) + len(children)))
            kept += [nodes[child] for child in children]
        return kept
