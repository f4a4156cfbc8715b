"""A model's taxonomy, as requests name it and people search it."""

import heapq
import unicodedata
from functools import cached_property
from typing import Any

from hitopk._utils.checks import quote
from hitopk.io.taxonomy._nodes import path_label
from hitopk.server._messages import Refusal
from hitopk.serving import CompiledModel

_MOST_MATCHES = 30


class Catalog:
    """Nodes by number. A node's id is its label as a string, since a query holds only those."""

    def __init__(self, model: CompiledModel) -> None:
        self._graph = graph = model.taxonomy._graph
        self.class_nodes: list[int] = graph.find_all(model.classes).tolist()
        self._classes = dict(zip(self.class_nodes, model.classes, strict=True))
        self._nodes = {str(self.label(node)): node for node in range(1, len(graph))}
        self._entries: dict[int, dict[str, Any]] = {}
        self._label_columns = model._fit.get("labels") or ["label"]
        self._sep = model._fit.get("sep") or graph.sep or ">"

    def label(self, node: int) -> Any:
        """Return what the model calls a node."""
        return self._classes[node] if node in self._classes else self._graph.key(node)

    def find(self, node_id: object, where: str) -> int:
        """Return the node with an id, or refuse the request."""
        node = self._nodes.get(str(node_id)) or self._graph.find(node_id)
        if not node:
            raise Refusal(422, f"{where} is {quote(node_id)}, which is not in the taxonomy")
        return node

    def scope(self, node_ids: list[Any] | None, where: str) -> list[Any] | None:
        """Return `within` or `exclude` as the model takes it. An empty list is no scope."""
        nodes = [self.find(each, where) for each in node_ids or ()]
        for node in nodes if where == "exclude" else ():
            if node not in self._classes and self._graph.children[node]:
                raise Refusal(
                    422, f"exclude has {quote(self.label(node))}, a branch and not a class"
                )
        return list(map(self.label, nodes)) or None

    def children(self, node: int) -> list[dict[str, str]]:
        """Describe the nodes directly under one."""
        return list(map(self._describe, self._graph.children[node]))

    def entry(self, node: int) -> dict[str, Any]:
        """Return a node's label, name and path. The dict is shared, so copy it to change it."""
        if node not in self._entries:
            path = list(map(self._describe, self._path(node)))
            self._entries[node] = {
                "label": self.label(node),
                "name": path[-1]["name"],
                "path": path,
            }
        return self._entries[node]

    def label_cells(self, node: int) -> dict[str, str]:
        """Return a node as the label columns of the model's training table would hold it."""
        graph, columns = self._graph, self._label_columns
        if len(columns) == 1:
            label = self.label(node)
            is_path = isinstance(label, tuple)
            return {columns[0]: self._joined(label) if is_path else str(label)}
        # Siblings may share a name, so a level goes by its id where it has one.
        has_ids = not graph.labels_are_paths
        levels = [
            str(graph.labels[at] if has_ids and graph.labels[at] is not None else graph.names[at])
            for at in self._path(node)
        ]
        last = len(columns) - 1
        cells = [*levels[:last], *[""] * (last - len(levels)), self._joined(levels[last:])]
        return dict(zip(columns, cells, strict=True))

    def search(self, text: str) -> list[dict[str, Any]]:
        """Return the nodes that match: by code, then by name, then by the names above them too."""
        query = _folded(text)
        words = set(query.split())
        matches = []
        for node, code, name, path in self._searchable if words else ():
            if code.startswith(query):
                rank = 0 if code == query else 2
            elif not all(word in path for word in words):
                continue
            elif name == query:
                rank = 1
            elif all(f" {word}" in f" {name}" for word in words):
                rank = 3
            else:
                rank = 4 if all(word in name for word in words) else 5
            matches.append((rank, node not in self._classes, len(code or name), node))
        return [
            self.entry(node) | {"is_branch": bool(is_other and self._graph.children[node])}
            for _, is_other, _, node in heapq.nsmallest(_MOST_MATCHES, matches)
        ]

    @cached_property
    def _searchable(self) -> list[tuple[int, str, str, str]]:
        graph, paths, entries = self._graph, {0: ""}, []
        for node in graph.top_down[1:]:
            name, label = _folded(str(graph.names[node])), graph.labels[node]
            code = "" if label is None or graph.labels_are_paths else _folded(str(label))
            paths[node] = f"{paths[graph.parents[node]]} {name}"
            entries.append((node, code, name, f"{paths[node]} {code}"))
        return entries

    def _joined(self, names: Any) -> str:
        return path_label(tuple(map(str, names)), self._sep)

    def _path(self, node: int) -> list[int]:
        nodes = []
        while node:
            nodes.append(node)
            node = self._graph.parents[node]
        return nodes[::-1]

    def _describe(self, node: int) -> dict[str, str]:
        return {"id": str(self.label(node)), "name": str(self._graph.names[node])}


def _folded(text: str) -> str:
    """Drop case, accents and extra spaces, which people leave out when they search."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return " ".join("".join(x for x in letters if not unicodedata.combining(x)).split())
