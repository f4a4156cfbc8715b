"""Builds a taxonomy from what a file lists, with errors that name the file's lines."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from hitopk._taxonomy.graph import JOINER
from hitopk._taxonomy.numbering import number_paths
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._utils.errors import HitopkError, Remedy
from hitopk._utils.frozen import from_state
from hitopk.io._names import SLIGHT, Names, contrast, first_few, fold, tidy, unify
from hitopk.io._records import listed
from hitopk.io.taxonomy._cells import Cells

MAX_DEPTH = 200

_TAG_SIGN_OR_ARROW = re.compile(r"</?[A-Za-z][^<>]*(?<!\s)>|[\s(]>[\d=]|>")


def split_names(text: str, sep: str) -> Names:
    """Split a path string. The ">" in "<b>" and in "Lorries >3.5t" is part of a name."""
    if sep == ">":
        text = text.replace("->", ">")
    elif sep == "/":  # A first slash is the root, as in "/Arts/Music".
        text = text.strip().removeprefix(sep)
    elif sep == "," and text[:1] + text[-1:] == "[]":  # A list, in JSON or of bare names.
        return (
            tuple(listed(text)) if text[1] == '"' else tuple(map(str.strip, text[1:-1].split(",")))
        )
    if sep != ">":
        return tuple(name.strip() for name in text.split(sep))
    cuts = [match.start() for match in _TAG_SIGN_OR_ARROW.finditer(text) if match[0] == ">"]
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


class Draft:
    """One reading of a table. Its warnings wait in `notes`, since another reading may win."""

    taxonomy: Taxonomy

    def __init__(self, cells: Cells, sep: str, dag: bool) -> None:
        self.cells, self.file, self.sep, self.dag = cells, cells.file, sep, dag
        self.notes: list[str | Warning] = []
        self.nodes: dict[int, Any] = {}
        """The node that each line gives."""

    def from_paths(self, paths: Iterable[Names], ids: list[str], *, inner: bool = True) -> None:
        """Build from each row's path and id, if any. With `inner`, an inner node is a class too."""
        file, lines = self.file, self.cells.lines
        checked = [check_path(x, f"{file}, line {n}") for n, x in zip(lines, paths, strict=True)]
        checked = unify(checked, lines, file, self.notes.append, are_classes=True)
        above = {path[:end] for path in checked for end in range(len(path))}
        by_label: dict[str, tuple[int, Names]] = {}
        by_path: dict[Names, str] = {}
        twins = []
        for line, path, code in zip(lines, checked, ids, strict=True):
            if not path:
                raise ValueError(f"{file}, line {line}: there is no name")
            self.nodes[line], text = path, path_label(path, self.sep)
            first, other = by_label.setdefault(label := tidy(code) or text, (line, path))
            if other != path:
                raise ValueError(
                    f"{file}, lines {first} and {line}: {label!r} is both "
                    f"{path_label(other, self.sep)!r} and {text!r}"
                )
            if path in above and not inner:
                continue
            self.nodes[line] = label
            if (kept := by_path.setdefault(path, label)) != label:
                twins.append(f"{kept!r} and {label!r} (line {line}) are both {text!r}")
                if path in above or len(twins) > len(lines) / 3:
                    raise ValueError(f"{file}: the paths do not tell the ids apart: {twins[-1]}")
                by_path[*path[:-1], f"{path[-1]}\0{label}"] = label  # A class of its own, for now.
        if twins:
            self.notes.append(f"{file}: ids share a path, and all are classes: {first_few(twins)}.")
        names, *rest = number_paths({x: path for path, x in by_path.items()}, self.sep)
        self.taxonomy = from_state(
            Taxonomy, tuple(x and x.partition("\0")[0] for x in names), *rest
        )

    def from_links(self, links: Iterable[tuple[int, str | None, str, str]]) -> None:
        """Build from (line, parent, id, name). A node that is its own parent is the root."""
        file, edges = self.file, dict[tuple[str | None, str], None]()
        first: dict[str, tuple[int, str | None, str]] = {}
        spellings: dict[str, int] = {}
        roots, renamed, shared = dict[str, None](), dict[str, str](), ""
        for line, parent, code, name in links:
            for spelling in filter(None, (parent, code)):
                spellings.setdefault(spelling, line)
            parent, code, name = tidy(parent or "") or None, tidy(code), tidy(name)
            if not code:
                raise ValueError(f"{file}, line {line}: there is no id")
            self.nodes[line] = code
            start, above, called = first.setdefault(code, (line, parent, name))
            if above != parent and not (shared or self.dag):
                shared = (
                    f"{file}, {f'lines {start} and' if start < line else 'line'} {line}: "
                    f"{code!r} has two parents, "
                    f"{above or 'the root'!r} and {parent or 'the root'!r}, so this is not a tree."
                )
            if name and not called:
                first[code] = (start, above, name)
            elif name and fold(called) != fold(name):
                renamed[code] = f"{code!r} is {called!r} on line {start}, {name!r} on {line}"
            if parent == code:
                roots[code] = None
            else:
                edges[parent, code] = None

        if len(roots) > 1:
            edges.update(dict.fromkeys((None, root) for root in roots))
        elif roots:
            edges = dict.fromkeys((parent or next(iter(roots)), code) for parent, code in edges)
        names = {code: name for code, (_, _, name) in first.items() if name}
        try:
            self.taxonomy = Taxonomy.from_edges(list(edges), names=names, dag=True)
        except ValueError as error:
            raise ValueError(shared or f"{file}: {error}") from error
        if shared and len(renamed) > len(first) / 100:  # Ids that are reused make no DAG.
            raise HitopkError(shared, kind="two_parents")
        if shared:
            advice = (" To read it as a DAG, pass ", Remedy({"dag": True}), ".")
            raise HitopkError(shared, *advice, kind="two_parents")
        if merged := [renamed[code] for code in self.taxonomy.classes if code in renamed]:
            raise HitopkError(
                f"{file}: two classes have one id: {first_few(merged)}. Has a spreadsheet cut "
                "1.10 to 1.1? If each id is one class with several names, leave the column of "
                "names out of ",
                Remedy({"columns": None}),
                kind="two_names",
            )
        if said := first_few(list(renamed.values())):
            self.notes.append(f"{file}: a group has two names, and keeps the first: {said}.")
        seen: dict[str, str] = {}
        if pairs := [
            f"{other!r} (line {spellings[other]}) and {contrast(code, other)} (line {line})"
            for code, line in spellings.items()
            if (other := seen.setdefault(fold(code), code)) != code
        ]:
            self.notes.append(
                f"{file}: ids differ only by {SLIGHT}: {first_few(pairs)}. Those that differ by "
                "case or a period were kept apart."
            )

    def from_outline(self, depths: list[int], ids: list[str], names: list[str]) -> None:
        """Build from rows in reading order, each under the last one that is a level higher."""
        above: list[tuple[str, str]] = []
        links, paths = [], []
        for line, depth, code, name in zip(self.cells.lines, depths, ids, names, strict=True):
            where = f"{self.file}, line {line}"
            if depth > len(above):
                raise ValueError(f"{where}: {name or code!r} has no parent one level up")
            check_depth(depth + 1, where)
            above[depth:] = [(code, name or code)]
            links.append((line, above[-2][0] if depth else None, code, name))
            paths.append(tuple(name for _, name in above))
        if not all(ids):
            return self.from_paths(paths, ids, inner=False)
        # A file may list every node at the top, each with a stub for each of its children.
        placed = {link[2:] for link in links if link[1]}
        self.from_links(x for x in links if x[1] or not placed & {x[2:], (x[2], "")})
        self.nodes = dict(zip(self.cells.lines, map(tidy, ids), strict=True))
