"""From the node models to each class's probability: the product along its path."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk._training.nodes import NodeModel


class PathProduct:
    """Evaluates every node model on a block of rows, and multiplies down the tree.

    The work happens in a table with one line per output of a model and one
    column per row of X. Models of equal depth and fan-out lie together, so each
    such group takes a few array operations however many nodes it has.
    """

    def __init__(self, nodes: Sequence[NodeModel], class_nodes: Sequence[int]) -> None:
        self.models = sorted((node for node in nodes if len(node.outputs) > 1), key=_shape)
        starts = np.cumsum([0, *(len(model.outputs) for model in self.models)]).tolist()
        first = {model.node: start for model, start in zip(self.models, starts, strict=False)}
        self.lines = starts[-1]

        # The line that holds a node's probability. The root's is an extra line of ones.
        reach = {0: self.lines}
        own: dict[int, int] = {}
        for node in nodes:
            for place, child in enumerate(node.outputs.tolist()):
                line = first[node.node] + place if node.node in first else reach[node.node]
                (own if child in reach else reach)[child] = line  # Or it is the parent itself.
        self.class_lines = np.array([own.get(node, reach[node]) for node in class_nodes])

        self.groups = []
        for (_, fan_out), members in groupby(self.models, _shape):
            group = list(members)
            parents = np.array([reach[model.node] for model in group])
            self.groups.append((first[group[0].node], fan_out, parents))

    def multiply(
        self, logits: Callable[[NodeModel], Any], rows: int, dtype: type = np.float64
    ) -> NDArray[Any]:
        """Return the probabilities, given each model's logits in the shape (outputs, rows)."""
        table, start = np.ones((self.lines + 1, rows), dtype), 0
        for model in self.models:
            table[start : start + len(model.outputs)] = logits(model)
            start += len(model.outputs)
        for start, fan_out, parents in self.groups:
            group = table[start : start + fan_out * len(parents)].reshape(-1, fan_out, rows)
            group -= group.max(axis=1, keepdims=True)
            np.exp(group, out=group)
            group *= (table[parents] / group.sum(axis=1))[:, None]
        return table[self.class_lines].T


def _shape(model: NodeModel) -> tuple[int, int]:
    return len(model.path), len(model.outputs)
