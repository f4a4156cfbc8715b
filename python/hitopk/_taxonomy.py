"""The taxonomy: which nodes there are, what they are called, and which are classes."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NoReturn, Self, TypeAlias

from hitopk import _core
from hitopk._checks import Label, abridge, as_label
from hitopk._frozen import Frozen
from hitopk._outline import JOINER, Outline, outline_edges, outline_paths

Path: TypeAlias = tuple[Label, ...]

_PRINTED_LINES = 40


class Taxonomy(Frozen):
    """An immutable hierarchy of classes. Build one with `from_paths` or `from_edges`.

    Wherever a node is asked for, give its label or its path as a tuple. In a
    taxonomy made from paths, any node's path string will do as well.

    Examples
    --------
    >>> taxonomy = Taxonomy.from_paths(["Fruit > Apple", "Fruit > Pear", "Nut"])
    >>> taxonomy.path("Fruit > Pear")
    ('Fruit', 'Pear')
    >>> print(taxonomy)
    Taxonomy(3 classes, 4 nodes, depth 2)
    ├── Fruit
    │   ├── Apple
    │   └── Pear
    └── Nut
    """

    __module__ = "hitopk"
    _state: Outline
    _core: _core.Taxonomy

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("build a Taxonomy with Taxonomy.from_paths or Taxonomy.from_edges")

    @classmethod
    def from_paths(
        cls,
        paths: Iterable[Label | Sequence[Label]] | Mapping[Any, str | Sequence[Label]],
        *,
        sep: str = ">",
    ) -> Self:
        """Build a taxonomy in which each distinct path is a class.

        A node is its whole path, so "Other" under two parents is two nodes. A
        path that another one extends is a class at an inner node.

        Parameters
        ----------
        paths : iterable of paths, or mapping from label to path
            A path is a string or a sequence of names. Without a mapping, a
            string is its own label, and a sequence is labelled by its names
            joined with " > ". Classes keep the order in which they first appear.
        sep : str, default=">"
            What separates the names in a string. Space around it is ignored.
        """
        return cls._from_outline(outline_paths(paths, sep))

    @classmethod
    def from_edges(
        cls,
        edges: Iterable[tuple[Label | None, Label]],
        *,
        dag: bool = False,
        names: Mapping[Any, str] | None = None,
    ) -> Self:
        """Build a taxonomy whose classes are the leaves of a list of edges.

        Parameters
        ----------
        edges : iterable of (parent, child)
            A parent of None is the root. Without one, a single top node is the
            root, and several get a root above them.
        dag : bool, default=False
            Whether a node may have several parents. Otherwise that is an error,
            so that a typo in a tree is caught.
        names : mapping from label to str, optional
            What `path` and printing show in place of a label such as an id.

        Examples
        --------
        >>> Taxonomy.from_edges([("Food", "Fruit"), ("Fruit", "Pear")]).path("Pear")
        ('Fruit', 'Pear')
        """
        return cls._from_outline(outline_edges(edges, dag, names))

    @cached_property
    def classes(self) -> tuple[Label, ...]:
        """The labels of the classes."""
        labels: tuple[Any, ...] = self._state.labels
        return tuple(labels[node] for node in self._state.classes)

    @property
    def depth(self) -> int:
        """The length of the longest path."""
        return self._core.depth

    @property
    def is_tree(self) -> bool:
        """Whether no node has several parents."""
        return len(self._state.edges) == len(self._state.names) - 1

    def path(self, label: Label | Path) -> Path:
        """Return the names from the top down to a node, without the root.

        In a DAG, this is one of the node's longest paths.
        """
        return self._path(self._node(label, "label"))

    def __contains__(self, label: object) -> bool:
        return self._find(label) is not None

    def __repr__(self) -> str:
        return f"{self._summary()[:-1]}: {abridge(self.classes, 3)})"

    def __str__(self) -> str:
        lines, stack = [self._summary()], [(0, "", "")]
        while stack and len(lines) < _PRINTED_LINES:
            node, branch, indent = stack.pop()
            if node:
                lines.append(f"{branch}{self._state.names[node]}")
            for place, child in enumerate(reversed(self._children[node])):
                fork, below = ("├── ", "│   ") if place else ("└── ", "    ")
                stack.append((child, indent + fork, indent + below))
        return "\n".join(lines + ["..."] * bool(stack))

    def _summary(self) -> str:
        classes, nodes = len(self._state.classes), len(self._state.names) - 1
        kind = "" if self.is_tree else ", DAG"
        return f"Taxonomy({classes} classes, {nodes} nodes, depth {self.depth}{kind})"

    @classmethod
    def _from_outline(cls, outline: Outline) -> Self:
        taxonomy = cls.__new__(cls)
        taxonomy._restore(*outline)
        return taxonomy

    def _restore(self, *state: Any) -> None:
        outline = Outline(*state)
        try:
            self._set(_state=outline, _core=_core.Taxonomy(len(outline.names), outline.edges))
        except _core.InputError as error:
            label = outline.labels[error.args[1]]
            raise ValueError(f"the edges form a cycle: {label!r} is its own ancestor") from None

    @cached_property
    def _parents(self) -> dict[int, int]:
        """Each node's parent: in a DAG, its deepest."""
        return {child: node for node in self._top_down for child in self._children[node]}

    @cached_property
    def _top_down(self) -> list[int]:
        """Every node, in order of depth."""
        return self._core.top_down()

    @cached_property
    def _children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self._state.names]
        for parent, child in self._state.edges:
            children[parent].append(child)
        return children

    @cached_property
    def _by_label(self) -> dict[object, int]:
        return {label: node for node, label in enumerate(self._state.labels) if label is not None}

    @cached_property
    def _by_step(self) -> dict[tuple[int, str], int | None]:
        """The child that a name leads to from a node: None if siblings share the name."""
        steps: dict[tuple[int, str], int | None] = {}
        for parent, child in self._state.edges:
            step = (parent, str(self._state.names[child]))
            steps[step] = None if step in steps else child
        return steps

    def _path(self, node: int) -> Path:
        names: list[Any] = []
        while node:
            names.append(self._state.names[node])
            node = self._parents[node]
        return tuple(reversed(names))

    def _find(self, key: object) -> int | None:
        """Return the node that a label or a path names, if there is one."""
        if isinstance(key, tuple):
            steps = [str(name) for name in key]
        elif isinstance(key, str) and key not in self._by_label and self._state.sep:
            steps = [name.strip() for name in key.split(self._state.sep)]
        else:
            return self._by_label.get(key) if isinstance(key, Hashable) else None
        node: int | None = 0
        for name in steps:
            node = None if node is None else self._by_step.get((node, name))
        return node or None

    def _node(self, key: object, where: str) -> int:
        """Like `_find`, but an unknown key is an error, which calls it `where`."""
        key = key if isinstance(key, tuple) else as_label(key, where)
        node = self._find(key)
        return self._refuse(key, where) if node is None else node

    def _refuse(self, key: object, where: str) -> NoReturn:
        from difflib import get_close_matches

        spellings = {str(label): label for label in self._by_label}
        close = get_close_matches(str(key), spellings, n=1, cutoff=0.8)
        hint = f" Did you mean {spellings[close[0]]!r}?" if close else ""
        raise ValueError(f"{where} is {key!r}, which is not in the taxonomy.{hint}")

    def _key(self, node: int) -> Label | Path:
        """Return what names a node: its label, its path string, or failing both its path."""
        label = self._state.labels[node]
        if label is not None:
            return label
        path, sep = self._path(node), self._state.sep or ">"
        joined = (JOINER if sep == ">" else sep).join(map(str, path))
        return joined if self._find(joined) == node else path
