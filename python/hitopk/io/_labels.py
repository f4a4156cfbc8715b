"""Finds the nodes that a file's cells name."""

import re
from collections.abc import Mapping
from functools import cached_property

from hitopk._taxonomy.graph import Path
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._utils.checks import Label
from hitopk.io._names import SLIGHT, Names, contrast, first_few, fold, nearest, tidy
from hitopk.io._source import warn
from hitopk.io.taxonomy._nodes import split_names


class NodeFinder:
    """Looks nodes up by label or by path, and remembers where it had to overlook a spelling."""

    def __init__(
        self, taxonomy: Taxonomy, sep: str | None = None, notations: Mapping[str, str] | None = None
    ) -> None:
        self._notations = notations or {}
        self.taxonomy, self._graph = taxonomy, taxonomy._graph
        self.sep = sep or self._graph.sep or ">"
        self._loose: dict[str, str] = {}

    def find(self, text: str | Names) -> int | None:
        """Return the node that a cell, or a cell per level, names."""
        if isinstance(text, str):
            node = self._labels.get(text, self._labels.get(re.sub(r"^(\d+)\.0$", r"\1", text)))
            node = node or self._labels.get(self._notations.get(text, text.strip("<>")))
            node = node or self._folded_labels.get(fold(text))
            if node:
                return node
            text = split_names(text, self.sep)
        node, depth = self._follow(text)
        return node if depth == len(text) and node else None

    def label(
        self, text: str | Names, where: str, line: int = 0, advice: str = "A row has one class."
    ) -> Label | Path:
        """Return the label of what `find` finds, or fail, with `advice` if it is several."""
        node = self.find(text)
        shown = text if isinstance(text, str) else f" {self.sep} ".join(text)
        if node is None:
            hint = self.hint(shown, advice)
            where += f", line {line}" if line else ""
            raise ValueError(f"{where}: {shown!r} is not in the taxonomy.{hint}")
        key = self._graph.key(node)
        for spelling in (str(key), self._path_text(node)):
            if split_names(shown, self.sep) == split_names(spelling, self.sep):
                return key
        if fold(shown) in (fold(str(key)), fold(self._path_text(node))):
            place = f"line {line}" if line else where
            self._loose.setdefault(shown, f"{contrast(shown, str(key))} ({place}) as {key!r}")
        return key

    def complete(self, path: Names) -> Path:
        """Spell the part of a path that the taxonomy has as the taxonomy does."""
        node, depth = self._follow(path)
        return (*self._graph.path(node), *map(tidy, path[depth:]))

    def child(self, node: int, name: str) -> int | None:
        """Return the child of a node that has a name or an id."""
        return self._graph.by_step.get((node, name)) or self._steps.get((node, fold(name)))

    def report(self, file: str) -> None:
        """Warn of the labels that `label` matched in spite of their spelling."""
        if self._loose:
            warn(
                f"{file}: labels differ from the taxonomy's by {SLIGHT}. "
                f"Read {first_few(list(self._loose.values()))}."
            )

    def hint(self, text: str, advice: str) -> str:
        """Return a sentence on what a cell that names no node may have meant."""
        if sum(bool(self.find(x.strip(" []'\""))) for x in re.split(r"[;|,@\n]", text)) > 1:
            return f" It seems to hold several labels. {advice}"
        for label in self._labels:
            if label.lstrip("0") == text:
                return f" Has {label!r} lost its leading zero?"
        for node, name in enumerate(self._graph.names):
            if node and fold(str(name)) == fold(text):
                return f" It is the name of {self._graph.key(node)!r}: give ids or whole paths."
        known = map(self._path_text, self._graph.parents) if self.sep in text else self._labels
        return nearest(text, known)

    def _follow(self, path: Names) -> tuple[int, int]:
        """Return the last node along a path that exists, and its depth."""
        node = 0
        for depth, name in enumerate(path):
            if (child := self.child(node, name)) is None:
                return node, depth
            node = child
        return node, len(path)

    def _path_text(self, node: int) -> str:
        return f" {self.sep} ".join(map(str, self._graph.path(node)))

    @cached_property
    def _labels(self) -> dict[str, int]:
        return {str(label): node for label, node in self._graph.by_label.items() if node}

    @cached_property
    def _folded_labels(self) -> dict[str, int | None]:
        found: dict[str, int | None] = {}
        for label, node in self._labels.items():
            found[fold(label)] = None if fold(label) in found else node
        return found

    @cached_property
    def _steps(self) -> Mapping[tuple[int, str], int | None]:
        """The child that a name or an id leads to: None where it could be either of two."""
        steps: dict[tuple[int, str], int | None] = {}
        for parent, child in self._graph.edges:
            for name in {self._graph.names[child], self._graph.labels[child]} - {None}:
                step = (parent, fold(str(name)))
                steps[step] = child if steps.get(step, child) == child else None
        return steps
