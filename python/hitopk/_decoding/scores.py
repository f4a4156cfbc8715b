"""Turns whatever holds a model's scores into arrays that the core reads in place."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk._utils.checks import Label, abridge
from hitopk._utils.frames import column_names, is_pandas, refuse_lazy


class Csr(NamedTuple):
    """A sparse matrix as the core takes it."""

    values: NDArray[Any]
    columns: NDArray[Any]
    starts: NDArray[Any]
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.width


class Halves(NamedTuple):
    """An array of 16-bit floats as the core takes it. numpy has no bfloat16."""

    bits: NDArray[np.uint16]
    is_bfloat: bool


def as_halves(data: Any) -> Halves | None:
    """Return a view of a float16 or bfloat16 array or tensor, and None for anything else."""
    name = (
        str(getattr(data, "dtype", "")).removeprefix("torch.")
        if hasattr(type(data), "ndim")
        else ""
    )
    if name not in ("float16", "bfloat16") or data.ndim not in (1, 2):
        return None
    if hasattr(type(data), "detach"):
        data = data.detach().cpu().view(sys.modules["torch"].int16).numpy()
    if type(data) not in (np.ndarray, np.memmap) or not data.flags.aligned:
        return None
    return Halves(data.view(np.uint16), name == "bfloat16")


def dense_rows(csr: Csr, rows: NDArray[np.intp]) -> NDArray[Any]:
    """Return some rows of a matrix with no repeated entries, with -inf where it has none."""
    dense = np.full((len(rows), csr.width), -np.inf, csr.values.dtype)
    for out, start, end in zip(dense, csr.starts[rows], csr.starts[rows + 1], strict=True):
        out[csr.columns[start:end]] = csr.values[start:end]
    return dense


def from_tensor(data: Any) -> Any:
    """Return a torch tensor on any device as an array, and anything else as it is."""
    if not hasattr(type(data), "detach"):
        return data
    tensor = data.detach().cpu()
    narrow = tensor.is_floating_point() and tensor.element_size() < 4  # numpy lacks bfloat16.
    return (tensor.float() if narrow else tensor).numpy()


def unpack_cells(data: Any) -> Any:
    """Return a column whose every cell is a whole row as a list, and anything else as it is."""
    kind = type(data)
    if hasattr(kind, "to_pylist") and column_names(data) is None:  # An Arrow array.
        is_map = hasattr(data.type, "key_type")
        return [dict(row or ()) for row in data.to_pylist()] if is_map else data.to_pylist()
    if hasattr(kind, "ndim") and data.ndim == 1 and getattr(data.dtype, "kind", "") == "O":
        cells = list(data)
        return cells if cells and isinstance(cells[0], Mapping | list | np.ndarray) else data
    return data


def as_scores(
    proba: Any, classes: Sequence[Any], logits: bool, name: str = "proba"
) -> NDArray[Any] | Csr:
    """Convert `proba`, copying it only where the core could not read it."""
    if hasattr(type(proba), "tocsr"):
        return _from_sparse(proba, logits, name)
    refuse_lazy(proba, name)
    if isinstance(proba, np.ma.MaskedArray) and np.ma.is_masked(proba):
        place = np.argwhere(proba.mask)[0].tolist()
        raise ValueError(f"{name}{place} is masked. Fill it first, as with {name}.filled(0).")

    names = column_names(proba)
    if names is not None and not is_pandas(proba):
        proba = np.array([np.asarray(proba[name]) for name in _distinct(names, name)]).T
    elif names is None and is_pandas(proba):
        names = list(proba.index)
    elif isinstance(proba, list | tuple):
        samples = dict(zip(map(type, proba), proba, strict=True)).values()
        if any(map(is_pandas, samples)):
            proba = [as_scores(row, classes, logits, name) for row in proba]
        elif any(hasattr(each, "detach") for each in samples):
            proba = list(map(from_tensor, proba))

    values = _as_floats(from_tensor(proba), len(classes), name)
    if values.ndim not in (1, 2):
        raise ValueError(
            f"{name} has shape {values.shape}, and it must be ({len(classes)},) for one row or "
            f"(n, {len(classes)}) for a batch"
        )
    if names is not None and names != list(classes):
        values = values.take(_match(names, classes, name), axis=-1)
    return values


def _from_sparse(matrix: Any, logits: bool, name: str) -> Csr:
    if logits:
        raise ValueError(
            "sparse logits are refused: a missing entry would be a logit of 0, not a "
            "probability of 0. Pass probabilities, or a dense array with -inf."
        )
    csr = matrix.tocsr()
    parts = (_as_floats(csr.data, 0, name), csr.indices, csr.indptr)
    values, columns, starts = (np.require(part, requirements=["C", "A"]) for part in parts)
    return Csr(values, columns, starts, csr.shape[-1])


def _as_floats(data: Any, width: int, name: str) -> NDArray[Any]:
    if isinstance(data, list) and not data:
        return np.empty((0, width))
    try:
        values = np.asarray(data)
    except ValueError:
        for row, items in enumerate(data):
            if np.shape(items) != (width,):
                raise ValueError(
                    f"row {row} of {name} has {np.size(items)} values, and there are "
                    f"{width} classes"
                ) from None
        raise
    if values.dtype.kind == "O" and values.ndim:
        for place, value in np.ndenumerate(values):
            if not hasattr(value, "__float__") or isinstance(value, str):
                raise TypeError(f"{name}{list(place)} is {value!r}, which is not a number")
    elif values.dtype.kind not in "biuf":
        what = f"values of type {values.dtype}" if values.ndim else f"a {type(data).__name__}"
        raise TypeError(f"{name} must be an array of real numbers, not {what}")

    dtype = np.dtype(np.float32 if values.dtype.char in "ef" else np.float64)
    whole_steps = not any(step % dtype.itemsize for step in values.strides)
    if values.dtype == dtype and whole_steps and values.ctypes.data % dtype.itemsize == 0:
        return values
    return values.astype(dtype, order="C")


def _distinct(names: list[Any], what: str) -> dict[Any, int]:
    """Return the place of each of a frame's columns."""
    places: dict[Any, int] = {}
    for place, name in enumerate(names):
        if places.setdefault(name, place) != place:
            raise ValueError(f"{what} has two columns named {name!r}")
    return places


def _match(names: list[Any], classes: Sequence[Label], what: str) -> list[int]:
    """Return where each class is among a frame's columns, where 7 may be "7"."""
    places, order = _distinct(names, what), []
    for label in classes:
        found = places.pop(label if label in places else str(label), None)
        if found is None:
            raise ValueError(
                f"{what} has no column named {label!r}; its columns are {abridge(names)}. A "
                f"frame's columns are matched by name. To go by position, pass {what}.to_numpy()."
            )
        order.append(found)
    if places:
        raise ValueError(f"{what} has columns that are not classes: {abridge(list(places))}")
    return order
