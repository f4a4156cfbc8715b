"""From the node models to each class's probability: the product along its path."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from hitopk._training.nodes import NodeModel

_ONE_OFF = ContextVar("one_off", default=False)


@contextmanager
def one_off() -> Iterator[None]:
    """Predict a few rows with the same answers, but build nothing for later calls to use."""
    token = _ONE_OFF.set(True)
    try:
        yield
    finally:
        _ONE_OFF.reset(token)


class PathProduct:
    """Evaluates every node model on a block of rows, and multiplies down the tree.

    The work happens in a table with one line per output of a model and one
    column per row of X. Models of equal depth and fan-out lie together, so each
    such group takes a few array operations however many nodes it has. Logistic
    regressions are also stacked into one matrix, and take one product in all.
    """

    stacked: tuple[Any, NDArray[np.float64]] | None = None
    """The stacked weights, from their first use on."""
    embedded = 0
    """How many of the last columns are an embedding's, and so better multiplied as dense."""

    def __init__(self, nodes: Sequence[NodeModel], class_nodes: Sequence[int]) -> None:
        self.models = sorted((node for node in nodes if len(node.outputs) > 1), key=_shape)
        starts = np.cumsum([0, *(len(model.outputs) for model in self.models)]).tolist()
        first = {model.node: start for model, start in zip(self.models, starts, strict=False)}
        self.lines = starts[-1]

        # The line that holds a node's probability. The root's is an extra line of ones.
        reach = {0: self.lines}
        own: dict[int, int] = {}
        for node in nodes:
            for place, child in enumerate(node.outputs.tolist()):
                line = first[node.node] + place if node.node in first else reach[node.node]
                (own if child == node.node else reach)[child] = line
        self.class_lines = np.array([own.get(node, reach[node]) for node in class_nodes])

        self.groups = []
        for (_, fan_out), members in groupby(self.models, _shape):
            group = list(members)
            parents = np.array([reach[model.node] for model in group])
            self.groups.append((first[group[0].node], fan_out, parents))

    @property
    def stacks(self) -> bool:
        """Whether the models take one product in all."""
        return {type(model.estimator) for model in self.models} == {LogisticRegression}

    def __call__(self, X: Any, rows: int) -> NDArray[np.float64]:
        """Return the probabilities, of shape (rows, C)."""
        if not self.stacks:
            return self.multiply(lambda model: model.logits(X).T / model.temperature, rows)
        if self.stacked is None and not _ONE_OFF.get():
            self.stacked = self._stacked(X.shape[1])
        coef, intercept = self.stacked or self._stacked(X.shape[1], _in_use(X))
        if cut := -self.embedded:
            scores = _dense(X[:, :cut] @ coef[0]) + _dense(X[:, cut:]) @ coef[1]
        else:
            scores = _dense(X @ coef)
        table = np.ones((self.lines + 1, rows))
        np.add(scores.T, intercept[:, None], out=table[:-1])
        return self._multiply(table)

    def multiply(
        self, logits: Callable[[NodeModel], Any], rows: int, dtype: type = np.float64
    ) -> NDArray[Any]:
        """Return the probabilities, given each model's logits in the shape (outputs, rows)."""
        table, start = np.ones((self.lines + 1, rows), dtype), 0
        for model in self.models:
            table[start : start + len(model.outputs)] = logits(model)
            start += len(model.outputs)
        return self._multiply(table)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"stacked": None}

    def _stacked(self, features: int, wanted: Any = None) -> tuple[Any, NDArray[np.float64]]:
        (coef, intercept), cut = _stack(self.models, features, wanted), -self.embedded
        return (coef[:cut], _dense(coef[cut:])) if cut else coef, intercept

    def _multiply(self, table: NDArray[Any]) -> NDArray[Any]:
        rows = table.shape[1]
        for start, fan_out, parents in self.groups:
            group = table[start : start + fan_out * len(parents)].reshape(-1, fan_out, rows)
            group -= group.max(axis=1, keepdims=True)
            np.exp(group, out=group)
            group *= (table[parents] / group.sum(axis=1))[:, None]
        return table[self.class_lines].T


def _dense(matrix: Any) -> NDArray[Any]:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _shape(model: NodeModel) -> tuple[int, int]:
    return len(model.path), len(model.outputs)


def _in_use(X: Any) -> NDArray[np.bool_] | None:
    """Return which columns of a sparse matrix have entries."""
    return np.bincount(X.tocsr().indices, minlength=X.shape[1]) > 0 if sparse.issparse(X) else None


def _stack(
    models: Sequence[NodeModel], features: int, wanted: NDArray[np.bool_] | None = None
) -> tuple[Any, NDArray[np.float64]]:
    """Return the `wanted` features' coefficients, of shape (features, lines), and intercepts."""
    coefs, intercepts = [], []
    for model in models:
        coef, intercept = model.estimator.coef_, model.estimator.intercept_.astype(np.float64)
        own = model.columns
        if wanted is not None:
            kept = np.flatnonzero(wanted if own is None else wanted[own])
            coef, own = coef[:, kept], kept if own is None else own[kept]
        if len(coef) == 1:  # A binary model gives its second class's logit against the first's.
            coef, intercept = np.vstack([np.zeros_like(coef), coef]), np.append(0, intercept)
        coef = np.divide(coef, model.temperature, dtype=np.float64, order="C")
        if own is not None:
            kind = np.int32 if max(features, coef.size) < 2**31 else np.int64
            columns = np.tile(own.astype(kind), len(coef))
            starts = np.arange(len(coef) + 1, dtype=kind) * coef.shape[1]
            coef = sparse.csr_array((coef.ravel(), columns, starts), (len(coef), features))
        coefs.append(coef)
        intercepts.append(intercept / model.temperature)
    if any(map(sparse.issparse, coefs)):
        return sparse.vstack(list(map(sparse.csr_array, coefs))).T.tocsr(), np.concatenate(
            intercepts
        )
    return np.ascontiguousarray(np.vstack(coefs).T), np.concatenate(intercepts)
