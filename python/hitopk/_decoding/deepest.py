"""The result of asking for the deepest sure node."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hitopk._taxonomy.graph import Graph
from hitopk._utils.display import as_html, look_up_each, plain


class _Own(NamedTuple):
    """What a pickle keeps of the taxonomy: the labels and the names of its own nodes."""

    keys: dict[int, Any]
    names: dict[int, Any]
    is_numbered: bool

    def key(self, node: int) -> Any:
        return self.keys[node]


class Deepest:
    """The most specific node that each row is sure of.

    The arrays have shape (n,), and for a single row they are scalars. Where only
    the root is sure, the label is None, the probability 1 and the depth 0.
    """

    __module__ = "hitopk"
    __slots__ = ("_fields", "_graph")

    def __init__(self, fields: tuple[Any, Any, Any], graph: Graph | _Own) -> None:
        self._fields, self._graph = fields, graph

    @property
    def labels(self) -> Any:
        """Each node, named as in `Decoder.nodes`."""
        return self._each(self._graph.key)

    @property
    def names(self) -> Any:
        """Each node's own name, the last in its path."""
        return self._each(self._graph.names.__getitem__)

    @property
    def probabilities(self) -> Any:
        """The total probability at or under each node."""
        return self._fields[1]

    @property
    def depths(self) -> Any:
        """The length of each node's path."""
        return self._fields[2]

    def to_dict(self) -> dict[str, list[Any]]:
        """Return the columns "label", "name", "probability" and "depth", as `TopK.to_dict` does.

        A row with no node has None for its probability too, so that no filter takes it for sure.
        """
        nodes, probabilities, depths = map(np.atleast_1d, self._fields)
        rows, text = (
            Deepest((nodes, probabilities, depths), self._graph),
            not self._graph.is_numbered,
        )
        return {
            "label": plain(rows.labels, text=text),
            "name": plain(rows.names, text=text),
            "probability": plain(np.where(depths > 0, probabilities, np.nan)),
            "depth": plain(depths),
        }

    def _each(self, look_up: Callable[[int], Any]) -> Any:
        def one(node: int) -> Any:
            return look_up(node) if node else None

        nodes = self._fields[0]
        return look_up_each(nodes, one) if isinstance(nodes, np.ndarray) else one(nodes)

    def _repr_html_(self) -> str:
        return as_html(self.to_dict())

    def __reduce__(self) -> tuple[Any, ...]:
        graph, nodes = self._graph, set(np.ravel(self._fields[0]).tolist()) - {0}
        own = _Own(
            {v: graph.key(v) for v in nodes}, {v: graph.names[v] for v in nodes}, graph.is_numbered
        )
        return Deepest, (self._fields, own)

    def __repr__(self) -> str:
        def show(value: Any) -> str:
            if not isinstance(value, np.ndarray):
                return f"{value:.4g}" if isinstance(value, float | np.number) else repr(value)
            return np.array2string(value, 10**6, precision=4, separator=", ", threshold=20)

        shown = (f"{x}={show(getattr(self, x))}" for x in ("labels", "probabilities", "depths"))
        return f"Deepest({', '.join(shown)})"
