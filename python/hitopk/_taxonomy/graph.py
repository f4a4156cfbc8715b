"""A taxonomy by node number, which is how the core and the rest of the package see it."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hitopk import _core
from hitopk._utils.checks import Label, as_label, quote
from hitopk._utils.spelling import did_you_mean

Path: TypeAlias = tuple[Label, ...]

JOINER = " > "


class NewPath(tuple[Label, ...]):
    """The path of a true class that is known to be outside the taxonomy, and is no typo."""


class Graph:
    """Numbered nodes, where 0 is the root. A *key* is what a user calls a node.

    Pickles and model files store the arguments in this order, so that is a format.

    Parameters
    ----------
    names : what a path shows for each node
    labels : each node's label, or None where it is known by its path alone
    edges : distinct (parent, child) pairs
    classes : the nodes that are classes
    sep : what path strings are split at, or None where nodes are not paths
    """

    def __init__(
        self,
        names: tuple[Any, ...],
        labels: tuple[Any, ...],
        edges: tuple[tuple[int, int], ...],
        classes: tuple[int, ...],
        sep: str | None,
    ) -> None:
        self.names, self.labels, self.edges = names, labels, edges
        self.classes, self.sep = classes, sep
        try:
            self.core = _core.Taxonomy(len(names), edges)
        except _core.InputError as error:
            label = labels[error.args[1]]
            raise ValueError(f"the edges form a cycle: {label!r} is its own ancestor") from None

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def top_down(self) -> list[int]:
        """Every node, in order of depth."""
        return self.core.top_down()

    @cached_property
    def children(self) -> list[list[int]]:
        """Each node's children."""
        children: list[list[int]] = [[] for _ in self.names]
        for parent, child in self.edges:
            children[parent].append(child)
        return children

    @cached_property
    def parents(self) -> dict[int, int]:
        """The parent of each node but the root: in a DAG, its deepest."""
        return {child: node for node in self.top_down for child in self.children[node]}

    @cached_property
    def labels_are_paths(self) -> bool:
        """Whether the labels are the classes' paths, so that a new path has a place among them."""
        return self.sep is not None and all(
            "".join(str(self.labels[node]).split())
            == "".join(self.sep.join(map(str, self.path(node))).split())
            for node in self.classes
        )

    @cached_property
    def shared(self) -> set[int]:
        """The nodes that have several parents."""
        return {child for parent, child in self.edges if parent != self.parents[child]}

    @cached_property
    def depths(self) -> list[int]:
        """The length of each node's path."""
        depths = [0] * len(self)
        for node in self.top_down[1:]:
            depths[node] = depths[self.parents[node]] + 1
        return depths

    @cached_property
    def is_numbered(self) -> bool:
        """Whether every node below the root has an int as its label."""
        return all(isinstance(label, int) for label in self.labels[1:])

    @cached_property
    def by_label(self) -> dict[object, int]:
        """The node that has each label."""
        return {label: node for node, label in enumerate(self.labels) if label is not None}

    @cached_property
    def by_step(self) -> dict[tuple[int, str], int | None]:
        """The child that a name leads to from a node: None if siblings share the name."""
        steps: dict[tuple[int, str], int | None] = {}
        for parent, child in self.edges:
            step = (parent, str(self.names[child]))
            steps[step] = None if step in steps else child
        return steps

    def path(self, node: int) -> Path:
        """Return the names from the top down to a node."""
        names = []
        while node:
            names.append(self.names[node])
            node = self.parents[node]
        return tuple(reversed(names))

    def key(self, node: int) -> Label | Path:
        """Return what names a node: its label, its path string, or failing both its path."""
        if self.labels[node] is not None:
            return self.labels[node]
        path, sep = self.path(node), self.sep or ">"
        joined = (JOINER if sep == ">" else sep).join(map(str, path))
        return joined if self.find(joined) == node else path

    def steps(self, key: object) -> tuple[str, ...]:
        """Return the names in a path or a path string, as `by_step` has them."""
        if isinstance(key, tuple):
            return tuple(map(str, key))
        return tuple(name.strip() for name in str(key).split(self.sep))

    def follow(self, path: Sequence[object]) -> int:
        """Return the last node along a path that exists."""
        node = 0
        for name in path:
            if (child := self.by_step.get((node, str(name)))) is None:
                break
            node = child
        return node

    def find(self, key: object) -> int | None:
        """Return the node that a label or a path names, if there is one."""
        is_path = isinstance(key, str) and key not in self.by_label and self.sep
        if not (is_path or isinstance(key, tuple)):
            return self.by_label.get(key) if isinstance(key, Hashable) else None
        node: int | None = 0
        for name in self.steps(key):
            node = None if node is None else self.by_step.get((node, name))
        return node or None

    def find_all(self, keys: Sequence[object]) -> NDArray[np.int64]:
        """Return each key's node, or -1 where there is none. Repeats are looked up once."""
        found = {key: -1 if (node := self.find(key)) is None else node for key in set(keys)}
        return np.fromiter(map(found.__getitem__, keys), np.int64, len(keys))

    def node(self, key: object, where: str) -> int:
        """Like `find`, but an unknown key is an error, which calls it `where`."""
        key = key if isinstance(key, tuple) else as_label(key, where)
        node = self.find(key)
        return self.refuse(key, where) if node is None else node

    def nodes(self, keys: Sequence[object], name: str) -> NDArray[np.int64]:
        """Like `find_all`, but an unknown key is an error, which calls it `name[i]`."""
        nodes = self.find_all(keys)
        for place in np.flatnonzero(nodes < 0).tolist():
            self.refuse(keys[place], f"{name}[{place}]")
        return nodes

    def refuse(self, key: object, where: str) -> NoReturn:
        """Raise the error for a key that names no node."""
        hint = did_you_mean(key, self.by_label, cutoff=0.8)
        raise ValueError(f"{where} is {quote(key)}, which is not in the taxonomy.{hint}")
