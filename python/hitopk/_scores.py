"""Turns whatever holds a model's scores into arrays that the core reads in place."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk._checks import Label, abridge


class Csr(NamedTuple):
    """A sparse matrix as the core takes it."""

    values: NDArray[Any]
    columns: NDArray[Any]
    starts: NDArray[Any]
    width: int


def as_scores(proba: Any, classes: Sequence[Label], logits: bool) -> NDArray[Any] | Csr:
    """Convert `proba`, copying it only where the core could not read it."""
    kind = type(proba)  # A frame answers to its columns' names, so ask its type.
    if hasattr(kind, "tocsr"):
        return _from_sparse(proba, logits)
    if isinstance(proba, np.ma.MaskedArray) and np.ma.is_masked(proba):
        place = np.argwhere(proba.mask)[0].tolist()
        raise ValueError(f"proba{place} is masked. Fill it first, as with proba.filled(0).")
    if hasattr(kind, "detach"):  # A torch tensor, whose bfloat16 numpy lacks.
        proba = proba.detach()
        proba = (proba.float() if proba.element_size() < 4 else proba).numpy()

    if isinstance(proba, list | tuple) and any(hasattr(type(row), "iloc") for row in proba):
        proba = [as_scores(row, classes, logits) for row in proba]

    values = _as_floats(proba, len(classes))
    if values.ndim not in (1, 2):
        raise ValueError(
            f"proba has shape {values.shape}, and it must be ({len(classes)},) for one row or "
            f"(n, {len(classes)}) for a batch"
        )
    names = proba.columns if hasattr(kind, "columns") else None
    if names is None and hasattr(kind, "iloc"):
        names = proba.index
    if names is not None and list(names) != list(classes):
        values = values.take(_match(list(names), classes), axis=-1)
    return values


def _from_sparse(matrix: Any, logits: bool) -> Csr:
    if logits:
        raise ValueError(
            "sparse logits are refused: a missing entry would be a logit of 0, not a "
            "probability of 0. Pass probabilities, or a dense array with -inf."
        )
    csr = matrix.tocsr()
    parts = (_as_floats(csr.data, 0), csr.indices, csr.indptr)
    values, columns, starts = (np.require(part, requirements=["C", "A"]) for part in parts)
    return Csr(values, columns, starts, csr.shape[-1])


def _as_floats(data: Any, width: int) -> NDArray[Any]:
    if isinstance(data, list) and not data:
        return np.empty((0, width))
    try:
        values = np.asarray(data)
    except ValueError:
        for row, items in enumerate(data):
            if np.shape(items) != (width,):
                raise ValueError(
                    f"row {row} of proba has {np.size(items)} values, and there are {width} classes"
                ) from None
        raise
    if values.dtype.kind == "O" and values.ndim:
        for place, value in np.ndenumerate(values):
            if not hasattr(value, "__float__") or isinstance(value, str):
                raise TypeError(f"proba{list(place)} is {value!r}, which is not a number")
    elif values.dtype.kind not in "biuf":
        what = f"values of type {values.dtype}" if values.ndim else f"a {type(data).__name__}"
        raise TypeError(f"proba must be an array of real numbers, not {what}")

    dtype = np.dtype(np.float32 if values.dtype.char in "ef" else np.float64)
    whole_steps = not any(step % dtype.itemsize for step in values.strides)
    if values.dtype == dtype and whole_steps and values.ctypes.data % dtype.itemsize == 0:
        return values
    return values.astype(dtype, order="C")


def _match(names: list[Any], classes: Sequence[Label]) -> list[int]:
    """Return where each class is among a frame's columns, where 7 may be "7"."""
    places: dict[object, int] = {}
    for place, name in enumerate(names):
        if places.setdefault(name, place) != place:
            raise ValueError(f"proba has two columns named {name!r}")
    order = []
    for label in classes:
        found = places.pop(label if label in places else str(label), None)
        if found is None:
            raise ValueError(
                f"proba has no column named {label!r}; its columns are {abridge(names)}. A "
                "frame's columns are matched by name. To go by position, pass proba.to_numpy()."
            )
        order.append(found)
    if places:
        raise ValueError(f"proba has columns that are not classes: {abridge(list(places))}")
    return order
