"""The result of deciding which rows need no person."""

from functools import cached_property
from typing import Any

import numpy as np

from hitopk._taxonomy.taxonomy import Taxonomy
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
    probabilities : ndarray of float
        The total probability at or under the code: 1 for an entry of the index, NaN with no code.
    """

    __module__ = "hitopk.serving"

    def __init__(self, fields: tuple[Any, Any, Any], single: bool, taxonomy: Taxonomy) -> None:
        statuses, self._nodes, probabilities = fields
        self._arguments = (fields, single, taxonomy)
        self._at, self._graph = 0 if single else slice(None), taxonomy._graph
        self.status, self.probabilities = _STATUSES[statuses[self._at]], probabilities[self._at]

    @cached_property
    def labels(self) -> Any:
        """The code of an "index" or "auto" row, named as in `Decoder.nodes`, or else None."""
        return look_up_each(self._nodes, lambda at: self._graph.key(at) if at else None)[self._at]

    @cached_property
    def names(self) -> Any:
        """That node's own name."""
        return look_up_each(self._nodes, lambda at: self._graph.names[at] if at else None)[self._at]

    @cached_property
    def depths(self) -> Any:
        """The length of its path, or 0."""
        return np.array([self._graph.depths[at] for at in self._nodes.tolist()], np.int64)[self._at]

    def to_dict(self) -> dict[str, list[Any]]:
        """Return the columns "status", "label", "name" and "probability", with None for no code."""
        labels, names = self.labels, self.names
        if np.ndim(self.depths) == 0:  # A label may be a tuple.
            labels, names = np.fromiter([labels], object), np.fromiter([names], object)
        return {
            "status": plain(self.status),
            "label": plain(labels, text=not self._graph.is_numbered),
            "name": plain(names, text=not self._graph.is_numbered),
            "probability": plain(self.probabilities),
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Decisions, self._arguments

    def _repr_html_(self) -> str:
        return as_html(self.to_dict())

    def __repr__(self) -> str:
        if np.ndim(self.depths) == 0:
            return f"Decisions(status={self.status!r}, labels={self.labels!r})"
        counts = (f"{np.count_nonzero(self.status == name)} {name}" for name in STATUSES)
        return f"Decisions({', '.join(counts)})"
