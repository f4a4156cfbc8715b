"""Turns paths or edges into numbered nodes."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from hitopk._taxonomy.graph import JOINER, Path
from hitopk._utils.checks import Label, as_label, as_list, is_missing
from hitopk._utils.errors import HitopkError, Remedy

Numbered: TypeAlias = tuple[Any, ...]
"""The arguments of a `Graph`."""


def check_sep(sep: object) -> None:
    """Refuse what cannot separate the names in a path."""
    if not isinstance(sep, str):
        raise TypeError(f"sep must be a str, not {type(sep).__name__}")
    if not sep:
        raise ValueError("sep cannot be empty")


def split_path(path: object, sep: str, where: str) -> Path:
    """Return the names along a path, which is a string, an int or a sequence."""
    if isinstance(path, str):
        parts: list[Any] = path.split(sep)
    else:
        parts = as_list(path, where) if isinstance(path, Iterable) else [path]
    names = [as_label(part, f"a name in {where}") for part in parts]
    names = [name.strip() if isinstance(name, str) else name for name in names]
    if not names or "" in names:
        raise ValueError(f"{where} is {path!r}, and a path cannot be empty or have an empty name")
    return tuple(names)


def number_paths(paths: Any, sep: str) -> Numbered:
    """Number the nodes of `Taxonomy.from_paths`."""
    check_sep(sep)
    labelled = isinstance(paths, Mapping)
    items = paths.items() if labelled else enumerate(as_list(paths, "paths"))

    names: list[Label | None] = [None]
    labels: list[Label | None] = [None]
    children: dict[tuple[int, str], int] = {}
    nodes: dict[Label, int] = {}
    seen: set[str] = set()
    for key, path in items:
        if not labelled and isinstance(path, str) and path in seen:
            continue  # A column of labels repeats each path many times.
        where = f"paths[{key!r}]"
        steps = split_path(path, sep, where)
        if labelled:
            label = as_label(key, "a key of paths")
        elif isinstance(path, str) or not isinstance(path, Iterable):
            label = as_label(path, where)
        else:
            label = JOINER.join(map(str, steps))

        node = 0
        for name in steps:
            node = children.setdefault((node, str(name)), len(names))
            if node == len(names):
                names.append(name)
                labels.append(None)
        if labels[node] not in (None, label):
            raise ValueError(f"{labels[node]!r} and {label!r} are two labels for the path {steps}")
        if nodes.setdefault(label, node) != node:
            raise ValueError(f"{where} is {path!r}, but another path has its label, {label!r}")
        labels[node] = label
        if isinstance(path, str):
            seen.add(path)

    if not nodes:
        raise ValueError("paths is empty, and a taxonomy needs at least one class")
    edges = tuple((parent, child) for (parent, _), child in children.items())
    return tuple(names), tuple(labels), edges, tuple(nodes.values()), sep


def number_edges(edges: Any, dag: bool, names: Mapping[Any, str] | None) -> Numbered:
    """Number the nodes of `Taxonomy.from_edges`."""
    parents: dict[Any, dict[Any, None]] = {}  # Ordered sets.
    for index, edge in enumerate(as_list(edges, "edges")):
        where = f"edges[{index}]"
        pair = as_list(edge, where)
        if len(pair) != 2:
            raise ValueError(f"{where} is {edge!r}, and an edge is a (parent, child) pair")
        parent = None if is_missing(pair[0]) else _as_key(pair[0], f"the parent in {where}")
        child = _as_key(pair[1], f"the child in {where}")
        if parent == child:
            raise ValueError(f"{where} makes {child!r} its own parent, which is a cycle")
        if parent is not None:
            parents.setdefault(parent, {})
        known = parents.setdefault(child, {})
        if parent not in known:
            if known and not dag:
                raise HitopkError(
                    f"{child!r} has two parents, {next(iter(known))!r} and {parent!r} "
                    f"(in {where}). If the taxonomy is meant to be a DAG, pass ",
                    Remedy({"dag": True}),
                    ".",
                    kind="two_parents",
                )
            known[parent] = None
    if not parents:
        raise ValueError("edges is empty, and a taxonomy needs at least one class")

    tops = [label for label, above in parents.items() if not above]
    explicit_root = any(None in above for above in parents.values())
    root = tops[0] if len(tops) == 1 and not explicit_root else None
    keys = (root, *(key for key in parents if key != root))
    nodes = {key: node for node, key in enumerate(keys)}
    pairs = tuple(
        (nodes[parent], nodes[child])
        for child, above in parents.items()
        if child != root
        for parent in above or [None]
    )
    inner = {parent for parent, _ in pairs}
    classes = tuple(node for node in range(1, len(keys)) if node not in inner)
    for node in classes:
        as_label(keys[node], "a leaf in edges")
    labels = tuple(None if isinstance(key, tuple) else key for key in keys)
    given = {} if names is None else dict(names)
    shown = {key: str(key) if isinstance(key, tuple) else key for key in keys}
    shown |= {key: as_label(given[key], f"names[{key!r}]") for key in keys if key in given}
    return tuple(shown.values()), labels, pairs, classes, None


def _as_key(key: object, where: str) -> Label | Path:
    """Return a label, or the path by which `Taxonomy.edges` names a node that has none."""
    if isinstance(key, tuple) and key:
        return tuple(as_label(name, f"a name in {where}") for name in key)
    return as_label(key, where)
