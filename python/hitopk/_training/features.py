"""Learns the features of text, category and number columns, with the code that serves them."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from hitopk import _core
from hitopk.serving._alphabet import own_alphabet
from hitopk.serving._format import Tensors, f32, u32
from hitopk.serving._inputs import Inputs
from hitopk.serving._writer import Stage, inputs_stage, numbers_tensors

_TEXT = {"kind": "text", "alphabet": "alphabet", "lowercase": True, "ascii_only": False}
_TEXT |= {"min_length": 1, "tf": "log", "norm": "l2"}
# A word counts both with its accents and without, so "cafe" finds "café" and "dừa" is not "dưa".
_WORDS = _TEXT | {"analyzer": "word", "ngrams": [1, 2], "accented": True}
# Character n-grams are what let a typo or a plural find its class.
_CHARACTERS = _TEXT | {"analyzer": "char_wb", "ngrams": [2, 4]}
# With fewer texts than this, even a character n-gram that is seen once is worth keeping.
_MANY_TEXTS = 1000
_MOST_TERMS = 200_000
# The ranges of equally many values that a column of numbers is cut into.
_BINS = 8


class TableFeatures:
    """The features of a table, learned from its `cells`, which come row after row.

    - Text gives the TF-IDF of words, word pairs and character n-grams: of the first text
      column, and of all of them joined, so that a word learned in one counts in the others.
    - A category gives an indicator. A blank or unknown one gives none.
    - A number gives how far it has come through each of some quantile bins. So skew does not
      matter, and beyond the training range a number counts as at its edge. A missing one
      gives each bin its mean, which favours no class.

    Attributes
    ----------
    stage : Stage
        The inputs and their features, as a model's file has them.
    term_count : int
        How many features are terms. They come first.
    least_rows : ndarray
        How many rows had to have each term, or category, for it to be kept.
    is_first : ndarray of bool
        Which rows are no copy of an earlier one. Only those count towards `least_rows`.
    text_parts : int
        How many runs of terms there are. In a row, each has a length of at most 1.
    """

    def __init__(self, inputs: Inputs, cells: Sequence[Any]) -> None:
        width = len(inputs.kinds)
        places = {
            kind: [at for at, own in enumerate(inputs.kinds) if own == kind]
            for kind in ("text", "category", "number")
        }
        parts: list[dict[str, Any]] = []
        if texts := places["text"]:
            for joined in dict.fromkeys([(), tuple(texts[1:])]):
                read = {"input": texts[0], "joined": joined}
                parts += [_WORDS | read, _CHARACTERS | read]
        self.text_parts = len(parts)
        parts += [{"kind": "category", "input": at} for at in places["category"]]

        # Copies of a row make no term commoner.
        rows: dict[tuple[Any, ...], int] = {}
        each = enumerate(zip(*(cells[at::width] for at in range(width)), strict=True))
        self.is_first = np.array([rows.setdefault(row, at) == at for at, row in each], bool)
        total = sum(any(row[at] for at in texts) for row in rows)
        limits = [
            (2 if part.get("analyzer") == "char_wb" and total >= _MANY_TEXTS else 1, _MOST_TERMS)
            for part in parts
        ]
        nothing = [(np.zeros(0, np.uint64), np.zeros(0))] * len(parts)
        blank = _core.Vectorizer(_stage(inputs, parts, nothing, total).pack())
        counted = blank.count([cell for row in rows for cell in row], limits)
        self.stage = _stage(inputs, parts, counted, total)
        self.term_count = sum(
            len(hashes) for part, (hashes, _) in zip(parts, counted, strict=True) if "tf" in part
        )
        self.least_rows = np.repeat([least for least, _ in limits], [len(x) for x, _ in counted])
        if bins := [(at, *ends) for at in places["number"] for ends in _bins(cells[at::width])]:
            at, low, high, mean = np.transpose(bins)
            fields = {"low": low, "high": high, "fill": mean}
            scale = np.divide(1, high - low, out=np.zeros(len(bins)), where=high > low)
            fields |= {"scale": scale, "shift": -mean * scale}
            self.stage.tensors.update(numbers_tensors(f"parts.{len(parts)}", at, **fields))
            self.stage.keys["parts"].append({"kind": "numbers"})

    def transform(self, cells: Sequence[Any]) -> sparse.csr_array:
        """Return each row's features."""
        return vectorize(self.stage, cells)


def vectorize(stage: Stage, cells: Sequence[Any]) -> sparse.csr_array:
    """Return the features that a model with this stage makes of some rows."""
    (values, columns, rows), width = _core.Vectorizer(stage.pack()).transform(cells)
    rows = rows.astype(np.int32) if len(values) < 2**31 else rows
    return sparse.csr_array((values, columns, rows), shape=(len(rows) - 1, width))


def _stage(inputs: Inputs, parts: list[Any], counted: Sequence[Any], total: int) -> Stage:
    """Describe parts that have these hashes, each of which so many of `total` rows had."""
    keys, tensors = [], Tensors(own_alphabet() if "text" in inputs.kinds else {})
    for number, (part, (hashes, counts)) in enumerate(zip(parts, counted, strict=True)):
        name = f"parts.{number}"
        if part["kind"] == "text":
            tensors[f"{name}.terms"], tensors[f"{name}.stop_words"] = hashes, hashes[:0]
            tensors[f"{name}.idf"] = f32(1 + np.log((1 + total) / (1 + counts)))
            keys.append(part | {"unknown_idf": 1 + math.log((1 + total) / 2)})
        else:
            tensors[f"{name}.values"], tensors[f"{name}.slots"] = hashes, u32(range(len(hashes)))
            keys.append(part | {"size": len(hashes), "unknown": len(hashes)})
    return inputs_stage(inputs).join(Stage({"parts": keys}, tensors))


def _bins(cells: Sequence[Any]) -> list[tuple[float, float, float]]:
    """Return each bin's two ends, and the column's mean when clipped to the bin.

    Transforming refuses a cell that is no finite number, and names it.
    """
    numbers = np.array([x for x in cells if isinstance(x, int | float)], np.float64)
    numbers = np.sort(numbers[np.isfinite(numbers)].clip(-1e150, 1e150))
    if not len(numbers):
        numbers = np.zeros(1)
    ends = np.unique(np.quantile(numbers, np.linspace(0, 1, _BINS + 1), method="nearest")).tolist()
    pairs = [(low, high) for low, high in pairwise(ends) if high - low > 1e-150]
    # A constant column gets a bin of no width, so that its cells are still checked.
    pairs = pairs or [(ends[0], ends[0])]
    return [(low, high, float(numbers.clip(low, high).mean())) for low, high in pairs]
