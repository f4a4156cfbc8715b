"""One taxonomy and one loss under which two models can be scored."""

from typing import Any

import numpy as np

from hitopk._decoding.decoder import Decoder
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._utils.frozen import from_state
from hitopk.io._labels import NodeFinder


class Both:
    """The new model's taxonomy, with the nodes that only the old one has, under the new loss.

    Nodes are matched as a table's labels are: by id or else by path, whatever their case.

    Attributes
    ----------
    decoder : Decoder
        Its classes are those of either model. The new model's nodes keep their numbers.
    of_old : ndarray
        The number here of each of the old model's nodes.
    """

    def __init__(self, old: Decoder, new: Decoder) -> None:
        self._old, self._finder, graph = old._graph, NodeFinder(new.taxonomy), new._graph
        names, labels, edges = list(graph.names), list(graph.labels), list(graph.edges)
        self.of_old = np.zeros(len(self._old), np.int64)
        for node in self._old.top_down[1:]:
            name, label = self._old.names[node], self._old.labels[node]
            parent = int(self.of_old[self._old.parents[node]])
            found = self._finder.find(str(label)) if label is not None else None
            self.of_old[node] = found or self._finder.child(parent, str(name)) or len(names)
            if self.of_old[node] == len(names):
                edges.append((parent, len(names)))
                names.append(name)
                labels.append(label)
            elif labels[self.of_old[node]] is None:  # A branch that is a class of the old model.
                labels[self.of_old[node]] = label
        classes = np.union1d(new._class_nodes, self.of_old[old._class_nodes]).tolist()
        taxonomy = from_state(Taxonomy, *map(tuple, (names, labels, edges, classes)), graph.sep)

        (costs, weights), grown = new._weighting, taxonomy._graph
        if weights is None:  # A level that the new model lacks costs nothing.
            costs = (*(costs or ()), *[0.0] * (taxonomy.depth - len(costs or ())))
        else:  # A node that it lacks weighs the mean of those at its depth.
            sums = np.bincount(graph.depths, weights, taxonomy.depth + 1)
            means = sums / np.bincount(graph.depths, minlength=len(sums)).clip(1)
            weights = (*weights, *means[grown.depths[len(graph) :]].tolist())
        self.decoder = from_state(Decoder, taxonomy, tuple(map(grown.key, classes)), costs, weights)

    def key(self, label: Any) -> Any:
        """Return what a true label is called here, if either model knows it."""
        node = self.decoder._graph.find(label)
        if node is None and isinstance(label, str | int):
            node = self._finder.find(str(label)) or int(self.of_old[self._old.find(label) or 0])
        return self.decoder._graph.key(node) if node else label
