"""Reads a taxonomy from nested JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

from hitopk._taxonomy import Taxonomy
from hitopk.io._names import fold
from hitopk.io._nodes import check_depth, from_indented
from hitopk.io._numbers import is_number

_IDS = ("id", "code", "key")
_NAMES = ("name", "title", "label", "text")
_CHILDREN = ("children", "subcategories", "categories", "nodes", "items", "child", "sub")


def is_class_index(value: Any) -> bool:
    """Whether JSON maps column numbers to labels, as ImageNet's class index does."""
    if not isinstance(value, dict) or not value:
        return False
    flat = all(item and not isinstance(item, dict) for item in value.values())
    return flat and value.keys() == set(map(str, range(len(value))))


def unwrapped(value: Any) -> Any:
    """Return the list in ``{"version": "2", "data": [...]}``, or else `value` itself."""
    if not isinstance(value, dict):
        return value
    inner = [item for item in value.values() if not (item and isinstance(item, str))]
    if len(inner) != 1 or not _are_objects(inner[0]):
        return value
    # A lone key may as well be the name of the only top node, and a node is no wrapper.
    has_details = len(value) > 1 and not _as_node(value)
    is_table = len(value) == 1 and _are_flat(inner[0]) and len(inner[0][0]) > 2
    return inner[0] if has_details or is_table or _are_linked(inner[0]) else value


def as_records(value: Any, sep: str) -> list[dict[str, Any]] | None:
    """Return JSON as the rows of a table, unless its nesting is what gives the hierarchy."""
    items = list(value.values()) if isinstance(value, dict) else value
    if not isinstance(items, list):
        return None
    if items and all(isinstance(item, str) for item in items):
        if isinstance(value, list):
            return [{"path": path} for path in value]
        heading = "name"
        if any(sep in item for item in items):
            heading = "path"
        elif len(set(items)) < len(items) or not value.keys().isdisjoint(items):
            heading = "parent"
        return [{"id": key, heading: item} for key, item in value.items()]
    if _are_linked(items):
        if isinstance(value, list):
            return [row for item in items for row in _one_per_parent(item)]
        rows = [row for key, item in value.items() for row in _one_per_parent({"id": key, **item})]
        # Unless one of them is a key, "Parents" is only the name of a node.
        if any(str(x) in value for row in rows for key, x in row.items() if _is_parent_key(key)):
            return rows
    return value if isinstance(value, list) and _are_flat(value) else None


def _are_objects(items: Any) -> bool:
    return bool(items) and isinstance(items, list) and all(isinstance(x, dict) for x in items)


def _are_flat(items: list[Any]) -> bool:
    cells = (cell for item in items for cell in item.values())
    return _are_objects(items) and not any(isinstance(cell, dict | list) for cell in cells)


def _are_linked(items: list[Any]) -> bool:
    """Whether objects name their parents, and do not hold their children."""
    if not _are_objects(items):
        return False
    if any(_are_objects(x) for item in items for key, x in item.items() if fold(key) in _CHILDREN):
        return False
    return sum(any(map(_is_parent_key, item)) for item in items) >= len(items) / 2


def _is_parent_key(key: str) -> bool:
    """Whether a key is a field such as "parentId", rather than a name such as "Parenting"."""
    return bool(re.fullmatch(r"parents?([ _-]?(id|code|key|name|category)s?)*", fold(key)))


def _one_per_parent(item: dict[str, Any]) -> list[dict[str, Any]]:
    for key, parents in item.items():
        if _is_parent_key(key) and isinstance(parents, list):
            return [{**item, key: parent} for parent in parents or [None]]
    return [item]


def without_repeats(pairs: list[tuple[str, Any]], file: str) -> dict[str, Any]:
    """Make a JSON object. Of a repeated key, `json` would silently keep the last branch."""
    result: dict[str, Any] = {}
    for key, value in pairs:
        if result.setdefault(key, value) != value:
            raise ValueError(f"{file}: the key {key!r} is in one object twice")
    return result


def from_json(value: Any, text: str, file: str, sep: str, dag: bool) -> Taxonomy:
    """Read objects keyed by name, or nodes with a name, an id and a list of children."""
    if isinstance(value, dict) and not _as_node(value):
        lists = [key for key in value if fold(key) in _CHILDREN]
        value = value[lists[0]] if len(lists) == 1 else value
    nodes = list(_walk(value, 0, file))
    if not nodes:
        raise ValueError(f"{file} has no nodes")
    # One node with all the rest under it is the root, as in a list of edges.
    tops = sum(depth == 0 for depth, _, _ in nodes)
    if isinstance(value, dict) and _as_node(value) and tops == 1 < len(nodes):
        nodes = [(depth - 1, code, name) for depth, code, name in nodes[1:]]
    return from_indented(_with_lines(nodes, text), file, sep, dag)


def _with_lines(
    nodes: list[tuple[int, str, str]], text: str
) -> Iterator[tuple[int, int, str, str]]:
    """Add the line of each node, found by looking a little ahead for its name."""
    place, line = 0, 1
    for depth, code, name in nodes:
        found = text.find(json.dumps(name or code, ensure_ascii=False), place, place + 4096)
        if found >= 0:
            place, line = found + 1, line + text.count("\n", place, found)
        yield line, depth, code, name


def _as_node(value: dict[str, Any]) -> tuple[str, str, Any] | None:
    """Return an object's id, name and children, if it describes one node."""
    fields = {fold(key): item for key, item in value.items()}
    code, name = (
        next((fields[key] for key in keys if isinstance(fields.get(key), str)), "")
        for keys in (_IDS, _NAMES)
    )
    if not code and not name:
        return None
    named = [fields[key] for key in _CHILDREN if isinstance(fields.get(key), list | dict)]
    nested = [x for x in fields.values() if isinstance(x, list) and x and isinstance(x[0], dict)]
    return code, name, (named or nested or [None])[0]


def _walk(value: Any, depth: int, file: str) -> Iterator[tuple[int, str, str]]:
    """Yield (depth, id, name) for the nodes that a JSON value holds, parents first."""
    if value is None or value == "":
        return
    check_depth(depth, file)
    if isinstance(value, str):
        yield depth, "", value.strip()
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, list):
                raise ValueError(f"{file}: a list directly inside a list has no name")
            yield from _walk(item, depth, file)
    elif not isinstance(value, dict):
        raise ValueError(f"{file}: {json.dumps(value)} stands where a node's name should")
    elif node := _as_node(value):
        yield depth, node[0].strip(), node[1].strip()
        yield from _walk(node[2], depth + 1, file)
    else:
        for name, children in value.items():
            if isinstance(children, str) and is_number(children):
                raise ValueError(
                    f"{file}: {name!r} holds {children}, which could be its id, a count or its "
                    "child. Write nodes with a name, an id and children."
                )
            yield depth, "", name.strip()
            yield from _walk(children, depth + 1, file)
