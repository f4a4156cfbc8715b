"""Linear models, and their weights laid out by feature as a file has them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from hitopk.serving._format import Tensors, f64, starts, u8, u32

EXP, LOGISTIC, MARGIN = 0, 1, 2


class LinearModel(NamedTuple):
    """A linear model: output i has a share of link(x @ weights + intercepts)[i] ** power."""

    features: NDArray[np.intp]
    """The features that it reads, in rising order."""
    weights: NDArray[Any]
    """Of shape (features, outputs)."""
    intercepts: NDArray[np.float64]
    link: int = EXP
    power: float = 1.0

    @classmethod
    def constant(cls, logits: Any = (0.0,)) -> Self:
        """Return a model that reads nothing: by default, that of a parent with one child."""
        return cls(np.zeros(0, np.intp), np.zeros((0, len(logits))), f64(logits))

    @classmethod
    def from_coef(cls, coef: Any, intercepts: Any, columns: Any = None, link: int = EXP) -> Self:
        """Take scikit-learn's form, in which a binary model has one score, for its second class."""
        if len(coef) == 1:
            first = -1 if link == MARGIN else 0
            coef, intercepts = np.vstack([first * coef, coef]), np.multiply([first, 1], intercepts)
            link = MARGIN if link == MARGIN else EXP
        features = np.arange(coef.shape[1]) if columns is None else columns
        return cls(features, coef.T, f64(intercepts), link)

    def without_unused(self) -> Self:
        """Return the model less the features whose weights are all 0."""
        used = self.weights.any(axis=1)
        if used.all():
            return self
        return self._replace(features=self.features[used], weights=self.weights[used])


def linear_tensors(
    models: Sequence[LinearModel], feature_count: int, vector_size: int, *, single: bool
) -> Tensors:
    """Return the tensors of all the models, with the weights in as few bytes as will do.

    That is half precision if it loses nothing, or else `single` precision if the weights fit.
    The `vector_size` features after `feature_count` are an embedding's.
    """
    tensors: Tensors = {
        "gates.starts": starts([len(linear.intercepts) for linear in models]),
        "gates.links": u8([linear.link for linear in models]),
        "gates.powers": f64([linear.power for linear in models]),
        "outputs.intercepts": f64([b for linear in models for b in linear.intercepts.tolist()]),
    }
    if vector_size:
        models, tensors["encoder.weights"] = _split_embedding(models, feature_count, vector_size)
    half = all(_is_half(linear.weights) for linear in models)
    size = sum(linear.weights.size for linear in models)
    # A listed weight takes twice the room of one in a span.
    if half and 2 * sum(np.count_nonzero(linear.weights) for linear in models) < size:
        return tensors | _as_lists(models, feature_count)
    # Rounding to float32 moves a weight below this by less than 1e-5.
    single = single and all(np.abs(linear.weights).max(initial=0) < 256 for linear in models)
    return tensors | _as_spans(models, feature_count, "<f2" if half else "<f4" if single else "<f8")


def _as_spans(models: Sequence[LinearModel], feature_count: int, dtype: str) -> Tensors:
    """Store all of a feature's weights in each model that reads it."""
    widths = np.array([len(linear.intercepts) for linear in models], np.intp)
    counts = [len(linear.features) for linear in models]
    features = np.concatenate([np.zeros(0, np.intp), *(linear.features for linear in models)])
    order = np.argsort(features, kind="stable")
    owners = np.repeat(np.arange(len(models)), counts)[order]
    bounds = starts(widths[owners])
    offsets = np.empty_like(order)
    offsets[order] = bounds[:-1]
    values = np.empty(bounds[-1], dtype)
    for linear, spans in zip(models, np.split(offsets, np.cumsum(counts)), strict=False):
        if len(spans):
            windows = sliding_window_view(values, len(linear.intercepts), writeable=True)
            windows[spans] = linear.weights
    return {
        "weights.starts": starts(np.bincount(features, minlength=feature_count)),
        "weights.gates": _narrow(owners),
        "weights.values": values,
    }


def _as_lists(models: Sequence[LinearModel], feature_count: int) -> Tensors:
    """Store just the weights that are not 0, each with its output."""
    entries, first = [], 0
    for linear in models:
        rows, outputs = np.nonzero(linear.weights)
        weights = linear.weights[rows, outputs].astype("<f2")
        entries.append((u32(linear.features[rows]), u32(outputs + first), weights))
        first += len(linear.intercepts)
    features, outputs, values = map(np.concatenate, zip(*entries, strict=True))
    order = np.argsort(features, kind="stable")
    return {
        "weights.starts": starts(np.bincount(features, minlength=feature_count)),
        "weights.outputs": _narrow(outputs[order]),
        "weights.values": values[order],
    }


def _split_embedding(
    models: Sequence[LinearModel], first: int, size: int
) -> tuple[list[LinearModel], NDArray[Any]]:
    """Take out the weights of the `size` features from `first` on, output by output."""
    rest, tables = [], []
    for linear in models:
        cut = np.searchsorted(linear.features, first)
        table = np.zeros((len(linear.intercepts), size))
        table[:, linear.features[cut:] - first] = linear.weights[cut:].T
        tables.append(table.ravel())
        rest.append(linear._replace(features=linear.features[:cut], weights=linear.weights[:cut]))
    weights = np.concatenate(tables)
    return rest, weights.astype("<f2" if _is_half(weights) else "<f4")


def _narrow(indices: NDArray[Any]) -> NDArray[Any]:
    return indices.astype("<u2") if indices.max(initial=0) < 2**16 else u32(indices)


def _is_half(weights: NDArray[Any]) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(weights.astype(np.float16), weights)
