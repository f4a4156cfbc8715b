"""The held-out rows that a calibrator is fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hitopk._decoding.decoder import Decoder
from hitopk._decoding.scores import Csr, dense_rows

_BLOCK_VALUES = 2**22


@dataclass(frozen=True)
class Rows:
    """Some rows of `scores`, which are made dense only a block at a time."""

    scores: NDArray[Any] | Csr
    numbers: NDArray[np.intp]
    weights: NDArray[np.float64]
    columns: NDArray[np.intp]
    """Each row's true class, or the column that stands in for it."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, part: Any) -> Self:
        numbers, weights, columns = self.numbers[part], self.weights[part], self.columns[part]
        return replace(self, numbers=numbers, weights=weights, columns=columns)

    @property
    def width(self) -> int:
        return self.scores.shape[1]

    def dense(self) -> NDArray[Any]:
        """Return the scores, with -inf for a class that is left out."""
        if isinstance(self.scores, Csr):
            return dense_rows(self.scores, self.numbers)
        return self.scores[self.numbers]

    def blocks(self) -> Iterator[Self]:
        """Yield the rows in order, as many at a time as are cheap to make dense."""
        size = max(8, _BLOCK_VALUES // self.width)
        return (self[start : start + size] for start in range(0, len(self), size))


def find_columns(rows: Rows, nodes: NDArray[np.int64], decoder: Decoder) -> Rows:
    """Return `rows` with the column of each one's true node.

    A node that is no column goes by the nearest node, at or above it, that is a column or has
    columns under it. Of those, the one with the best score stands in.
    """
    graph, class_nodes = decoder._graph, decoder._class_nodes
    by_node = np.full(len(graph), -1)
    by_node[class_nodes] = np.arange(len(class_nodes))
    columns = by_node[nodes]
    if (columns < 0).any():
        under: dict[int, list[int]] = {}
        for node in reversed(graph.top_down):
            below = {column for child in graph.children[node] for column in under[child]}
            under[node] = sorted(below | ({by_node[node]} - {-1}))
        for row in np.flatnonzero(columns < 0):
            node = nodes[row]
            while not under[node]:
                node = graph.parents[node]
            near = under[node] if by_node[node] < 0 else [by_node[node]]
            columns[row] = near[rows[row : row + 1].dense()[0, near].argmax()]
    return replace(rows, columns=columns)


def run_backwards(rows: Rows) -> bool:
    """Whether true classes clearly tend to have the lower scores, as with distances."""
    leans = []
    for block in rows.blocks():
        scores = block.dense()
        own, listed = np.take_along_axis(scores, block.columns[:, None], 1), scores > -np.inf
        lean = (scores > own).sum(axis=1) - (listed & (scores < own)).sum(axis=1)
        leans += (lean / listed.sum(axis=1).clip(1))[own[:, 0] > -np.inf].tolist()
    # By chance a lean is 0 on average, even among ties. This is four standard deviations.
    return bool(sum(leans) > 4 * np.linalg.norm(leans))
