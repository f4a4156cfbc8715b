"""`within` and `exclude`, from what a caller calls nodes to their numbers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hitopk._core import Request
from hitopk._taxonomy.graph import Path
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._utils.checks import Label, is_missing

Nodes: TypeAlias = Label | Iterable[Label | Path | None]
"""A collection of nodes, or a single one by its label."""

_Known: TypeAlias = defaultdict[type, dict[object, int]]
"""Numbers by a key's type and then by the key, since True equals 1 and is no label."""


class ScopeReader:
    """Reads the scopes of one decoder, in time that depends on their length alone."""

    def __init__(self, taxonomy: Taxonomy, class_nodes: NDArray[np.int64]) -> None:
        self.taxonomy, self._graph, self._class_nodes = taxonomy, taxonomy._graph, class_nodes
        # Only a node's own label or path is remembered, so these stay as small as the taxonomy.
        self._nodes: _Known = defaultdict(dict)
        self._columns: _Known = defaultdict(dict)

    def restrict(self, request: Request, within: Any, exclude: Any) -> Request:
        """Return `request` under a scope. Either part of it may be None."""
        nodes = None if within is None else self._read(within, "within", self._nodes)
        columns = () if exclude is None else self._read(exclude, "exclude", self._columns)
        return request.scoped(nodes, columns)

    def column(self, key: object, where: str) -> int | None:
        """Return the column of a node, if it has one."""
        return self._column_of.get(self._graph.node(key, where))

    def is_branch(self, key: object, where: str) -> bool:
        """Whether a node has children and is not a class itself, so that `exclude` refuses it."""
        graph, node = self._graph, self._graph.node(key, where)
        return bool(graph.children[node]) and not (node in self._column_of or node in graph.classes)

    def _read(self, given: Any, name: str, known: _Known) -> list[int]:
        keys = given if type(given) is list else self._as_list(given, name)
        try:
            return [known[type(key)][key] for key in keys]
        except (KeyError, TypeError):
            found = [self._number(key, name, place, known) for place, key in enumerate(keys)]
            return [number for number in found if number is not None]

    def _as_list(self, given: Any, name: str) -> list[Any]:
        if isinstance(given, str | int | np.integer):
            return [given]
        if isinstance(given, bytes | Mapping) or not isinstance(given, Iterable):
            raise TypeError(f"{name} must be a collection of nodes, not {type(given).__name__}")
        if isinstance(given, tuple) and len(given) > 1 and self._graph.find(given):
            advice = f"For the one node with that path, pass [{given!r}]."
            if all(map(self._graph.find, given)):
                advice += f" For {len(given)} nodes, pass {list(given)!r}."
            raise ValueError(f"{name} is a path, and it must hold nodes. {advice}")
        return given.tolist() if hasattr(given, "tolist") else list(given)

    def _number(self, key: Any, name: str, place: int, known: _Known) -> int | None:
        """Return a node of `within`, or a column of `exclude` unless there is none to drop."""
        graph, where = self._graph, f"{name}[{place}]"
        if isinstance(key, list | set | np.ndarray):
            raise TypeError(
                f"{where} is {key!r}, and a node is a label, or a path as a tuple. One scope holds "
                "for all the rows of a call."
            )
        if key is None or (name == "exclude" and is_missing(key)):
            return 0 if name == "within" else None  # The root, or an unused slot.
        node = graph.node(key, where)
        number = node if name == "within" else self._column_of.get(node)
        if number is None and self.is_branch(key, where):
            raise ValueError(
                f"{where} is {key!r}, which is a branch and not a class. To drop all of it, pass "
                f"taxonomy.leaves({key!r}), or the other branches as `within`."
            )
        if number is not None and key in (graph.key(node), graph.path(node)):
            known[type(key)][key] = number
        return number

    @cached_property
    def _column_of(self) -> dict[int, int]:
        return {node: column for column, node in enumerate(self._class_nodes.tolist())}


def reusable(nodes: Any) -> Any:
    """Return a part of a scope in a form that can be read again for each block of rows."""
    return list(nodes) if isinstance(nodes, Iterator) else nodes
