"""Training text from the taxonomy itself: names, paths and descriptions."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hitopk._taxonomy.graph import Graph
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._utils.checks import as_list, is_missing, is_too_long, text_too_long, without_surrogates
from hitopk.metrics._classes import plain_labels

Descriptions: TypeAlias = Mapping[Any, str | Sequence[str]]

_CAMEL_HUMPS = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")


class NameRows(NamedTuple):
    """Training rows that come from the taxonomy. They are never held out."""

    texts: list[str]
    labels: NDArray[Any]
    depths: NDArray[np.intp]
    """How far down its label's path a row teaches. An inner node's text says no more than that."""


def name_rows(taxonomy: Taxonomy, y: NDArray[Any], descriptions: Descriptions | None) -> NameRows:
    """Return rows such that every class has one here or in `y`, and is spelled as `y` spells it."""
    graph, given = taxonomy._graph, list(dict.fromkeys(y.tolist()))
    known = dict(zip(graph.nodes(plain_labels(given), "y").tolist(), given, strict=True))
    labels = {node: graph.labels[node] for node in graph.classes} | known
    examples = {isinstance(label, str): label for label in labels.values()}
    if len(examples) > 1:
        raise TypeError(
            f"the classes include {examples[True]!r} and {examples[False]!r}, and labels must be "
            "all strings or all integers"
        )

    names = ["", *_as_texts(graph.names[1:])]
    rows, described = [], by_node(graph, descriptions)
    for node, label in labels.items():
        path = [node]
        while path[0]:
            path.insert(0, graph.parents[path[0]])
        whole = " ".join(dict.fromkeys(names[step] for step in path[1:]))
        own = [names[node], whole, *described.pop(node, [])]
        if node not in known and not names[node] and len(own) == 2:
            own[0] = str(graph.names[node])  # Nothing else tells it from its siblings.
        rows += [(text, label, len(graph)) for text in filter(str.strip, own)]
    for node, own in described.items():
        leaf = node
        while graph.children[leaf]:
            leaf = graph.children[leaf][0]
        rows += [(text, labels[leaf], graph.depths[node]) for text in filter(str.strip, own)]
    dtype = object if True in examples else y.dtype if len(known) == len(labels) else None
    texts, classes, depths = zip(*rows, strict=True) if rows else ((), (), ())
    return NameRows(
        list(map(without_surrogates, texts)), np.array(classes, dtype), np.array(depths, np.intp)
    )


def by_node(graph: Graph, descriptions: Descriptions | None) -> dict[int, list[str]]:
    """Return the descriptions by node number."""
    if not (descriptions is None or hasattr(descriptions, "items")):
        kind = type(descriptions).__name__
        raise TypeError(f"descriptions must map each node to its texts, not be a {kind}")
    found: dict[int, list[str]] = {}
    for key, given in () if descriptions is None else descriptions.items():
        where = f"descriptions[{key!r}]"
        texts = [given] if isinstance(given, str | float | None) else given
        texts = [text for text in as_list(texts, where) if not is_missing(text)]
        if not all(isinstance(text, str) for text in texts):
            raise TypeError(f"{where} must be a str or a list of them")
        if any(map(is_too_long, texts)):
            raise text_too_long(where)
        found.setdefault(graph.node(key, "a key of descriptions"), []).extend(texts)
    found.pop(0, None)  # Every row is under the root, so its texts tell nothing apart.
    return found


def _as_texts(names: Sequence[object]) -> list[str]:
    """Return names with their words apart. Where most are numbers, those are codes, and go.

    The digits of a code would match a text's by chance, while "747" among names means something.
    """
    texts = [_CAMEL_HUMPS.sub(" ", str(name)) for name in names]
    worded = [text if any(map(str.isalpha, text)) else "" for text in texts]
    return worded if 2 * worded.count("") > len(worded) else texts
