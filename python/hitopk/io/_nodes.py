"""Builds a taxonomy from what a file lists, with errors that name the file's lines."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from hitopk._graph import JOINER
from hitopk._taxonomy import Taxonomy
from hitopk.io._names import SLIGHT, Names, contrast, fold, some, tidy, unify
from hitopk.io._source import warn

MAX_DEPTH = 200

_TAG_OR_ARROW = re.compile(r"</?[A-Za-z][^<>]*(?<!\s)>|>")


class Entry(NamedTuple):
    """A node given by its path, and its id if it has one."""

    line: int
    path: Names
    id: str = ""


class Link(NamedTuple):
    """A node given by its id and its parent's. A top node's parent is None."""

    line: int
    parent: str | None
    id: str
    name: str = ""


def split_names(text: str, sep: str) -> Names:
    """Split a path string. The ">" that closes a tag, as in "<b>", is part of a name."""
    if sep == ">":
        text = text.replace("->", ">")
    elif sep == "/":  # A first slash is the root, as in "/Arts/Music".
        text = text.strip().removeprefix(sep)
    if sep != ">" or "<" not in text:
        return tuple(name.strip() for name in text.split(sep))
    cuts = [match.start() for match in _TAG_OR_ARROW.finditer(text) if match[0] == ">"]
    return tuple(text[a + 1 : b].strip() for a, b in pairwise([-1, *cuts, len(text)]))


def check_depth(depth: int, where: str) -> None:
    """Refuse nesting past the limit."""
    if depth > MAX_DEPTH:
        raise ValueError(f"{where}: nested deeper than the limit of {MAX_DEPTH} levels")


def check_path(path: Names, where: str) -> Names:
    """Return `path` without its empty last levels. An empty level before a name is an error."""
    depth = len(path)
    while depth and not tidy(path[depth - 1]):
        depth -= 1
    check_depth(depth, where)
    for level, name in enumerate(path[:depth], 1):
        if not tidy(name):
            raise ValueError(f"{where}: level {level} is empty, above {path[depth - 1]!r}")
    return path[:depth]


def path_label(path: Names, sep: str) -> str:
    """Return the label of a class that has no id."""
    return (JOINER if sep == ">" else sep).join(path)


def from_entries(entries: Sequence[Entry], file: str, sep: str) -> Taxonomy:
    """Build a taxonomy in which every entry is a class."""
    lines = [entry.line for entry in entries]
    paths = [check_path(entry.path, f"{file}, line {entry.line}") for entry in entries]
    by_label: dict[str, Entry] = {}
    by_path: dict[Names, Entry] = {}
    for (line, _, code), path in zip(entries, unify(paths, lines, file), strict=True):
        if not path:
            raise ValueError(f"{file}, line {line}: there is no name")
        entry = Entry(line, path, tidy(code) or path_label(path, sep))
        for other in (by_label.setdefault(entry.id, entry), by_path.setdefault(path, entry)):
            if other[1:] != entry[1:]:
                raise ValueError(
                    f"{file}, lines {other.line} and {line}: {other.id!r} is "
                    f"{path_label(other.path, sep)!r} and {entry.id!r} is "
                    f"{path_label(path, sep)!r}, but ids and paths must go one to one"
                )
    return Taxonomy.from_paths({label: entry.path for label, entry in by_label.items()}, sep=sep)


def from_links(links: Iterable[Link], file: str, dag: bool) -> Taxonomy:
    """Build a taxonomy whose classes are the leaves. A node that is its own parent is the root."""
    edges: dict[tuple[str | None, str], None] = {}
    first: dict[str, Link] = {}
    spellings: dict[str, int] = {}
    roots, renamed = [], []
    for link in links:
        for spelling in filter(None, (link.parent, link.id)):
            spellings.setdefault(spelling, link.line)
        line, parent, code, name = link = Link(
            link.line, link.parent and tidy(link.parent), tidy(link.id), tidy(link.name)
        )
        if not code:
            raise ValueError(f"{file}, line {line}: there is no id")
        other = first.setdefault(code, link)
        if other.parent != parent and not dag:
            raise ValueError(
                f"{file}, lines {other.line} and {line}: {code!r} has two parents, "
                f"{other.parent or 'the root'!r} and {parent or 'the root'!r}, so this is not a "
                "tree. To read it as a DAG, pass dag=True, or --dag to `hitopk decode`."
            )
        if name and other.name != name:
            renamed.append(f"{code!r} is {other.name!r} on line {other.line}, {name!r} on {line}")
        if parent == code:
            roots.append(code)
        else:
            edges[parent, code] = None

    if renamed:
        warn(f"{file}: an id has two names, and keeps the first: {some(renamed)}.")
    _report_lookalikes(spellings, file)
    if len(set(roots)) > 1:
        edges.update(dict.fromkeys((None, root) for root in roots))
    elif roots:
        edges = dict.fromkeys((parent or roots[0], code) for parent, code in edges)
    names = {code: link.name for code, link in first.items() if link.name}
    try:
        return Taxonomy.from_edges(list(edges), names=names, dag=dag)
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from error


def _report_lookalikes(lines: Mapping[str, int], file: str) -> None:
    seen: dict[str, str] = {}
    pairs = [
        f"{other!r} (line {lines[other]}) and {contrast(code, other)} (line {line})"
        for code, line in lines.items()
        if (other := seen.setdefault(fold(code), code)) != code
    ]
    if pairs:
        warn(
            f"{file}: ids differ only by {SLIGHT}: {some(pairs)}. Those that differ by case or "
            "a period were kept apart."
        )


def from_indented(
    items: Iterable[tuple[int, int, str, str]], file: str, sep: str, dag: bool
) -> Taxonomy:
    """Build a taxonomy from (line, depth, id, name) in reading order, with depths from 0."""
    above: list[tuple[str, str]] = []
    links, paths = [], []
    for line, depth, code, name in items:
        if depth > len(above):
            raise ValueError(f"{file}, line {line}: {name or code!r} has no parent one level up")
        check_depth(depth + 1, f"{file}, line {line}")
        above[depth:] = [(code, name)]
        links.append(Link(line, above[-2][0] if depth else None, code, name))
        paths.append(tuple(name for _, name in above))
    if any(link.id for link in links):
        return from_links(links, file, dag)
    inner = {path[:-1] for path in paths}
    leaves = [
        Entry(x.line, path) for x, path in zip(links, paths, strict=True) if path not in inner
    ]
    return from_entries(leaves, file, sep)
