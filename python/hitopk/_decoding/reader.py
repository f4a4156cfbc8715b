"""Gets scores in any form to the core, and its complaints back in the user's terms."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hitopk import _core
from hitopk._decoding.labelled import LabelledReader, is_labelled, is_one_row
from hitopk._decoding.scores import Csr, as_halves, as_scores, dense_rows, unpack_cells
from hitopk._taxonomy.graph import Graph
from hitopk._utils.checks import Label
from hitopk._utils.errors import Cell, HitopkError, Part, Remedy

Kind: TypeAlias = Literal["proba", "logits", "scores", "shares"]
"""A class that a row leaves out has a probability of 0, or else -inf.

A calibrator reads "scores", or "shares" if it was fitted on probabilities.
"""
_TO_CALIBRATE = ("scores", "shares")


class ScoreReader:
    """Reads rows that have a column for each class."""

    def __init__(self, classes: Sequence[Label], graph: Graph, nodes: NDArray[np.int64]) -> None:
        self._classes, self._labelled = classes, LabelledReader(classes, graph, nodes)

    def read(self, scores: Any, kind: Kind) -> tuple[NDArray[Any] | Csr, bool]:
        """Return `scores` as the core reads them, and whether they are a single row."""
        if isinstance(scores, Csr):
            return scores, False
        scores = unpack_cells(scores)
        if is_labelled(scores):
            probabilities = kind in ("proba", "shares")
            csr = self._labelled.read(scores, _name(kind), probabilities=probabilities)
            rows = dense_rows(csr, np.arange(csr.shape[0])) if kind == "logits" else csr
            single = is_one_row(scores)
            return rows[0] if single and kind == "logits" else rows, single
        if kind in _TO_CALIBRATE and hasattr(type(scores), "tocsr"):
            scores = scores.tocsr(copy=True)
            scores.sum_duplicates()
        values = as_scores(scores, self._classes, kind == "logits", _name(kind))
        return values, (scores if isinstance(values, Csr) else values).ndim == 1

    def run(
        self,
        call: Callable[..., Any],
        scores: Any,
        kind: Kind,
        *arguments: object,
        wide: bool = False,
    ) -> Any:
        """Return what the core's `call` makes of `scores`.

        A `wide` call takes no 16-bit floats.
        """
        halves = None if wide else as_halves(scores)
        values, single = (halves, halves.bits.ndim == 1) if halves else self.read(scores, kind)
        try:
            result = call(values, *arguments)
        except _core.InputError as error:
            raise self._explain(kind, single, *error.args) from None
        if single and isinstance(values, Csr):
            return tuple(field[0] for field in result) if type(result) is tuple else result[0]
        return result

    def check_scores(self, values: NDArray[Any] | Csr) -> None:
        """Refuse a batch that a calibrator's core would refuse, before any work is done."""
        if values.shape[1] != len(self._classes):
            raise self._explain("scores", False, "columns", values.shape[1])
        numbers = values.values if isinstance(values, Csr) else values
        if not numbers.max(initial=0) < np.inf:
            place = np.argwhere(~(numbers < np.inf))[0]
            value = numbers[tuple(place)]
            if isinstance(values, Csr):
                row = np.searchsorted(values.starts, place[0], "right") - 1
                place = np.array([row, values.columns[place[0]]])
            raise self._explain("scores", False, "logit", *place, value)

    def _explain(self, kind: Kind, single: bool, fault: str, *place: Any) -> ValueError:
        name = _name(kind)
        if fault == "columns":
            return ValueError(
                f"{name} has {place[0]} columns, and the decoder has {len(self._classes)} "
                "classes. `classes` must name every column, in order."
            )
        row, column, value = place
        rule: list[Part]
        if fault == "logit":
            rule = [f"a {'score' if kind in _TO_CALIBRATE else 'logit'} must be finite or -inf."]
        elif kind == "shares":
            rule = ["the calibrator was fitted on probabilities, which cannot be negative."]
        elif math.isfinite(value):
            rule = [
                "a probability cannot be negative. If these are raw scores, pass ",
                Remedy({"logits": True}),
                ". Margins and similarities need ",
                Remedy({"calibrator": None}, in_python="a Calibrator"),
                ".",
            ]
        else:
            rule = ["a probability must be finite."]
        cell = Cell(name, None if single else int(row), int(column))
        found = f" (class {self._classes[column]!r}) is {value:g}, and "
        return HitopkError(cell, found, *rule, kind="bad_score")


def _name(kind: Kind) -> str:
    """Return what the caller's argument is called."""
    return "scores" if kind in _TO_CALIBRATE else "proba"
