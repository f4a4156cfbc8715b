"""Reads the rows that `TextClassifier` is given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from hitopk._utils.checks import (
    as_label,
    as_list,
    is_missing,
    is_too_long,
    text_too_long,
    without_surrogates,
)
from hitopk._utils.frames import in_memory
from hitopk.serving._format import KINDS
from hitopk.serving._inputs import Cells, Inputs


def check_inputs(inputs: Any) -> Inputs:
    """Return the columns that the `inputs` parameter names."""
    if inputs is None:
        return Inputs(None, [0], None, ["text"], clean=True)
    if not isinstance(inputs, Mapping):
        raise TypeError(
            f"inputs must map each column's name to its kind, as in {{'title': 'text'}}, not be a "
            f"{type(inputs).__name__}"
        )
    if not inputs:
        raise ValueError("inputs is empty, and it must name a column to learn from")
    for name, kind in inputs.items():
        if not isinstance(kind, str) or kind not in KINDS:
            raise ValueError(f"inputs[{name!r}] is {kind!r}, and it must be one of {KINDS}")
    names = tuple(as_label(name, "a key of inputs") for name in inputs)
    positions = list(range(len(names)))
    named = None if list(names) == positions else names
    return Inputs(len(names), positions, named, list(inputs.values()), clean=True)


def as_table(X: Any, inputs: Inputs) -> list[Any]:
    """Return the cells of the columns that a model reads, row after row."""
    if inputs.width is None:
        return as_texts(X)
    batch = inputs.read(X.toarray() if sparse.issparse(X) else X)
    if isinstance(batch, Cells) and not batch.single:
        return batch.values
    if not isinstance(batch, np.ndarray) or batch.ndim == 1:
        raise TypeError("X must hold several rows, each with every input. For one row, pass [row].")
    if batch.shape[1] != inputs.width:
        raise ValueError(f"X has {batch.shape[1]} columns, and inputs names {inputs.width}")
    return batch.ravel().tolist()


def as_texts(X: Any) -> list[str]:
    """Return a sequence of texts, or a table's only column, as a list."""
    if isinstance(X, str):
        raise TypeError("X must hold one text per row. For a single text, pass [text].")
    X = in_memory(X, "X")
    if len(shape := getattr(X, "shape", ())) > 1:
        if shape[1:] != (1,) or sparse.issparse(X):
            raise ValueError(
                f"X has shape {shape}, and it must hold one text per row. Pass one column, or name "
                "several with inputs=."
            )
        X = np.asarray(X, dtype=object)[:, 0]
    texts = as_list(X, "X")
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            hint = (
                ' Put "" for a missing one.'
                if not hasattr(text, "__len__") and is_missing(text)
                else ""
            )
            raise TypeError(f"X[{row}] is {text!r:.60}, and a text must be a str.{hint}")
        if is_too_long(text):
            raise text_too_long(f"X[{row}]")
    return list(map(without_surrogates, texts))
