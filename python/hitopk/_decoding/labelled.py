"""Scores that come with their labels, as a search engine or a pipeline gives them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk._decoding.scores import Csr
from hitopk._taxonomy.graph import Graph
from hitopk._utils.checks import Label, abridge

# How far above 1 the rounded probabilities of one row may sum.
_SLACK = 0.05


def is_labelled(scores: Any) -> bool:
    """Whether `scores` is a mapping, or a list that holds mappings or lists of none but them."""
    if not isinstance(scores, list | tuple) or not scores:
        return isinstance(scores, Mapping)
    first: Any = next((row for row in scores if not isinstance(row, list | tuple) or row), {})
    return isinstance(first[0] if isinstance(first, list | tuple) else first, Mapping)


def is_one_row(scores: Any) -> bool:
    """Whether labelled `scores` are a single row."""
    return isinstance(scores, Mapping) or _is_entry(scores[0])


class LabelledReader:
    """Reads labelled scores into the columns of a decoder's classes."""

    def __init__(self, classes: Sequence[Label], graph: Graph, nodes: NDArray[np.int64]) -> None:
        self._classes, self._graph, self._nodes = classes, graph, nodes

    def read(self, scores: Any, name: str, *, probabilities: bool) -> Csr:
        """Return a sparse row for each row.

        A label may come twice in a row, as from a search among examples, and then has its
        best score. Among `probabilities`, that is an error.
        """
        single = is_one_row(scores)
        values: list[float] = []
        columns: list[int] = []
        starts = [0]
        for number, row in enumerate([scores] if single else scores):
            where, found = name if single else f"{name}[{number}]", dict[int, float]()
            for label, value in _pairs(row, where):
                column, score = self._column(label, where), _as_score(value, label, where)
                if column in found and probabilities:
                    raise ValueError(f"{where} holds {label!r} twice{_hint(scores)}")
                found[column] = max(score, found.get(column, score))
            values += found.values()
            columns += found
            starts.append(len(values))
        if probabilities and _hint(scores) and max(values) <= 1 and sum(values) > 1 + _SLACK:
            raise ValueError(f"the scores in {name} sum to {sum(values):.3g}{_hint(scores)}")
        return Csr(
            np.array(values, np.float64),
            np.array(columns, np.int64),
            np.array(starts, np.int64),
            len(self._classes),
        )

    @cached_property
    def _by_label(self) -> dict[object, int]:
        """JSON turns the key 7 into "7"."""
        columns = list(enumerate(self._classes))
        return {str(label): at for at, label in columns} | {label: at for at, label in columns}

    @cached_property
    def _by_node(self) -> dict[int | None, int]:
        return {node: column for column, node in enumerate(self._nodes.tolist())}

    def _column(self, label: Any, where: str) -> int:
        if isinstance(label, str | int | np.integer | tuple):
            column = self._by_label.get(label)
            column = self._by_node.get(self._graph.find(label)) if column is None else column
            if column is not None:
                return column
        raise ValueError(
            f"{where} has a score for {label!r}, which is not one of the decoder's classes, "
            f"{abridge(self._classes, 3)}. Drop it, or add it to them."
        )


def _is_entry(item: object) -> bool:
    """Whether `item` is one class's {"label": ..., "score": ...}, and not a row of two classes."""
    if not (isinstance(item, Mapping) and "label" in item and "score" in item):
        return False
    return isinstance(item["label"], str | int | np.integer | tuple)


def _pairs(row: Any, where: str) -> Iterator[tuple[Any, Any]]:
    """Yield a row's labels, each with its score."""
    if isinstance(row, Mapping) and not _is_entry(row):
        if isinstance(row.get("labels"), list) and "scores" in row:  # A zero-shot pipeline's.
            if len(row["labels"]) != len(row["scores"]):
                raise ValueError(f"{where} must have as many labels as scores")
            yield from zip(row["labels"], row["scores"], strict=True)
        else:
            yield from row.items()
        return
    for entry in row if isinstance(row, list | tuple | np.ndarray) else [row]:
        if not _is_entry(entry):
            raise TypeError(
                f"{where} holds {entry!r}, and a row must be a dict from label to score, or a "
                "list of {'label': ..., 'score': ...}"
            )
        yield entry["label"], entry["score"]


def _as_score(value: Any, label: object, where: str) -> float:
    several = math.prod(getattr(value, "shape", ())) != 1
    if not hasattr(value, "__float__") or isinstance(value, str) or several:
        raise TypeError(f"{where} gives {label!r} the score {value!r}, which is not a number")
    if (score := float(value)) != score:
        raise ValueError(f"{where} gives {label!r} the score nan")
    return score


def _hint(scores: Any) -> str:
    """Say what a plain list of entries is, if it is not one row."""
    if isinstance(scores, Mapping) or not is_one_row(scores):
        return ""
    return (
        ". A list of {'label', 'score'} is one row. If these are the best labels of several "
        "rows, call the pipeline with top_k=None. If they are one row, pass [row]."
    )
