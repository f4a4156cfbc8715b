"""The result of deciding which rows need no person."""

from typing import Any

import numpy as np

from hitopk._taxonomy.graph import Graph
from hitopk._utils.display import as_html, look_up_each, plain

STATUSES = ("index", "auto", "review", "unknown")
_STATUSES = np.array(STATUSES, object)


class Decisions:
    """What is to be done with each row. Get one from a model's `decide`.

    The arrays have shape (n,), and for a single row they are scalars.

    Attributes
    ----------
    status : ndarray of str
        "index" where the text is an entry of the index, "auto" where the model is sure enough,
        "unknown" where the row is like nothing that it was taught, and otherwise "review".
    labels : ndarray
        The code of an "index" or "auto" row, named as in `Decoder.nodes`, and otherwise None.
    names : ndarray
        That node's own name.
    probabilities : ndarray of float
        The total probability at or under it: 1 for an entry of the index, and NaN with no code.
    depths : ndarray of int
        The length of its path, or 0.
    """

    __module__ = "hitopk.serving"

    def __init__(self, fields: tuple[Any, Any, Any], single: bool, graph: Graph) -> None:
        statuses, nodes, probabilities = fields
        at = 0 if single else slice(None)
        self.status, self.probabilities = _STATUSES[statuses][at], probabilities[at]
        self.labels = look_up_each(nodes, lambda node: graph.key(node) if node else None)[at]
        self.names = look_up_each(nodes, lambda node: graph.names[node] if node else None)[at]
        self.depths = np.array([graph.depths[node] for node in nodes.tolist()], np.int64)[at]
        self._nodes, self._is_numbered = nodes, graph.is_numbered

    def to_dict(self) -> dict[str, list[Any]]:
        """Return the columns "status", "label", "name" and "probability", with None for no code."""
        labels, names = self.labels, self.names
        if np.ndim(self.depths) == 0:  # A label may be a tuple.
            labels, names = np.fromiter([labels], object), np.fromiter([names], object)
        return {
            "status": plain(self.status),
            "label": plain(labels, text=not self._is_numbered),
            "name": plain(names, text=not self._is_numbered),
            "probability": plain(self.probabilities),
        }

    def _repr_html_(self) -> str:
        return as_html(self.to_dict())

    def __repr__(self) -> str:
        if np.ndim(self.depths) == 0:
            return f"Decisions(status={self.status!r}, labels={self.labels!r})"
        counts = (f"{np.count_nonzero(self.status == name)} {name}" for name in STATUSES)
        return f"Decisions({', '.join(counts)})"
