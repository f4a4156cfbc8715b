"""The taxonomy: which nodes there are, what they are called, and which are classes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any, Self

from hitopk._taxonomy.graph import Graph, Path
from hitopk._taxonomy.numbering import number_edges, number_paths
from hitopk._utils.checks import Label, abridge
from hitopk._utils.frozen import Frozen, from_state

_PRINTED_LINES = 40


class Taxonomy(Frozen):
    """An immutable hierarchy of classes. Build one with `from_paths` or `from_edges`.

    Wherever a node is asked for, give its label or its path as a tuple. In a
    taxonomy made from paths, any node's path string will do as well. Nodes come
    back named as in `Decoder.nodes`, and the root is None, even if it has a label.

    Examples
    --------
    >>> taxonomy = Taxonomy.from_paths(["Fruit > Apple", "Fruit > Pear", "Nut"])
    >>> taxonomy.path("Fruit > Pear")
    ('Fruit', 'Pear')
    >>> taxonomy.children(), taxonomy.parent("Fruit > Pear")
    (('Fruit', 'Nut'), 'Fruit')
    >>> print(taxonomy)
    Taxonomy(3 classes, 4 nodes, depth 2)
    ├── Fruit
    │   ├── Apple
    │   └── Pear
    └── Nut
    """

    # Labels come back as `Any`: the caller knows whether they are all str, and a checker cannot.
    __module__ = "hitopk"
    _graph: Graph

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
        return from_state(cls, *number_paths(paths, sep))

    @classmethod
    def from_edges(
        cls,
        edges: Iterable[tuple[Label | Path | None, Label | Path]],
        *,
        dag: bool = False,
        names: Mapping[Any, str] | None = None,
    ) -> Self:
        """Build a taxonomy whose classes are the leaves of a list of edges.

        Parameters
        ----------
        edges : iterable of (parent, child)
            A parent of None is the root. Without one, a single top node is the
            root, and several get a root above them. An inner node may be a
            tuple, as in `edges`, and then has no label.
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
        return from_state(cls, *number_edges(edges, dag, names))

    @cached_property
    def classes(self) -> tuple[Any, ...]:
        """The labels of the classes."""
        return tuple(self._graph.labels[node] for node in self._graph.classes)

    @cached_property
    def edges(self) -> tuple[tuple[Any, Any], ...]:
        """Every (parent, child) pair, from which `from_edges` builds the same shape."""
        keys: list[Any] = [None, *map(self._graph.key, range(1, len(self._graph)))]
        return tuple((keys[parent], keys[child]) for parent, child in self._graph.edges)

    @property
    def depth(self) -> int:
        """The length of the longest path."""
        return self._graph.core.depth

    @property
    def is_tree(self) -> bool:
        """Whether no node has several parents."""
        return len(self._graph.edges) == len(self._graph) - 1

    def path(self, label: Label | Path) -> tuple[Any, ...]:
        """Return the names from the top down to a node, without the root.

        In a DAG, this is one of the node's longest paths.

        Parameters
        ----------
        label : label or tuple
            A node's label, or its path.
        """
        return self._graph.path(self._graph.node(label, "label"))

    def name(self, node: Label | Path | None) -> Any:
        """Return a node's own name, the last in its path. A root may have none.

        Parameters
        ----------
        node : label or tuple
            A node's label, or its path.
        """
        return self._graph.names[self._number(node)]

    def parent(self, node: Label | Path) -> Any:
        """Return the node above `node`, which is None at the top level.

        Parameters
        ----------
        node : label or tuple
            A node's label, or its path.

        Raises
        ------
        ValueError
            For the root, and for a node of a DAG that has several parents.
        """
        graph, number = self._graph, self._number(node)
        if not number:
            raise ValueError("the root has no parent")
        if number in graph.shared:
            parents = [parent for parent, child in self.edges if child == graph.key(number)]
            raise ValueError(f"{node!r} has several parents, {abridge(parents)}. Read `edges`.")
        return graph.key(graph.parents[number]) if graph.parents[number] else None

    def children(self, node: Label | Path | None = None) -> tuple[Any, ...]:
        """Return the nodes directly below `node`: by default, the top level.

        Parameters
        ----------
        node : label or tuple, optional
            A node's label, or its path. By default, the root.
        """
        return tuple(map(self._graph.key, self._graph.children[self._number(node)]))

    def leaves(self, node: Label | Path | None = None) -> tuple[Any, ...]:
        """Return the leaves at or under `node`, each once, in the order that they print in.

        Every leaf is a class. A class at an inner node is not a leaf.

        Parameters
        ----------
        node : label or tuple, optional
            A node's label, or its path. By default, the root.
        """
        graph, stack = self._graph, [self._number(node)]
        seen: dict[int, None] = {}
        while stack:
            if (number := stack.pop()) not in seen:
                seen[number] = None
                stack += reversed(graph.children[number])
        return tuple(graph.labels[number] for number in seen if not graph.children[number])

    def __contains__(self, label: object) -> bool:
        return self._graph.find(label) is not None

    def __repr__(self) -> str:
        return f"{describe(self)[:-1]}: {abridge(self.classes, 3)})"

    def __str__(self) -> str:
        graph = self._graph
        below = islice(tree_lines(0, graph.children.__getitem__), 1, _PRINTED_LINES + 1)
        lines = [describe(self), *(f"{branch}{graph.names[node]}" for branch, node in below)]
        if len(lines) > _PRINTED_LINES:
            lines[_PRINTED_LINES:] = ["..."]
        return "\n".join(lines)

    def _restore(self, *state: Any) -> None:
        self._set(_state=state, _graph=Graph(*state))

    def _number(self, node: object) -> int:
        return 0 if node is None else self._graph.node(node, "node")


def check_taxonomy(taxonomy: object) -> Taxonomy:
    """Return `taxonomy`, which must be a `Taxonomy`."""
    if isinstance(taxonomy, Mapping):
        raise TypeError(f"taxonomy must be a Taxonomy, not a mapping. {_advice(taxonomy)}")
    if not isinstance(taxonomy, Taxonomy):
        raise TypeError(
            f"taxonomy must be a Taxonomy, not {type(taxonomy).__name__}. Build one with "
            "Taxonomy.from_paths or Taxonomy.from_edges."
        )
    return taxonomy


def _advice(mapping: Mapping[Any, Any]) -> str:
    """Say how to build what a mapping seems to mean, if that works."""
    items, values = list(mapping.items()), list(mapping.values())
    pairs = "[(parent, child) for parent, children in mapping.items() for child in children]"
    with suppress(TypeError, ValueError):
        if all(isinstance(x, str) for x in values):
            if any(">" in x for x in values):
                Taxonomy.from_paths(mapping)
                return "If it maps labels to paths, use Taxonomy.from_paths(mapping)."
            Taxonomy.from_edges([(parent, child) for child, parent in items])
            pairs = "[(parent, child) for child, parent in mapping.items()]"
            return f"If it maps children to parents, use Taxonomy.from_edges({pairs})."
        if all(isinstance(x, list | tuple | set) and x for x in values):
            edges = [(parent, child) for parent, children in items for child in children]
            linked = any(child in mapping and child != parent for parent, child in edges)
            (Taxonomy.from_edges if linked else Taxonomy.from_paths)(edges)
            call = f"Taxonomy.from_{'edges' if linked else 'paths'}({pairs})"
            return f"If it maps parents to their children, use {call}."
    return "Give Taxonomy.from_edges its (parent, child) pairs, or Taxonomy.from_paths its paths."


def require_tree(taxonomy: Taxonomy, user: str) -> None:
    """Refuse a DAG on behalf of `user`, which needs a tree."""
    graph = check_taxonomy(taxonomy)._graph
    if graph.shared:
        raise ValueError(
            f"{user} needs a tree, and this taxonomy is a DAG: {graph.key(min(graph.shared))!r} "
            "has several parents"
        )


def describe(taxonomy: Taxonomy) -> str:
    """Return a taxonomy's size and depth on one line."""
    classes, nodes = len(taxonomy.classes), len(taxonomy._graph) - 1
    kind = "" if taxonomy.is_tree else ", DAG"
    return f"Taxonomy({classes} classes, {nodes} nodes, depth {taxonomy.depth}{kind})"


def tree_lines(root: Any, children: Callable[[Any], Sequence[Any]]) -> Iterator[tuple[str, Any]]:
    """Yield each node of a tree in the order that it prints in, after the lines that lead to it."""
    stack = [(root, "", "")]
    while stack:
        node, branch, indent = stack.pop()
        yield branch, node
        for place, child in enumerate(reversed(children(node))):
            fork, below = ("├── ", "│   ") if place else ("└── ", "    ")
            stack.append((child, indent + fork, indent + below))
