"""Reads a taxonomy from nested JSON."""

import json
from collections.abc import Iterator
from typing import Any

from hitopk._taxonomy import Taxonomy
from hitopk.io._names import fold
from hitopk.io._nodes import check_depth, from_outline

_IDS = ("id", "code", "key")
_NAMES = ("name", "title", "label", "text")
_CHILDREN = ("children", "subcategories", "categories", "nodes", "items", "child", "sub")


def is_class_index(value: Any) -> bool:
    """Whether JSON maps column numbers to labels, as ImageNet's class index does."""
    if not isinstance(value, dict) or not value:
        return False
    flat = all(item and not isinstance(item, dict) for item in value.values())
    return flat and value.keys() == set(map(str, range(len(value))))


def is_nested(value: Any) -> bool:
    """Whether JSON is more than a list of flat records, which is a table."""
    records = isinstance(value, list) and all(isinstance(item, dict) for item in value)
    return not records or any(isinstance(x, dict | list) for item in value for x in item.values())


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
    return from_outline(_with_lines(nodes, text), file, sep, dag)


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
            yield depth, "", name.strip()
            yield from _walk(children, depth + 1, file)
